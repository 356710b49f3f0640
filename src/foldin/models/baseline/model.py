"""The baseline model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foldin.models.baseline import loops
from foldin.models.baseline.biases import fit_biases, mean_and_deviation
from foldin.models.baseline.loops import ITEM_BIAS, USER_BIAS, Penalties
from foldin.models.factors import Factors
from foldin.models.protocol import Model, State, Training, Visitor
from foldin.models.settings import Span, setting
from foldin.numerics.arrays import F64, I32, Array, Arrays, grown
from foldin.numerics.jit import bind
from foldin.numerics.lanes import LANES

_SWEEPS = 10
_STRANGER, _NOVELTY = np.eye(LANES, dtype=np.float32)[[ITEM_BIAS, USER_BIAS]]


@dataclass(frozen=True, kw_only=True)
class Baseline(Model):
    """r ≈ mean + b_u + b_i, minimising Σ error² + user_penalty Σ b_u² + item_penalty Σ b_i²."""

    name: ClassVar[str] = "baseline"

    user_penalty: float = setting(5.0, Span(0.0, 1e6), search=Span(0.5, 50.0, log=True))
    item_penalty: float = setting(5.0, Span(0.0, 1e6), search=Span(0.5, 50.0, log=True))

    @property
    def penalties(self) -> Penalties:
        return Penalties(self.user_penalty, self.item_penalty)

    def fit(self, training: Training) -> "BaselineState":
        store = training.store
        mean, deviation = mean_and_deviation(store)
        by_user = store.by_user(store.arrays.value, mean)
        by_item = store.by_item(store.arrays.value, mean)
        user_bias, item_bias = fit_biases(by_user, by_item, self.penalties, _SWEEPS)
        squares = loops.subtract_biases(by_user, user_bias, item_bias)
        noise = np.sqrt((squares + deviation**2) / (len(store) + 1))
        arrays = {"users": user_bias, "items": item_bias, "moments": np.array([mean, noise])}
        return self.restore(training, arrays)

    def restore(self, training: Training, arrays: Mapping[str, Array]) -> "BaselineState":
        return BaselineState(self, training, arrays)


class BaselineState(State):
    factors: Factors

    def __init__(self, model: Baseline, training: Training, arrays: Mapping[str, Array]) -> None:
        self._penalties, self._training = model.penalties, training
        self.mean, self.noise = arrays["moments"].tolist()
        self.factors = Factors.blank(0, 0, 2, self.mean)
        ratings = training.store.arrays
        self._weights = ratings.by_user.count.astype(float), ratings.by_item.count.astype(float)
        self.grow()
        self.user_bias[: len(arrays["users"])] = arrays["users"]
        self.item_bias[: len(arrays["items"])] = arrays["items"]

    @property
    def user_bias(self) -> Array:
        return self.factors.users[:, USER_BIAS]

    @property
    def item_bias(self) -> Array:
        return self.factors.items[:, ITEM_BIAS]

    def grow(self) -> None:
        users, items, _ = self._training.store.capacity
        self.factors = self.factors.grown(users, items, _STRANGER, _NOVELTY)
        self._weights = grown(self._weights[0], users), grown(self._weights[1], items)
        self._learner: Callable[[], object] | None = None

    def learn(self) -> None:
        self.learner()()

    def learner(self) -> Callable[[], object]:
        if self._learner is None:
            ratings = self._training.store.arrays
            self._learner = bind(loops.learn, ratings, self.factors, self._weights, self._penalties)
        return self._learner

    def erase(self, users: I32, items: I32) -> None:
        """A row's bias is already zero once its last rating is gone."""

    def predict(self, users: I32, items: I32) -> F64:
        return self.factors.predict(users, items, self._training.workers)

    def variance(self, users: I32, items: I32) -> F64:
        doubt: F64 = 1 / (self._weights[0][users] + self._penalties.user + 1)
        doubt += 1 / (self._weights[1][items] + self._penalties.item + 1)
        return self.noise**2 * (1 + doubt)

    def visitor_bias(self, items: I32, values: F64) -> float:
        residuals = values - self.mean - self.item_bias[items]
        return float(residuals.sum() / max(len(items) + self._penalties.user, 1))

    def visit(self, items: I32, values: F64) -> Visitor:
        level = self.mean + self.visitor_bias(items, values)
        return lambda targets: level + self.item_bias[targets].astype(np.float64)

    def arrays(self) -> Arrays:
        users, items = self._training.store.shape
        return {
            "users": self.user_bias[:users],
            "items": self.item_bias[:items],
            "moments": np.array([self.mean, self.noise]),
        }
