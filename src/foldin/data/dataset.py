"""Everything that a model has been told. What it learned can always be rebuilt from this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from foldin.data.details import TITLE, Details
from foldin.data.filters import Filters
from foldin.data.ids import Id, Ids
from foldin.data.kinds import Kinds, kind_names
from foldin.data.scale import Scale
from foldin.data.search_index import TitleIndex
from foldin.data.store import EventColumns, Store
from foldin.data.tables import Cell, DetailTable, EventTable, IdColumn
from foldin.data.text import folded
from foldin.numerics.arrays import I32, I64, Mask, grown

_TURNS_TO_RENUMBER = 2**31  # half of what the column holds


class Side:
    """The users or the items: ids, details, and which are hidden."""

    def __init__(self, ids: Ids) -> None:
        self.ids = ids
        self.details = Details()
        self.filters = Filters(self.details, ids.side)
        self.search = TitleIndex(ids, self.details)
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

    def erase(self, rows: I32) -> None:
        for row in rows.tolist():
            self.ids.remove(row)
        self.details.erase(rows)
        if len(rows):
            self.filters.clear()  # they hold copies of cells
            self.search.erase(rows.tolist())
        self.hidden[rows] = False

    def column(self, rows: I32) -> IdColumn:
        return IdColumn(rows, self.ids.given).take(slice(None))  # type: ignore[arg-type]

    def detail_table(self, with_hidden: bool = False) -> DetailTable:
        rows = np.flatnonzero(self.details.described | self.hidden & with_hidden).tolist()
        columns = {name: list(map(cells.get, rows)) for name, cells in self.details.columns.items()}
        hidden = self.hidden[rows].tolist() if with_hidden and self.hidden.any() else None
        return DetailTable(self.named(rows), columns, hidden=hidden)

    def named(self, rows: list[int]) -> list[Id]:
        given = self.ids.given
        return [given[row] for row in rows]  # type: ignore[misc]  # holes are never asked for


@dataclass(frozen=True)
class Contents:
    """A dataset without row numbers: what `fit` is given, and what a refresh starts from."""

    events: EventTable | None = None
    items: DetailTable | None = None
    users: DetailTable | None = None
    hidden: list[Id] = field(default_factory=list)
    scale: tuple[float, float] | None = None  # if declared
    weights: Mapping[str, float] = field(default_factory=dict)  # those chosen, by kind


@dataclass
class Dataset:
    users: Side
    items: Side
    store: Store
    kinds: Kinds  # whose weights the store shares
    declared: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        self.grow()

    @classmethod
    def of(cls, contents: Contents) -> Dataset:
        """This checks nothing, since a refresh must take whatever is held."""
        table = contents.events or EventTable(IdColumn.of([]), IdColumn.of([]), np.zeros(0))
        users = Side(Ids("user", table.users.distinct))
        items = Side(Ids("item", table.items.distinct))
        for side, details in ((users, contents.users), (items, contents.items)):
            if details is not None:
                rows = _added(side, details.ids)
                side.details.put(rows, details.columns)
                side.details.changed.clear()
                side.hidden[rows] = details.hidden or False
        hidden = _added(items, contents.hidden)
        items.hidden[hidden] = True
        kinds = Kinds(contents.weights, kind_names(table))
        events = event_columns(table, table.users.codes, table.items.codes, kinds)
        store = Store.of(events, (len(users.ids), len(items.ids)), kinds.weights)
        return cls(users, items, store, kinds, contents.scale)

    @property
    def scale(self) -> Scale:
        return Scale(*self.declared, declared=True) if self.declared else Scale(*self.store.range)

    def grow(self) -> None:
        user_capacity, item_capacity, _ = self.store.capacity
        self.users.grow(user_capacity)
        self.items.grow(item_capacity)

    def reserve(self, shape: tuple[int, int], users: I32, items: I32, edits: int = 0) -> None:
        """Make room for a write. If memory runs out, every array keeps its old length."""
        log, sides = self.store.arrays, (self.users, self.items)
        masks = [(side.details.described, side.hidden) for side in sides]
        try:
            self.store.reserve(shape, users, items, edits)
            self.grow()
        except BaseException:
            self.store.arrays = log
            for side, old in zip(sides, masks, strict=True):
                side.details.described, side.hidden = old
            raise

    def table(self, slots: I64 | None = None) -> EventTable:
        """A copy of the events in `slots`, or of all by slot."""
        events = self.store.events(self.store.live_slots() if slots is None else slots)
        columns = self.users.column(events.user), self.items.column(events.item)
        return _table(events, *columns, self.kinds.names.copy())

    def contents(self) -> Contents:
        """A copy that later changes leave alone."""
        return self.snapshot()()

    def snapshot(self) -> Callable[[], Contents]:
        """`contents` in two steps: a quick copy now, and the slow part while changes go on."""
        events, whole = self.store.events(slice(self.store.slots)), self.store.size
        users = IdColumn(events.user, self.users.ids.given.copy())  # type: ignore[arg-type]
        items = IdColumn(events.item, self.items.ids.given.copy())  # type: ignore[arg-type]
        table = _table(events, users, items, self.kinds.names.copy())
        details = self.items.detail_table(), self.users.detail_table()
        hidden = self.items.named(np.flatnonzero(self.items.hidden).tolist())
        rest = Contents(None, *details, hidden, self.declared, self.kinds.chosen.copy())

        def finish() -> Contents:
            if whole == len(table):  # so that the other columns are not copied again
                live = replace(table, users=users.take(slice(None)), items=items.take(slice(None)))
            else:
                live = table.take(users.codes >= 0)
            if live.turns is not None and live.turns.max(initial=0) > _TURNS_TO_RENUMBER:
                live.turns[:] = np.unique(live.turns, return_inverse=True)[1]
            return replace(rest, events=live)

        return finish

    def knows_item(self, row: int) -> bool:
        return bool(self.store.arrays.by_item.total[row] or self.items.details.described[row])

    def knows_user(self, row: int) -> bool:
        return bool(self.store.arrays.by_user.total[row] or self.users.details.described[row])


def item_details(
    table: EventTable, items: DetailTable | None, side: Side | None = None
) -> DetailTable | None:
    """`items`, laid over the details that a log brings. A log clears no cell, and no title."""
    if table.details is None:
        return items
    items, side = items or DetailTable([], {}), side or Side(Ids("item"))
    ids = IdColumn.of([*items.ids, *table.details.ids])
    rows, places = side.ids.find_many(ids.distinct).tolist(), ids.codes.tolist()
    columns: dict[str, tuple[str, list[Cell]]] = {}
    for source, at in ((table.details, places[len(items.ids) :]), (items, places)):
        for name, cells in source.columns.items():
            held = side.details.columns.get(side.details.spelled(name), {})
            _, column = columns.setdefault(folded(name), (name, list(map(held.get, rows))))
            for place, cell in zip(at, cells, strict=False):
                if source is items or (cell is not None and not (name == TITLE and column[place])):
                    column[place] = cell
    hidden = items.hidden and [
        *items.hidden,
        *(row < len(side.ids) and bool(side.hidden[row]) for row in rows[len(items.ids) :]),
    ]
    return DetailTable(ids.distinct, dict(columns.values()), hidden=hidden)


def event_columns(table: EventTable, users: I32, items: I32, kinds: Kinds) -> EventColumns:
    """A table by row number, with the codes that its kinds have or will get."""
    codes, kind = np.array(kinds.codes_for(kind_names(table)), np.uint16), None
    if codes.any():
        kind = codes.repeat(len(table)) if table.kinds is None else codes[table.kinds.codes]
    values = np.ones(len(table)) if table.values is None else table.values
    return EventColumns(users, items, values, table.times, kind, table.turns)


def _added(side: Side, distinct: list[Id]) -> I32:
    new: list[Id] = []
    rows = side.rows_for(distinct, new)
    side.ids.extend(new)
    side.grow(len(side.ids))
    return rows


def _table(events: EventColumns, users: IdColumn, items: IdColumn, names: list[str]) -> EventTable:
    kinds = None if events.kind is None else IdColumn(events.kind.astype(np.int32), [*names])
    return EventTable(users, items, events.value, events.time, kinds=kinds, turns=events.turn)
