"""Folding in: one row solved afresh from its ratings, with the other side as it stands."""

import math
from typing import NamedTuple

import numpy as np

from foldin.data.store import Events
from foldin.models.bayesian.beliefs import LEVERAGE, ROOT_WEIGHT, USERS, Beliefs
from foldin.models.bayesian.pattern import (
    CONSTANT,
    CONSTANT_VALUE,
    DETAILS,
    LEVEL,
    PATTERN_RANK,
    Patterns,
    add_pattern,
    fold_pattern,
    pattern_scale,
    set_pattern,
)
from foldin.models.bayesian.population import Population
from foldin.models.bayesian.posterior import FIRST_SLOT, Posterior
from foldin.models.bayesian.solve import SolveScratch, solve_row, sum_ratings
from foldin.numerics.arrays import F32, F64, I32, zeros
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.packing import Packed, unpacked
from foldin.numerics.small import add_scaled, inner, invert, set_scaled, times


class Standardiser(NamedTuple):
    mean: float
    deviation: float
    reach: float  # in deviations: a later rating counts as no further out than this


class StepScratch(NamedTuple):
    features: F32
    folded: F32
    vectors: F32
    precision: F32
    others: I32
    values: F32
    solve: SolveScratch

    @classmethod
    def of(cls, width: int, features: int, ratings: int) -> StepScratch:
        """For rows of up to so many `ratings`."""
        return cls(
            zeros((features,), np.float32),
            zeros((PATTERN_RANK,), np.float32),
            zeros((2, width), np.float32),
            zeros((width, width), np.float32),
            np.zeros(ratings, np.int32),
            np.zeros(ratings, np.float32),
            SolveScratch.of(width),
        )


@kernel(inline=True)
def standardised(rating: float, standardiser: Standardiser) -> float:
    value = (rating - standardiser.mean) / standardiser.deviation
    return math.copysign(standardiser.reach, value) if abs(value) > standardiser.reach else value


@kernel(inline=True)
def level(count: int, in_basis: bool, least: float) -> float:
    """The feature. A row that came after the fit has few ratings only so far."""
    return max(math.log1p(count) / 2, 0.0 if in_basis else least)


@kernel()
def solve_again(
    side: Posterior,
    row: int,
    log: Events,
    partner: Posterior,
    standardiser: Standardiser,
    work: StepScratch,
) -> None:
    """Solve a row from the store, which holds no rating that is still to be learned."""
    index, ratings = log.by_user if side.terms.side == USERS else log.by_item, log.value
    first_slot, count = side.counters[FIRST_SLOT] * (row < len(side.anchors)), 0
    for at in range(index.start[row], index.start[row] + index.count[row]):
        if index.slot[at] >= first_slot:
            work.others[count] = index.other[at]
            work.values[count] = standardised(ratings[index.slot[at]], standardiser)
            if side.revisions[row]:  # partners count as they were, so that a change can be undone
                work.values[count] += partner.nudge[index.other[at]]
            count += 1
    side.nudge[row], side.touched[row] = 0, True
    _fold_in(side, row, count, partner.beliefs, partner.patterns, work)


@kernel()
def solve_each(packed: Packed, rows: I32) -> None:
    side, log, partner, standardiser, work = unpacked(packed)
    for row in rows:
        solve_again(side, as_index(row), log, partner, standardiser, work)


@kernel(brief=True)  # the GIL keeps other readers out of the scratch space
def solve_visitor(packed: Packed, items: I32, ratings: F64, out: F32) -> None:
    """`out` gets her vector, in the ratings' own units."""
    visitor, beliefs, patterns, standardiser, work = unpacked(packed)
    for k in range(len(items)):
        work.others[k], work.values[k] = items[k], standardised(ratings[k], standardiser)
    visitor.beliefs.reliability[0, ROOT_WEIGHT] = 1
    _fold_in(visitor, 0, len(items), beliefs, patterns, work)
    set_scaled(visitor.beliefs.mean[0], standardiser.deviation, out)


@kernel()
def _fold_in(
    side: Posterior, row: int, count: int, partner: Beliefs, patterns: Patterns, work: StepScratch
) -> None:
    """Set a row from the `count` ratings in `work`; with none, from its details."""
    beliefs, population, terms = side.beliefs, side.population, side.terms
    others, features, pull = work.others[:count], work.features, work.vectors[0]
    place, reliability = beliefs.place[row], beliefs.reliability[row]
    precision = terms.precision
    root, leverage = reliability[ROOT_WEIGHT], reliability[LEVERAGE]
    # The row's noise weight may rest on ratings that have gone. A first solve renews it.
    solves = 2 if side.revisions[row] else 1
    side.stale[row], side.revisions[row] = False, 0
    if row < len(side.anchors):
        for k in range(len(pull)):
            set_scaled(beliefs.covariance[place, k], 1.0, work.precision[k])
        invert(work.precision, terms.size, terms.identity, pull)
        times(work.precision, side.anchors[row], pull)
        precision = work.precision
    else:
        pattern = features[:PATTERN_RANK]
        set_scaled(pattern, 0.0, pattern)
        for other in others:
            add_pattern(patterns, as_index(np.uint32(other)), pattern)
        if not side.in_basis[row]:
            fold_pattern(pattern, count, population.inverse_values, work.folded)
            set_pattern(side.patterns, row, work.folded)
        if count == 0:
            _set_unrated(beliefs.mean[row], side.details[row], population, pull)
            reliability[ROOT_WEIGHT], reliability[LEVERAGE] = 1, 0
            return
        if place >= beliefs.fixed:
            set_scaled(pattern, 1.0, side.pattern_sum[place])
        set_scaled(pattern, pattern_scale(inner(pattern, pattern), count), pattern)
        features[LEVEL] = level(count, side.in_basis[row], population.least_level)
        features[CONSTANT] = CONSTANT_VALUE
        for k in range(side.details.shape[1]):
            features[DETAILS + k] = side.details[row, k]
        times(population.pull, features[: len(population.pull)], pull)
        if not side.in_basis[row]:
            precision = population.newcomer_precision
            set_scaled(pull, population.newcomer_share, pull)
    sum_ratings(others, work.values, partner, terms, work.solve.gathered, work.solve.sums)
    for _ in range(solves):
        solve_row(work.solve.sums, pull, precision, terms, beliefs, row, work.solve)
        if row < len(side.anchors):  # the whole fit knew these better
            reliability[ROOT_WEIGHT], reliability[LEVERAGE] = root, leverage


@kernel(inline=True)
def _set_unrated(mean: F32, details: F32, population: Population, shift: F32) -> None:
    set_scaled(population.stranger, 1.0, mean)
    if inner(details, details) > 0:
        times(population.by_details, details, shift)
        add_scaled(shift, 1.0, mean)
        add_scaled(population.by_details[len(details)], 1.0, mean)
