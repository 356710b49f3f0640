"""Drift: someone who has just rated above her predictions tends to do so again.

    prediction = the model's own + weight · mood · half_life / (half_life + ratings since her last)

A user's mood is a running mean of her latest errors. Its weight is a running regression of each
error on the mood before it, so it stays near zero where order means nothing. Time is only a count
of ratings, which no wrong timestamp can move.

A model adds `mood_offset` to its predictions, calls `follow_change` as it learns, and `replay`
after a fit.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from foldin.data.saved import checked
from foldin.data.store import CHANGES, Events, Store
from foldin.data.store.layout import RATING_KIND
from foldin.data.store.order import log_order
from foldin.numerics.arrays import F64, I32, I64, Array, Arrays, grown
from foldin.numerics.jit import as_index, kernel

# The columns of `Drift.moods`: the mood, and the clock at the user's last rating.
_MOOD, _SINCE = range(2)
# Places in `Drift.terms`. The regression's sums come fourth and fifth.
_WEIGHT, _CLOCK, _HALF_LIFE, _PRODUCTS, _SQUARES, _DEVIATION = range(6)

_DECAY = 0.7  # a mood rests on about three ratings
_MEMORY = 20_000  # ratings that the regression remembers, and so that a fit replays
_RIDGE_RATINGS = 10  # holds the weight near zero until some tens of ratings speak for it
_LARGEST_ERROR = 3.0  # deviations: anything beyond is an outlier, not a mood
# A busy site has many ratings between two of one sitting, so the half-life is a multiple of the
# median gap between a user's ratings. Steps of 1% up or down track that median.
_GAPS_A_HALF_LIFE = 20.0
_MEDIAN_STEP = 1.01


class Drift(NamedTuple):
    moods: F64  # a row for each user
    terms: F64

    @classmethod
    def blank(cls, users: int = 0, deviation: float = 1.0) -> Drift:
        """No moods yet. `deviation` is that of the ratings, in the units of the errors."""
        terms = np.zeros(_DEVIATION + 1)
        terms[_HALF_LIFE], terms[_DEVIATION] = _GAPS_A_HALF_LIFE, deviation
        return cls(np.zeros((users, 2)), terms)

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], users: int) -> Drift:
        moods = checked(arrays, "moods", np.float64, users, 2)
        return cls(
            moods, checked(arrays, "terms", np.float64, _DEVIATION + 1, within=(-1e300, 1e300))
        )

    def arrays(self, users: int) -> Arrays:
        return {"moods": self.moods[:users], "terms": self.terms}

    def grown(self, users: int) -> Drift:
        return self._replace(moods=grown(self.moods, users))

    def erase(self, users: I32) -> None:
        self.moods[users] = 0

    def replay(self, store: Store, errors: Callable[[I64], F64]) -> None:
        """Follow a fit's latest ratings. `errors(slots)` gives rating − prediction for each."""
        if len(slots := _latest_slots(store)):
            _follow_each(self, store.arrays.user[slots], errors(slots))


@kernel(inline=True)
def mood_offset(drift: Drift, user: int) -> float:
    """What the user's mood adds to each of her predictions."""
    weight: float = drift.terms[_WEIGHT]
    return weight * _faded(drift, user) if weight else 0.0


@kernel(inner=True, inline=True)
def follow_change(drift: Drift, ratings: Events, number: int, error: float) -> None:
    """Follow `ratings.changes[number]`, whose `error` is that of a prediction without the mood."""
    change, previous = ratings.changes[number], ratings.changes[max(number - 1, 0)]
    user = as_index(change.user)
    if not math.isnan(change.old):  # the mood may rest on the rating that has gone
        drift.moods[user, _MOOD] = drift.moods[user, _SINCE] = 0
    elif ratings.tally[CHANGES] == 1 or ratings.time[change.slot] >= ratings.time[previous.slot]:
        _follow(drift, user, error)
    else:  # a table's rows have no order but that of their times, so this one only fades moods
        drift.terms[_CLOCK] += 1
        drift.moods[user, _MOOD] *= _DECAY


@kernel(inline=True)
def _faded(drift: Drift, user: int) -> float:
    half_life, gap = drift.terms[_HALF_LIFE], drift.terms[_CLOCK] - drift.moods[user, _SINCE]
    return float(drift.moods[user, _MOOD] * half_life / (half_life + gap))


@kernel(inner=True)
def _follow(drift: Drift, user: int, error: float) -> None:
    terms, mood = drift.terms, _faded(drift, user)
    largest, ridge = _LARGEST_ERROR * terms[_DEVIATION], _RIDGE_RATINGS * terms[_DEVIATION] ** 2
    error = min(max(error, -largest), largest)
    terms[_CLOCK] += 1
    if mood:
        terms[_PRODUCTS] += mood * error - terms[_PRODUCTS] / _MEMORY
        terms[_SQUARES] += mood * mood - terms[_SQUARES] / _MEMORY
        terms[_WEIGHT] = min(max(terms[_PRODUCTS] / (terms[_SQUARES] + ridge), 0.0), 1.0)
        longer = _GAPS_A_HALF_LIFE * (terms[_CLOCK] - drift.moods[user, _SINCE]) > terms[_HALF_LIFE]
        terms[_HALF_LIFE] *= _MEDIAN_STEP if longer else 1 / _MEDIAN_STEP
    drift.moods[user, _MOOD] = _DECAY * mood + (1 - _DECAY) * error
    drift.moods[user, _SINCE] = terms[_CLOCK]


@kernel()
def _follow_each(drift: Drift, users: I32, errors: F64) -> None:
    for k in range(len(users)):
        _follow(drift, as_index(users[k]), errors[k])


def _latest_slots(store: Store) -> I64:
    """The latest ratings that have a place in the order: by a time, or by a write of their own."""
    log, slots = store.arrays, store.slots
    times, turns = log.time[:slots], log.turn[:slots]
    rated = (log.user[:slots] >= 0) & (log.kind[:slots] == RATING_KIND)
    # A sample finds the cut-off, so that nothing as long as the log is sorted.
    step = len(store) // (4 * _MEMORY) + 1
    sample = np.sort(times[::step][rated[::step] & ~np.isnan(times[::step])])
    timed = np.flatnonzero(rated & (times >= sample[-_MEMORY // step :].min(initial=np.inf)))
    untimed = np.flatnonzero(rated & np.isnan(times) & (turns > 0))[-_MEMORY:]
    _, first, sizes = np.unique(turns[untimed], return_index=True, return_counts=True)
    latest = np.concatenate([timed[-4 * _MEMORY :], untimed[first[sizes == 1]]])
    return latest[log_order(times[latest], turns[latest])][-_MEMORY:]
