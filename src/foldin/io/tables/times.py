"""Columns of times, as epoch seconds."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from foldin.data.values import LATEST_TIME, MILLISECONDS_FROM, clean_time
from foldin.errors import InputError, shown
from foldin.io.tables import dates
from foldin.io.tables.distinct import FEW, apply, factorize, is_text
from foldin.io.tables.numbers import MISSING_WORDS, plain_numbers, respelled
from foldin.io.tables.options import option
from foldin.io.tables.table import Column, cells, is_blank, take
from foldin.numerics.arrays import F64, Array

if TYPE_CHECKING:
    import polars as pl

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d(?:\.\d+)?)?(Z|[-+]\d\d(?::?\d\d)?)?)?")
_NUMERIC_DAY = "^[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}$"
_ISO_WIDTH = len("2024-01-31T10:30:00")
_YEAR_1000 = -30_610_224_000
_SPREADSHEET_DAYS = (20_000, 80_000)  # the years 1954 to 2119
_SPREADSHEET_EPOCH = 25_569


class TimeReader:
    """Gives NaN for no time, and infinity for a bad one.

    A date such as 01/02/2024 gets a stand-in until the whole column has shown which of
    day and month comes first.
    """

    def __init__(self, date_format: str | None) -> None:
        self._format = date_format
        self._unsettled: list[tuple[Array, Array, F64]] = []  # rows, codes, readings by code
        self._open: tuple[Array, Array, F64] | None = None  # those of the last chunk
        self._in_doubt = False
        self._example = ""

    def clean(self, cell: Any) -> float:
        return min(self._readings(cell))

    def values(self, column: Column) -> F64:
        """The times of a chunk. Follow with `keep`."""
        self._open = None
        if len(column) < FEW:
            seconds, rest = np.full(len(column), np.nan), np.arange(len(column))
        else:
            seconds = self._quickly(column)
            if not np.isnan(seconds.min()):
                return seconds
            seconds, rest = seconds.copy(), np.flatnonzero(np.isnan(seconds))
        days = take(column, rest)
        clocks: F64 | float = 0.0
        if not (self._format or isinstance(days, list | np.ndarray)) and is_text(days):
            days, clocks = _days_and_clocks(days)
        codes, distinct = factorize(days)
        readings = np.array([self._attempt(cell) for cell in cells(distinct)]).reshape(-1, 3)
        seconds[rest] = readings.min(axis=1)[codes] + clocks
        if self._in_doubt:
            self._open = rest, codes, readings
        return seconds

    def keep(self, kept: Array | None, first_row: int) -> None:
        """Say which rows of the last chunk were kept (None for all), and where they now start."""
        if self._open:
            rows, codes, readings = self._open
            if kept is not None:
                rows, codes = (np.cumsum(kept) - 1)[rows[kept[rows]]], codes[kept[rows]]
            self._unsettled.append(((rows + first_row).astype(np.uint32), codes, readings))

    def settle(self, times: F64) -> tuple[int, str] | None:
        """Fill in the one reading that fits every date. Failing that, give a row and why not."""
        possible = np.ones(len(dates.ORDERS), bool)
        for rows, codes, readings in self._unsettled:
            alive = np.logical_and.accumulate(~np.isinf(readings)[codes]) & possible
            if not alive.any(axis=1).all():
                row = rows[alive.any(axis=1).argmin()]
                return int(row), "Day and month are in another order here than in the rows above."
            possible = alive[-1] if len(alive) else possible
        for rows, codes, readings in self._unsettled:
            choices = readings[:, possible]
            differ = (choices.min(axis=1) < choices.max(axis=1))[codes]
            if differ.any():
                return int(rows[differ.argmax()]), (
                    f"In dates such as {shown(self._example)}, day and month could swap. Give "
                    f"their order with {option('date_format')}, such as %d/%m/%Y or %m/%d/%Y %H:%M."
                )
            times[rows] += choices[codes, 0] - readings.min(axis=1)[codes]
        return None

    def _quickly(self, column: Column) -> F64:
        """NaN wherever the rule for one cell must decide."""
        if isinstance(column, np.ndarray) and column.dtype.kind == "M":
            seconds: F64 = (column - np.datetime64(0, "s")) / np.timedelta64(1, "s")
            return seconds
        if not isinstance(column, list | np.ndarray) and is_text(column):
            first = column.drop_nulls().first()
            if not self._format and (iso := _ISO.fullmatch(str(first))):
                return _iso_times(column, iso)
        if self._format:
            return np.full(len(column), np.nan)
        seconds = plain_numbers(column)
        if not -MILLISECONDS_FROM < seconds.min() <= seconds.max() < MILLISECONDS_FROM:
            seconds = np.where(np.abs(seconds) <= LATEST_TIME, seconds, np.nan)
            while (finer := np.abs(seconds) >= MILLISECONDS_FROM).any():
                np.divide(seconds, 1000, out=seconds, where=finer)
        return seconds

    def _attempt(self, cell: Any) -> dates.Readings:
        try:
            return self._readings(cell)
        except InputError:
            return dates.NO_READING

    def _readings(self, cell: Any) -> dates.Readings:
        if isinstance(cell, str):
            return self._text_readings(cell.strip())
        if self._format and isinstance(cell, int):
            return self._text_readings(shown(cell))
        seconds = np.nan if is_blank(cell) else clean_time(cell)
        return seconds, seconds, seconds

    def _text_readings(self, text: str) -> dates.Readings:
        if text.lower() in MISSING_WORDS:
            return np.nan, np.nan, np.nan
        if self._format:
            with suppress(ValueError, re.error):
                return self._readings(datetime.strptime(text, self._format))
            if not _ISO.fullmatch(text):
                raise InputError(f"The time {shown(text)} does not fit {shown(self._format)}.")
        readings = dates.readings(text) if not _ISO.fullmatch(text) else dates.NO_READING
        if readings == dates.NO_READING:
            try:
                seconds = clean_time(respelled(text, decimal_comma=False))
            except InputError:
                raise InputError(
                    f"The time {shown(text)} is not epoch seconds or a date that is certain. "
                    f"Give its form with {option('date_format')}."
                ) from None
            return seconds, seconds, seconds
        self._in_doubt |= len(set(readings)) > 1
        if not self._example and len(set(readings) - {np.inf}) > 1:
            self._example = text
        return readings


def _iso_times(texts: pl.Series, first: re.Match[str]) -> F64:
    """The cells that have the same form as the first."""
    between, seconds, zone = first.groups()
    form = "%Y-%m-%d" + (f"{between}%H:%M" if between else "") + (":%S" if seconds else "")
    extra: F64 | float = 0.0
    if seconds:  # Polars parses a fixed width several times faster, so the rest is cut off
        ends, texts = texts.str.slice(_ISO_WIDTH), texts.str.slice(0, _ISO_WIDTH)
        extra = _fractions_and_zones(ends)
    elif zone:
        form += "%#z"
    parsed = texts.str.to_datetime(form, time_unit="ms", strict=False, cache=False)
    times: F64 = parsed.dt.epoch("ms").to_numpy() / 1000 + extra
    times[(times < _YEAR_1000) | np.isinf(times)] = np.nan  # 14-11-23 is not in the year 14
    return times


def _fractions_and_zones(ends: pl.Series) -> F64 | float:
    """The seconds to add for endings such as ".25" or "+01:00", and infinity for others."""
    if not ends.str.len_bytes().sum():
        return 0.0
    plain = ends.str.contains(r"^\.[0-9]+Z?$")
    fractions = ends.str.strip_suffix("Z").cast(float, strict=False).to_numpy()
    zones = apply(lambda end: dates.clock_seconds(f"00:00:00{end or ''}"), ends.set(plain, ""))
    return np.where(plain.fill_null(False).to_numpy(), fractions, zones)


def _days_and_clocks(texts: pl.Series) -> tuple[pl.Series, F64]:
    """Take the time of day off dates such as 31/01/2024 10:30, so that few distinct ones remain."""
    import polars as pl

    parts = texts.str.splitn(" ", 2).struct.unnest()
    codes, clocks = factorize(parts.to_series(1))
    seconds = np.array([dates.clock_seconds(clock or "") for clock in cells(clocks)]).take(codes)
    fits = parts.to_series(0).str.contains(_NUMERIC_DAY).fill_null(False).to_numpy()
    fits = fits & np.isfinite(seconds)
    return parts.to_series(0).zip_with(pl.Series(fits), texts), np.where(fits, seconds, 0)


def calendar_numbers(times: F64) -> F64:
    """For a column of dates: 20240131 and a spreadsheet's day numbers are not times in 1970."""
    low, high = np.nanmin(times), np.nanmax(times)
    if _SPREADSHEET_DAYS[0] <= low and high < _SPREADSHEET_DAYS[1]:
        return np.round((times - _SPREADSHEET_EPOCH) * 86400)
    if low >= 1900_01_01 and high <= 2100_12_31:
        codes, distinct = factorize(times)
        with suppress(ValueError):
            days = [
                None if day != day else datetime.strptime(f"{day:.8g}", "%Y%m%d")
                for day in cells(distinct)
            ]
            return np.array(list(map(clean_time, days)))[codes]
    return times
