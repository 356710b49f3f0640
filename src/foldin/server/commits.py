"""Writes wait their turn here. Events that wait together share one disk sync."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from fastapi import HTTPException

from foldin.errors import ModelFileError
from foldin.recommender import Recommender
from foldin.server import limits
from foldin.server.health import Health
from foldin.server.learning import Learner, Rows
from foldin.server.metrics import Metrics
from foldin.server.reads import Reads

_ERASERS = 4  # erasures that run together share a checkpoint


class _Waiting(NamedTuple):
    work: Rows | Callable[[], object]
    done: asyncio.Future[Any]


class Commits:
    """Applies writes in order of arrival, on one thread, so that reads never wait for the disk."""

    def __init__(
        self,
        recommender: Recommender,
        reads: Reads,
        metrics: Metrics,
        health: Health,
        read_only: bool = False,
    ) -> None:
        self._reads, self._metrics, self._health = reads, metrics, health
        self._read_only = read_only
        self._learner = Learner(recommender)
        self._thread = ThreadPoolExecutor(1, "foldin-commits")
        self._erasers = ThreadPoolExecutor(_ERASERS, "foldin-erasures")
        self._waiting: deque[_Waiting] = deque()
        self._draining: asyncio.Task[None] | None = None

    async def learn(self, rows: Rows) -> None:
        """Returns once all of them are stored and learned; or raises, and none is."""
        await self._enqueue(rows or int)  # an empty batch does nothing, but is still a write

    async def run[T](self, write: Callable[[], T]) -> T:
        """Any other write."""
        result: T = await self._enqueue(write)
        return result

    async def erase(self, forget: Callable[[], int]) -> int:
        """Beside the queue: wiping the disk can wait for a backup to end, and no write need."""
        self._require_writable()
        return await self._write_on(self._erasers, forget)

    async def close(self) -> None:
        if self._draining:
            await self._draining
        self._thread.shutdown()
        self._erasers.shutdown()

    def _require_writable(self) -> None:
        if self._read_only:
            raise HTTPException(403, "This service is read-only.")

    async def _write_on[T](self, threads: ThreadPoolExecutor, write: Callable[[], T]) -> T:
        loop = asyncio.get_running_loop()
        try:
            result = await self._reads.between(lambda: loop.run_in_executor(threads, write))
        except ModelFileError:
            self._health.saw_write(stored=False)
            raise
        self._health.saw_write(stored=True)
        return result

    def _enqueue(self, work: Rows | Callable[[], object]) -> asyncio.Future[Any]:
        self._require_writable()
        loop = asyncio.get_running_loop()
        waiting = _Waiting(work, loop.create_future())
        self._waiting.append(waiting)
        self._draining = self._draining or loop.create_task(self._drain())
        return waiting.done

    async def _drain(self) -> None:
        try:
            while self._waiting:
                await self._commit(self._next_group())
        finally:
            self._draining = None

    def _next_group(self) -> list[_Waiting]:
        """The requests of events at the head of the queue, or else the one other write."""
        group, room = [], limits.BATCH
        while self._waiting:
            work = self._waiting[0].work
            if callable(work) or len(work) > room:
                break
            group.append(self._waiting.popleft())
            room -= len(work)
        return group or [self._waiting.popleft()]

    async def _commit(self, group: list[_Waiting]) -> None:
        results: list[object]
        try:
            results = await self._write_on(self._thread, lambda: self._write(group))
        except Exception as error:
            results = [error] * len(group)
        for (_, done), result in zip(group, results, strict=True):
            if done.done():  # cancelled by a shutdown
                continue
            if isinstance(result, Exception):
                done.set_exception(result)
            else:
                done.set_result(result)

    def _write(self, group: list[_Waiting]) -> list[object]:
        """For each request, its result or its own error. A failure of the storage is everyone's."""
        if callable(work := group[0].work):
            return [work()]
        outcome = self._learner.learn([rows for rows, _ in group if not callable(rows)])
        if None in outcome.failures:
            self._metrics.committed(outcome)
        return [*outcome.failures]
