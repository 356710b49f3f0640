"""Holding another thread at a chosen point, and waiting for one."""

import threading
import time
from contextlib import contextmanager
from unittest.mock import patch

_HANG_SECONDS = 300


@contextmanager
def paused_after(owner, name, start):
    """Call `start`, and run the block while the thread that next calls the method is held."""
    reached, released, usual = threading.Event(), threading.Event(), getattr(owner, name)

    def call(*arguments, **keywords):
        result = usual(*arguments, **keywords)
        if not reached.is_set():
            reached.set()
            assert released.wait(_HANG_SECONDS)
        return result

    with patch.object(owner, name, call):
        start()
        assert reached.wait(_HANG_SECONDS)
        try:
            yield
        finally:
            released.set()


def eventually(condition):
    deadline = time.monotonic() + _HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
