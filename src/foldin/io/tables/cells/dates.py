"""Dates as people spell them, parsed by Polars from a short list of formats."""

import re
from typing import Any

import numpy as np

from foldin.io.tables.columns import factorize, is_text
from foldin.numerics.arrays import F64
from foldin.polars_pool import pl

DATE_LIKE = re.compile(
    r"(?i)\d\D\d\d?\D\d\d|\d{4}\D\d\d?\D\d|[a-z]{3}\W+\d\w{0,3}\W+\d\d|\d\w*\W+[a-z]{3,9}\W+\d\d"
)
ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[-+][\d:]+)?)?")

_CERTAIN = ("%Y-%m-%d", "%d-%B-%Y", "%B-%d-%Y", "%d-%B-%y", "%B-%d-%y")
ORDERS = (("%d-%m-%Y", "%d-%m-%y"), ("%m-%d-%Y", "%m-%d-%y"), ("%y-%m-%d",))
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p")
_FILLERS = r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|\bat\b|\bof\b"
_YEAR_1000 = -30_610_224_000  # %Y also takes the 23 of 14-11-23


def parsed(texts: pl.Series, *formats: str) -> F64:
    """Epoch seconds by the first format that fits, or infinity."""
    seconds = np.full(len(texts), np.inf)
    for form in formats:
        times = texts.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        found = times.dt.epoch("us").to_numpy() / 1e6
        seconds = np.where(np.isinf(seconds) & (found > _YEAR_1000), found, seconds)
    return seconds


def iso_times(texts: Any) -> F64 | None:
    """If the first cell is ISO 8601, those that have just its form. One format is far quicker."""
    if not (is_text(texts) and len(texts) and (iso := ISO.fullmatch(texts[0] or ""))):
        return None
    zone = "Z" if iso[3] == "Z" else "%#z" * bool(iso[3])
    clock = f"{iso[1]}%H:%M:%S" if iso[1] else ""
    return parsed(texts, "%Y-%m-%d" + clock + "%.f" * bool(iso[2]) + zone)


def readings(texts: Any) -> F64:
    """A row of epoch seconds for each of ORDERS, with infinity where it gives no date."""
    texts = texts.str.replace(r"(\d\d:\d\d.*) (\d{4})$", "$2 $1")  # Nov 14 22:13:20 +0000 2023
    days = texts.str.replace(r"\d\d?:\d\d.*", "")
    day_rows, distinct_days = factorize(days)
    clock_rows, distinct_clocks = factorize(texts.str.strip_prefix(days))
    return _midnights(distinct_days)[:, day_rows] + times_of_day(distinct_clocks)[clock_rows]


def _midnights(given: Any) -> F64:
    days = given.str.to_lowercase().str.replace_all(_FILLERS, "").str.replace(r"sept\b", "sep")
    days = days.str.replace_all(r"(\d)(st|nd|rd|th|t)\b", "$1").str.replace_all("[^a-z0-9]+", "-")
    certain = parsed(days := days.str.strip_chars("-"), *_CERTAIN)
    found = np.array([np.minimum(certain, parsed(days, *order)) for order in ORDERS])
    found[2] = np.where(given.str.contains(r"\d\.\d").to_numpy(), certain, found[2])  # 14.11.23
    return found


def times_of_day(given: Any) -> F64:
    """Seconds since midnight, or infinity."""
    clocks = given.str.to_uppercase().str.replace_all(r"\s|UTC|GMT|Z$", "")
    clocks = clocks.str.replace(r"\.M\.?", "M").str.replace(",", ".").str.replace("^$", "0:00")
    zoned = "1970-01-01 " + clocks.str.replace(r"^([^-+]*)$", "${1}+00")
    return parsed(zoned, *(f"%Y-%m-%d {clock}%#z" for clock in _CLOCKS))
