"""The variational fit: solve every user, then every item, and re-estimate the priors each time."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldin import progress
from foldin.models.baseline.biases import fit_biases
from foldin.models.baseline.loops import Penalties, subtract_biases
from foldin.models.bayesian.beliefs import FIRST_FACTOR, ITEMS, USERS, Beliefs, Terms
from foldin.models.bayesian.pattern import DETAILS, PATTERN_RANK, damping, prior_features
from foldin.models.bayesian.prior import (
    STARTING_NOISE_PRECISION,
    STARTING_PRECISION,
    Moments,
    Prior,
)
from foldin.models.bayesian.solve import Scratch, solve_rows
from foldin.numerics.arrays import F32, F64, I32, zeros
from foldin.numerics.lanes import padded
from foldin.numerics.sparse import Rows, product
from foldin.numerics.svd import Svd, right_vectors, scaled_svd, widened
from foldin.numerics.threads import Workers, spans

START_PENALTIES = Penalties(10.0, 10.0)
START_BIAS_SWEEPS = 2
START_PASSES = 2
PATTERN_PASSES = 3

_FIRST_WEIGHTED_SWEEP = 4  # before it, errors say more about the fit than about the user
_FEWEST_SWEEPS, _MOST_SWEEPS = 10, 16
_SETTLED = 0.001
_RUNNING_AWAY = 0.005
_DENSE = 50
_ROW_COST = 60  # a solve costs about as much as this many ratings

Solver = Callable[[F32, Scratch, F64, F32], None]
"""Solves some rows, given their pulls, scratch space, and the report and covariance sum to fill."""


def chosen_rank(ratings: int, rows: int) -> int:
    """From the ratings for each user or item that has any.

    Fourteen factors, a bias and a constant fill one vector, and dense data can use two. Factors
    that very sparse data cannot support would only blur the biases.
    """
    density = ratings / max(rows, 1)
    return 30 if density >= _DENSE else int(np.clip(round(1.5 * density**2), 1, 14))


class Schedule:
    """Counts sweeps. Unless told how many, it watches the noise estimate.

    It stops once that has settled, or falls ever faster: the sign that a fit is learning noise.
    """

    def __init__(self, sweeps: int | None) -> None:
        self._planned = sweeps
        self.done = 0
        self.noise_precision = STARTING_NOISE_PRECISION
        self._change = 0.0
        self._finished = False

    @property
    def weigh_noise(self) -> bool:
        return self.done + 1 >= _FIRST_WEIGHTED_SWEEP

    @property
    def is_last(self) -> bool:
        """Whether the coming sweep is the last."""
        if self._planned is not None:
            return self.done + 1 >= self._planned
        return self.done + 1 >= (_FEWEST_SWEEPS if self._finished else _MOST_SWEEPS)

    def finish_sweep(self, noise_precision: float) -> None:
        change = noise_precision / self.noise_precision - 1
        self._finished = abs(change) < _SETTLED or change > max(self._change, _RUNNING_AWAY)
        self.noise_precision, self._change = noise_precision, change
        self.done += 1
        progress.report("Fitting", self.done, self._planned or _MOST_SWEEPS)


def solved(features: F32, prior: Prior, beliefs: Beliefs, chosen: I32, solver: Solver) -> Moments:
    """Run `solver` on the `chosen` rows, whose `features` are given, and sum them up."""
    width = beliefs.mean.shape[1]
    means = prior.means(features)
    report, covariance_sum = np.empty((len(chosen), 3)), zeros((width, width), np.float32)
    solver(means @ prior.precision, Scratch.of(width), report, covariance_sum)
    distances = beliefs.mean[chosen] - means
    return Moments.of(features, distances, report, covariance_sum, prior.size - 1)


@dataclass
class SideFit:
    """One side during a fit."""

    rows: Rows  # standardised ratings
    pattern_sums: F32
    details: F32
    beliefs: Beliefs
    prior: Prior

    @classmethod
    def starting(cls, side: int, size: int, rows: Rows, sums: F32, details: F32) -> "SideFit":
        beliefs = Beliefs.blank(len(rows.count), padded(size), side)
        prior = Prior.starting(side, size, DETAILS + details.shape[1])
        return cls(rows, sums, details, beliefs, prior)

    @functools.cached_property
    def pieces(self) -> list[tuple[I32, F32]]:
        """The rows that have ratings, with their features, cut up for threads."""
        rated = np.flatnonzero(self.rows.count).astype(np.int32)
        costs = self.rows.count[rated] + _ROW_COST
        size = np.clip(costs.sum() / 8.5, 30_000, 2_000_000)
        pieces = [rated[first:last] for first, last in spans(costs, size)]
        return [
            (p, prior_features(self.pattern_sums[p], self.rows.count[p], self.details[p]))
            for p in pieces
        ]

    def solve(self, partner: Beliefs, terms: Terms, workers: Workers) -> Moments:
        def solve_piece(piece: tuple[I32, F32]) -> Moments:
            chosen, features = piece

            def solver(pulls: F32, scratch: Scratch, report: F64, covariance_sum: F32) -> None:
                arguments = pulls, terms, self.beliefs, scratch, report, covariance_sum
                solve_rows(self.rows, chosen, partner, *arguments)

            return solved(features, self.prior, self.beliefs, chosen, solver)

        return functools.reduce(operator.add, workers.map(solve_piece, self.pieces))


def pattern_vectors(by_user: Rows, by_item: Rows, seed: int, workers: Workers) -> Svd:
    """Left: what each user adds to her items' pattern sums. Right: what each item adds."""
    scales = damping(by_user.count), damping(by_item.count)
    rows = by_user.pattern(), by_item.pattern()
    svd = scaled_svd(*rows, *scales, PATTERN_RANK, seed, workers, PATTERN_PASSES)
    left, right = widened(svd.left * scales[0][:, None]), widened(svd.right * scales[1][:, None])
    return Svd(left, svd.values, right)


def starting_items(values: F32, vectors: F32, bias: F64, count: I32) -> Beliefs:
    """Item beliefs from the biases, and from an SVD of what the biases leave."""
    rank = len(values)
    factors = vectors / np.sqrt(count + 20.0)[:, None]
    strengths = values / (values[0] or 1)
    if rank > 1:  # users differ in how far they follow the crowd, so one factor starts as the bias
        factors[:, -1], strengths[-1] = bias, 1
    deviations = factors[count > 0].std(axis=0)
    factors *= np.where(deviations > 1e-6, 0.25 * strengths / np.maximum(deviations, 1e-6), 0)
    items = Beliefs.blank(len(count), padded(rank + FIRST_FACTOR), ITEMS)
    items.mean[:, USERS] = bias
    items.mean[:, FIRST_FACTOR : FIRST_FACTOR + rank] = factors
    items.spread[:, FIRST_FACTOR : FIRST_FACTOR + rank] = 1 / STARTING_PRECISION
    if len(items.covariance):
        items.covariance[:] = np.diag(items.spread[0])
    return items


def start(by_user: Rows, by_item: Rows, rank: int, seed: int, workers: Workers) -> Beliefs:
    user_bias, item_bias = fit_biases(by_user, by_item, START_PENALTIES, START_BIAS_SWEEPS)
    # In place and then back, since a second copy of the values would be the fit's peak memory.
    subtract_biases(by_user, user_bias, item_bias)
    subtract_biases(by_item, item_bias, user_bias)
    values, vectors = right_vectors(
        lambda table: product(by_item, product(by_user, table, workers), workers),
        len(item_bias),
        rank,
        seed,
        START_PASSES,
    )
    subtract_biases(by_user, -user_bias, -item_bias)
    subtract_biases(by_item, -item_bias, -user_bias)
    return starting_items(values, vectors, item_bias, by_item.count)


def sweep(
    users: SideFit,
    items: SideFit,
    sweeps: int | None,
    capacity: tuple[int, int],
    workers: Workers,
    learn_priors: bool,
) -> float:
    """Sweep until the schedule ends, and return the noise precision."""
    schedule = Schedule(sweeps)

    def solve(side: SideFit, partner: SideFit) -> Moments:
        terms = side.prior.terms(schedule.noise_precision, schedule.weigh_noise)
        return side.solve(partner.beliefs, terms, workers)

    while not schedule.is_last:
        for side, partner in ((users, items), (items, users)):
            moments = solve(side, partner)
            if learn_priors:
                side.prior = side.prior.updated(moments)
        schedule.finish_sweep(moments.noise_precision if learn_priors else STARTING_NOISE_PRECISION)
    # The priors stay as they are now, so that the beliefs agree with them.
    solve(users, items)
    for side, partner, rows in ((items, users, capacity[1]), (users, items, capacity[0])):
        side.beliefs = side.beliefs.with_covariances(rows)
        solve(side, partner)
        side.rows = side.rows.pattern()  # the users' covariances, next, are the peak of memory
    return schedule.noise_precision
