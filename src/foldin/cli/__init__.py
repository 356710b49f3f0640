"""The command line. Modules here import NumPy, Numba and Polars only inside their functions."""

from foldin.cli.app import main

__all__ = ["main"]
