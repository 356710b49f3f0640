"""Columns of ids, under the rules of `foldin.data.ids`."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from foldin import limits
from foldin.data.ids import PLAIN_INTEGER, Id, clean_id, id_key
from foldin.data.tables import IdColumn
from foldin.errors import InputError
from foldin.io.tables.distinct import FEW, factorize, first_rows, is_text, of_array
from foldin.io.tables.spreadsheets import WHOLE_FLOAT, unguarded
from foldin.io.tables.table import Column, cells
from foldin.numerics.arrays import I32, I64, Array, grown, roomy

if TYPE_CHECKING:
    import polars as pl

BAD = -1

_TIDY_TEXT = r"^[!-&(-~]([ -~]*[!-~])?$"  # ASCII, trimmed, and with no apostrophe in front
_WHOLE_FLOAT = re.compile(WHOLE_FLOAT)
_UNSEEN = -2
_NO_CODES = np.zeros(0, np.int32)
_SPREAD = 16  # a lookup table may have this many cells per row


class IdReader:
    """Numbers the ids of one column, chunk after chunk."""

    def __init__(self, side: str, untyped: bool) -> None:
        self._side = side
        self._untyped = untyped
        self._code_of: dict[Id, int] = {}  # by key
        self._first_as_text: dict[Id, Id] = {}  # "196" by 196
        self._guarded = False
        self._by_number, self._by_category = _Lookup(), _Lookup()
        self._categorized: pl.Series | None = None

    def clean(self, cell: Any) -> Id:
        if self._untyped and isinstance(cell, str) and "'" in cell:
            self._guarded = True
            cell = unguarded(cell.strip())
        return clean_id(cell, self._side)

    def codes(self, column: Column) -> I32:
        """A number for each cell's id, or BAD."""
        if len(column) < FEW:
            return np.array([self._code(cell) for cell in cells(column)], np.int32)
        if (numbers := _integers(column, self._untyped)) is not None:
            if numbers.min() >= 0 and numbers.max() < _SPREAD * max(
                len(numbers), len(self._code_of)
            ):
                return self._by_number.codes(numbers, numbers, self._integer_codes)
            rows, distinct = of_array(numbers)
            return np.array(self._integer_codes(distinct), np.int32).take(rows)
        if not isinstance(column, list | np.ndarray) and is_text(column):
            return self._by_category.codes(self._categorize(column), column, self._text_codes)
        rows, others = factorize(column)
        return np.array([self._code(cell) for cell in cells(others)], np.int32).take(rows)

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

    def _integer_codes(self, numbers: Array) -> list[int]:
        code_of = self._code_of
        return [code_of.setdefault(key, len(code_of)) for key in numbers.tolist()]

    def _text_codes(self, texts: pl.Series) -> list[int]:
        code_of = self._code_of
        return [
            code_of.setdefault(text, len(code_of)) if own_key else self._code(text)
            for text, own_key in zip(texts.to_list(), _are_keys(texts), strict=True)
        ]

    def _categorize(self, texts: pl.Series) -> Array:
        """A small number for each text, the same in every chunk."""
        import polars as pl

        known = self._categorized
        dtype = pl.Categorical(pl.Categories.random()) if known is None else known.dtype
        # Polars forgets categories that no series uses, so one is kept.
        self._categorized = (texts.fill_null("") if texts.has_nulls() else texts).cast(dtype)
        return self._categorized.to_physical().to_numpy()


class _Lookup:
    """Codes by small number, so that Python meets each id once, however many chunks hold it."""

    def __init__(self) -> None:
        self._codes = _NO_CODES

    def codes(self, slots: Array, column: Any, code_new: Callable[[Any], list[int]]) -> I32:
        slots = slots.astype(np.intp, copy=False)
        if not len(self._codes):
            new = first_rows(slots)
            self._codes = np.full(slots.max() + 1, _UNSEEN, np.int32)
        else:
            if (end := int(slots.max()) + 1) > len(self._codes):
                self._codes = grown(self._codes, roomy(end), _UNSEEN)
            codes = self._codes.take(slots)
            if codes.min() > _UNSEEN:
                return codes
            new = np.flatnonzero(codes == _UNSEEN)
            new = new[first_rows(slots[new])]
        self._codes[slots[new]] = code_new(column[new])
        return self._codes.take(slots)


def _integers(column: Column, untyped: bool) -> I64 | None:
    """The column as integers, if that is exactly what it holds."""
    if isinstance(column, list):
        if type(column[0]) is int and set(map(type, column)) == {int}:
            with suppress(OverflowError):
                return np.fromiter(column, np.int64, len(column))
        return None
    if not isinstance(column, np.ndarray):
        return _plain_integers(column) if untyped and is_text(column) else None
    if column.dtype.kind in "iu":
        return column.astype(np.int64, copy=False) if int(column.max()) < 2**63 else None
    if column.dtype.kind == "f":
        exact = float(np.abs(column).max()) <= 2.0 ** min(np.finfo(column.dtype).nmant + 1, 53)
        if exact and np.array_equal(whole := column.astype(np.int64), column):
            return whole
    return None


def _plain_integers(texts: pl.Series) -> I64 | None:
    if not PLAIN_INTEGER.fullmatch(texts[0] or ""):
        return None
    series = texts.cast(int, strict=False)
    numbers: I64 = series.to_numpy()
    if series.has_nulls() or numbers.min() < 0:
        return None
    # Any other spelling of an integer, such as 007 or +7, is longer than the plain one.
    powers = [10**power for power in range(1, len(str(numbers.max())))]
    digits = len(numbers) + sum(np.count_nonzero(numbers >= power) for power in powers)
    return numbers if digits == texts.str.len_bytes().sum() else None


def _are_keys(texts: pl.Series) -> list[bool]:
    """Which texts need no cleaning."""
    tidy = texts.str.contains(_TIDY_TEXT) & (texts.str.len_bytes() <= limits.ID_CHARACTERS)
    return (tidy & ~texts.str.contains(f"^({PLAIN_INTEGER.pattern})$")).to_list()
