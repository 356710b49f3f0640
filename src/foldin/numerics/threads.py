"""Threads for kernels that give up the GIL.

Numba's own `parallel=True` aborts when two threads enter it, or breaks a forked child. Work is
cut into the same pieces whatever the thread count, so results do not depend on it.
"""

import contextvars
import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager

import numpy as np
from threadpoolctl import ThreadpoolController

from foldin.numerics.arrays import Array

_MOST_SPANS = 256


class Workers:
    """Runs pieces of work on up to `threads` threads, the caller's among them."""

    def __init__(self, threads: int | None = None) -> None:
        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
        self.threads = threads or len(usable) or os.cpu_count() or 1

    def map[Piece, Result](
        self, work: Callable[[Piece], Result], pieces: Sequence[Piece]
    ) -> list[Result]:
        """Results in the order of `pieces`. Calls may nest."""
        if self.threads == 1 or len(pieces) < 2:
            return [work(piece) for piece in pieces]
        results: dict[int, Result] = {}
        waiting = iter(range(len(pieces)))

        def drain() -> None:
            for number in waiting:
                results[number] = work(pieces[number])

        helpers = [
            _pool(self.threads).submit(contextvars.copy_context().run, drain)
            for _ in range(min(self.threads, len(pieces)) - 1)
        ]
        try:
            drain()
        finally:
            list(waiting)  # after an error, nobody starts another piece
            started = [helper for helper in helpers if not helper.cancel()]
            wait(started)
        for helper in started:
            helper.result()
        return [results[number] for number in range(len(pieces))]

    def over[Result](
        self, work: Callable[[int, int], Result], spans: Sequence[tuple[int, int]]
    ) -> list[Result]:
        """Call `work(first, last)` for each span of rows."""
        return self.map(lambda span: work(*span), spans)


def spans(costs: Array, piece: float) -> list[tuple[int, int]]:
    """Cut rows into runs (first, last + 1) that each cost about `piece`, and at most 256 runs."""
    if not len(costs):
        return []
    running = np.cumsum(costs, dtype=np.float64)
    count = int(min(max(running[-1] // piece, 1), _MOST_SPANS))
    cuts = np.searchsorted(running, running[-1] * np.arange(1, count) / count).tolist()
    edges = sorted({0, *cuts, len(costs)})
    return list(itertools.pairwise(edges))


def even_spans(rows: int, piece: int) -> list[tuple[int, int]]:
    return [(first, min(first + piece, rows)) for first in range(0, rows, piece)]


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads - 1, thread_name_prefix="foldin")


class _BlasLimit:
    """The limit is process-wide, so the first to enter sets it and the last to leave lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.undo = ExitStack()


_blas = _BlasLimit()
_controller = functools.cache(ThreadpoolController)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread: its sums would otherwise depend on how many it has."""
    limit = _blas
    with limit.lock:
        if not limit.holders:
            limit.undo.enter_context(_controller().limit(limits=1, user_api="blas"))
        limit.holders += 1
    try:
        yield
    finally:
        with limit.lock:
            limit.holders -= 1
            if not limit.holders:
                limit.undo.close()


def _forget_threads() -> None:
    global _blas
    _pool.cache_clear()
    _blas = _BlasLimit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
