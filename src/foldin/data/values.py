"""The rules for a single rating, time or count. Readers apply the same rules to columns."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real

import numpy as np

from foldin import limits
from foldin.errors import InputError, shown

MILLISECONDS_FROM = 1e11  # in seconds this is the year 5138; in milliseconds, 1973
LATEST_TIME = 1e20  # the same bound in nanoseconds


def clean_number(value: object, what: str, largest: float) -> float:
    try:
        if isinstance(value, bool | np.timedelta64) or not isinstance(value, Real | Decimal | str):
            raise ValueError
        if isinstance(value, np.float32 | np.float16):
            value = str(value)  # by way of text, 0.1 stays 0.1
        number = math.nan if isinstance(value, str) and "_" in value else float(value)
    except (ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"The {what} must be a finite number, not {shown(value)}.")
    if abs(number) > largest:
        raise InputError(f"The {what} {number:g} is beyond the limit of ±{largest:g}.")
    return number


def clean_rating(value: object) -> float:
    return clean_number(value, "rating", limits.RATING_SIZE)


def clean_time(value: object) -> float:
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
    while abs(seconds) >= MILLISECONDS_FROM:
        seconds /= 1000
    return seconds


def clean_count(value: object, what: str, largest: int, smallest: int = 0) -> int:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, int | np.integer):
        raise InputError(f"{what} must be a whole number, not {shown(value)}.")
    if not smallest <= int(value) <= largest:
        raise InputError(f"{what} must be from {smallest} to {largest:,}, not {shown(value)}.")
    return int(value)
