"""A table of ratings or other events, checked."""

from functools import partial
from typing import Any

import numpy as np

from foldin.data.kinds import CLICK, RATING, clean_kind
from foldin.data.scale import plausible_range, refusal
from foldin.data.tables import EventTable, IdColumn
from foldin.errors import InputError
from foldin.io.tables import datasets, names, personal
from foldin.io.tables.bad_rows import BadRows
from foldin.io.tables.cells.ids import BAD, id_rule, read_ids, recoded, typed_ids
from foldin.io.tables.cells.numbers import NumberReader
from foldin.io.tables.cells.times import read_times, refuse_clock, refuse_time, with_clocks
from foldin.io.tables.columns import cells, factorize
from foldin.io.tables.joining import Packing, as_labels, as_numbers, as_times, joined
from foldin.io.tables.options import NO_OPTIONS, ReadOptions, option
from foldin.io.tables.orders import item_details, with_guests, with_returns
from foldin.io.tables.roles import Roles, choose_roles, describe, is_rating
from foldin.io.tables.sources import open_parts
from foldin.io.tables.table import EXPORTED, Place, Table
from foldin.io.tables.wide import lengthened
from foldin.numerics.arrays import F64, Array, Mask

Range = tuple[float, float]

_MARKERS = {-999, -99, -1, 99, 999}
_MARKER_SHARE = 0.11  # ratings up to 10 beside 99, or up to 100 beside 999
_USUAL_SCALE_TOP = 3  # −1, 1, 2 may be dislike, like and love. −1 beside 3 or more is a marker


def rating_table(
    source: Any,
    options: ReadOptions = NO_OPTIONS,
    known_scale: Range | None = None,
    catalogue: personal.Catalogue | None = None,
) -> EventTable:
    """Events from paths, "-", a data set's name, a frame, rows, an array or a sparse matrix.

    `known_scale` is that of the model which they are for. It then judges slips itself.
    `catalogue` is that model, among whose items those of `as_user` are then looked for.
    """
    if isinstance(source, EventTable):
        return source
    source, credit = datasets.ratings_of(source)
    parts = open_parts(source, "events", options)
    if options.wide or options.baskets:
        parts, options = lengthened(parts, options)
    table = joined(parts, partial(_packing, options) if options.as_user is None else None)
    if not table.width or (0 in table.faults and not table.untyped):
        BadRows(table, options.skip_bad_rows).settle()  # says more than a word on columns would
    if not table.width:
        return EventTable(IdColumn.of([]), IdColumn.of([]), None if options.clicks else np.zeros(0))
    return _EventReader(table, options, known_scale).read(credit, catalogue)


def _packing(options: ReadOptions, first: Table) -> dict[int, Packing]:
    """Of a large table only the columns that have a role are kept."""
    # As a number, 20240131 would lose its format, and 1.200 its thousands.
    numeric = {
        "rating": as_numbers,
        "timestamp": None if options.date_format else as_times,
        "amount": None if first.semicolons else as_numbers,
    }
    return {at: numeric.get(role, as_labels()) for role, at in choose_roles(first, options).items()}


class _EventReader:
    def __init__(self, table: Table, options: ReadOptions, known: Range | None) -> None:
        self._table, self._options, self._known_scale = table, options, known
        self._roles: Roles = choose_roles(table, options)
        self._bad_rows = BadRows(table, options.skip_bad_rows)
        self._notes: list[str] = []

    def read(self, credit: tuple[str, ...], catalogue: personal.Catalogue | None) -> EventTable:
        table, roles, options = self._table, self._roles, self._options
        users, items = self._users(), self._ids("item")
        values, kinds = self._values()
        times = self._times()
        unrated = values is not None and np.isnan(values)
        kept, skipped = self._bad_rows.settle(unrated)
        if count := np.count_nonzero(unrated):
            self._notes.append(f"Left out as not rated: {count:,} of {len(table):,} rows.")
        events = EventTable(users, items, _own(values, table), _own(times, table), kinds=kinds)
        place = table.place
        if not kept.all():
            events, place = events.take(kept), partial(_place_of_kept, place, kept)
        users, own = events.users, typed_ids(events.items) if table.untyped else events.items
        if table.untyped and "order" not in roles and options.as_user is None:
            users = typed_ids(users)
        details = item_details(table, roles, items, own)
        if options.as_user is not None:
            works = personal.works(table, roles["item"], kept, own, details)
            if catalogue is not None or any(work.by_name for work in works):
                chosen = options.item is not None
                own, details = personal.matched(works, catalogue, chosen, self._notes)
        columns = [] if table.lengthened else [describe(table, roles)]
        notes = (*credit, *table.notes, *columns, *self._notes, *skipped)
        return EventTable(
            users, own, events.values, events.times, notes, place, events.kinds, details
        )

    def _ids(self, side: str, found: IdColumn | None = None) -> IdColumn:
        table, at = self._table, self._roles[side]
        column = table.column(at)
        found = found or read_ids(column, side, table.untyped)
        hint = f"Is {table.title(at)} the {side}? Choose the column with {option(side)}."
        if side == "user" and "order" not in self._roles:
            hint += " A column such as order_id or session_id would stand in for guests."
        self._bad_rows.add_cells(found.codes == BAD, id_rule(side, table.untyped), column, hint)
        return found

    def _users(self) -> IdColumn:
        if self._options.as_user is not None:
            return _constant(self._options.as_user, len(self._table))
        if "order" not in self._roles:
            return self._ids("user")
        found, guests = with_guests(self._table, self._roles)
        if guests:
            self._notes.append(
                f"Each of {guests:,} orders with no customer counts as a guest."
                if guests > 1
                else "One order with no customer counts as a guest."
            )
        else:
            self._roles.pop("order", None)
        return self._ids("user", found)

    def _values(self) -> tuple[F64 | None, IdColumn | None]:
        """Ratings and amounts, with NaN for the unrated, and the rows' kinds."""
        roles, rows = self._roles, len(self._table)
        if "event" in roles:
            return self._mixed_values()
        if "amount" in roles:
            name = self._table.header[roles["amount"]]
            kind = "purchase" if names.fits(name, "bought") else CLICK
            amounts = self._numbers("amount")
            if "status" in roles:
                amounts = with_returns(self._table, roles["status"], amounts)
            return amounts, _constant(kind, rows)
        if "rating" in roles and not self._are_exported_clicks():
            ratings, options = self._numbers("rating"), self._options
            if options.as_user is not None:
                scale = options.scale or self._known_scale
                ratings = personal.on_scale(self._table, ratings, scale, self._notes)
            return self._checked_ratings(ratings, True), None
        roles.pop("rating", None)
        self._notes.append("With no rating, each row counts as a click.")
        return None, None

    def _mixed_values(self) -> tuple[F64 | None, IdColumn | None]:
        """Rows of the kind "rating" are ratings. If there are none, any row with a rating is."""
        table, roles = self._table, self._roles
        rows, distinct = factorize(column := table.column(roles["event"]))
        has_values = bool(roles.keys() & {"rating", "amount"})
        rule = partial(_kind, table.untyped, has_values)
        codes, known = recoded([RATING, *cells(distinct)], rule)
        codes = codes[1:][rows]
        values = np.ones(len(table))
        if "amount" in roles:
            values = self._numbers("amount", optional=True)
            values = np.where(np.isnan(values) & (codes != 0), 1, values)
        if "rating" in roles:
            ratings = self._numbers("rating", optional=True)
            codes[~np.isnan(ratings) & ((codes == BAD) | ~(codes == 0).any())] = 0
            values = np.where(codes == 0, ratings, values)
        rated = codes == 0
        hint = f"If {table.title(roles['event'])} holds no kinds, give {option('ignore')}."
        self._bad_rows.add_cells(codes == BAD, rule, column, hint)
        missing = rated & (np.isnan(values) | (not has_values)) & (self._options.unrated is None)
        values = np.where(missing, np.inf, values)
        self._bad_rows.add(missing, lambda _: "The rating is missing.", "")
        self._checked_ratings(values, rated)
        kinds = IdColumn(codes.clip(0), known).take(slice(None))
        return (values if has_values else None), (None if rated.all() and len(table) else kinds)

    def _numbers(self, role: str, optional: bool = False) -> F64:
        table, at, unrated = self._table, self._roles[role], self._options.unrated
        if unrated is None and "bookshelves" in map(names.plain, table.header):
            unrated = 0  # in an export from Goodreads
        optional |= self._options.as_user is not None  # a diary also lists what she did not rate
        reader = NumberReader(
            role, table.semicolons, unrated if role == "rating" else None, optional
        )
        values = reader.values(column := table.column(at))
        hint = f"Is {table.title(at)} the {role}? Choose the column with {option(role)}."
        if role == "rating":
            hint += f" If a word or an empty cell means no rating, give it to {option('unrated')}."
        if table.names == EXPORTED:
            hint += (
                " A file keeps clicks beside ratings if it is from events(), or export --events."
            )
        self._bad_rows.add_cells(np.isinf(values), reader.clean, column, hint)
        return values

    def _are_exported_clicks(self) -> bool:
        """Exported clicks have a rating column, empty throughout."""
        table = self._table
        if table.names != EXPORTED or not len(table) or table.head(2):
            return False
        return bool(np.isnan(NumberReader("", False, "").values(table.column(2))).all())

    def _checked_ratings(self, values: F64, rated: Mask | bool) -> F64:
        """Ratings off the declared scale are bad rows. With no scale, slips are."""
        scale, known = self._options.scale, self._known_scale
        good = np.isfinite(values) & rated
        ratings = values if good.all() else values[good]
        low, high = scale or ((-np.inf, np.inf) if known else plausible_range(ratings))
        if (off := good & ((values < low) | (values > high))).any():
            ratings = values[good & ~off]
            lowest, highest = scale or (ratings.min(), ratings.max())
            hint = f"If it means no rating, give {option('unrated')}."
            self._bad_rows.add(
                off, lambda row: "T" + refusal(values[row], lowest, highest, bool(scale))[1:], hint
            )
        if len(ratings) and not scale:
            self._check_markers(ratings)
        return values

    def _check_markers(self, ratings: F64) -> None:
        """−1 below positive ratings, or 99 far above small ones, may stand for no rating."""
        table, known = self._table, self._known_scale
        # Rows that a program made, and the frames that foldin made, mean what they say.
        meant = table.python_rows or table.names == EXPORTED or "event" in self._roles
        if meant and not table.file:
            return
        for marker in {ratings.min(), ratings.max()} & _MARKERS:
            others = ratings != marker
            low = ratings.min(where=others, initial=np.inf)
            high = ratings.max(where=others, initial=-np.inf)
            if low >= high or (known and known[0] <= marker <= known[1]):
                continue
            far = max(-low, high) <= abs(marker) * _MARKER_SHARE
            if far if marker != -1 else low > 0 and high >= _USUAL_SCALE_TOP:
                raise InputError(
                    f"{table.name} has the rating {marker:g} beside {low:g} to "
                    f"{high:g}. If it stands for no rating, give {marker:g} to "
                    f"{option('unrated')}. If it is one, declare the scale with {option('scale')}."
                )

    def _times(self) -> F64 | None:
        table, at, form = self._table, self._roles.get("timestamp"), self._options.date_format
        if at is None:
            return None
        unasked = table.lengthened and not self._options.timestamp  # they may be left out
        try:
            times = read_times(table, at, column := table.column(at), form)
            if unasked and np.isinf(times).any():
                raise InputError(f"Give their form with {option('date_format')}.")
        except InputError as error:
            if not unasked:
                raise
            self._notes.append(f"The times were left out. {error}")
            return None
        hint = (
            f"If {table.title(at)} holds no times, leave it out with {option('ignore')}. "
            f"If it does, give their form with {option('date_format')}."
        )
        self._bad_rows.add_cells(np.isinf(times), partial(refuse_time, form), column, hint)
        if (at := self._roles.get("time_of_day")) is not None:
            days, times = times, with_clocks(times, column := table.column(at))
            hint = f"To use the days alone, leave {table.title(at)} out with {option('ignore')}."
            self._bad_rows.add_cells(np.isinf(times) & ~np.isinf(days), refuse_clock, column, hint)
        return None if np.isnan(times).all() else times


def _kind(untyped: bool, has_values: bool, cell: Any) -> str:
    kind = clean_kind(id_rule("event", untyped)(cell) if isinstance(cell, str) and cell else cell)
    return RATING if has_values and is_rating(kind) else kind


def _own(numbers: F64 | None, table: Table) -> F64 | None:
    """Never the caller's memory, nor Polars', which is read-only."""
    if numbers is None or (table.file and numbers.flags.writeable):
        return numbers
    return numbers.copy()


def _constant(name: Any, rows: int) -> IdColumn:
    return IdColumn(np.zeros(rows, np.int32), [name] * bool(rows))


def _place_of_kept(place: Place, kept: Array, row: int) -> str:
    return place(int(np.flatnonzero(kept)[row]))
