"""Drift: someone who has just rated above their predictions tends to do so again.

Each user has a running mean of recent errors, which fades with time. Its weight in a prediction
is a running regression of each error on the mood before it, so it stays near zero where order
means nothing. Ratings with no time are left out.
"""

import math

import numpy as np

from foldin.data.store import Store
from foldin.models.factors import LEVEL, MEAN, MOOD_WEIGHT, SINCE, Factors, dot, faded
from foldin.numerics.arrays import F64, I32
from foldin.numerics.jit import as_index, kernel

# Places in the regression's sums. The third holds back the weight while there is little data.
PRODUCTS, SQUARES, CAUTION = range(3)

_DECAY = 0.7
_MEMORY = 1 - 1 / 20_000
_RECENT = 20_000  # ratings that a fit replays; older moods have faded


def starting_sums(deviation: float) -> F64:
    return np.array([0.0, 0.0, 10 * deviation**2])


@kernel(inner=True, inline=True)
def follow_mood(factors: Factors, sums: F64, user: int, error: float, time: float) -> None:
    """`error` is that of a prediction without the mood."""
    if math.isnan(time):
        return
    level = faded(factors.mood[user, LEVEL], time - factors.mood[user, SINCE])
    sums[PRODUCTS] = _MEMORY * sums[PRODUCTS] + level * error
    sums[SQUARES] = _MEMORY * sums[SQUARES] + level * level
    weight = sums[PRODUCTS] / (sums[SQUARES] + sums[CAUTION])
    factors.terms[MOOD_WEIGHT] = min(weight, 1.0) if weight > 0 else 0.0
    factors.mood[user, LEVEL] = _DECAY * level + (1 - _DECAY) * error
    factors.mood[user, SINCE] = time


def replay_recent(store: Store, factors: Factors, sums: F64) -> None:
    """Set the moods and their weight from a fitted model's errors on the latest ratings."""
    users, items, values, times = store.columns()
    if math.isinf(store.arrays.clock[0]):
        return
    # A sample finds the cut-off, so that nothing as long as the store is sorted or copied.
    step = len(times) // _RECENT // 4 + 1
    sample = np.sort(times[::step][~np.isnan(times[::step])])
    recent = np.flatnonzero(times >= sample[-_RECENT // step :].min(initial=store.arrays.clock[0]))
    recent = recent[-4 * _RECENT :]
    recent = recent[np.argsort(times[recent], kind="stable")]
    _replay(factors, sums, users[recent], items[recent], values[recent], times[recent])


@kernel()
def _replay(factors: Factors, sums: F64, users: I32, items: I32, values: F64, times: F64) -> None:
    for k in range(len(users)):
        user, item = as_index(users[k]), as_index(items[k])
        predicted = factors.terms[MEAN] + dot(factors.users, user, factors.items, item)
        follow_mood(factors, sums, user, values[k] - predicted, times[k])
