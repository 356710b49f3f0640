"""Holding Ctrl-C back while a change is half made."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

_NOTHING_TO_DO = nullcontext()
_holding = False  # blocks nest, and changing the handler costs more than replaying an event


def uninterrupted() -> AbstractContextManager[None]:
    """Deliver a Ctrl-C only once the block is done. Only the main thread ever gets one."""
    if _holding or threading.get_ident() != threading.main_thread().ident:
        return _NOTHING_TO_DO
    return _holding_back()


@contextmanager
def _holding_back() -> Iterator[None]:
    global _holding
    if not callable(usual := signal.getsignal(signal.SIGINT)):
        yield
        return
    pressed: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    try:
        _holding = True
        yield
    finally:
        _holding = False
        signal.signal(signal.SIGINT, usual)
        if pressed:
            usual(signal.SIGINT, None)
