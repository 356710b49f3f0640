"""The default model's settings, and its fit from start to end."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foldin import limits
from foldin.models.baseline.biases import mean_and_deviation
from foldin.models.bayesian import fit
from foldin.models.bayesian.beliefs import FIRST_FACTOR, ITEMS, USERS, Beliefs
from foldin.models.bayesian.live import Live, blank_rows, shared_of
from foldin.models.bayesian.pattern import DETAILS, PATTERN_RANK, level_of
from foldin.models.bayesian.prior import STARTING_NOISE_PRECISION, Prior
from foldin.models.bayesian.state import BayesianState
from foldin.models.drift import Drift
from foldin.models.protocol import Model, Training
from foldin.models.settings import Span, setting
from foldin.numerics.arrays import F32, I32, Array, Arrays, prefixed
from foldin.numerics.lanes import padded
from foldin.numerics.sparse import product


@dataclass(frozen=True, kw_only=True)
class BayesianSVD(Model):
    """x_ui = p_u·q_i + b_u + b_i + noise, with a Gaussian belief in each user's and item's part.

    The priors, the noise, `rank` and `sweeps` all come from the data, unless the last two are set.
    """

    name: ClassVar[str] = "bayesian-svd"
    layout: ClassVar[int] = 2

    rank: int | None = setting(None, Span(1, limits.RANK), search=Span(4, 62, log=True))
    sweeps: int | None = setting(None, Span(1, 1000), search=Span(4, 32, log=True))

    def fit(self, training: Training) -> BayesianState:
        store = training.store
        mean, deviation = mean_and_deviation(store)
        rows = sum(int(np.count_nonzero(side.count)) for side in (store.by_user(), store.by_item()))
        size = FIRST_FACTOR + (self.rank or fit.chosen_rank(len(store), rows))
        if len(store):
            users, items, precision = self._sweep(training, mean, deviation, size, rows)
        else:
            users = _unfitted(USERS, size, training.user_features.matrix[: store.shape[0]])
            items = _unfitted(ITEMS, size, training.item_features.matrix[: store.shape[1]])
            precision = STARTING_NOISE_PRECISION
        state = BayesianState(
            training, state_arrays(users, items, mean, deviation, precision, size)
        )
        state.describe(_only_described(state.users), _only_described(state.items))
        log = store.arrays
        state.factors.drift.replay(
            store, lambda slots: log.value[slots] - state.predict(log.user[slots], log.item[slots])
        )
        return state

    def restore(self, training: Training, arrays: Mapping[str, Array]) -> BayesianState:
        return BayesianState(training, arrays)

    def _sweep(
        self, training: Training, mean: float, deviation: float, size: int, rows: int
    ) -> tuple[Arrays, Arrays, float]:
        store, seed, workers = training.store, training.seed, training.workers
        by_user = store.by_user(store.arrays.value, mean, 1 / deviation)
        by_item = store.by_item(store.arrays.value, mean, 1 / deviation)
        user_vectors, values, item_vectors = fit.pattern_vectors(by_user, by_item, seed, workers)
        users = fit.SideFit.starting(
            USERS,
            size,
            by_user,
            product(by_user.pattern(), item_vectors, workers),
            training.user_features.matrix,
        )
        items = fit.SideFit.starting(
            ITEMS,
            size,
            by_item,
            product(by_item.pattern(), user_vectors, workers),
            training.item_features.matrix,
        )
        items.beliefs = fit.start(by_user, by_item, size - FIRST_FACTOR, seed, workers)
        # With fewer ratings than rows, or no spread, nothing tells the priors from the noise.
        learn_priors = len(store) >= rows and bool(by_user.value.any())
        del by_user, by_item  # so that the sweeps can free their values
        precision = fit.sweep(users, items, self.sweeps, store.capacity[:2], workers, learn_priors)
        return (
            side_arrays(users, user_vectors, values),
            side_arrays(items, item_vectors, values),
            precision,
        )


def side_arrays(side: fit.SideFit, pattern_vectors: F32, singular_values: F32) -> Arrays:
    """A side's part of the state, after its last sweep."""
    count, beliefs = side.rows.count, side.beliefs
    shared = shared_of(
        side.prior, singular_values, beliefs.mean, side.pattern_sums, count, side.details
    )
    unrated = np.flatnonzero(count == 0)
    beliefs.mean[unrated] = shared["stranger"]
    beliefs.spread[unrated] = 0
    return shared | {
        **beliefs._asdict(),
        "seen": count.copy(),
        "level": level_of(count),
        "pattern_sum": side.pattern_sums,
        "pattern_vector": pattern_vectors,
        "in_basis": count > 0,
    }


def state_arrays(
    users: Arrays, items: Arrays, mean: float, deviation: float, noise_precision: float, size: int
) -> Arrays:
    return {
        **prefixed("users", users),
        **prefixed("items", items),
        "numbers": np.array([mean, deviation, noise_precision, size]),
        **prefixed("drift", Drift.blank(len(users["seen"]), deviation)._asdict()),
    }


def _unfitted(side: int, size: int, details: F32) -> Arrays:
    prior = Prior.starting(side, size, DETAILS + details.shape[1])
    rows = blank_rows(len(details), Beliefs.blank(1, padded(size), side).mean[0], side)
    no_pattern = np.zeros(PATTERN_RANK, np.float32)
    return rows | shared_of(
        prior, no_pattern, rows["mean"], rows["pattern_sum"], rows["seen"], details
    )


def _only_described(side: Live) -> I32:
    return np.flatnonzero((side.seen == 0) & side.details.any(axis=1)).astype(np.int32)
