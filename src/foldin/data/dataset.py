"""Everything that a model has been told. What it learned can always be rebuilt from this."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from foldin.data.details import Details
from foldin.data.ids import Id, Ids
from foldin.data.scale import Scale
from foldin.data.store import Store
from foldin.data.tables import DetailTable, EventTable, IdColumn
from foldin.errors import InputError
from foldin.numerics.arrays import I32, I64, Mask, grown


class Side:
    """The users or the items: ids, details, and which are hidden."""

    def __init__(self, ids: Ids) -> None:
        self.ids = ids
        self.details = Details()
        self.hidden: Mask = np.zeros(0, np.bool_)

    def grow(self, capacity: int) -> None:
        self.details.grow(capacity)
        self.hidden = grown(self.hidden, capacity)

    def rows_for(self, distinct: list[Id], new: list[Id]) -> I32:
        """Rows for distinct ids, as if those in `new` had been added. Unknown ones join `new`."""
        rows = self.ids.find_many(distinct)
        unknown = np.flatnonzero(rows == len(self.ids))
        if len(unknown):
            column = IdColumn.of([*new, *(distinct[place] for place in unknown.tolist())])
            rows[unknown] += column.codes[len(new) :]
            new[:] = column.distinct
        return rows

    def erase(self, row: int) -> None:
        self.ids.remove(row)
        self.details.erase(row)
        self.hidden[row] = False

    def column(self, rows: I32) -> IdColumn:
        return IdColumn(rows, self.ids.given).take(slice(None))  # type: ignore[arg-type]

    def detail_table(self) -> DetailTable:
        rows = np.flatnonzero(self.details.described).tolist()
        return DetailTable(
            self.named(rows),
            {name: [cells.get(r) for r in rows] for name, cells in self.details.columns.items()},
        )

    def named(self, rows: list[int]) -> list[Id]:
        given = self.ids.given
        return [given[row] for row in rows]  # type: ignore[misc]  # holes are never asked for


@dataclass(frozen=True)
class Contents:
    """A dataset without row numbers: what `fit` is given, and what a refresh starts from."""

    ratings: EventTable | None = None
    items: DetailTable | None = None
    users: DetailTable | None = None
    hidden: list[Id] = field(default_factory=list)
    scale: Scale = field(default_factory=Scale)


@dataclass
class Dataset:
    users: Side
    items: Side
    store: Store
    scale: Scale
    clicks: bool  # no ratings, only that a user took an item; the store then holds 1 for each

    def __post_init__(self) -> None:
        self.grow()

    @classmethod
    def of(cls, contents: Contents) -> "Dataset":
        table = contents.ratings or EventTable(IdColumn.of([]), IdColumn.of([]), np.zeros(0))
        users = Side(Ids("user", table.users.distinct))
        items = Side(Ids("item", table.items.distinct))
        _add(items, contents.hidden)
        for side, details in ((users, contents.users), (items, contents.items)):
            if details is not None:
                rows = _add(side, details.ids)
                side.grow(len(side.ids))
                side.details.put(rows, details.columns)
        scale = checked_scale(table, contents.scale, ratings_held=0)
        values = np.ones(len(table)) if table.values is None else table.values
        shape = len(users.ids), len(items.ids)
        store = Store.of(table.users.codes, table.items.codes, values, table.times, shape)
        dataset = cls(users, items, store, scale, clicks=table.values is None)
        items.hidden[items.ids.find_many(contents.hidden)] = True
        if not scale.declared:
            dataset.scale = dataset.range_held()  # a superseded rating says nothing of the scale
        return dataset

    def grow(self) -> None:
        user_capacity, item_capacity, _ = self.store.capacity
        self.users.grow(user_capacity)
        self.items.grow(item_capacity)

    def range_held(self) -> Scale:
        values = self.store.columns()[2]
        if self.clicks or not len(values):
            return Scale()
        return Scale(float(values.min()), float(values.max()))

    def table(self, slots: I64 | None = None) -> EventTable:
        """A copy of the ratings in `slots`, or of all, in order of arrival."""
        ratings = self.store.arrays
        users, items, values, times = (
            self.store.columns()
            if slots is None
            else (
                ratings.user[slots],
                ratings.item[slots],
                ratings.value[slots],
                ratings.time[slots],
            )
        )
        return EventTable(
            self.users.column(users),
            self.items.column(items),
            None if self.clicks else values.copy(),
            times.copy(),
        )

    def contents(self) -> Contents:
        """A copy that later changes leave alone."""
        return self.snapshot()()

    def snapshot(self) -> Callable[[], Contents]:
        """`contents` in two steps: a quick copy now, and the slow part while changes go on."""
        ratings, slots, clicks = self.store.arrays, self.store.slots, self.clicks
        users = IdColumn(ratings.user[:slots].copy(), self.users.ids.given.copy())  # type: ignore[arg-type]
        items = IdColumn(ratings.item[:slots].copy(), self.items.ids.given.copy())  # type: ignore[arg-type]
        values, times = ratings.value[:slots].copy(), ratings.time[:slots].copy()
        table = EventTable(users, items, None if clicks else values, times)
        live = len(self.store)
        rest = Contents(
            None,
            self.items.detail_table(),
            self.users.detail_table(),
            self.items.named(np.flatnonzero(self.items.hidden).tolist()),
            self.scale,
        )
        return lambda: replace(
            rest, ratings=table.take(slice(None) if live == slots else users.codes >= 0)
        )

    def knows_item(self, row: int) -> bool:
        return bool(self.store.arrays.by_item.count[row] or self.items.details.described[row])

    def knows_user(self, row: int) -> bool:
        return bool(self.store.arrays.by_user.count[row] or self.users.details.described[row])


def checked_scale(table: EventTable, scale: Scale, ratings_held: int) -> Scale:
    """The scale once `table` is learned, or an error that names its first refused rating."""
    if table.values is None or not len(table):
        return scale
    low, high = scale.accepted(ratings_held)
    lowest, highest = float(table.values.min()), float(table.values.max())
    if lowest < low or highest > high:
        row = int(np.argmax((table.values < low) | (table.values > high)))
        raise InputError(f"{table.place(row)}: {scale.refusal(float(table.values[row]))}")
    return scale.including(lowest, highest)


def _add(side: Side, distinct: list[Id]) -> I32:
    new: list[Id] = []
    rows = side.rows_for(distinct, new)
    for each in new:
        side.ids.add(each)
    return rows
