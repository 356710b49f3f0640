"""The command line. Its modules import NumPy, Numba and Polars lazily, so that help is quick."""

import gc
import io
import sys
from typing import NoReturn

_INTERRUPTED = 130


def main() -> NoReturn:
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    try:
        from foldin.cli.app import run

        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = _INTERRUPTED
    gc.freeze()  # or Python would walk all of Numba's objects again on its way out
    sys.exit(status)
