"""The parts of a table as one, in little memory."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, cast
from uuid import uuid4

import numpy as np

from foldin import limits
from foldin.errors import InputError
from foldin.io.tables.cells.dates import iso_times
from foldin.io.tables.columns import Column, cells, is_text
from foldin.io.tables.table import Place, Table, overlapped, table_of
from foldin.polars_pool import pl
from foldin.progress import report

type Packing = Callable[[Any], Column] | None
"""Turns a column of text into one that takes less memory, with nothing lost."""

_GROWTH = 4  # so that few rows are ever copied twice
_LEAST_ROOM = 1 << 21  # rows. NumPy gives so large an array huge pages, which fill far quicker


def joined(
    parts: Iterator[Table], plan: Callable[[Table], dict[int, Packing]] | None = None
) -> Table:
    """`plan` names the columns of the first part that are needed, and how to pack each.

    Columns are matched by name. Records may bring new keys late, but files must agree.
    """
    first, second = next(parts, None), next(parts, None)
    if first is None or second is None:
        return table_of(None, []) if first is None else first
    needed = plan(first) if plan else dict.fromkeys(range(first.width))
    piles: defaultdict[Any, _Pile] = defaultdict(_Pile)
    header: dict[Any, str] = {}
    starts, places, faults, notes = [0], list[Place](), dict[int, str](), dict[str, None]()
    pack = partial(_packed, first, {first.keys[at]: how for at, how in needed.items()})
    each: Any = overlapped if first.untyped else map
    for part, columns in each(pack, chain([first, second], parts)):
        header |= dict(zip(part.keys, part.header, strict=True))
        for key, column in columns.items():
            piles[key].add(column, starts[-1])
        faults |= {starts[-1] + row: cause for row, cause in part.faults.items()}
        notes |= dict.fromkeys(part.notes)
        starts.append(starts[-1] + len(part))
        places.append(part.place)
        if starts[-1] > limits.EVENTS:
            raise InputError(f"{first.name} has more than {limits.EVENTS:,} rows.")
        if part.file:
            report("Reading", starts[-1])
    whole = [piles[key].column(starts[-1]) if key in piles else [] for key in header]
    return replace(
        first,
        names=tuple(header.values()) if any(header.values()) else None,
        width=len(header),
        column=whole.__getitem__,
        lines=range(starts[-1]),
        faults=faults,
        notes=tuple(notes),
        places=partial(_place_among, starts, places),
        sample=first,
    )


def _place_among(starts: list[int], places: list[Place], row: int) -> str:
    part = bisect_right(starts, row) - 1
    return places[part](row - starts[part])


def _packed(first: Table, needed: dict[Any, Any], part: Table) -> tuple[Table, dict[Any, Column]]:
    known, columns = set(first.keys), {}
    if part.file != first.file and set(part.keys) != known:
        raise InputError(f"{part.name} has other columns than {first.name}. {part.listing}.")
    for at, key in enumerate(part.keys):
        if key in needed or key not in known:
            column, pack = part.column(at), part.untyped and needed.get(key)
            columns[key] = pack(column) if pack and is_text(column) else column
    return part, columns


def as_numbers(text: pl.Series) -> Column:
    found = text.cast(float, strict=False).to_numpy()
    return found if np.count_nonzero(np.isfinite(found)) == text.count() else text


def as_times(text: pl.Series) -> Column:
    times = iso_times(text)
    if times is None:  # whole numbers are parsed twice as fast
        whole = text.cast(int, strict=False)
        return as_numbers(text if whole.has_nulls() else whole)
    return times if np.isfinite(times).all() else text


def as_labels() -> Packing:
    """Integers where all are plain, and otherwise categories, which all parts share."""
    name = uuid4().hex

    def pack(text: pl.Series) -> Column:
        if len(text) and str(text[0]).isdigit():
            parsed = text.cast(pl.Int32, strict=False)
            found = parsed.to_numpy()
            # Any other spelling of an integer, such as 007 or +7, is longer than the plain one.
            powers = () if parsed.has_nulls() else range(1, len(str(found.max())))
            digits = len(found) + sum(np.count_nonzero(found >= 10**power) for power in powers)
            if not parsed.has_nulls() and digits == text.str.len_bytes().sum():
                return found
        return text.cast(pl.Categorical(pl.Categories(name)))

    return pack


class _Pile:
    """A column that grows a part at a time. Arrays share one, whose spare room costs no memory."""

    def __init__(self) -> None:
        self._rows, self._pieces, self._room = 0, list[Any](), np.empty(0)

    def add(self, piece: Column, start: int) -> None:
        if start > self._rows:  # records that lacked this key
            self._pieces.append([None] * (start - self._rows))
        self._rows = end = start + len(piece)
        last = self._pieces[-1] if len(self._pieces) == 1 else None
        if (
            isinstance(piece, np.ndarray)
            and isinstance(last, np.ndarray)
            and piece.dtype == last.dtype
        ):
            if end > len(self._room):
                self._room = np.empty(max(_GROWTH * end, _LEAST_ROOM), piece.dtype)
                self._room[:start] = last
            self._room[start:end] = piece
            self._pieces = [self._room[:end]]
        elif len(piece):
            self._pieces.append(piece)

    def column(self, rows: int) -> Column:
        self.add([], rows)
        if len(pieces := self._pieces) == 1:
            return cast(Column, pieces[0])
        if any(map(is_text, pieces)) and not any(isinstance(piece, list) for piece in pieces):
            series = [pl.Series("", piece, nan_to_null=True) for piece in pieces]
            alike = len({piece.dtype for piece in series}) == 1
            return pl.concat(series if alike else [piece.cast(pl.String) for piece in series])
        return list(chain.from_iterable(map(cells, pieces)))
