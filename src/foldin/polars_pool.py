"""Polars' threads do not survive a fork, and a child that gives them work waits for ever."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldin.errors import FoldinError

__all__ = ["pl", "pool_is_lost", "require_pool"]

_THREAD_NAMES = ("polars-0", "async-executor")
_started = _lost = False


def pool_is_lost() -> bool:
    return _lost


def require_pool() -> None:
    """Call this before Polars parses, queries or writes. Building a frame needs no thread."""
    if _lost:
        raise FoldinError(
            "This process was forked from one that had used Polars, which would hang here. Start "
            "it with the forkserver or spawn method, which are Python's defaults, or give rows."
        )


class _Guarded:
    """Polars, imported on first use, since that takes long and Python's own rows never need it."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # tools look for such names on anything
            raise AttributeError(name)
        require_pool()
        return getattr(import_module("polars"), name)


if TYPE_CHECKING:
    import polars as pl
else:
    pl = _Guarded()


def _has_threads() -> bool:
    """Importing Polars starts none. Where the system does not list threads, assume the worst."""
    names = []
    for path in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # the thread has just ended
            names.append(path.read_text())
    return not names or any(name.startswith(_THREAD_NAMES) for name in names)


def _before_fork() -> None:
    global _started
    _started = _started or ("polars" in sys.modules and _has_threads())


def _in_child() -> None:
    global _lost
    _lost = _started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
