"""How often each item is taken: in all, and at three rates of forgetting.

Time is only order: an event's place is its number in the log, and a half-life is a count of
events. Rather than every count fading at each event, each event adds more than the last.
"""

import math
from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F32, F64, I64, U32
from foldin.numerics.jit import kernel
from foldin.ranking.state.sketch import Sketch, draw_trait

RATES = 4
OVERALL, SLOW, MEDIUM, FAST = range(RATES)

# Rows of `Trends.decay`: what an event adds now, its growth at each event, and all added so far.
GAIN, GROWTH, TOTAL = range(3)
# Columns of `Trends.seen`.
FIRST, LAST = range(2)

_HALF_LIVES = 1 / 15, 1 / 120, 1 / 1000  # of the log: in a year's, a month, three days, hours
_SHORTEST = 200, 50, 12  # events; a rate over fewer is noise
_LARGEST_GAIN = 2.0**40  # far from overflow, and a power of two, so dividing by it is exact
_NEGLIGIBLE = 1e-15  # smaller counts would soon be denormal, which is slow


class Trends(NamedTuple):
    rates: F32  # by item and rate
    seen: U32  # the places of each item's first and last event, or 0
    activity: F32  # one column: each user's SLOW rate
    decay: F64
    now: I64  # one number: the latest place


def first_decay(events: int) -> F64:
    half_lives = np.maximum(np.multiply(_HALF_LIVES, events), _SHORTEST)
    return np.array([np.ones(RATES), [1, *2 ** (1 / half_lives)], np.zeros(RATES)])


@kernel(inline=True)
def trend_weight(weight: float, amount: float) -> float:
    """What an event adds. One buyer's large amount makes no trend, but a return counts against."""
    return -math.sqrt(abs(weight)) if weight < 0 or amount < 0 else math.sqrt(weight)


@kernel()
def advance(trends: Trends, sketch: Sketch) -> None:
    """Move on by one place."""
    decay = trends.decay
    trends.now[0] += 1
    for rate in range(SLOW, RATES):
        decay[GAIN, rate] *= decay[GROWTH, rate]
        if decay[GAIN, rate] > _LARGEST_GAIN:
            decay[GAIN, rate] /= _LARGEST_GAIN
            decay[TOTAL, rate] /= _LARGEST_GAIN
            _rescale(trends.rates[:, rate])
            _rescale(sketch.traits[rate])
            _rescale(sketch.highest[rate])
            if rate == SLOW:
                _rescale(trends.activity[:, 0])


@kernel()
def _rescale(values: F32) -> None:
    row = 0
    while row < len(values):
        value = values[row]
        if value:  # pages that are never written take no memory
            values[row] = value / _LARGEST_GAIN * (abs(value) > _NEGLIGIBLE * _LARGEST_GAIN)
        row += 1


@kernel()
def add(trends: Trends, sketch: Sketch, user: int, item: int, place: int, weight: float) -> None:
    """Count an event, or with the opposite weight take it back. Place 0 counts OVERALL alone."""
    decay, age = trends.decay, trends.now[0] - place
    for rate in range(RATES if place else SLOW):
        added = weight * decay[GAIN, rate]
        if age:
            added *= decay[GROWTH, rate] ** np.float64(-age)
        decay[TOTAL, rate] += added
        trends.rates[item, rate] += added
        draw_trait(sketch, rate, item, trends.rates[item, rate])
        if rate == SLOW:
            trends.activity[user, 0] += added


@kernel(inline=True)
def per_event(trends: Trends, rate: int) -> float:
    """What turns an item's rate into its share of all events."""
    return 1 / (max(trends.decay[TOTAL, rate], 0.0) + trends.decay[GAIN, rate])  # type: ignore[no-any-return]
