"""A column of unchecked cells. Python rows give lists, and so never need Polars."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

import numpy as np

from foldin.errors import InputError
from foldin.numerics.arrays import F64, Array
from foldin.polars_pool import pl

type Column = list[Any] | Array | pl.Series

# Equal values among these mean the same. True and 1 do not, nor do 2.0**60 and 2**60.
_COMPARABLE = {int, str, type(None), UUID, np.int32, np.int64, np.str_}
_PIECE = 1 << 16  # rows at a time, so that temporaries stay in the processor's cache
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
