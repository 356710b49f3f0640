"""Upkeep that nobody waits for, and whose failure is nobody's error."""

import logging
import threading
import time
import weakref
from collections.abc import Callable

from foldin.errors import FoldinError, UnavailableError
from foldin.interrupts import uninterrupted

RETRY_SECONDS = 60.0
_RECONNECT_SECONDS = 1.0  # a database that was lost is often back at once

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
    def ready(self) -> bool:
        return not self.running and time.monotonic() >= self._retry_at

    def rest(self, seconds: float) -> None:
        self._retry_at = time.monotonic() + seconds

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

    def wait(self, seconds: float | None = None) -> None:
        if seconds is None:
            with self._running:
                return
        with uninterrupted():
            if self._running.acquire(timeout=max(seconds, 0)):
                self._running.release()

    def _finish(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:
            self._fail(error)
        finally:
            self._running.release()

    def _fail(self, error: Exception) -> None:
        self.rest(_RECONNECT_SECONDS if isinstance(error, UnavailableError) else RETRY_SECONDS)
        _log.warning(
            "A %s failed, and will be tried again later. No event was lost. %s",
            self._name,
            error,
            exc_info=not isinstance(error, FoldinError),
        )


class Ticker:
    """Calls a method at intervals on a thread of its own, until stopped or its object is gone."""

    def __init__(self, method: Callable[[], object], seconds: float) -> None:
        self._method, self._seconds = weakref.WeakMethod(method), seconds
        self._stopped = threading.Event()
        self._thread = threading.Thread(None, self._run, "foldin ticker", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        job = Job("look at the stored log")
        while not self._stopped.wait(self._seconds) and (method := self._method()):
            if job.ready:
                job.start(method, background=False)
            del method
