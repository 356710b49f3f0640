"""Upkeep that nobody waits for, and whose failure is nobody's error."""

import logging
import threading
import time
from collections.abc import Callable

from foldin.errors import FoldinError
from foldin.interrupts import uninterrupted

RETRY_SECONDS = 60.0

_log = logging.getLogger("foldin")


class Job:
    """Runs at most once at a time. A failure is logged, and the job then rests for a while."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._running = threading.Lock()
        self._retry_at = 0.0

    @property
    def running(self) -> bool:
        return self._running.locked()

    @property
    def resting(self) -> bool:
        return time.monotonic() < self._retry_at

    def start(self, work: Callable[[], object], background: bool) -> None:
        """Does nothing if the job is running already."""
        ours = False
        try:
            with uninterrupted():
                ours = self._running.acquire(blocking=False)
                if ours and background:
                    threading.Thread(None, self._finish, f"foldin {self._name}", [work]).start()
                    ours = False
            if ours:
                work()
        except Exception as error:
            self._fail(error)
        finally:
            if ours:
                self._running.release()

    def wait(self) -> None:
        with self._running:
            pass

    def _finish(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:
            self._fail(error)
        finally:
            self._running.release()

    def _fail(self, error: Exception) -> None:
        self._retry_at = time.monotonic() + RETRY_SECONDS
        _log.warning(
            "A %s failed, and will be tried again later. No rating was lost. %s",
            self._name,
            error,
            exc_info=not isinstance(error, FoldinError),
        )
