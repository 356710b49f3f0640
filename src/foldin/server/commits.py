"""Writes wait their turn here. Ratings that wait together share one disk sync."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from fastapi import HTTPException

from foldin.data.dataset import Dataset
from foldin.data.tables import EventTable, IdColumn
from foldin.errors import InputError, ModelFileError
from foldin.recommender import Recommender
from foldin.server import limits
from foldin.server.health import Health
from foldin.server.metrics import Metrics
from foldin.server.requests import RatingBody

T = TypeVar("T")


class _Waiting(NamedTuple):
    work: list[RatingBody] | Callable[[], object]
    done: asyncio.Future[Any]


class Commits:
    """Applies writes in order of arrival, on one thread, so that reads never wait for the disk."""

    def __init__(
        self, recommender: Recommender, metrics: Metrics, health: Health, read_only: bool = False
    ) -> None:
        self._health, self._read_only = health, read_only
        self._recommender, self._metrics = recommender, metrics
        self._thread = ThreadPoolExecutor(1, "foldin-commits")
        self._waiting: deque[_Waiting] = deque()
        self._draining: asyncio.Task[None] | None = None

    async def rate(self, ratings: list[RatingBody]) -> None:
        """Returns once all of them are on disk and learned; or raises, and none is."""
        if len({each.rating is None for each in ratings}) > 1:
            row = next(k for k, each in enumerate(ratings) if each.rating is None)
            raise InputError(f"Row {row + 1}: the rating is missing, though other rows have one.")
        if ratings:
            await self._enqueue(ratings)

    async def run(self, write: Callable[[], T]) -> T:
        """Any other write."""
        result: T = await self._enqueue(write)
        return result

    async def close(self) -> None:
        if self._draining:
            await self._draining
        self._thread.shutdown()

    def _enqueue(self, work: list[RatingBody] | Callable[[], object]) -> asyncio.Future[Any]:
        if self._read_only:
            raise HTTPException(403, "This service is read-only.")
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
        """The next write and, if it is routine, the routine ones right behind it."""
        with self._recommender.reading() as engine:
            group, room = [], limits.BATCH
            while self._waiting:
                work = self._waiting[0].work
                if callable(work) or len(work) > room or not _is_routine(work, engine.data):
                    break
                group.append(self._waiting.popleft())
                room -= len(work)
        return group or [self._waiting.popleft()]

    async def _commit(self, group: list[_Waiting]) -> None:
        write = group[0].work
        if not callable(write):
            ratings = [row for each in group if not callable(each.work) for row in each.work]
            write = partial(self._learn, ratings)
        try:
            result = await asyncio.get_running_loop().run_in_executor(self._thread, write)
        except Exception as error:
            if isinstance(error, ModelFileError):
                self._health.saw_write(stored=False)
            if isinstance(error, InputError) and len(group) > 1:
                for each in group:  # nobody is refused for another's mistake
                    await self._commit([each])
            for done in _unanswered(group):
                done.set_exception(error)
        else:
            self._health.saw_write(stored=True)
            for done in _unanswered(group):
                done.set_result(result)

    def _learn(self, ratings: list[RatingBody]) -> None:
        recommender, table = self._recommender, _table(ratings)
        users, items = [each.user for each in ratings], [each.item for each in ratings]
        with recommender.reading() as engine:
            before = _held(engine.data, ratings)
            scored = table.values is not None and len(engine.data.store) and not engine.data.clicks
            predicted = recommender.predict_many(users, items).tolist() if scored else None
        recommender.update(table)

        # Each pair counts once. A pair that the model has seen is no test of it.
        pairs = zip(table.users.codes.tolist(), table.items.codes.tolist(), strict=True)
        rows = {pair: row for row, pair in enumerate(pairs)}.values()
        new = [row for row in rows if before[row] is None]
        changed = [row for row in rows if before[row] is not None]
        if changed := [row for row in changed if ratings[row].rating not in (None, before[row])]:
            with recommender.reading() as engine:  # some may have lost to a later timestamp
                after = _held(engine.data, (ratings[row] for row in changed))
            changed = [row for row, now in zip(changed, after, strict=True) if now != before[row]]
        self._metrics.count(rating_commits=1, ratings_learned=len(new) + len(changed))
        if predicted and table.values is not None:
            given = table.values.tolist()
            self._metrics.errors.add([abs(predicted[row] - given[row]) for row in new])


def _is_routine(ratings: list[RatingBody], data: Dataset) -> bool:
    """Of the model's kind and inside its range: accepted in any company, and changing no rule.

    Any other request goes alone, since it may widen the range that judges the next one.
    """
    if data.clicks:
        return ratings[0].rating is None
    low, high = data.scale.low, data.scale.high
    return all(each.rating is not None and low <= each.rating <= high for each in ratings)


def _unanswered(group: list[_Waiting]) -> list[asyncio.Future[Any]]:
    return [each.done for each in group if not each.done.done()]


def _table(ratings: list[RatingBody]) -> EventTable:
    return EventTable(
        IdColumn.of(each.user for each in ratings),
        IdColumn.of(each.item for each in ratings),
        None if ratings[0].rating is None else np.array([each.rating for each in ratings]),
        np.array([math.nan if each.timestamp is None else each.timestamp for each in ratings]),
    )


def _held(data: Dataset, ratings: Iterable[RatingBody]) -> list[float | None]:
    """The stored rating of each one's user and item."""
    store, user_row, item_row = data.store, data.users.ids.find, data.items.ids.find
    slots = [store.find(user_row(each.user), item_row(each.item)) for each in ratings]
    return [None if slot < 0 else float(store.arrays.value[slot]) for slot in slots]
