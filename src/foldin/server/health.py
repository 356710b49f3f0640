"""Whether the service can do its job, for /health."""

import asyncio
import logging
import math
from collections.abc import Callable
from time import monotonic

from foldin.errors import ModelFileError
from foldin.server import limits

_FRESH_SECONDS = 1.0  # /health needs no key, so a caller must not cost the disk much
_PATIENCE_SECONDS = 0.5  # probes commonly give up after one second

_log = logging.getLogger("foldin.server")


class Health:
    """`check` raises if the storage is failing. It may wait behind a long write."""

    def __init__(self, check: Callable[[], object]) -> None:
        self._check = check
        self._well, self._known_at, self._asked_at = True, -math.inf, -math.inf
        self._checking: asyncio.Future[None] | None = None

    async def is_well(self) -> bool:
        if monotonic() - self._known_at > _FRESH_SECONDS:
            if self._checking is None or self._checking.done():
                self._asked_at = monotonic()
                self._checking = asyncio.ensure_future(self._run_check())
            await asyncio.wait([self._checking], timeout=_PATIENCE_SECONDS)
            if not self._checking.done() and monotonic() - self._asked_at > limits.STALL_SECONDS:
                return False
        return self._well

    def saw_write(self, stored: bool) -> None:
        if not stored:
            self._well, self._known_at = False, monotonic()
        elif not self._well:
            self._known_at = -math.inf  # it may have changed nothing, so check again

    async def _run_check(self) -> None:
        try:
            await asyncio.to_thread(self._check)
            self._well = True
        except ModelFileError as error:
            if self._well:
                _log.error("%s", error)
            self._well = False
        self._known_at = monotonic()
