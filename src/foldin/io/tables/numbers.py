"""Columns of ratings, under the rules of `foldin.data.values`."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from foldin import limits
from foldin.data.values import clean_rating
from foldin.errors import InputError, shown
from foldin.io.tables.distinct import FEW, apply, is_text
from foldin.io.tables.table import Column, is_blank, take
from foldin.numerics.arrays import F64

_MISSING = r"na n/a nan nat null none \n - <na> #n/a #div/0! #value! #ref! #num! #name?"
MISSING_WORDS = frozenset(["", *_MISSING.split()])

_ASCII_FORMS = {ord("−"): ord("-")} | {code + 0xFEE0: code for code in b"+,-.0123456789"}
_COMMA = re.compile(r"[-+]?\d+,\d+")
_COMMA_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.' \xa0\u202f])\d{3}(\1\d{3})*(?:(?!\1)[.,](\d+))?")


def respelled(text: str, decimal_comma: bool) -> str:
    """A number as people and spreadsheets write it, in the form that `float` reads."""
    text = text.strip().removeprefix("'")
    if not text.isascii():
        text = text.translate(_ASCII_FORMS)
    if _COMMA.fullmatch(text):
        if not decimal_comma and _COMMA_EITHER_WAY.fullmatch(text):
            raise InputError(
                f"The comma in {shown(text)} may mark decimals or thousands: "
                "write a decimal point, or no comma."
            )
        return text.replace(",", ".")
    if (match := _GROUPED.fullmatch(text)) and (match[1] != "." or match[2] or match[3]):
        return text.replace(match[1], "").replace(",", ".")
    return text


def plain_numbers(column: Column) -> F64:
    """Each cell that is plainly a number, found quickly, and NaN for the others."""
    if isinstance(column, list):
        if set(map(type, column)) <= {int, float, np.float64, np.int64, type(None)}:
            with suppress(OverflowError):
                return np.array(column, np.float64)
    elif isinstance(column, np.ndarray):
        if column.dtype.kind in "iuf":
            return column.astype(np.float64, copy=False)
    elif column.dtype.is_numeric() or is_text(column):
        return column.cast(float, strict=False).to_numpy()
    return np.full(len(column), np.nan)


def completed(numbers: F64, largest: float, column: Column, rule: Callable[[Any], float]) -> F64:
    """`numbers`, with the rule for one cell deciding wherever they are NaN or too large."""
    if -largest < numbers.min() and numbers.max() < largest:
        return numbers
    rest = np.flatnonzero(~(np.abs(numbers) < largest))
    numbers = numbers.copy()
    numbers[rest] = apply(rule, take(column, rest))
    return numbers


class RatingReader:
    """Gives NaN for a cell that means "unrated", and infinity for a bad one."""

    def __init__(self, decimal_comma: bool, unrated: float | str | None, wide: bool) -> None:
        self._decimal_comma = decimal_comma
        self._wide = wide
        self._unrated_word = unrated.strip() if isinstance(unrated, str) else None
        self._unrated_number = None
        if unrated is not None:
            with suppress(InputError):
                self._unrated_number = self._number(unrated)

    def clean(self, cell: Any) -> float:
        word = cell.strip() if isinstance(cell, str) else None
        if word is not None and word == self._unrated_word:
            return np.nan
        if self._wide and word is not None and word.lower() in MISSING_WORDS:
            return np.nan
        if is_blank(cell) and (self._wide or self._unrated_word == ""):
            return np.nan
        if cell is None or word == "":
            raise InputError("The rating is missing.")
        return self._number(cell)

    def values(self, column: Column) -> F64:
        if len(column) < FEW:
            values = apply(self.clean, column)
        else:
            values = completed(plain_numbers(column), limits.RATING_SIZE, column, self.clean)
        if self._unrated_number is None:
            return values
        return np.where(values == self._unrated_number, np.nan, values)

    def _number(self, cell: Any) -> float:
        return clean_rating(respelled(cell, self._decimal_comma) if isinstance(cell, str) else cell)
