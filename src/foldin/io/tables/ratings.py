"""A table of ratings, checked a chunk at a time."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from foldin import limits
from foldin.data.tables import EventTable
from foldin.errors import InputError, shown
from foldin.io.tables import names
from foldin.io.tables.faults import BadRows, refusal
from foldin.io.tables.id_columns import BAD, IdReader
from foldin.io.tables.numbers import RatingReader
from foldin.io.tables.options import NO_OPTIONS, ReadOptions
from foldin.io.tables.roles import Roles, choose_roles, describe
from foldin.io.tables.sources import open_table, resolve
from foldin.io.tables.table import (
    Chunk,
    Column,
    Lines,
    Names,
    Pile,
    Table,
    cells,
    is_blank,
    place,
    take_lines,
)
from foldin.io.tables.times import TimeReader, calendar_numbers
from foldin.io.tables.wide import lengthened
from foldin.numerics.arrays import Array
from foldin.progress import report

_NO_ROWS = np.zeros(0, np.int64)
_EXPORTED = ("user", "item", "rating", "timestamp")


def rating_table(source: Any, options: ReadOptions = NO_OPTIONS) -> EventTable:
    """Ratings from a path, "-", a data set's name, a frame, rows, an array or a sparse matrix."""
    if isinstance(source, EventTable):
        return source
    source, options, credit = resolve(source, "ratings", options)
    with open_table(source, "ratings", options) as table:
        if options.wide:
            table, options = lengthened(table, options)
        reading = _Reading(table, options)
        for chunk in table.chunks:
            reading.add(chunk)
    return reading.finish(credit)


@dataclass
class _Places:
    """Where each rating stood in its source."""

    file: str | None
    unit: str
    starts: list[int] = field(default_factory=list)
    lines: list[Lines] = field(default_factory=list)

    def __call__(self, row: int) -> str:
        chunk = bisect_right(self.starts, row) - 1
        return place(self.file, self.unit, int(self.lines[chunk][row - self.starts[chunk]]))


class _Reading:
    def __init__(self, table: Table, options: ReadOptions) -> None:
        self._table = table
        self._options = options
        self._users = IdReader("user", table.untyped)
        self._items = IdReader("item", table.untyped)
        self._ratings = RatingReader(table.decimal_comma, options.unrated, wide=False)
        self._times = TimeReader(options.date_format)
        self._piles = Pile(np.int32), Pile(np.int32), Pile(np.float64), Pile(np.float64)
        self._places = _Places(table.file, table.unit)
        self._bad_rows = BadRows(table, options.skip_bad_rows)
        self._roles: Roles | None = None
        self._names: Names = None
        self._width = 0
        self._rows = 0
        self._rows_dropped = False
        self._exported_clicks = False

    def add(self, chunk: Chunk) -> None:
        # A first row that is no row at all says more than any message about columns.
        if not chunk.width or (0 in chunk.faults and not self._options.skip_bad_rows):
            self._bad_rows.add_all(chunk.faults, chunk.lines)
        if not chunk.width:
            return
        roles = self._choose(chunk)
        if not len(chunk):
            return
        columns = [None if at is None else chunk.column(at) for at in roles]
        if self._is_exported_clicks(chunk, columns[2]):
            columns[2] = None
        readers = self._users.codes, self._items.codes, self._ratings.values, self._times.values
        arrays: list[Any] = [
            None if column is None else read(column)
            for read, column in zip(readers, columns, strict=True)
        ]
        kept = self._screen(chunk, columns, *arrays)
        lines = chunk.lines if kept is None else take_lines(chunk.lines, np.flatnonzero(kept))
        for pile, array in zip(self._piles, arrays, strict=True):
            if array is not None:
                pile.add(array if kept is None else array[kept])
        if roles.timestamp is not None:
            self._times.keep(kept, self._rows)
        self._places.starts.append(self._rows)
        self._places.lines.append(lines)
        self._rows += len(lines)
        if self._rows > limits.EVENTS:
            raise InputError(f"{self._table.name} has more than {limits.EVENTS:,} ratings.")
        if self._table.file:
            report("Reading", self._rows)

    def finish(self, credit: tuple[str, ...]) -> EventTable:
        users, items, values, times = (pile.array() for pile in self._piles)
        roles = self._roles
        if roles and self._exported_clicks:
            roles = roles._replace(rating=None)
        notes = [*credit, *self._table.notes, *([describe(roles, self._names)] if roles else [])]
        clicks = roles.rating is None if roles else self._options.clicks
        return EventTable(
            self._users.finish(users, self._rows_dropped),
            self._items.finish(items, self._rows_dropped),
            None if clicks else values,
            self._settled(times),
            (*notes, *self._bad_rows.notes(self._rows)),
            self._places,
        )

    def _choose(self, chunk: Chunk) -> Roles:
        """Dicts may bring new keys in a later chunk, but only a time can be added so late."""
        if self._roles is None or chunk.width != self._width:
            roles = choose_roles(chunk, self._table, self._options)
            if self._roles and roles != self._roles:
                if roles._replace(timestamp=None) != self._roles:
                    raise InputError(
                        f"{self._table.place(int(chunk.lines[0]))}: From about here on, "
                        "the rows have other columns than those before."
                    )
                self._piles[3].add(np.full(self._rows, np.nan))
            self._roles, self._names, self._width = roles, chunk.names, chunk.width
        return self._roles

    def _is_exported_clicks(self, chunk: Chunk, ratings: Column | None) -> bool:
        """Exported clicks have a rating column, empty throughout."""
        if (
            chunk.names != _EXPORTED
            or ratings is None
            or (self._rows and not self._exported_clicks)
        ):
            return False
        empty = _all_empty(ratings)
        if self._exported_clicks and not empty and self._rows:
            raise InputError(f"{self._places(0)}: The rating is missing.")
        self._exported_clicks = empty
        return empty

    def _screen(
        self,
        chunk: Chunk,
        columns: list[Column | None],
        users: Any,
        items: Any,
        values: Array | None,
        times: Array | None,
    ) -> Array | None:
        """Which rows to keep, or None for all. Bad ones are refused or noted here."""
        bad = np.minimum(users, items) == BAD
        if times is not None:
            bad |= np.isinf(times)
        if values is not None:
            bad |= ~np.isfinite(values)
            if self._options.scale and self._options.skip_bad_rows:
                bad |= (values < self._options.scale[0]) | (values > self._options.scale[1])
        if chunk.faults:
            bad[list(chunk.faults)] = True
        repeats = self._repeated_headers(chunk, users)
        if not len(repeats) and not bad.any():
            return None
        harmless = np.zeros(len(bad), bool) if values is None else np.isnan(values)  # unrated
        harmless[list(chunk.faults)] = False
        harmless[repeats] = bad[repeats] = True
        if self._table.untyped:
            harmless[chunk.rows_with([""] * chunk.width, np.flatnonzero(users == BAD))] = True
        for row in np.flatnonzero(bad & ~harmless).tolist():
            self._bad_rows.add(int(chunk.lines[row]), partial(self._cause, chunk, columns, row))
        self._rows_dropped = True
        kept: Array = ~bad
        return kept

    def _repeated_headers(self, chunk: Chunk, users: Array) -> Array:
        """Files joined end to end keep their headers."""
        header = chunk.names
        if not (self._table.untyped and header and self._roles):
            return _NO_ROWS
        user = self._users.code_if_known(header[self._roles.user])
        if user is None:
            return _NO_ROWS
        return chunk.rows_with(header, np.flatnonzero(users == user))

    def _cause(self, chunk: Chunk, columns: list[Column | None], row: int) -> str:
        if row in chunk.faults:
            return chunk.faults[row]
        rules = self._users.clean, self._items.clean, self._ratings.clean, self._times.clean
        found = [None if column is None else cells(column[row : row + 1])[0] for column in columns]
        for rule, column, cell in zip(rules, columns, found, strict=True):
            if column is not None and (cause := refusal(rule, cell)):
                return cause
        return f"The rating {shown(found[2])} is off the scale."

    def _settled(self, times: Array) -> Array | None:
        if not len(times) or (times[0] != times[0] and np.isnan(times).all()):
            return None
        if fault := self._times.settle(times):
            raise InputError(f"{self._places(fault[0])}: {fault[1]}")
        at = self._roles and self._roles.timestamp
        name = self._names[at] if self._names and isinstance(at, int) else ""
        return calendar_numbers(times) if "date" in names.plain(name) else times


def _all_empty(column: Column) -> bool:
    if not is_blank(column[0]):
        return False
    if isinstance(column, np.ndarray):
        return bool(np.isnan(column).all())
    if not isinstance(column, list) and column.null_count() == len(column):
        return True
    return all(is_blank(cell) and isinstance(cell, str | None) for cell in cells(column))
