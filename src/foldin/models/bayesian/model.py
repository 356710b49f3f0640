"""The default model's settings, and its fit from start to end."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from foldin import limits
from foldin.models.baseline.biases import fit_biases, mean_and_deviation
from foldin.models.bayesian import start
from foldin.models.bayesian.beliefs import FEW, ITEMS, USERS, Beliefs
from foldin.models.bayesian.fit import SideFit
from foldin.models.bayesian.migrations import MIGRATIONS
from foldin.models.bayesian.plan import FitPlan, factors_pass_trial
from foldin.models.bayesian.population import population_arrays, typical_beliefs
from foldin.models.bayesian.posterior import pool_size, pooled, side_arrays
from foldin.models.bayesian.prior import Moments, Prior
from foldin.models.bayesian.state import BayesianState, state_arrays
from foldin.models.protocol import Model, Training
from foldin.models.settings import Span, setting
from foldin.numerics.arrays import F32, Array, Arrays
from foldin.numerics.lanes import LANES
from foldin.numerics.sparse import product
from foldin.numerics.svd import Svd, right_vectors


@dataclass(frozen=True, kw_only=True)
class BayesianSVD(Model):
    """Matrix factorisation that keeps its uncertainty, and so can learn one rating at a time.

        rating = mean + b_u + b_i + p_u · q_i + the user's mood + noise

    Each user and item has a Gaussian belief in its bias and factors. Its prior mean follows from
    who rated what, and from any details. A fit is variational Bayes, which also estimates the
    priors and the noise. A new rating is a Kalman step on both beliefs.

    Parameters
    ----------
    rank
        The number of factors. By default it grows with the ratings for each user and item, up to
        30, and is zero for heavy-tailed values on which factors fail a trial.
    sweeps
        Passes over the ratings in a fit. By default 10 to 16, until the noise estimate settles.

    Examples
    --------
    >>> from foldin import BayesianSVD, Recommender
    >>> camps = [(u, i, 5 if u % 2 == i % 2 else 1) for u in range(30) for i in range(30)]
    >>> rec = Recommender(BayesianSVD(rank=2)).fit(camps)
    >>> _ = rec.update([("ann", 0, 5), ("ann", 1, 1)])
    >>> round(rec.predict("ann", 2)), round(rec.predict("ann", 3))
    (5, 1)

    References
    ----------
    Lim and Teh (2007). Variational Bayesian approach to movie rating prediction.
    Stern, Herbrich and Graepel (2009). Matchbox: large scale online Bayesian recommendations.
    """

    name: ClassVar[str] = "bayesian-svd"
    layout: ClassVar[int] = len(MIGRATIONS) + 1

    rank: int | None = setting(None, Span(1, limits.RANK), search=Span(4, 62, log=True))
    sweeps: int | None = setting(None, Span(1, 1000), search=Span(4, 32, log=True))

    def fit(self, training: Training) -> BayesianState:
        store, log, workers = training.store, training.store.arrays, training.workers
        mean, deviation = mean_and_deviation(store)
        plan, users, items, pattern = self._start(training, mean, deviation)

        def sweep(user_prior: Prior, item_prior: Prior) -> tuple[Moments, Moments]:
            moments = users.solve(items.beliefs, user_prior, workers)
            return moments, items.solve(users.beliefs, item_prior, workers)

        starting = (
            plan.starting_prior(USERS, users.details.shape[1]),
            plan.starting_prior(ITEMS, items.details.shape[1]),
        )
        user_prior, item_prior = plan.run(sweep, *starting, self.sweeps)
        # The last solves share covariances as later ones will, so that those change little.
        _pool(training, users, user_prior, items)
        narrow = users.beliefs.mean.shape[1] == LANES
        pool = users.beliefs
        users.beliefs = pool if narrow else pool.with_covariances(0)
        users.solve(items.beliefs, user_prior, workers)
        users.beliefs = pool
        _pool(training, items, item_prior, users)
        if narrow and not self.sweeps and np.median(users.rows.count) < FEW:  # most share one
            items.solve(users.beliefs, item_prior, workers)
            users.solve(items.beliefs, user_prior, workers)
        last_solve = partial(_last_solve, training, pattern.values)
        item_arrays = last_solve(items, item_prior, pattern.right, users)
        user_arrays = last_solve(users, user_prior, pattern.left, items)
        arrays = state_arrays(user_arrays, item_arrays, mean, deviation, user_prior)
        state = BayesianState(training, arrays)
        unrated = ((s.count == 0) & s.details.any(axis=1) for s in (state.users, state.items))
        state.describe(*(np.flatnonzero(rows).astype(np.int32) for rows in unrated))
        state.factors.drift.replay(
            store, lambda slots: log.value[slots] - state.predict(log.user[slots], log.item[slots])
        )
        return state

    def restore(self, training: Training, arrays: Mapping[str, Array]) -> BayesianState:
        return BayesianState(training, arrays)

    def migrate(self, layout: int, training: Training, arrays: Arrays) -> Arrays:
        for step in MIGRATIONS[layout - 1 :]:
            arrays = step(training, arrays)
        return arrays

    def passes_trial(self, training: Training, rank: int, kurtosis: float) -> bool:
        return factors_pass_trial(replace(self, rank=rank), training, kurtosis)

    def _start(
        self, training: Training, mean: float, deviation: float
    ) -> tuple[FitPlan, SideFit, SideFit, Svd]:
        store, seed, workers = training.store, training.seed, training.workers
        by_user = store.by_user(store.arrays.value, mean, 1 / deviation)
        by_item = store.by_item(store.arrays.value, mean, 1 / deviation)
        rows = int(np.count_nonzero(by_user.count) + np.count_nonzero(by_item.count))
        biases = fit_biases(by_user, by_item, start.PENALTIES, start.BIAS_SWEEPS)

        def gram(table: F32) -> F32:
            return product(by_item, product(by_user, table, workers), workers)

        with start.as_residuals(by_user, by_item, *biases) as powers:
            plan = FitPlan.of(self.rank, rows, powers, partial(self.passes_trial, training))
            svd = right_vectors(gram, store.shape[1], plan.rank, seed, start.RESIDUAL_PASSES)
        beliefs = start.starting_items(*svd, biases[1], by_item.count)
        pattern = start.pattern_vectors(by_user, by_item, seed, workers)
        users = SideFit(
            by_user,
            product(by_user.pattern(), pattern.right, workers),
            training.user_features.matrix,
            Beliefs.blank(store.shape[0], beliefs.mean.shape[1], USERS),
        )
        sums = product(by_item.pattern(), pattern.left, workers)
        return plan, users, SideFit(by_item, sums, training.item_features.matrix, beliefs), pattern


def _pool(training: Training, side: SideFit, prior: Prior, partner: SideFit) -> None:
    users, items, slots = training.store.capacity
    typical = typical_beliefs(prior.terms, partner.beliefs, partner.rows.count, training.seed)
    room = pool_size(users if prior.side == USERS else items, slots)
    side.beliefs = pooled(side.beliefs, side.rows.count, typical, room=room)


def _last_solve(
    training: Training, values: F32, side: SideFit, prior: Prior, vectors: F32, partner: SideFit
) -> Arrays:
    store, count, beliefs = training.store, side.rows.count, side.beliefs
    side.solve(partner.beliefs, prior, training.workers)
    side.rows = side.rows.pattern()  # the users' covariances, next, are the peak of memory
    sums = side.pattern_sums
    population = population_arrays(prior, values, beliefs.mean, sums, count, side.details)
    beliefs.mean[count == 0] = population["stranger"]
    return side_arrays(population, beliefs, sums, vectors, count > 0, store.slots)
