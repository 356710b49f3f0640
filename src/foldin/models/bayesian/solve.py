"""Solving one row's belief from its ratings, given the other side's beliefs.

The fit, a streamed change and a cluster's partitions all use these loops. A row's ratings are
first reduced to `sums`, which can be added across partitions.
"""

import math
from typing import NamedTuple

import numpy as np

from foldin.models.bayesian.beliefs import (
    FIRST_FACTOR,
    ITEMS,
    LEVERAGE,
    ROOT_WEIGHT,
    Beliefs,
    Terms,
)
from foldin.numerics.arrays import F32, F64, I32, zeros
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import LANES, lane_starts, load, splat, store, total
from foldin.numerics.small import add_gram, add_scaled, invert, mirror, times
from foldin.numerics.sparse import Rows

# Columns of what a sweep reports for each row.
FREEDOM, SPARE, SQUARES = range(3)

SOLVE_COST = 30  # a solve takes about as long as summing this many ratings

_BATCH = 64  # partners gathered at a time: they stay in the first-level cache
_LEAST_SPARE = 0.05  # of a row's ratings: its noise estimate never rests on nothing
# Two corrections for treating users and items as independent, which overstates the variance where
# rows have few ratings: the share of a user's variance to drop for each unit of her leverage, and
# the share of the degrees of freedom that the two sides do not count twice.
_DISCOUNT = 0.7
_OVERLAP = 0.85
_TINY = 1e-12  # keeps 0 / 0 at zero


class SolveScratch(NamedTuple):
    gathered: F32
    sums: F32
    matrix: F32
    vectors: F32

    @classmethod
    def of(cls, width: int) -> SolveScratch:
        return cls(
            *(zeros((n, width), np.float32) for n in (_BATCH, sum_rows_needed(width), width, 4))
        )


def sum_rows_needed(width: int) -> int:
    """A row's sums: its partners' Gram matrix, their variance, then its count and their leverage.

    The variance is the sum of whole covariances where vectors are one `LANES` wide. Wider ones
    belong to dense data, where diagonals do nearly as well and cost a thirtieth of the memory.
    """
    return width + (width if width == LANES else 1) + 1


@kernel()
def sum_ratings(
    others: I32, values: F32, partner: Beliefs, terms: Terms, gathered: F32, sums: F32
) -> None:
    """The partner's bias lane takes (bias − rating), so the Gram matrix holds the targets too."""
    width = sums.shape[1]
    for row in range(len(sums)):
        for lane in lane_starts(width):
            store(sums, (row, lane), splat(0.0))
    leverage, discount = np.float32(0), np.float32(_DISCOUNT if terms.side == ITEMS else 0)
    for first in range(0, len(others), _BATCH):
        count = min(_BATCH, len(others) - first)
        for k in range(count):
            other = np.uint32(others[first + k])
            root, used = (
                partner.reliability[other, ROOT_WEIGHT],
                partner.reliability[other, LEVERAGE],
            )
            leverage += used
            share = splat(root * root * (np.float32(1) - discount * used))
            value, place = splat(values[first + k]), _place(partner, as_index(other))
            for lane in lane_starts(width):
                target = load(terms.identity, (terms.side, lane)) * value
                store(
                    gathered, (k, lane), splat(root) * (load(partner.mean, (other, lane)) - target)
                )
            if width == LANES:
                for row in range(LANES):
                    more = share * load(partner.covariance, (place, row, 0))
                    store(sums, (LANES + row, 0), load(sums, (LANES + row, 0)) + more)
            else:
                for lane in lane_starts(width):
                    more = share * load(partner.variances, (place, lane))
                    store(sums, (width, lane), load(sums, (width, lane)) + more)
        add_gram(gathered, count, sums)
    mirror(sums)
    sums[-1, 0], sums[-1, 1] = len(others), leverage


@kernel()
def solve_row(
    sums: F32,
    pull: F32,
    precision: F32,
    terms: Terms,
    beliefs: Beliefs,
    row: int,
    scratch: SolveScratch,
) -> tuple[float, float, float]:
    """Set a row's belief, with its covariance in `scratch.matrix`. `pull` is Λ · prior mean.

    Returns the degrees of freedom it uses, those its ratings keep, and their weighted error².
    """
    side, size, identity, width = terms.side, terms.size, terms.identity, sums.shape[1]
    matrix, vectors = scratch.matrix, scratch.vectors
    root = beliefs.reliability[row, ROOT_WEIGHT]
    strength = terms.noise_precision * root * root
    for lane in lane_starts(width):
        scale = splat(strength) * (splat(1.0) - load(identity, (side, lane)))
        for k in range(width):
            expected = load(sums, (k, lane))
            if width == LANES:
                expected += load(sums, (LANES + k, 0))
            elif k >= FIRST_FACTOR:
                expected += load(sums, (width, lane)) * load(identity, (k, lane))
            store(matrix, (k, lane), load(precision, (k, lane)) + scale * expected)
        store(vectors, (0, lane), load(pull, (lane,)) - load(matrix, (side, lane)))
        store(matrix, (side, lane), splat(0.0))
    invert(matrix, size, identity, vectors[1])
    mean = beliefs.mean[row]
    times(matrix, vectors[0], mean)
    mean[side] = 1
    times(sums, mean, vectors[0])
    squares, trace = splat(0.0), splat(0.0)
    for lane in lane_starts(width):
        squares += load(mean, (lane,)) * load(vectors, (0, lane))
        met = splat(0.0)
        for k in range(size):
            trace += load(matrix, (k, lane)) * load(precision, (k, lane))
            met += load(matrix, (k, lane)) * load(sums, (k, lane))
        store(vectors, (0, lane), met)
    place = _place(beliefs, row)
    if place >= beliefs.fixed:
        for k in range(FIRST_FACTOR, size):
            # Not the diagonal itself: scaled so that its raters meet the variance they truly would.
            met_variance = max(vectors[0, k], 0) / (sums[k, k] + _TINY)
            beliefs.variances[place, k] = min(met_variance, matrix[k, k])
    if beliefs.fixed <= place < len(beliefs.covariance):
        for k in range(width):
            for lane in lane_starts(width):
                store(beliefs.covariance, (place, k, lane), load(matrix, (k, lane)))
    count, error = float(sums[-1, 0]), max(float(total(squares)), 0.0)
    freedom = max(size - 1 - float(total(trace)), 0.0)
    spare = max(count - _OVERLAP * (freedom + sums[-1, 1]), _LEAST_SPARE * count)
    # Uncertain partners narrow a row in every direction, so `freedom` can pass `count`. A leverage
    # above 1 would discount the row's variance below zero, and its partners' solves would diverge.
    beliefs.reliability[row, LEVERAGE] = min(freedom / max(count, 1.0), 1.0)
    weight = 1.0
    if terms.weight_prior < math.inf:
        weight = (spare + terms.weight_prior) / (terms.noise_precision * error + terms.weight_prior)
    beliefs.reliability[row, ROOT_WEIGHT] = math.sqrt(weight)
    return freedom, spare, weight * error


@kernel()
def solve_rows(
    rows: Rows,
    chosen: I32,
    partner: Beliefs,
    pulls: F32,
    terms: Terms,
    beliefs: Beliefs,
    scratch: SolveScratch,
    report: F64,
    covariance_sum: F32,
) -> None:
    """Solve the `chosen` rows from their ratings. `pulls` and `report` lie beside `chosen`."""
    for k in range(len(chosen)):
        row = as_index(chosen[k])
        start, end = rows.start[row], rows.start[row] + rows.count[row]
        others, values = rows.other[start:end], rows.value[start:end]
        sum_ratings(others, values, partner, terms, scratch.gathered, scratch.sums)
        result = solve_row(scratch.sums, pulls[k], terms.precision, terms, beliefs, row, scratch)
        _record(result, scratch.matrix, report[k], covariance_sum)


@kernel()
def sum_rows(rows: Rows, partner: Beliefs, terms: Terms, scratch: SolveScratch, sums: F32) -> None:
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
    scratch: SolveScratch,
    report: F64,
    covariance_sum: F32,
) -> None:
    """`solve_rows`, from sums that were added across partitions."""
    for k in range(len(chosen)):
        row = as_index(chosen[k])
        result = solve_row(sums[row], pulls[k], terms.precision, terms, beliefs, row, scratch)
        _record(result, scratch.matrix, report[k], covariance_sum)


@kernel(inline=True)
def _place(beliefs: Beliefs, row: int) -> int:
    return as_index(beliefs.place[row]) if beliefs.fixed else row


@kernel(inline=True)
def _record(result: tuple[float, float, float], covariance: F32, report: F64, running: F32) -> None:
    report[FREEDOM], report[SPARE], report[SQUARES] = result
    for k in range(len(covariance)):
        add_scaled(covariance[k], 1.0, running[k])
