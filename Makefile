# Needs only Python 3.15 or newer. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lowest lint bench

demo: .venv/core.stamp
	@$(BIN)/foldin demo

# Compiled loops check no bounds, so the contract suite runs again with the checks on.
test: lint
	$(BIN)/python -m pytest -n 2 --doctest-modules src tests
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest -n 2 tests/contract

# The oldest releases that pyproject.toml allows, in an environment of their own.
test-lowest: .venv/lowest.stamp
	.venv/lowest/bin/python -m pytest -n 2 tests/contract tests/server/test_lists.py tests/cli/test_app.py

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

.venv/lowest.stamp: pyproject.toml | $(BIN)/pip
	$(PYTHON) -m venv .venv/lowest
	$(PYTHON) .ci/lowest.py > .venv/lowest/pins.txt
	@.venv/lowest/bin/python -m pip install --quiet --disable-pip-version-check \
		--requirement .venv/lowest/pins.txt --editable . httpx hypothesis pytest pytest-xdist
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("foldin needs Python 3.15 or newer: run make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
