"""Columns of ratings and amounts, under the rules of `foldin.data.values`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldin import limits
from foldin.data.values import clean_number
from foldin.errors import InputError, shown
from foldin.io.tables.columns import Column, apply, cells, is_blank, is_text, take
from foldin.io.tables.table import HEAD_ROWS
from foldin.numerics.arrays import F64

_MISSING = r"na n/a nan nat null none \n - <na> #n/a #div/0! #value! #ref! #num! #name?"
MISSING_WORDS = frozenset(["", *_MISSING.split()])
TRUTH = {"true": True, "false": False, "yes": True, "no": False}

_ASCII_FORMS = {ord("−"): ord("-")} | {code + 0xFEE0: code for code in b"+,-.0123456789"}
_ACCOUNTING = re.compile(r"\((\d.*)\)|(\d.*)-")  # (12) and 12- are negative
_COMMA = re.compile(r"[-+]?\d+,\d+")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.' \xa0\u202f])\d{3}(\1\d{3})*(?:(?!\1)[.,](\d+))?")


def respelled(text: str, decimal_comma: bool, point_groups: bool = False) -> str:
    """A number as people and spreadsheets write it, in the form that `float` reads."""
    text = text.strip().removeprefix("'").translate(_ASCII_FORMS)
    if negative := _ACCOUNTING.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    grouped = _GROUPED.fullmatch(text)
    if _COMMA.fullmatch(text):
        if grouped and not decimal_comma:
            raise InputError(
                f"The comma in {shown(text)} may mark decimals or thousands: "
                "write a decimal point, or no comma."
            )
        return text.replace(",", ".")
    if grouped and (point_groups or grouped[1] != "." or grouped[2] or grouped[3]):
        return text.replace(grouped[1], "").replace(",", ".")
    return text


def points_group(texts: Iterable[Any]) -> bool:
    """Whether every point in these numbers could stand between thousands, as in 1.234."""
    dotted = (text.strip() for text in texts if isinstance(text, str) and "." in text)
    return all(map(_GROUPED.search, dotted))


def plain_numbers(column: Column) -> F64:
    """A new array: each cell that is plainly a number, found quickly, and NaN for the others."""
    if isinstance(column, list):
        if set(map(type, column)) <= {int, float, np.float64, np.int64, type(None)}:
            with suppress(OverflowError):
                return np.array(column, np.float64)
    elif isinstance(column, np.ndarray):
        if column.dtype.kind in "iuf":
            return column.astype(np.float64)
    elif column.dtype.is_numeric() or is_text(column):
        return column.cast(float, strict=False).to_numpy(writable=True)
    return np.full(len(column), np.nan)


@dataclass
class NumberReader:
    """Gives NaN for a cell that means "none", and infinity for a bad one."""

    what: str
    decimal_comma: bool
    unrated: float | str | None = None
    optional: bool = False  # an empty cell means "none"
    largest: float = limits.RATING_SIZE
    _point_groups: bool = False
    _boolean: bool = False

    def clean(self, cell: Any) -> float:
        word = "" if is_blank(cell) else cell.strip() if isinstance(cell, str) else None
        if word is not None:
            if word == self.unrated or (self.optional and word.lower() in MISSING_WORDS):
                return np.nan
            if not word:
                raise InputError(f"The {self.what} is missing.")
        if self._boolean and (truth := TRUTH.get(str(cell).strip().lower())) is not None:
            return float(truth)
        plain = cell if word is None else respelled(word, self.decimal_comma, self._point_groups)
        return clean_number(plain, self.what, self.largest)

    def values(self, column: Column) -> F64:
        values = plain_numbers(column)
        if self.what == "amount" and self.decimal_comma and points_group(cells(column)):
            self._point_groups, values[:] = True, np.nan
        if not max(values.max(initial=0), -values.min(initial=0)) < self.largest:
            self._boolean = all(
                is_blank(cell) or str(cell).strip().lower() in TRUTH
                for cell in cells(column[:HEAD_ROWS])
            )
            rest = np.flatnonzero(~(np.abs(values) < self.largest))
            values[rest] = apply(self.clean, take(column, rest))
        if self.unrated is not None:
            with suppress(ValueError):  # it may be a word
                values[values == float(respelled(str(self.unrated), True))] = np.nan
        return values
