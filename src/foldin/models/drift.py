"""Drift: someone who has just rated above her predictions tends to do so again.

    prediction = the model's own + weight · mood · half_life / (half_life + ratings since her last)

A user's mood is a running mean of her latest errors. Its weight is a running regression of each
error on the mood before it, so it stays near zero where order means nothing. Time is only a count
of ratings, which no wrong timestamp can move. A trail of the latest steps lets a rating that is
changed or deleted be taken out again.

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
from foldin.numerics.arrays import F64, I64, Array, Arrays, grown
from foldin.numerics.jit import as_index, bind, kernel
from foldin.numerics.packing import Packed, pack, unpacked

# The columns of `Drift.moods`: the mood, and the clock at the user's last rating.
_MOOD, _SINCE = range(2)
# Places in `Drift.terms`. The regression's sums come third and fourth.
_WEIGHT, _HALF_LIFE, _PRODUCTS, _SQUARES, _CLOCK, _DEVIATION = range(6)
# A step of the trail starts as its user's row of `moods` was before it, which chains her steps.
# Then come 1 + the rating's slot, its value, what it added to the mood, the share of the old mood
# that it kept, and the terms up to the clock as they were before it.
_SLOT, _VALUE, _ADDED, _KEPT, _TERMS = range(2, 7)
_STEP_WIDTH = _TERMS + _CLOCK
_UNUSED, _DELETED = 0, -1  # in place of a slot
_TRAIL = 8192  # steps, which take 0.7 MB. A mood that rests on older ones has mostly faded

_DECAY = 0.8  # a mood rests on about five ratings
_MEMORY = 20_000  # ratings that the regression remembers, and so that a fit replays
_RIDGE_RATINGS = 10  # holds the weight near zero until some tens of ratings speak for it
_LARGEST_ERROR = 3.0  # deviations: anything beyond is an outlier, not a mood
# A busy site has many ratings between two of one sitting, so the half-life is a multiple of the
# median gap between a user's ratings. Steps of 1% up or down track that median.
_GAPS_A_HALF_LIFE = 60.0
_MEDIAN_STEP = 1.01


class Drift(NamedTuple):
    moods: F64  # a row for each user
    terms: F64
    trail: F64  # a ring of steps, by the clock

    @classmethod
    def blank(cls, users: int = 0, deviation: float = 1.0) -> Drift:
        """No moods yet. `deviation` is that of the ratings, in the units of the errors."""
        terms = np.zeros(_DEVIATION + 1)
        terms[_HALF_LIFE], terms[_DEVIATION] = _GAPS_A_HALF_LIFE, deviation
        return cls(np.zeros((users, 2)), terms, np.zeros((0, _STEP_WIDTH)))

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], store: Store) -> Drift:
        finite = -np.finfo(float).max, np.inf
        drift = cls(
            checked(arrays, "moods", np.float64, store.shape[0], 2),
            checked(arrays, "terms", np.float64, _DEVIATION + 1, within=finite),
            checked(arrays, "trail", np.float64, None, _STEP_WIDTH, within=finite),
        )
        if drift.trail[:, _SLOT].max(initial=0) > store.slots or drift.terms[_CLOCK] < 0:
            raise ValueError("the trail of moods does not fit the ratings")
        return drift

    def arrays(self, users: int) -> Arrays:
        trail = self.trail[: int(self.terms[_CLOCK]) + 1]
        return {"moods": self.moods[:users], "terms": self.terms, "trail": trail}

    def grown(self, users: int) -> Drift:
        return Drift(grown(self.moods, users), self.terms, grown(self.trail, _TRAIL))

    def replay(self, store: Store, errors: Callable[[I64], F64]) -> None:
        """Follow a fit's latest ratings. `errors(slots)` gives rating − prediction for each."""
        if len(slots := _latest_slots(store)):
            bind(_follow_each, pack(self, store.arrays, slots, errors(slots)))()


@kernel(inline=True)
def mood_offset(drift: Drift, user: int) -> float:
    """What the user's mood adds to each of her predictions."""
    weight: float = drift.terms[_WEIGHT]
    return weight * drift.moods[user, _MOOD] * _fading(drift, user) if weight else 0.0


@kernel(inline=True)
def follow_change(drift: Drift, log: Events, number: int, error: float) -> None:
    """Follow `log.changes[number]`, whose `error` is that of a prediction without the mood."""
    change, previous = log.changes[number], log.changes[max(number - 1, 0)]
    if math.isnan(change.old):
        if log.tally[CHANGES] == 1 or log.time[change.slot] >= log.time[previous.slot]:
            _follow(drift, log, change.slot, error)
        elif drift.moods[change.user, _MOOD]:  # a table's row with no order only fades a mood
            _follow(drift, log, change.slot, 0.0)
    elif number == 0 or previous.user != change.user or math.isnan(previous.old):
        _retrace(drift, log, as_index(change.user))


@kernel(inline=True)
def _fading(drift: Drift, user: int) -> float:
    terms = drift.terms
    return float(1 / (1 + (terms[_CLOCK] - drift.moods[user, _SINCE]) / terms[_HALF_LIFE]))


@kernel()
def _follow(drift: Drift, log: Events, slot: int, error: float) -> None:
    user, terms = as_index(log.user[slot]), drift.terms
    hers, fading = drift.moods[user], _fading(drift, user)
    largest, ridge = _LARGEST_ERROR * terms[_DEVIATION], _RIDGE_RATINGS * terms[_DEVIATION] ** 2
    mood, error = hers[_MOOD] * fading, min(max(error, -largest), largest)
    terms[_CLOCK] = clock = terms[_CLOCK] + 1
    step = drift.trail[as_index(clock) % _TRAIL]
    step[_MOOD], step[_SINCE], step[_SLOT] = hers[_MOOD], hers[_SINCE], slot + 1
    step[_VALUE], step[_ADDED], step[_KEPT] = log.value[slot], (1 - _DECAY) * error, _DECAY * fading
    for k in range(_CLOCK):
        step[_TERMS + k] = terms[k]
    if mood and error:
        terms[_PRODUCTS] += mood * error - terms[_PRODUCTS] / _MEMORY
        terms[_SQUARES] += mood * mood - terms[_SQUARES] / _MEMORY
        terms[_WEIGHT] = min(max(terms[_PRODUCTS] / (terms[_SQUARES] + ridge), 0.0), 1.0)
        longer = _GAPS_A_HALF_LIFE * (clock - hers[_SINCE]) > terms[_HALF_LIFE]
        terms[_HALF_LIFE] *= _MEDIAN_STEP if longer else 1 / _MEDIAN_STEP
    hers[_MOOD], hers[_SINCE] = _DECAY * mood + step[_ADDED], clock


@kernel()
def _retrace(drift: Drift, log: Events, user: int) -> None:
    """Add up a user's mood again, from her ratings that are still as they were given.

    Deleted ratings at the end of the trail also turn the clock and the regression back.
    """
    terms, trail, mood, share = drift.terms, drift.trail, 0.0, 1.0
    later = hers = drift.moods[user]
    tick, clock = hers[_SINCE], terms[_CLOCK]
    while tick > max(clock - _TRAIL, 0.0):
        step = trail[as_index(tick) % _TRAIL]
        slot = as_index(step[_SLOT]) - 1
        if slot < 0 or step[_SINCE] >= tick:
            break
        tick = step[_SINCE]
        if log.user[slot] == user:
            mood += share * step[_ADDED] * (log.value[slot] == step[_VALUE])
            later, share = step, share * step[_KEPT]
        else:
            later[_MOOD], later[_SINCE] = step[_MOOD], tick
            for k in range(_TERMS):
                step[k] = _DELETED * (k == _SLOT)
    hers[_MOOD] = mood + share * later[_MOOD]
    if not log.by_user.count[user]:
        hers[_MOOD] = hers[_SINCE] = 0
    for back in range(_TRAIL):
        last = trail[as_index(clock - back) % _TRAIL]
        if last[_SLOT] != _DELETED:
            break
        last[_SLOT], terms[_CLOCK] = _UNUSED, clock - back - 1
        for k in range(_CLOCK):
            terms[k], last[_TERMS + k] = last[_TERMS + k], 0


@kernel()
def _follow_each(packed: Packed) -> None:
    drift, log, slots, errors = unpacked(packed)
    for k in range(len(slots)):
        _follow(drift, log, slots[k], errors[k])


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
