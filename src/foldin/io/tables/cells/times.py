"""Columns of times, as epoch seconds: NaN for no time, and infinity for a bad one."""

import re
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from foldin.data.values import LATEST_TIME, MILLISECONDS_FROM, as_seconds, latest_time
from foldin.errors import InputError, shown
from foldin.io.tables import names
from foldin.io.tables.bad_rows import refusal
from foldin.io.tables.cells import dates
from foldin.io.tables.cells.numbers import MISSING_WORDS, plain_numbers, respelled
from foldin.io.tables.columns import Column, apply, cells, factorize, is_blank, is_text, take
from foldin.io.tables.options import option
from foldin.io.tables.table import Place, Table
from foldin.numerics.arrays import F64
from foldin.polars_pool import pl

EPOCH_FROM = 1e8  # 1973: any real time, and no real rating
_DAY = 86_400
_SPREADSHEET_DAYS = (20_000, 80_000)  # the years 1954 to 2119
_SPREADSHEET_EPOCH = 25_569  # their number for 1 January 1970
_COMPACT = {1: "%Y%m%d", 10**4: "%Y%m%d%H%M", 10**6: "%Y%m%d%H%M%S"}


def read_times(table: Table, at: int, column: Column, form: str | None) -> F64:
    """Refuses a column in which day and month could swap."""
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        seconds: F64 = (column - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return np.where(seconds > latest_time(), np.inf, seconds)
    iso = None if form else dates.iso_times(column)
    seconds = (
        np.full(len(column), np.nan) if form else plain_numbers(column) if iso is None else iso
    )
    if len(rest := np.flatnonzero(~np.isfinite(seconds))):
        codes, distinct = factorize(take(column, rest))
        found = read_dates(distinct, form, lambda code: table.place(rest[(codes == code).argmax()]))
        seconds = seconds.copy()
        seconds[rest] = found[codes]
    named = "date" in names.plain(table.header[at])
    seconds = calendar_numbers(seconds) if named or table.untyped else seconds
    if max(np.fmax.reduce(seconds, initial=0), -np.fmin.reduce(seconds, initial=0)) > latest_time():
        seconds = np.where(np.abs(seconds) > LATEST_TIME, np.inf, seconds)
        while (finer := (np.abs(seconds) >= MILLISECONDS_FROM) & np.isfinite(seconds)).any():
            np.divide(seconds, 1000, out=seconds, where=finer)
        # Among epoch times, 20240131120000 is still a date.
        ahead = np.flatnonzero(np.isfinite(seconds) & (seconds > latest_time()))
        again = apply(partial(_seconds, form), take(column, ahead))
        seconds[ahead] = np.where((again > EPOCH_FROM) & (again <= latest_time()), again, np.inf)
    return seconds


def with_clocks(days: F64, clocks: Column) -> F64:
    """Each day that has no time of its own, at its time in `clocks`."""
    rows, distinct = factorize(clocks)
    texts = ["" if is_blank(cell) else str(cell).strip() for cell in cells(distinct)]
    known = pl.Series(["" if text.lower() in MISSING_WORDS else text for text in texts]).cast(str)
    with np.errstate(invalid="ignore"):
        times = np.where(days % _DAY == 0, days + dates.times_of_day(known)[rows], days)
    return np.where(times > latest_time(), np.inf, times)


def refuse_clock(cell: Any) -> None:
    raise InputError(f"{shown(cell)} is no time of day, or puts the row over a day ahead of now.")


def read_dates(distinct: Column, form: str | None, place: Place | None = None) -> F64:
    """By the order of day and month that fits the most cells. Refuses a tie that matters."""
    found = _readings(distinct, form)
    misses = np.isinf(found).sum(axis=1)
    best = found[misses == misses.min()]
    swapped = np.isfinite(best).all(axis=0) & (best != best[0]).any(axis=0)
    for at in np.flatnonzero(swapped)[:1].tolist():
        raise InputError(
            f"{place(at) + ': ' if place else ''}In dates such as {shown(cells(distinct)[at])}, "
            f"day and month could swap. Give their order with {option('date_format')}, such as "
            "%d/%m/%Y or %m/%d/%Y %H:%M."
        )
    seconds: F64 = best[0]
    return seconds


def _readings(distinct: Any, form: str | None) -> F64:
    """Each cell under each order of day and month. Python's own values never need Polars."""
    found = np.full((len(dates.ORDERS), len(distinct)), np.inf)
    if is_text(distinct) and not form:
        found = dates.readings(distinct.fill_null(""))
    rest = np.flatnonzero(np.isinf(found).all(axis=0))
    found[:, rest] = apply(partial(_seconds, form), take(distinct, rest))
    if isinstance(distinct, list) and not form:
        failed = np.flatnonzero(np.isinf(found[0])).tolist()
        if spelled := [row for row in failed if is_date(distinct[row])]:
            found[:, spelled] = dates.readings(pl.Series([distinct[row] for row in spelled]))
    return found


def is_date(cell: Any) -> bool:
    return isinstance(cell, str) and cell.isprintable() and bool(dates.DATE_LIKE.search(cell[:40]))


def _seconds(form: str | None, cell: Any) -> float:
    if not isinstance(cell, str) and not (form and type(cell) is int):
        return np.nan if is_blank(cell) else as_seconds(cell)
    text = cell.strip() if isinstance(cell, str) else shown(cell)
    if text.lower() in MISSING_WORDS:
        return np.nan
    if not form or dates.ISO.fullmatch(text):
        return as_seconds(respelled(text, decimal_comma=False))
    with suppress(ValueError, re.error):
        return as_seconds(datetime.strptime(text, form))
    raise InputError(f"The time {shown(text)} does not fit {shown(form)}.")


def refuse_time(form: str | None, cell: Any) -> None:
    """Say why `read_times` found a cell bad."""
    cause = refusal(partial(_seconds, form), cell)
    if cause and (form or not isinstance(cell, str)):
        raise InputError(cause)
    earliest = _readings([cell], None).min()
    if not cause or latest_time() < earliest < np.inf:
        raise InputError(f"The time {shown(cell)} is more than a day ahead of now.")
    if earliest < np.inf:
        raise InputError("Day and month are in another order here than in the other rows.")
    raise InputError(f"The time {shown(cell)} is not epoch seconds or a date that is certain.")


def calendar_numbers(numbers: F64) -> F64:
    """20240131 and a spreadsheet's day numbers are dates, and no times in 1970."""
    known = np.isfinite(numbers)
    finite = numbers if known.all() else numbers[known]
    low, high = finite.min(initial=np.inf), finite.max(initial=0)
    if _SPREADSHEET_DAYS[0] <= low <= high < _SPREADSHEET_DAYS[1]:
        return np.round((numbers - _SPREADSHEET_EPOCH) * _DAY)
    for unit, form in _COMPACT.items():
        if 1900_01_01 * unit <= low <= high < 2101_01_01 * unit and not (finite % 1).any():
            found = dates.parsed(pl.Series(finite.astype(np.int64)).cast(str), form)
            if np.isfinite(found).all():
                numbers = numbers.copy()
                numbers[known] = found
    return numbers
