"""Holding Ctrl-C back while a change is half made."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_holding = False  # blocks nest, and changing the handler costs more than replaying an event


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Deliver a Ctrl-C only once the block is done. Only the main thread ever gets one."""
    global _holding
    on_main_thread = threading.current_thread() is threading.main_thread()
    if _holding or not on_main_thread or not callable(usual := signal.getsignal(signal.SIGINT)):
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
