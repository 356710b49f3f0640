"""The rules for a single rating, time or count. Readers apply the same rules to columns."""

import math
import time
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real

import numpy as np

from foldin import limits
from foldin.errors import InputError, shown
from foldin.numerics.arrays import F64

MILLISECONDS_FROM = 1e11  # in seconds this is the year 5138; in milliseconds, 1973
LATEST_TIME = 1e20  # the same bound in nanoseconds

_DAY = 86_400  # enough for a clock that is set to the wrong zone
_PAYLOAD = 2**51 - 1  # the free bits of a NaN
_TICKS = 1000  # in a second: milliseconds fit those bits up to the year 70,000


def clean_number(value: object, what: str, largest: float) -> float:
    try:
        if isinstance(value, bool | np.timedelta64) or not isinstance(value, Real | Decimal | str):
            raise ValueError
        if isinstance(value, np.float32 | np.float16):
            value = str(value)  # by way of text, 0.1 stays 0.1
        number = math.nan if isinstance(value, str) and "_" in value else float(value)
    except ValueError, OverflowError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"The {what} must be a finite number, not {shown(value)}.")
    if abs(number) > largest:
        raise InputError(f"The {what} {number:g} is beyond the limit of ±{largest:g}.")
    return number


def clean_rating(value: object) -> float:
    return clean_number(value, "rating", limits.RATING_SIZE)


def clean_amount(value: object) -> float:
    return clean_number(value, "amount", limits.RATING_SIZE)


def latest_time() -> float:
    """The latest time that an event may have now."""
    return time.time() + _DAY


def clean_time(value: object) -> float:
    """An event's time, in epoch seconds; or NaN for none."""
    seconds = as_seconds(value)
    if seconds > latest_time():
        raise InputError(f"The time {shown(value)} is more than a day ahead of now.")
    return seconds


def as_seconds(value: object) -> float:
    """Epoch seconds, or NaN for no time. A time without a zone is UTC."""
    if value is None or (isinstance(value, float | datetime | np.datetime64) and value != value):
        return math.nan
    if isinstance(value, np.datetime64):
        return float((value - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if isinstance(value, str) and "-" in value.strip()[1:]:
        try:
            value = datetime.fromisoformat(value.strip())
        except ValueError:
            raise InputError(
                f"The time {shown(value)} is neither epoch seconds nor ISO 8601."
            ) from None
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day, tzinfo=UTC).timestamp()
    seconds = clean_number(value, "time", LATEST_TIME)
    if 19e12 <= seconds < 22e12:  # as milliseconds, these would be five centuries ahead
        with suppress(ValueError):
            return as_seconds(datetime.strptime(f"{seconds:.0f}", "%Y%m%d%H%M%S"))
    while abs(seconds) >= MILLISECONDS_FROM:
        seconds /= 1000
    return seconds


def unordered(times: F64) -> F64:
    """Stored times, where each that lies too far ahead has become a NaN that remembers it.

    Every loop then takes it for no time, and `as_stored` can still show it.
    """
    ahead = times > latest_time()
    if not ahead.any():
        return times
    ticks = np.rint(times[ahead] * _TICKS).clip(max=_PAYLOAD).astype(np.uint64)
    marked = times.copy()
    marked[ahead] = (ticks | np.array(math.nan).view(np.uint64)).view(np.float64)
    return marked


def as_stored(times: F64) -> F64:
    """Undo `unordered`."""
    ticks = times.view(np.uint64) & np.uint64(_PAYLOAD)
    return np.where(np.isnan(times) & (ticks > 0), ticks / _TICKS, times)


def clean_count(value: object, what: str, largest: int, smallest: int = 0) -> int:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, int | np.integer):
        raise InputError(f"{what} must be a whole number, not {shown(value)}.")
    if not smallest <= int(value) <= largest:
        raise InputError(f"{what} must be from {smallest} to {largest:,}, not {shown(value)}.")
    return int(value)
