"""Calls into another process: one of foldin's, or a peer's in an environment of its own."""

import os
import pickle
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).parent.parent
WORK = Path(os.environ.get("FOLDIN_BENCH_WORK") or CHECKOUT / "benchmarks" / ".work")

# Each environment's requirements are in NAME.txt. This is the newest Python that they all support.
PYTHONS = {"peers": "3.14", "sasrec": "3.13"}
_OWN_VARIABLES = {
    "implicit": {"OPENBLAS_NUM_THREADS": "1"},  # as its own warning advises
    # Else PyTorch spends a third of its time on having the system map its tensors afresh.
    "sasrec": {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**33)},
}

Call = Callable[..., Any]
"""`call(function, *arguments)` runs a module's function in the other process."""


def our_process(threads: int = 1) -> AbstractContextManager[Call]:
    return process(sys.executable, our_variables(threads))


def peer_process(peer: str, threads: int = 1) -> AbstractContextManager[Call]:
    variables = peer_variables(threads) | _OWN_VARIABLES.get(peer, {})
    return process(peer_python(peer if peer in PYTHONS else "peers"), variables)


@contextmanager
def process(python: str | Path, variables: dict[str, str]) -> Iterator[Call]:
    command, pipe = [python, "-m", "benchmarks.contenders"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=CHECKOUT, env=variables) as other:

        def call(function: Callable[..., Any], *arguments: object) -> Any:
            pickle.dump((function, arguments), other.stdin)
            other.stdin.flush()
            try:
                return pickle.load(other.stdout)
            except EOFError:
                ended = f"its process ended with status {other.wait()}"
                raise RuntimeError(f"{function.__name__} gave no answer: {ended}.") from None

        yield call


def peer_variables(threads: int) -> dict[str, str]:
    limits = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return inherited | dict.fromkeys(limits, str(threads)) | {"TQDM_DISABLE": "1"}


def our_variables(threads: int) -> dict[str, str]:
    return peer_variables(threads) | {"PYTHONPATH": str(CHECKOUT / "src")}


def peer_python(environment: str = "peers") -> Path:
    """The environment is made on first use, and brought up to date when its requirements change."""
    folder, wanted = WORK / environment, CHECKOUT / "benchmarks" / f"{environment}.txt"
    python, installed = folder / "bin" / "python", folder / wanted.name
    if not python.exists():
        subprocess.run([_base_python(environment), "-m", "venv", "--clear", folder], check=True)
    if not installed.exists() or installed.read_bytes() != wanted.read_bytes():
        print(f"  Installing {wanted.name} into {folder}", flush=True)
        install = [python, "-m", "pip", "install", "--quiet", "--upgrade", "-r", wanted]
        subprocess.run(install, env=peer_variables(1), check=True)
        shutil.copy(wanted, installed)
    return python


def _base_python(environment: str) -> str:
    name = f"python{PYTHONS[environment]}"
    found = shutil.which(name)
    # A version manager can put the name on PATH with nothing behind it.
    if not found or subprocess.run([found, "--version"], capture_output=True).returncode:
        raise SystemExit(
            f"The packages in benchmarks/{environment}.txt have no builds for foldin's Python. "
            f"Install Python {PYTHONS[environment]}, and see that `{name}` runs from your PATH."
        )
    return found
