"""A column as its distinct cells, so that a rule for one cell runs once for each."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from uuid import UUID

import numpy as np

from foldin.errors import InputError
from foldin.io.tables.table import Column, cells
from foldin.numerics.arrays import F64, Array

if TYPE_CHECKING:
    import polars as pl

FEW = 32  # below this many cells, a plain loop beats any array call

# Equal values among these mean the same. True and 1 do not, nor do 2.0**60 and 2**60.
_COMPARABLE = {int, str, type(None), UUID, np.int32, np.int64, np.str_}


def factorize(column: Column) -> tuple[Array, Column]:
    """Row r holds `distinct[codes[r]]`, in order of first appearance. Some may still be equal."""
    if len(column) < FEW:
        return np.arange(len(column)), column
    if isinstance(column, list):
        return _of_list(column)
    if isinstance(column, np.ndarray):
        return of_array(column)
    return _of_text(column) if is_text(column) else _of_list(column.to_list())


def is_text(series: pl.Series) -> bool:
    import polars as pl

    return series.dtype == pl.String


def _of_list(column: list[Any]) -> tuple[Array, list[Any]]:
    kinds = set(map(type, column))
    if not (kinds <= _COMPARABLE or kinds <= {float, str, type(None)}):
        return np.arange(len(column)), column
    distinct = list(dict.fromkeys(column))
    code_of = dict(zip(distinct, range(len(distinct)), strict=True))
    return np.fromiter(map(code_of.__getitem__, column), np.int32, len(column)), distinct


def of_array(column: Array) -> tuple[Array, Array]:
    slots = np.unique(column, return_inverse=True)[1]
    starts = first_rows(slots)
    code_of = np.empty(len(starts), np.int32)
    code_of[slots[starts]] = np.arange(len(starts))
    return code_of.take(slots), column[starts]


def first_rows(slots: Array) -> Array:
    """The rows where each of some small numbers first appears, in order."""
    first = np.full(slots.max() + 1, len(slots), np.uint32)
    np.minimum.at(first, slots, np.arange(len(slots), dtype=np.uint32))
    return np.sort(first[first < len(slots)])


def _of_text(column: pl.Series) -> tuple[Array, pl.Series]:
    import polars as pl

    column = column.fill_null("")
    distinct = column.unique(maintain_order=True)
    return column.cast(pl.Enum(distinct)).to_physical().to_numpy(), distinct


def apply(rule: Callable[[Any], float], column: Column) -> F64:
    """What a rule gives for each cell, and infinity where it refuses one."""

    def attempt(cell: Any) -> float:
        try:
            return rule(cell)
        except InputError:
            return np.inf

    if len(column) < FEW:
        return np.array([attempt(cell) for cell in cells(column)], np.float64)
    codes, distinct = factorize(column)
    return np.array([attempt(cell) for cell in cells(distinct)], np.float64).take(codes)
