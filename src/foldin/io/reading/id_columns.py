"""Columns of ids, under the rules of `foldin.data.ids`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from foldin import limits
from foldin.data.ids import PLAIN_INTEGER, Id, clean_id, id_key
from foldin.data.tables import IdColumn
from foldin.errors import InputError
from foldin.io.reading.distinct import FEW, factorize, is_text, of_array
from foldin.io.reading.table import Column, cells
from foldin.io.spreadsheets import WHOLE_FLOAT, unguarded
from foldin.numerics.arrays import I32, Array

if TYPE_CHECKING:
    import polars as pl

BAD = -1

_TIDY_TEXT = r"^[!-&(-~]([ -~]*[!-~])?$"  # ASCII, trimmed, and with no apostrophe in front
_WHOLE_FLOAT = re.compile(WHOLE_FLOAT)
_POWERS_OF_TEN = 10 ** np.arange(1, 19)


class IdReader:
    """Numbers the ids of one column, chunk after chunk."""

    def __init__(self, side: str, untyped: bool) -> None:
        self._side = side
        self._untyped = untyped
        self._code_of: dict[Id, int] = {}  # by key
        self._first_as_text: dict[Id, Id] = {}  # "196" by 196
        self._guarded = False

    def clean(self, cell: Any) -> Id:
        if self._untyped and isinstance(cell, str) and "'" in cell:
            self._guarded = True
            cell = unguarded(cell.strip())
        return clean_id(cell, self._side)

    def codes(self, column: Column) -> I32:
        """A number for each cell's id, or BAD."""
        if len(column) < FEW:
            return np.array([self._code(cell) for cell in cells(column)], np.int32)
        rows, distinct = self._factorize(column)
        code_of = self._code_of
        if isinstance(distinct, np.ndarray) and np.can_cast(distinct.dtype, np.int64):
            codes = [code_of.setdefault(key, len(code_of)) for key in distinct.tolist()]
        elif isinstance(distinct, list | np.ndarray) or not is_text(distinct):
            codes = [self._code(cell) for cell in cells(distinct)]
        else:
            codes = [
                code_of.setdefault(text, len(code_of)) if own_key else self._code(text)
                for text, own_key in zip(distinct.to_list(), _are_keys(distinct), strict=True)
            ]
        return np.array(codes, np.int32).take(rows)

    def code_if_known(self, text: str) -> int | None:
        return self._code_of.get(text)

    def finish(self, codes: I32, rows_dropped: bool) -> IdColumn:
        """The column, once all its chunks are read."""
        ids = list(self._code_of)
        if self._first_as_text:
            ids = [self._first_as_text.get(key, key) for key in ids]
        column = IdColumn(codes, ids)
        if rows_dropped:
            column = column.take(np.ones(len(codes), bool))
        if not self._untyped or str not in set(map(type, column.distinct)):
            return column
        texts = list(map(str, column.distinct))
        if not self._guarded and all(map(_WHOLE_FLOAT.fullmatch, texts)):
            return IdColumn(column.codes, [int(text[:-2]) for text in texts])
        return IdColumn(column.codes, list(texts))

    def _code(self, cell: Any) -> int:
        try:
            clean = self.clean(cell)
        except InputError:
            return BAD
        key = id_key(clean)
        if key is not clean and not self._untyped and key not in self._code_of:
            self._first_as_text[key] = clean
        return self._code_of.setdefault(key, len(self._code_of))

    def _factorize(self, column: Column) -> tuple[Array, Column]:
        if self._untyped and not isinstance(column, list | np.ndarray):
            return _plain_integers(column) or factorize(column)
        if isinstance(column, np.ndarray) and column.dtype.kind == "f":
            exact = np.abs(column).max() <= 2.0 ** (np.finfo(column.dtype).nmant + 1)
            if exact and np.array_equal(whole := column.astype(np.int64), column):
                return of_array(whole)
        return factorize(column)


def _plain_integers(texts: pl.Series) -> tuple[Array, Array] | None:
    """Factorize as numbers, which is quicker, unless a cell is not a plain integer."""
    import polars as pl

    if not PLAIN_INTEGER.fullmatch(texts[0] or ""):
        return None
    numbers = texts.cast(pl.Int64, strict=False)
    if numbers.has_nulls():
        return None
    rows, distinct = of_array(numbers.to_numpy())
    # Any other spelling of an integer, such as 007 or +7, is longer than the plain one.
    lengths = 1 + np.searchsorted(_POWERS_OF_TEN, np.abs(distinct), "right") + (distinct < 0)
    plain = lengths.astype(np.uint8).take(rows).sum(dtype=np.int64) == texts.str.len_bytes().sum()
    return (rows, distinct) if plain else None


def _are_keys(texts: pl.Series) -> list[bool]:
    """Which texts need no cleaning."""
    tidy = texts.str.contains(_TIDY_TEXT) & (texts.str.len_bytes() <= limits.ID_CHARACTERS)
    return (tidy & ~texts.str.contains(f"^({PLAIN_INTEGER.pattern})$")).to_list()
