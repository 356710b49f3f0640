"""How long work tells whoever is watching what it is doing. Silent unless someone watches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, int, int], None]
"""Takes a stage's name, the steps done, and the steps in all (0 where that is not known)."""

COMPILING = "Compiling (first use only)"

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def report(stage: str, done: int = 0, total: int = 0) -> None:
    if watcher := _watcher.get():
        watcher(stage, done, total)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Send the reports of the work in this block to `watcher`, from whichever thread does it."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
