"""One side during a fit: solving its rows, a piece on each thread, and summing them up."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldin.models.bayesian.beliefs import Beliefs
from foldin.models.bayesian.pattern import prior_features
from foldin.models.bayesian.prior import Moments, Prior
from foldin.models.bayesian.solve import SOLVE_COST, SolveScratch, solve_rows
from foldin.models.protocol import addressed
from foldin.numerics.arrays import F32, F64, I32, zeros
from foldin.numerics.sparse import Rows
from foldin.numerics.threads import Workers, spans

# About eight pieces, whatever the threads, so that sums do not depend on them. In ratings, a piece
# is long enough to hide Python's part, and short enough that its features stay small.
_PIECES, _PIECE_SIZES = 8.5, (30_000, 2_000_000)

Solver = Callable[[F32, SolveScratch, F64, F32], None]
"""Solves some rows, given their pulls, scratch space, and the report and covariance sum to fill."""


def solved(features: F32, prior: Prior, beliefs: Beliefs, chosen: I32, solver: Solver) -> Moments:
    """Run `solver` on the `chosen` rows, whose `features` are given, and sum them up."""
    width = beliefs.mean.shape[1]
    means = prior.means(features)
    report, covariance_sum = np.empty((len(chosen), 3)), zeros((width, width), np.float32)
    solver(means @ prior.precision, SolveScratch.of(width), report, covariance_sum)
    distances = beliefs.mean[chosen] - means
    return Moments.of(features, distances, report, covariance_sum, prior.size - 1)


@dataclass
class SideFit:
    rows: Rows  # standardised ratings
    pattern_sums: F32
    details: F32
    beliefs: Beliefs

    @functools.cached_property
    def pieces(self) -> list[tuple[I32, F32]]:
        """The rows that have ratings, with their features, cut up for threads."""
        rated = np.flatnonzero(self.rows.count).astype(np.int32)
        costs = self.rows.count[rated] + 2 * SOLVE_COST  # the second is for the row's moments
        size = np.clip(costs.sum() / _PIECES, *_PIECE_SIZES)
        pieces = [rated[first:last] for first, last in spans(costs, size)]
        return [
            (p, prior_features(self.pattern_sums[p], self.rows.count[p], self.details[p]))
            for p in pieces
        ]

    def solve(self, partner: Beliefs, prior: Prior, workers: Workers) -> Moments:
        terms, own, others = addressed(prior.terms), addressed(self.beliefs), addressed(partner)

        def solve_piece(piece: tuple[I32, F32]) -> Moments:
            chosen, features = piece

            def solver(pulls: F32, scratch: SolveScratch, report: F64, covariance_sum: F32) -> None:
                arguments = pulls, terms, own, addressed(scratch), report, covariance_sum
                solve_rows(self.rows, chosen, others, *arguments)

            return solved(features, prior, self.beliefs, chosen, solver)

        return functools.reduce(operator.add, workers.map(solve_piece, self.pieces))
