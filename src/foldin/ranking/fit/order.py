"""Whether a log's order says anything. Made-up or imported times often give one that doesn't."""

import numpy as np

from foldin.data.groups import pair_keys
from foldin.data.store import Store
from foldin.numerics.arrays import Array

_SAMPLE = 20_000  # events, of whole users, which makes the test take about 20 ms
_PERIODS = 8
_SHUFFLES = 12
_DEVIATIONS = 4.0  # chance passes that about once in a thousand logs
_SMALL = 10_000  # events. Real logs with fewer gain from their order, but items seldom show it
_REPEATS = 0.05  # with more among the events, when she last took an item tells


def order_tells(store: Store, seed: int) -> bool:
    """Whether items bunch in time, or follow certain others, more than in shuffles of the log.

    In a small log it is enough that users do, as real ones do in their visits.
    """
    log, random = store.arrays, np.random.default_rng(seed)
    pairs = store.pairs_by_user().count
    if not store.size or not store.ordered:
        return False
    if pairs.sum() < (1 - _REPEATS) * store.size:
        return True
    drawn = random.permutation(len(pairs))
    sampled = np.zeros(len(pairs) + 1, np.bool_)  # the last is for blank slots
    sampled[drawn[np.cumsum(pairs[drawn]) - pairs[drawn] < _SAMPLE]] = True
    slots = store.in_order(random.permutation(np.flatnonzero(sampled[log.user[: store.slots]])))
    users, items = log.user[slots], log.item[slots]
    periods = np.arange(len(slots)) * _PERIODS // len(slots)

    def bunching(order: Array) -> tuple[float, ...]:
        by_user = order[np.argsort(users[order], kind="stable")]
        same = users[by_user[1:]] == users[by_user[:-1]]
        steps = pair_keys(items[by_user[:-1]], items[by_user[1:]])[same]
        sides = (items, users) if store.size < _SMALL else (items,)
        return _bunched(steps), *(_bunched(pair_keys(side[order], periods)) for side in sides)

    chance = np.array([bunching(random.permutation(len(slots))) for _ in range(_SHUFFLES)])
    lead = bunching(np.arange(len(slots))) - chance.mean(axis=0)
    return bool((lead > _DEVIATIONS * (chance.std(axis=0, ddof=1) + 1)).any())


def _bunched(keys: Array) -> float:
    """Grows as the keys' entropy falls."""
    counts = np.unique(keys, return_counts=True)[1]
    return float((counts * np.log(counts)).sum())
