# Needs only Python 3.11 or newer. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/core.stamp
	@$(BIN)/foldin demo

# Compiled loops check no bounds, so the contract suite runs again with the checks on.
test: lint
	$(BIN)/python -m pytest -n 2 --doctest-modules src tests
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest -n 2 tests/contract

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev.stamp
	$(BIN)/python -m benchmarks

.venv/core.stamp: pyproject.toml | $(BIN)/pip
	@echo "Installing foldin into .venv"
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/dev.stamp: pyproject.toml | $(BIN)/pip
	@echo "Installing foldin, its extras and its test tools into .venv"
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	@touch $@ .venv/core.stamp

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("foldin needs Python 3.11 or newer: run make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
