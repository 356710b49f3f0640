"""What the data decides about a fit: its rank, whether it has factors at all, and its sweeps.

A fit on one machine and a fit in a cluster differ only in how they make one sweep.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from foldin import progress
from foldin.models.baseline import Baseline
from foldin.models.bayesian.beliefs import FIRST_FACTOR
from foldin.models.bayesian.pattern import DETAILS
from foldin.models.bayesian.prior import LEAST_NOISE, Moments, Prior
from foldin.models.holdout import Holdout
from foldin.models.protocol import Model, Training
from foldin.numerics.arrays import F64

_DENSE = 50  # ratings a row, from which a second vector of factors pays
_FIRST_WEIGHTED_SWEEP = 4  # before it, errors say more about the fit than about the row
# Public rating sets gain nothing after 16 sweeps, and before 10 the noise can pause and move on.
_FEWEST_SWEEPS, _MOST_SWEEPS = 10, 16
# Relative changes of τ in a sweep: too small to matter, and too large to be rounding.
_SETTLED, _RISING = 0.001, 0.005

_HEAVY_TAILS = 6.0  # a kurtosis: Laplace noise has 6, and the residuals of stars have 3 to 5
# One value in `kurtosis` or so carries the variance. A trial must hold this many of them.
_TAIL_VALUES = 10
_STANDARD_ERRORS = 2.0  # by which factors must win their trial

Sweep = Callable[[Prior, Prior], tuple[Moments, Moments]]
"""Solves every user and then every item under their priors, and sums each side up."""


@dataclass(frozen=True)
class FitPlan:
    rank: int  # zero for biases alone
    learns_priors: bool
    residual_variance: float

    @classmethod
    def of(
        cls, rank: int | None, rows: int, powers: F64, trial: Callable[[int, float], bool]
    ) -> FitPlan:
        """`powers` are the sums of r⁰, r² and r⁴, over what the biases leave of the ratings.

        `trial(rank, kurtosis)` is `factors_pass_trial`, run where the ratings are.
        """
        ratings, squares, fourths = powers.tolist()
        if rank is None:
            rank = chosen_rank(ratings, rows)
            kurtosis = ratings * fourths / squares**2 if squares else 0.0
            if kurtosis > _HEAVY_TAILS and not trial(rank, kurtosis):
                rank = 0
        # With fewer ratings than rows, or no spread, nothing tells the priors from the noise.
        return cls(rank, rank > 0 and ratings >= rows and squares > 0, squares / max(ratings, 1))

    def starting_prior(self, side: int, details: int) -> Prior:
        if self.rank:
            return Prior.starting(side, FIRST_FACTOR + self.rank, DETAILS + details)
        noise_precision = 1 / max(self.residual_variance, LEAST_NOISE)
        precision = Baseline.user_penalty * noise_precision  # so the biases are the baseline's
        prior = Prior.starting(side, FIRST_FACTOR, DETAILS + details, precision)
        return replace(prior, noise_precision=noise_precision)

    def run(
        self, sweep: Sweep, users: Prior, items: Prior, sweeps: int | None
    ) -> tuple[Prior, Prior]:
        """Make all sweeps but the last, and return the priors that the last must keep.

        Unless told how many, it stops once τ has settled, or rises ever faster: the sign of a fit
        that is learning noise.
        """
        done, change, finished = 0, 0.0, False
        while done + 1 < (sweeps or (_FEWEST_SWEEPS if finished else _MOST_SWEEPS)):
            user_moments, item_moments = sweep(users, items)
            done, noise = done + 1, users.noise_precision
            if self.learns_priors:
                users, items = users.updated(user_moments), items.updated(item_moments)
                noise = item_moments.noise_precision
            before, change = change, noise / users.noise_precision - 1
            finished = abs(change) < _SETTLED or change > max(before, _RISING)
            users, items = (
                replace(prior, noise_precision=noise, weigh_noise=done + 1 >= _FIRST_WEIGHTED_SWEEP)
                for prior in (users, items)
            )
            progress.report("Fitting", done, sweeps or _MOST_SWEEPS)
        return users, items


def chosen_rank(ratings: float, rows: int) -> int:
    """From the ratings for each user or item that has any.

    Fourteen factors, a bias and a constant fill one vector, and dense data can use two. Factors
    that very sparse data cannot support would only blur the biases.
    """
    density = ratings / max(rows, 1)
    return 30 if density >= _DENSE else int(np.clip(round(1.5 * density**2), 1, 14))


def factors_pass_trial(model: Model, training: Training, kurtosis: float) -> bool:
    """Whether `model` clearly beats the baseline on ratings that both are fitted without.

    A Gaussian likelihood would rather give each outlier a factor than call it noise. The noise
    estimate then falls, which frees the factors further, and other pairs get the outliers'
    products. Nothing inside the fit tells that from real structure; held-out ratings do.
    """
    held = Holdout.of(training)
    if len(held.values) < _TAIL_VALUES * kurtosis:
        return False
    ends = held.values.min(), held.values.max()
    theirs, ours = (
        (each.fit(held.rest).predict(held.users, held.items).clip(*ends) - held.values) ** 2
        for each in (Baseline(), model)
    )
    gains = theirs - ours
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std() / len(gains) ** 0.5)
