"""Older layouts of the state's arrays. Most files are simply fitted again, but a shard cannot be.

`MIGRATIONS[n - 1]` turns layout n into n + 1. The model's `layout` is counted from this table,
so it cannot rise without a step here.
"""

from collections.abc import Callable, Mapping

import numpy as np

from foldin.data.saved import checked
from foldin.models.bayesian.beliefs import ITEMS, USERS, Beliefs
from foldin.models.bayesian.pattern import PATTERN_RANK
from foldin.models.bayesian.population import typical_beliefs
from foldin.models.bayesian.posterior import pooled, side_arrays
from foldin.models.bayesian.prior import Prior
from foldin.models.bayesian.state import state_arrays
from foldin.models.protocol import Training
from foldin.numerics.arrays import Array, Arrays, under
from foldin.numerics.lanes import padded


def pool_covariances(training: Training, arrays: Arrays) -> Arrays:
    """Layout 1 had a covariance for every row. Its moods went by the clock, and are dropped."""
    store = training.store
    mean, deviation, noise_precision, size = checked(arrays, "numbers", np.float64, 4).tolist()
    sides = under("users", arrays), under("items", arrays)
    counts = store.by_user().count, store.by_item().count
    width, parts = padded(int(size)), []
    beliefs = [_beliefs(own, rows, width) for own, rows in zip(sides, store.shape, strict=True)]
    for k, (side, own) in enumerate(zip((USERS, ITEMS), sides, strict=True)):
        precision = checked(own, "precision", np.float32, width, width)
        prior = Prior(side, int(size), own["weights"], precision, noise_precision, True)
        typical = typical_beliefs(prior.terms, beliefs[1 - k], sides[1 - k]["seen"], training.seed)
        # A shard's items: they are `partial`, and came from the whole fit.
        anchored = int(np.flatnonzero(own["in_basis"] & own["partial"]).max(initial=-1)) + 1
        pool = pooled(beliefs[k], counts[k], typical, anchored)
        patterns = own["pattern_sum"], own["pattern_vector"], own["in_basis"]
        population = own | {"newcomer_share": np.ones(1, np.float32)}  # it was in the precision
        parts.append(side_arrays(population, pool, *patterns, store.slots))
    return state_arrays(parts[0], parts[1], mean, deviation, prior)


def _beliefs(arrays: Mapping[str, Array], rows: int, width: int) -> Beliefs:
    checked(arrays, "seen", np.int32, rows, within=(0, 2**31))
    checked(arrays, "pattern_sum", np.float32, rows, PATTERN_RANK)
    return Beliefs(
        checked(arrays, "mean", np.float32, rows, width),
        checked(arrays, "trust", np.float32, rows, 2),
        checked(arrays, "spread", np.float32, rows, width),
        checked(arrays, "covariance", np.float32, rows, width, width),
    )


MIGRATIONS: list[Callable[[Training, Arrays], Arrays]] = [pool_covariances]
