"""One way to question whatever is judged: a `Recommender`, a simple rival or a user's own."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from inspect import signature
from itertools import islice
from typing import Any

import numpy as np

from foldin import progress
from foldin.data.ids import Id, clean_id, id_key
from foldin.data.kinds import CLICK, RATING
from foldin.data.tables import EventTable, IdColumn
from foldin.io.tables.export import events_frame
from foldin.numerics.arrays import F64, Array

EventRow = tuple[Id, Id, str, float, float | None]
"""User, item, kind, value and time."""

_ROWS_AT_ONCE = 2_000  # made into Python objects together, between two reports of progress


class Contender:
    """A fitted object with `recommend(user, n)`, and what its users have taken.

    One whose `recommend` has an `include_rated` argument is trusted to leave a user's own items
    out. Any other is asked for a longer list, from which they are dropped.
    """

    def __init__(self, subject: Any, train: EventTable | None, fit_seconds: float = 0) -> None:
        self.subject = subject
        self.fit_seconds = fit_seconds
        self.predicts = hasattr(subject, "predict")
        self.learns = any(hasattr(subject, name) for name in ("rate", "record", "update"))
        self._leaves_own_out = "include_rated" in signature(subject.recommend).parameters
        self._fitted = {} if train is None or self._leaves_own_out else items_by_user(train)
        self._since: dict[Id, set[Id]] = defaultdict(set)
        self._key = cache(lambda item: id_key(clean_id(item, "recommended item")))

    def recommend(self, user: Id, n: int, repeats: bool = False) -> list[Id]:
        """The keys of up to `n` different items. Her own are among them only with `repeats`."""
        key = id_key(user)
        dropped = set() if repeats else {*self._fitted.get(key, ()), *self._since.get(key, ())}
        options = {"include_rated": repeats} if self._leaves_own_out else {}
        answer = self.subject.recommend(user, n + len(dropped), **options)

        def kept() -> Iterator[Id]:
            for each in answer:
                item = self._key(each[0] if isinstance(each, tuple) else each)
                if item not in dropped:
                    dropped.add(item)
                    yield item

        return list(islice(kept(), n))

    def predict(self, pairs: EventTable) -> F64:
        users, items = ids_of(pairs.users), ids_of(pairs.items)
        if hasattr(self.subject, "predict_many"):
            return np.asarray(self.subject.predict_many(users, items), np.float64)
        return np.array(
            list(map(self.subject.predict, users.tolist(), items.tolist(), strict=True)),
            np.float64,
        )

    def learn(self, event: EventRow) -> None:
        user, item, kind, value, time = event
        subject = self.subject
        if hasattr(subject, "rate") and (kind == RATING or not hasattr(subject, "record")):
            subject.rate(user, item, value if kind == RATING else None, time)
        elif hasattr(subject, "record"):
            subject.record(*event)
        elif self.learns:
            users, items, kinds = (IdColumn.of([each]) for each in (user, item, kind))
            values, times = np.array([[value], [time]], np.float64)
            subject.update(events_frame(EventTable(users, items, values, times, kinds=kinds)))
        if not (self.learns and self._leaves_own_out):
            self.pass_over(event)

    def pass_over(self, event: EventRow) -> None:
        """The event is not learned, but its item is now the user's own."""
        self._since[id_key(event[0])].add(id_key(event[1]))


def ids_of(column: IdColumn) -> Array:
    """Each row's id."""
    whole = all(type(each) is int for each in column.distinct)
    return np.array(column.distinct, np.int64 if whole else object)[column.codes]


def items_by_user(table: EventTable) -> dict[Id, Array]:
    """The keys of the items in each user's rows, by the user's key."""
    items = np.array(list(map(id_key, table.items.distinct)), object)
    in_order = items[table.items.codes[np.argsort(table.users.codes, kind="stable")]]
    parts = np.split(in_order, np.cumsum(np.bincount(table.users.codes)))
    return dict(zip(map(id_key, table.users.distinct), parts, strict=False))


def event_rows(table: EventTable) -> Iterator[EventRow]:
    kind = CLICK if table.values is None else RATING
    for first in range(0, len(table), _ROWS_AT_ONCE):
        progress.report("Replaying", first, len(table))
        part = table.take(slice(first, first + _ROWS_AT_ONCE))
        times = np.full(len(part), np.nan) if part.times is None else part.times
        yield from zip(
            ids_of(part.users).tolist(),
            ids_of(part.items).tolist(),
            [kind] * len(part) if part.kinds is None else ids_of(part.kinds).tolist(),
            [1.0] * len(part) if part.values is None else part.values.tolist(),
            np.where(np.isnan(times), None, times).tolist(),  # type: ignore[call-overload]
            strict=True,
        )
