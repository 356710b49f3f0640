"""Solving one row's belief from its ratings, given the other side's beliefs.

The fit, a streamed change and a cluster's partitions all use these loops. A row's ratings are
first reduced to `sums`, which can be added across partitions.
"""

import math
from typing import NamedTuple

import numpy as np

from foldin.models.bayesian.beliefs import FIRST_FACTOR, LEVERAGE, ROOT_WEIGHT, Beliefs, Terms
from foldin.numerics.arrays import F32, F64, I32, zeros
from foldin.numerics.jit import kernel
from foldin.numerics.lanes import LANES, load, splat, store, total
from foldin.numerics.small import add_gram, invert, mirror, times
from foldin.numerics.sparse import Rows

# A row's sums are (width + 2) × width: the Gram matrix of its partners' vectors, then their
# variances, then a row that starts with the count and the summed leverage.
SUM_ROWS = 2

# Columns of what a sweep reports for each row.
FREEDOM, SPARE, SQUARES = range(3)

_BATCH = 64  # partners gathered at a time: they stay in the first-level cache
_LEAST_SPARE = 0.05
_TINY = 1e-12


class Scratch(NamedTuple):
    gathered: F32
    sums: F32
    matrix: F32
    vectors: F32

    @classmethod
    def of(cls, width: int) -> "Scratch":
        return cls(*(zeros((n, width), np.float32) for n in (_BATCH, width + SUM_ROWS, width, 4)))


@kernel()
def sum_ratings(
    others: I32, values: F32, partner: Beliefs, terms: Terms, gathered: F32, sums: F32
) -> None:
    """The partner's bias lane takes (bias − rating), so the Gram matrix holds the targets too."""
    width = sums.shape[1]
    for row in range(width + SUM_ROWS):
        for lane in range(0, width, LANES):
            store(sums, (row, lane), splat(0.0))
    leverage = np.float32(0)
    for first in range(0, len(others), _BATCH):
        count = min(_BATCH, len(others) - first)
        for lane in range(0, width, LANES):
            target = load(terms.identity, (terms.side, lane))
            spread = load(sums, (width, lane))
            for k in range(count):
                other = np.uint32(others[first + k])
                root = splat(partner.trust[other, ROOT_WEIGHT])
                vector = load(partner.mean, (other, lane)) - target * splat(values[first + k])
                store(gathered, (k, lane), root * vector)
                spread += root * root * load(partner.spread, (other, lane))
            store(sums, (width, lane), spread)
        for k in range(count):
            leverage += partner.trust[np.uint32(others[first + k]), LEVERAGE]
        add_gram(gathered, count, sums)
    mirror(sums)
    sums[width + 1, 0], sums[width + 1, 1] = len(others), leverage


@kernel()
def solve_row(
    sums: F32, pull: F32, terms: Terms, beliefs: Beliefs, row: int, scratch: Scratch
) -> tuple[float, float, float]:
    """Set a row's belief, and leave its covariance in `scratch.matrix`. `pull` is Λ · prior mean.

    Returns the degrees of freedom it uses, those its ratings keep, and their weighted error².
    """
    side, size, identity, width = terms.side, terms.size, terms.identity, sums.shape[1]
    matrix, vectors = scratch.matrix, scratch.vectors
    root = beliefs.trust[row, ROOT_WEIGHT]
    strength = terms.noise_precision * root * root
    for lane in range(0, width, LANES):
        scale = splat(strength) * (splat(1.0) - load(identity, (side, lane)))
        for k in range(width):
            precision = load(terms.precision, (k, lane)) + scale * load(sums, (k, lane))
            store(matrix, (k, lane), precision)
        store(matrix, (side, lane), splat(0.0))
        store(vectors, (0, lane), load(pull, (lane,)) - scale * load(sums, (side, lane)))
    for k in range(FIRST_FACTOR, size):
        matrix[k, k] += strength * sums[width, k]
    invert(matrix, size, identity, vectors[1])
    mean = beliefs.mean[row]
    times(matrix, vectors[0], mean)
    mean[side] = 1
    times(sums, mean, vectors[0])
    squares, trace = splat(0.0), splat(0.0)
    for lane in range(0, width, LANES):
        squares += load(mean, (lane,)) * load(vectors, (0, lane))
        met = splat(0.0)
        for k in range(size):
            trace += load(matrix, (k, lane)) * load(terms.precision, (k, lane))
            met += load(matrix, (k, lane)) * load(sums, (k, lane))
        store(vectors, (0, lane), met)
    for k in range(FIRST_FACTOR, size):
        # Not the diagonal itself: scaled so that its raters meet the variance they truly would.
        beliefs.spread[row, k] = min(max(vectors[0, k], 0) / (sums[k, k] + _TINY), matrix[k, k])
    if len(beliefs.covariance):
        for k in range(width):
            for lane in range(0, width, LANES):
                store(beliefs.covariance, (row, k, lane), load(matrix, (k, lane)))
    count, error = float(sums[width + 1, 0]), max(float(total(squares)), 0.0)
    freedom = max(size - 1 - float(total(trace)), 0.0)
    spare = max(count - freedom - sums[width + 1, 1], _LEAST_SPARE * count)
    beliefs.trust[row, LEVERAGE] = freedom / max(count, 1.0)
    weight = 1.0
    if terms.steadiness < math.inf:
        weight = (spare + terms.steadiness) / (terms.noise_precision * error + terms.steadiness)
    beliefs.trust[row, ROOT_WEIGHT] = math.sqrt(weight)
    return freedom, spare, weight * error


@kernel()
def solve_rows(
    rows: Rows,
    chosen: I32,
    partner: Beliefs,
    pulls: F32,
    terms: Terms,
    beliefs: Beliefs,
    scratch: Scratch,
    report: F64,
    covariance_sum: F32,
) -> None:
    """Solve the `chosen` rows from their ratings. `pulls` and `report` lie beside `chosen`."""
    for k in range(len(chosen)):
        row = np.int64(chosen[k])
        start, end = rows.start[row], rows.start[row] + rows.count[row]
        others, values = rows.other[start:end], rows.value[start:end]
        sum_ratings(others, values, partner, terms, scratch.gathered, scratch.sums)
        _record(solve_row(scratch.sums, pulls[k], terms, beliefs, row, scratch), report[k])
        _add(scratch.matrix, covariance_sum)


@kernel()
def sum_rows(rows: Rows, partner: Beliefs, terms: Terms, scratch: Scratch, sums: F32) -> None:
    """Each row's sums over the ratings that one partition holds."""
    for row in range(len(rows.count)):
        start, end = rows.start[row], rows.start[row] + rows.count[row]
        others, values = rows.other[start:end], rows.value[start:end]
        sum_ratings(others, values, partner, terms, scratch.gathered, sums[row])


@kernel()
def solve_sums(
    sums: F32,
    chosen: I32,
    pulls: F32,
    terms: Terms,
    beliefs: Beliefs,
    scratch: Scratch,
    report: F64,
    covariance_sum: F32,
) -> None:
    """`solve_rows`, from sums that were added across partitions."""
    for k in range(len(chosen)):
        row = np.int64(chosen[k])
        _record(solve_row(sums[row], pulls[k], terms, beliefs, row, scratch), report[k])
        _add(scratch.matrix, covariance_sum)


@kernel(inline=True)
def _record(result: tuple[float, float, float], report: F64) -> None:
    report[FREEDOM], report[SPARE], report[SQUARES] = result


@kernel()
def _add(matrix: F32, running: F32) -> None:
    for k in range(len(matrix)):
        for lane in range(0, len(matrix), LANES):
            store(running, (k, lane), load(running, (k, lane)) + load(matrix, (k, lane)))
