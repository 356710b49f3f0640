"""Reads that may take long. They take turns on one thread, and the event loop answers the rest."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import TypeVar

from fastapi import HTTPException

from foldin.server import limits

T = TypeVar("T")
R = TypeVar("R")

_TURN_SECONDS = 0.005  # long beside a change of thread, and short beside what a user notices


class LongReads:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "foldin-long-reads")

    async def run(self, read: Callable[[], R], began: float | None = None) -> R:
        deadline = (began or monotonic()) + limits.WORK_SECONDS

        def unless_late() -> R:
            if monotonic() > deadline:
                raise HTTPException(
                    503, f"The answer would take over {limits.WORK_SECONDS} s: ask for less."
                )
            return read()

        return await asyncio.get_running_loop().run_in_executor(self._thread, unless_late)

    async def map(self, read: Callable[[T], R], things: Sequence[T]) -> list[R]:
        """Writes and other reads come between the calls, so these may see different states."""
        results: list[R] = []

        def take_turn() -> None:
            end = monotonic() + _TURN_SECONDS
            results.append(read(things[len(results)]))
            while len(results) < len(things) and monotonic() < end:
                results.append(read(things[len(results)]))

        began = monotonic()
        while len(results) < len(things):
            await self.run(take_turn, began)
        return results

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
