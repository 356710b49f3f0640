"""Letting a forked child inherit whole objects, and no lock that another thread holds."""

import os
import threading
import weakref
from typing import Protocol

from numba.core.compiler_lock import global_compiler_lock


class Guarded(Protocol):
    def before_fork(self) -> None:
        """Wait until no other thread is changing this, and keep it so."""

    def after_fork(self, in_child: bool) -> None: ...


_lock = threading.RLock()
_guarded: weakref.WeakKeyDictionary[Guarded, int] = weakref.WeakKeyDictionary()
_paused: list[Guarded] = []
_forking = threading.Lock()


def guard(each: Guarded, order: int = 0) -> None:
    """A thread that holds one of these may wait only for those of a higher `order`."""
    with _lock:
        _guarded[each] = order


def _pause() -> None:
    _forking.acquire()
    with _lock:
        living = sorted(_guarded, key=_guarded.__getitem__)
    for each in living:
        each.before_fork()
        _paused.append(each)
    # Last, since a thread may need either of these to finish with the objects above.
    global_compiler_lock.acquire()
    _lock.acquire()


def _resume(in_child: bool) -> None:
    _lock.release()
    global_compiler_lock.release()
    while _paused:
        _paused.pop().after_fork(in_child)
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_pause,
        after_in_parent=lambda: _resume(in_child=False),
        after_in_child=lambda: _resume(in_child=True),
    )
