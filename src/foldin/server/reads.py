"""Where reads run: short ones on the event loop, and long ones by turns on one thread."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from time import monotonic

from fastapi import HTTPException

from foldin.recommender import Recommender
from foldin.server import limits

_TURN_SECONDS = 0.005  # long beside a change of thread, and short beside what a user notices
_WRITE_SECONDS = 0.1  # that long reads wait for a write: a slower one is waiting for the disk


class Reads:
    """Each call of a `read` sees one state of the model."""

    def __init__(self, recommender: Recommender) -> None:
        self._recommender = recommender
        self._thread = ThreadPoolExecutor(1, "foldin-reads")
        self._queue, self._turn = asyncio.Lock(), asyncio.Lock()  # a write skips the queue
        self._shared: AbstractContextManager[object] | None = None

    def short[R](self, read: Callable[[], R]) -> R:
        """Requests that arrived together share one look at the stored log.

        The loop runs callbacks in order, so the block ends before any later request is begun.
        """
        if self._shared is None:
            block = self._recommender.consistent()
            block.__enter__()
            self._shared = block
            asyncio.get_running_loop().call_soon(self._end_sharing, block)
        return read()

    async def long[R](self, read: Callable[[], R], began: float | None = None) -> R:
        deadline = (began or monotonic()) + limits.WORK_SECONDS

        def unless_late() -> R:
            if monotonic() > deadline:
                raise HTTPException(
                    503, f"The answer would take over {limits.WORK_SECONDS} s: ask for less."
                )
            with self._recommender.consistent():
                return read()

        async with self._queue, self._turn:
            return await asyncio.get_running_loop().run_in_executor(self._thread, unless_late)

    async def between[R](self, start: Callable[[], asyncio.Future[R]]) -> R:
        """Start a write between two long reads.

        If it waited for one inside the model, it would keep all the short reads out meanwhile.
        """
        async with self._turn:
            await asyncio.wait([write := start()], timeout=_WRITE_SECONDS)
        return await write

    async def map[T, R](self, read: Callable[[T], R], things: Sequence[T]) -> list[R]:
        """Writes and other reads come between the calls, so these may see different states."""
        results: list[R] = []

        def take_turn() -> None:
            end = monotonic() + _TURN_SECONDS
            results.append(read(things[len(results)]))
            while len(results) < len(things) and monotonic() < end:
                results.append(read(things[len(results)]))

        began = monotonic()
        while len(results) < len(things):
            await self.long(take_turn, began)
            await asyncio.sleep(0)  # a turn that ended at once has let nothing else run
        return results

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _end_sharing(self, block: AbstractContextManager[object]) -> None:
        self._shared = None
        block.__exit__(None, None, None)
