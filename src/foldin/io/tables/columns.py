"""A column of unchecked cells. Python rows give lists, and so never need Polars."""

from collections.abc import Callable
from itertools import chain
from typing import Any, cast
from uuid import UUID

import numpy as np

from foldin.errors import InputError
from foldin.numerics.arrays import F64, Array
from foldin.polars_pool import pl

type Column = list[Any] | Array | pl.Series

# Equal values among these mean the same. True and 1 do not, nor do 2.0**60 and 2**60.
_COMPARABLE = {int, str, type(None), UUID, np.int32, np.int64, np.str_}
_PIECE = 1 << 16  # rows at a time, so that temporaries stay in the processor's cache
_GROWTH = 4  # so that few rows are ever copied twice
_SPREAD = 4  # integers below this many times the rows index a table, and need no sorting


def is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    if isinstance(cell, float | np.floating):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ == "NAType"  # pandas' NA


def is_text(column: Column) -> bool:
    """Whether it is a Polars series of text."""
    return not isinstance(column, list | np.ndarray) and column.dtype.to_python() is str


def cells(column: Column) -> list[Any]:
    """A column as Python values."""
    if not isinstance(column, np.ndarray):
        return column if isinstance(column, list) else column.to_list()
    # Narrow floats keep their type, which says how large an exact id can be.
    exact = column.dtype.kind in "mM" or column.dtype in (np.float16, np.float32)
    return list(column) if exact else list(column.tolist())


def take(column: Column, rows: Array) -> Column:
    return [column[row] for row in rows.tolist()] if isinstance(column, list) else column[rows]


def factorize(column: Column) -> tuple[Array, Column]:
    """Row r holds `distinct[codes[r]]`, in order of first appearance. Some may still be equal."""
    if not len(column):
        return np.zeros(0, np.int32), column
    if isinstance(column, np.ndarray):
        most = _SPREAD * len(column)
        small = column.dtype.kind in "iu" and 0 <= column.min() <= column.max() < most
        codes, starts = _in_order(column if small else np.unique(column, return_inverse=True)[1])
        return codes, column[starts]
    if isinstance(column, list) or not is_text(column):
        return _factorize_list(cells(column))
    if column.dtype == pl.String:  # the default categories are shared by the whole process
        column = column.cast(pl.Categorical(pl.Categories.random()))
    codes, starts = _in_order((column.to_physical() + 1).fill_null(0).to_numpy())
    return codes, column[starts].cast(pl.String)


def _in_order(slots: Array) -> tuple[Array, Array]:
    """Small numbers, renumbered in order of first appearance; and the rows where that is."""
    first = np.full(int(slots.max()) + 1, len(slots), np.uint32)
    pieces = [slice(at, at + _PIECE) for at in range(0, len(slots), _PIECE)]
    for piece in pieces:
        rows = np.arange(*piece.indices(len(slots)), dtype=np.uint32)
        np.minimum.at(first, slots[piece].astype(np.intp), rows)
    starts = np.sort(first[first < len(slots)])
    code_of, codes = np.empty(len(first), np.int32), np.empty(len(slots), np.int32)
    code_of[slots[starts]] = np.arange(len(starts))
    for piece in pieces:
        codes[piece] = code_of.take(slots[piece])
    return codes, starts


def _factorize_list(column: list[Any]) -> tuple[Array, list[Any]]:
    kinds = set(map(type, column))
    if not (kinds <= _COMPARABLE or kinds <= {float, str, type(None)}):
        return np.arange(len(column)), column
    code_of = {cell: code for code, cell in enumerate(dict.fromkeys(column))}
    return np.fromiter(map(code_of.__getitem__, column), np.int32, len(column)), list(code_of)


def apply(rule: Callable[[Any], float], column: Column) -> F64:
    """What a rule gives for each cell, and infinity where it refuses one."""

    def attempt(cell: Any) -> float:
        try:
            return rule(cell)
        except InputError:
            return np.inf

    codes, distinct = factorize(column)
    found: F64 = np.array([attempt(cell) for cell in cells(distinct)], np.float64)[codes]
    return found


class Pile:
    """A column that grows a part at a time. Arrays share one, whose spare room costs no memory."""

    def __init__(self) -> None:
        self.rows = 0
        self._pieces: list[Any] = []
        self._room: Array = np.empty(0)

    def add(self, piece: Column) -> None:
        self.rows += len(piece)
        last = self._pieces[-1] if self._pieces else None
        if (
            isinstance(piece, np.ndarray)
            and isinstance(last, np.ndarray)
            and piece.dtype == last.dtype
        ):
            end = len(last) + len(piece)
            if last.base is not self._room or end > len(self._room):
                self._room = np.empty(_GROWTH * end, piece.dtype)
                self._room[: len(last)] = last
            self._room[len(last) : end] = piece
            self._pieces[-1] = self._room[:end]
        elif len(piece):
            self._pieces.append(piece)

    def column(self) -> Column:
        pieces = self._pieces
        if len(pieces) == 1:
            return cast(Column, pieces[0])
        if any(map(is_text, pieces)) and not any(isinstance(piece, list) for piece in pieces):
            series = [pl.Series("", piece, nan_to_null=True) for piece in pieces]
            alike = len({piece.dtype for piece in series}) == 1
            return pl.concat(series if alike else [piece.cast(pl.String) for piece in series])
        return list(chain.from_iterable(map(cells, pieces)))


def packed(
    columns: dict[int, Any], labels: list[int], numbers: list[int], name: str
) -> dict[int, Column]:
    """Columns of text in less memory, with nothing lost: as arrays of numbers, or as categories.

    The parts of one table must share its `name`, so that their categories agree.
    """
    texts = {at: columns[at] for at in labels + numbers if is_text(columns[at])}
    if not texts:
        return columns
    types = {at: pl.Int32 if at in labels else pl.Float64 for at in texts}
    casts = [pl.lit(texts[at].alias(str(at))).cast(types[at], strict=False) for at in texts]
    for (at, text), parsed in zip(texts.items(), pl.select(casts), strict=True):
        found = parsed.to_numpy()
        if at in numbers:
            columns[at] = found if np.count_nonzero(np.isfinite(found)) == text.count() else text
            continue
        # Any other spelling of an integer, such as 007 or +7, is longer than the plain one.
        powers = () if parsed.has_nulls() else range(1, len(str(found.max(initial=0))))
        digits = len(found) + sum(np.count_nonzero(found >= 10**power) for power in powers)
        plain = not parsed.has_nulls() and digits == text.str.len_bytes().sum()
        columns[at] = found if plain else text.cast(pl.Categorical(pl.Categories(f"{name}{at}")))
    return columns
