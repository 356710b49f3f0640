"""Dates as people spell them. ISO 8601 and epoch times are read by `foldin.data.values`."""

import re
from datetime import date
from functools import lru_cache
from math import inf

ORDERS = ("dmy", "mdy", "ymd")
Readings = tuple[float, float, float]
"""Epoch seconds under each of ORDERS; infinity where that order gives no date."""

NO_READING: Readings = (inf, inf, inf)

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DAY = re.compile(
    rf"{_WEEKDAY}{_PART}[-/., ]+{_PART}[-/., ]+(\d{{1,4}})\.?(?:,? at|,|t)?", re.ASCII
)
_CLOCK = re.compile(
    r"(?<!\d)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)? ?"
    r"(?:z|utc|gmt)? ?(?:([-+])(\d\d?):?(\d\d)?)?$",
    re.ASCII,
)
_EPOCH = date(1970, 1, 1).toordinal()
_LONGEST = 80


def readings(text: str) -> Readings:
    if len(text) > _LONGEST:
        return NO_READING
    text = " ".join(text.lower().split())
    clock = _CLOCK.search(text)
    if not clock:
        return _midnights(text)
    seconds = _seconds(*clock.groups())
    dmy, mdy, ymd = _midnights(text[: clock.start()].rstrip())
    return dmy + seconds, mdy + seconds, ymd + seconds


def clock_seconds(text: str) -> float:
    """A time of day in seconds, or infinity."""
    clock = _CLOCK.fullmatch(text.lower())
    return _seconds(*clock.groups()) if clock else inf


def _seconds(
    hour: str, minute: str, second: str, half: str, sign: str, zone_hours: str, zone_minutes: str
) -> float:
    hours, seconds = int(hour), float((second or "0").replace(",", "."))
    if hours > (12 if half else 23) or int(minute) > 59 or seconds >= 61:
        return inf
    if half:
        hours = hours % 12 + 12 * (half == "p")
    zone = 3600 * int(zone_hours or 0) + 60 * int(zone_minutes or 0)
    return 3600 * hours + 60 * int(minute) + seconds + (zone if sign == "-" else -zone)


@lru_cache(maxsize=1 << 14)
def _midnights(text: str) -> Readings:
    match = _DAY.fullmatch(text)
    if not match:
        return NO_READING
    first, second, third = match.groups()
    if first.isalpha():
        certain = _midnight(third, first, second)
    elif len(first) > 2:
        certain = _midnight(first, second, third)
    elif second.isalpha():
        certain = _midnight(third, second, first)
    else:
        return (
            _midnight(third, second, first),
            _midnight(third, first, second),
            _midnight(first, second, third) if "." not in text else inf,
        )
    return certain, certain, certain


def _midnight(year: str, month: str, day: str) -> float:
    if len(year) not in (2, 4) or len(day) > 2:
        return inf
    century = 0 if len(year) == 4 else 1900 if year >= "69" else 2000  # as `strptime` has it
    try:
        days = date(century + int(year), _MONTHS.get(month) or int(month), int(day)).toordinal()
    except ValueError:
        return inf
    return 86400.0 * (days - _EPOCH)
