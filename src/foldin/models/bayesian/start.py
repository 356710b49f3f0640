"""Where a fit starts: the pattern's SVD, plain biases, and an SVD of what those leave."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from foldin.models.baseline.loops import Penalties, subtract_biases
from foldin.models.bayesian.beliefs import FIRST_FACTOR, ITEMS, USERS, Beliefs
from foldin.models.bayesian.pattern import PATTERN_RANK, damping
from foldin.models.bayesian.prior import STARTING_PRECISION
from foldin.numerics.arrays import F32, F64, I32
from foldin.numerics.lanes import padded
from foldin.numerics.sparse import Rows
from foldin.numerics.svd import Svd, scaled_svd, widened
from foldin.numerics.threads import Workers

# The sweeps correct a rough start, so it is cautious and brief. The pattern is never corrected.
PENALTIES = Penalties(10.0, 10.0)
BIAS_SWEEPS = RESIDUAL_PASSES = 2
PATTERN_PASSES = 3

_DAMPING = 20.0  # ratings added to an item's count, so that rare items start near zero
_DEVIATION = 0.25  # of the strongest factor: within the starting prior's
_FLAT = 1e-6  # a deviation that is only rounding


def pattern_vectors(by_user: Rows, by_item: Rows, seed: int, workers: Workers) -> Svd:
    """Left: what each user adds to her items' pattern sums. Right: what each item adds."""
    scales = damping(by_user.count), damping(by_item.count)
    rows = by_user.pattern(), by_item.pattern()
    svd = scaled_svd(*rows, *scales, PATTERN_RANK, seed, workers, PATTERN_PASSES)
    left, right = widened(svd.left * scales[0][:, None]), widened(svd.right * scales[1][:, None])
    return Svd(left, svd.values, right)


@contextmanager
def as_residuals(by_user: Rows, by_item: Rows, user_bias: F64, item_bias: F64) -> Iterator[F64]:
    """Inside, the values are what the biases leave. Gives the sums of their powers 0, 2 and 4.

    In place and then back, since a second copy of the values would be the fit's peak memory.
    """
    powers = subtract_biases(by_user, user_bias, item_bias)
    subtract_biases(by_item, item_bias, user_bias)
    yield np.array([by_user.count.sum(), *powers])
    subtract_biases(by_user, -user_bias, -item_bias)
    subtract_biases(by_item, -item_bias, -user_bias)


def starting_items(values: F32, vectors: F32, bias: F64, count: I32) -> Beliefs:
    """Item beliefs from the biases, and from the residuals' singular values and vectors."""
    rank = len(values)
    factors = vectors / np.sqrt(count + _DAMPING)[:, None]
    strengths = values / (values.max(initial=0) or 1)
    if rank > 1:  # users differ in how far they follow the crowd, so one factor starts as the bias
        factors[:, -1], strengths[-1] = bias, 1
    deviations = factors[count > 0].std(axis=0)
    factors *= (deviations > _FLAT) * _DEVIATION * strengths / np.maximum(deviations, _FLAT)
    items = Beliefs.blank(len(count), padded(rank + FIRST_FACTOR), ITEMS)
    items.mean[:, USERS] = bias
    items.mean[:, FIRST_FACTOR : FIRST_FACTOR + rank] = factors
    items.variances[:, FIRST_FACTOR : FIRST_FACTOR + rank] = 1 / STARTING_PRECISION
    items.covariance[:] = np.diag(items.variances[0])
    return items
