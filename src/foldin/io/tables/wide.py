"""Wide tables and baskets, as tables with one row for each event."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from foldin.data.ids import id_key
from foldin.errors import InputError, shown
from foldin.io.tables import names
from foldin.io.tables.cells.details import clean_cell, split_labels
from foldin.io.tables.cells.numbers import FLAGS, MISSING_WORDS, NumberReader
from foldin.io.tables.columns import Column, cells, is_blank, take
from foldin.io.tables.options import ReadOptions, option
from foldin.io.tables.sources.headers import is_number
from foldin.io.tables.table import Table, table_of
from foldin.numerics.arrays import Array

_STILL_APPLY = ("skip_bad_rows", "clicks", "scale", "date_format")
_REPEATED = "The name {} is repeated, so two would count as one. Give each its own name."


def lengthened(parts: Iterator[Table], options: ReadOptions) -> tuple[Iterator[Table], ReadOptions]:
    """The long parts, and the options that still apply to them."""
    still = {name: getattr(options, name) for name in _STILL_APPLY}
    timestamp = None if options.timestamp is None else "timestamp"
    return _long_parts(parts, options), ReadOptions(**still, timestamp=timestamp)


def _long_parts(parts: Iterator[Table], options: ReadOptions) -> Iterator[Table]:
    rows_before, seen = 0, set[Any]()
    for part in parts:
        if not part.width:
            yield part
            continue
        key, time = _key_columns(part, options)
        skipped = {key, time, *map(part.position, options.ignore)}
        positions = [at for at in range(part.width) if at not in skipped]
        if part.names:
            positions = _item_columns(part, positions, options.baskets)
        if not positions:
            raise InputError(f"{part.name} has no columns of items.")
        # A bare matrix has no ids, so rows and columns are numbered, as in a sparse matrix.
        keys = np.arange(len(part)) + rows_before if key is None else part.column(key)
        rows_before += len(part)
        if options.baskets:
            rows, columns, faults = _baskets(part, positions, keys, key is None)
        else:
            rows, columns, faults = _ratings(part, positions, keys, options, seen)
        if time is not None:
            columns["timestamp"] = take(part.column(time), rows)
        note = f"Each row is one {'basket' if options.baskets else _sides(options)[0]}"
        note += "." if key is None else f", named in {part.title(key)}."
        long = table_of(tuple(columns), list(columns.values()), lines=np.asarray(part.lines)[rows])
        kept = {name: getattr(part, name) for name in ("file", "unit", "untyped")}
        yield replace(long, **kept, faults=faults, notes=(*part.notes, note), lengthened=True)


def _sides(options: ReadOptions) -> tuple[str, str]:
    """What the rows are, and what the columns are."""
    return ("item", "user") if options.items_in_rows else ("user", "item")


def _key_columns(part: Table, options: ReadOptions) -> tuple[int | None, ...]:
    """The columns that name each row, and that hold its time."""
    side = _sides(options)[0]
    given = getattr(options, side), options.timestamp
    key, time = (None if column is None else part.position(column) for column in given)
    ignored = {time, *map(part.position, options.ignore)}
    if options.baskets:
        header = ["" if at in ignored else name for at, name in enumerate(part.header)]
        keys = [key, *names.best(header, "user"), *names.best(header, "order")]
        times = [time, *names.best(header, "timestamp")]
        return tuple(next((at for at in each if at is not None), None) for each in (keys, times))
    first = [at for at in range(part.width) if at not in ignored][:3]
    if part.names is None:
        head = [str(cell).lower() for at in first[:1] for cell in part.head(at)]
        words = any(not is_number(cell) and cell not in MISSING_WORDS for cell in head)
        return first[0] if key is None and words else key, time
    if time is None:  # as a form's answers have
        time = next(
            (at for at in first[:2] if names.fits(part.names[at], "timestamp", "clock")), None
        )
    first = [at for at in first if at != time]
    named = [at for at in first[:2] if names.fits(part.names[at], side)]
    return next(iter(named or first), None) if key is None else key, time


def _item_columns(part: Table, positions: list[int], baskets: bool) -> list[int]:
    """Without what forms and exports put beside the items: a row number, an address, a total."""
    header = part.header
    positions = [
        at for at in positions if at or (header[0] and not names.fits(header[0], "row_number"))
    ]
    if not baskets:
        about = [
            at for at in positions if names.is_known(header[at]) or names.fits(header[at], "clock")
        ]
        heads = {at: part.head(at) for at in about}  # a film may be called "Time" too
        about = [at for at in about if heads[at] and not any(is_number(str(c)) for c in heads[at])]
        about += [at for at in positions if names.fits(header[at], "total", "average")]
        return [at for at in positions if at not in about]
    items = [at for at in positions if names.fits(header[at].rstrip("0123456789"), "item")]
    if not items or _are_flags(part, positions):
        return positions
    counts = header[items[0]] == "Item(s)"  # before Item 1, Item 2 and so on
    return [at for at in positions if at in items or not header[at]][counts:]


def _are_flags(part: Table, positions: list[int]) -> bool:
    """Whether each column is an item, which a basket has or has not."""
    headed = len(positions) > 1 and all(part.header[at] for at in positions)
    return headed and all(str(cell).lower() in FLAGS for at in positions for cell in part.head(at))


def _ratings(
    part: Table, positions: list[int], keys: Column, options: ReadOptions, seen: set[Any]
) -> tuple[Array, dict[str, Column], dict[int, str]]:
    header = part.names
    labels: list[Any] = [header[at] if header else place for place, at in enumerate(positions)]
    for label, count in Counter(labels).items():
        if count > 1 and label != "":
            raise InputError(f"{part.name}, header: {_REPEATED.format(shown(label))}")
    if all(type(id_key(label)) is int for label in labels):  # a header holds only text
        labels = list(map(id_key, labels))
    reader = NumberReader("rating", part.semicolons, options.unrated, optional=True)
    grid = np.column_stack([reader.values(part.column(at)) for at in positions])
    broken = dict(part.faults)
    for row, key in enumerate(map(str, cells(keys))):
        if key in seen and key not in ("", "None"):
            broken[row] = _REPEATED.format(shown(key))
        seen.add(key)
    grid[list(broken), 0] = 0  # or a row with no rating would not be seen
    rows, places = np.nonzero(~np.isnan(grid))
    values = grid[rows, places]
    faults = {at: broken[rows[at]] for at in np.flatnonzero(np.isin(rows, list(broken))).tolist()}
    texts = {at: cells(part.column(positions[at])) for at in set(places[np.isinf(values)].tolist())}
    for at in np.flatnonzero(np.isinf(values)).tolist():
        label, cell = labels[places[at]], texts[places[at]][rows[at]]
        faults.setdefault(
            at,
            f"The rating of {shown(label)} must be a number, not {shown(cell)}. Give a word for no "
            f"rating to {option('unrated')}, and a column with no ratings to {option('ignore')}.",
        )
    row_side, column_side = _sides(options)
    columns = {row_side: take(keys, rows), column_side: take(labels, places), "rating": values}
    return rows, columns, faults


def _baskets(
    part: Table, positions: list[int], keys: Column, unnamed: bool
) -> tuple[Array, dict[str, Column], dict[int, str]]:
    listed = zip(*(cells(part.column(at)) for at in positions), strict=True)
    if _are_flags(part, positions):
        items = [part.header[at] for at in positions]
        listed = (compress(items, (FLAGS.get(str(c).lower(), c) for c in row)) for row in listed)  # type: ignore[assignment]
    baskets = [[cell for cell in row if not is_blank(cell)] for row in listed]
    if len(positions) == 1:  # the whole list is in one cell
        baskets = [
            list(split_labels(clean_cell(row[0], False), "[,;|]") or ()) if row else []
            for row in baskets
        ]
    if unnamed:  # so that the first basket of one file is not that of the next
        checksum = zlib.crc32(ascii(baskets).encode())
        keys = [f"basket:{checksum:08x}:{number + 1}" for number in cells(keys)]
    rows = np.repeat(np.arange(len(baskets)), list(map(len, baskets)))
    return rows, {"user": take(keys, rows), "item": [item for each in baskets for item in each]}, {}
