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
from foldin.io.tables.columns import Column, apply, cells, factorize, is_blank, is_text, take
from foldin.io.tables.table import HEAD_ROWS
from foldin.numerics.arrays import F64

_MISSING = r"na n/a nan nat null none \n - <na> #n/a #div/0! #value! #ref! #num! #name?"
MISSING_WORDS = frozenset(["", *_MISSING.split()])
CURRENCIES = "$€£¥₹ \xa0"
TRUTH = {"true": True, "false": False, "yes": True, "no": False}
FLAGS = TRUTH | {"1": True, "0": False, "1.0": True, "0.0": False, "none": False, "": False}

_ASCII_FORMS = {ord("−"): ord("-")} | {code + 0xFEE0: code for code in b"+,-.0123456789"}
_ACCOUNTING = re.compile(r"\((\d.*)\)|(\d.*)-")  # (12) and 12- are negative
_COMMA = re.compile(r"[-+]?\d+,\d+")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.' \xa0\u202f])\d{3}(\1\d{3})*(?:(?!\1)[.,](\d+))?")


def respelled(text: str, decimal_comma: bool, thousands: bool = False) -> str:
    """A number as people and spreadsheets write it, in the form that `float` reads.

    With `thousands`, whichever of comma and point is not the decimal mark stands between those.
    """
    text = text.strip().removeprefix("'").translate(_ASCII_FORMS)
    if negative := _ACCOUNTING.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    grouped = _GROUPED.fullmatch(text)
    if grouped and (grouped[1] not in ",." or grouped[2] or grouped[3]):
        return text.replace(grouped[1], "").replace(",", ".")
    if grouped and thousands and (grouped[1] == ".") == decimal_comma:
        return text.replace(grouped[1], "")
    if grouped and grouped[1] == "," and not decimal_comma:
        raise InputError(f"The comma in {shown(text)} may mark decimals or thousands.")
    return text.replace(",", ".") if _COMMA.fullmatch(text) else text


def has_thousands(texts: Iterable[Any], decimal_comma: bool) -> bool:
    """Whether the other mark is there, and could stand between thousands wherever it is."""
    mark = "." if decimal_comma else ","
    marked = [text.strip(CURRENCIES) for text in texts if isinstance(text, str) and mark in text]
    return bool(marked) and all(map(_GROUPED.fullmatch, marked))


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


@dataclass
class NumberReader:
    """Gives NaN for a cell that means "none", and infinity for a bad one."""

    what: str
    decimal_comma: bool
    unrated: float | str | None = None
    optional: bool = False  # an empty cell means "none"
    largest: float = limits.RATING_SIZE
    _thousands: bool = False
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
        plain = cell if word is None else respelled(word, self.decimal_comma, self._thousands)
        return clean_number(plain, self.what, self.largest)

    def values(self, column: Column) -> F64:
        values = plain_numbers(column)
        if self.what == "amount" and is_text(column):
            self._thousands = has_thousands(cells(factorize(column)[1]), self.decimal_comma)
            values = np.where(self._thousands, np.nan, values)
        if not max(values.max(initial=0), -values.min(initial=0)) < self.largest:
            self._boolean = all(
                is_blank(cell) or str(cell).strip().lower() in TRUTH
                for cell in cells(column[:HEAD_ROWS])
            )
            rest = np.flatnonzero(~(np.abs(values) < self.largest))
            values = values.copy()
            values[rest] = apply(self.clean, take(column, rest))
        if self.unrated is not None:
            with suppress(ValueError):  # it may be a word
                marker = float(respelled(str(self.unrated), True))
                values = np.where(values == marker, np.nan, values)
        return values
