"""The language of `where`, `boost` and `max_per`: values, comparisons, and their typed forms."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import date
from typing import NamedTuple, cast

import numpy as np

from foldin.data.text import folded
from foldin.data.values import as_seconds
from foldin.errors import InputError, shown

Label = str | int | float

HOW_TO_COMPARE = 'Write one as "<20", "10..20" or ">=2024-03-01".'

_DAY = 86_400
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_COMPARISON = re.compile(r"(<=|>=|<|>)([^<>]*)")
_TYPED = re.compile(r"([^=<>]+?)(?:(?=!=|[<>])|=)(.*)", re.DOTALL)


class Quantity(NamedTuple):
    """A number, or a date as epoch seconds. `end` is the first value past it."""

    start: float
    end: float
    is_date: bool


class Interval(NamedTuple):
    """From `low`, up to but not at `high`."""

    low: float
    high: float
    is_date: bool


def label(value: object) -> Label:
    """What equal values share. 1995 and "1995" match, since a query has only text."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()  # as the readers keep it
    if isinstance(value, date):
        return folded(value.isoformat())
    if isinstance(value, int | float | np.number):
        return cast(Label, value.item() if isinstance(value, np.number) else value)
    if not isinstance(value, str):
        raise InputError(f"A filter takes text, a number or a date, not {shown(value)}.")
    text = folded(value)
    if text[-1:].isdigit():
        with suppress(ValueError, OverflowError):
            number = float(text) if "." in text else int(text)
            if text == str(number) or text == f"{number:.2f}":
                return number
    return text


def labels(wanted: object) -> tuple[Label, ...]:
    """One value, or several of which any may match."""
    several = isinstance(wanted, Collection) and not isinstance(wanted, str | Mapping)
    return tuple(map(label, cast(Collection[object], wanted) if several else [wanted]))


def quantity(cell: object) -> Quantity | None:
    """None for what is neither a number nor an ISO 8601 date. A day lasts until the next."""
    with suppress(ValueError, OverflowError, TypeError):
        if isinstance(cell, str) and (day := _ISO_DAY.match(cell := cell.strip().upper())):
            start = as_seconds(cell)
            whole_day = day.end() == len(cell)
            return Quantity(start, start + _DAY if whole_day else _next(start), is_date=True)
        if math.isfinite(number := float(cast(str, cell))):
            return Quantity(number, _next(number), is_date=False)
    return None


def is_comparison(value: Label) -> bool:
    return isinstance(value, str) and (value[:1] in ("<", ">") or ".." in value)


def interval(text: str) -> Interval:
    """From "<20", ">=2024-03-01", ">5 <20" or "10..20", which includes both ends."""
    tests = _COMPARISON.findall(text)
    if text[0] not in "<>":
        ends = zip((">=", "<="), text.split("..", 1), strict=True)
        tests = [(sign, end) for sign, end in ends if end.strip()]
    bounds = [(sign, each) for sign, end in tests if (each := quantity(end))]
    if len(bounds) < len(tests) or len({each.is_date for _, each in bounds}) != 1:
        raise InputError(
            f"{shown(text)} is no comparison with a number or a date. {HOW_TO_COMPARE}"
        )
    lows = [each.start if sign == ">=" else each.end for sign, each in bounds if sign[0] == ">"]
    highs = [each.end if sign == "<=" else each.start for sign, each in bounds if sign[0] == "<"]
    low, high = max(lows, default=-math.inf), min(highs, default=math.inf)
    if low >= high:
        raise InputError(f"No value can meet {shown(text)}: give the lower end first.")
    return Interval(low, high, bounds[0][1].is_date)


def parse_where(texts: Iterable[str]) -> dict[str, list[str]]:
    """From "genres=Comedy", "genres!=Horror" or "price<20".

    Of one column's values any may match; its "<", ">" and "!=" must all hold.
    """
    values: dict[str, list[str]] = {}
    tests: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for text in texts:
        found = _TYPED.fullmatch(text)
        if not found or not found[1].strip() or not found[2].strip():
            raise InputError(
                f"A condition is COLUMN=VALUE, or one such as price<20, not {shown(text)}."
            )
        compares = text[found.end(1)] in "<>"
        name = spellings.setdefault(found[1].strip().casefold(), found[1].strip())
        (tests if compares else values).setdefault(name, []).append(found[2].strip())
    for name, each in tests.items():
        values.setdefault(name, []).append(" ".join(each))
    return values


def parse_boost(texts: Iterable[str]) -> dict[str, float]:
    """From "brand=Acme:2"."""
    return _numbered(texts, ":", float, "A boost is CONDITION:FACTOR, such as brand=Acme:2")


def parse_max_per(texts: Iterable[str]) -> dict[str, int]:
    """From "brand=2"."""
    caps = _numbered(texts, "=", int, "A cap is COLUMN=COUNT, such as brand=2")
    return cast(dict[str, int], caps)


def _numbered(texts: Iterable[str], mark: str, kind: type[float], form: str) -> dict[str, float]:
    numbers = {}
    for text in texts:
        name, _, number = text.rpartition(mark)
        try:
            numbers[name.strip()] = kind(number if name.strip() else "")
        except ValueError:
            raise InputError(f"{form}, not {shown(text)}.") from None
    return numbers


def _next(number: float) -> float:
    return math.nextafter(number, math.inf)
