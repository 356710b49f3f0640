"""The baseline model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foldin.data.saved import checked
from foldin.models.baseline import loops
from foldin.models.baseline.biases import fit_biases, mean_and_deviation
from foldin.models.baseline.loops import ITEM_BIAS, USER_BIAS, BiasSide, Penalties
from foldin.models.factors import Factors
from foldin.models.protocol import Model, State, Training, Visitor
from foldin.models.settings import Span, setting
from foldin.numerics.arrays import F64, I32, Array, Arrays, grown
from foldin.numerics.jit import bind
from foldin.numerics.lanes import LANES
from foldin.numerics.packing import pack

_SWEEPS = 10  # by then the biases move by less than a thousandth of a star
_NEW_USER, _NEW_ITEM = np.eye(LANES, dtype=np.float32)[[ITEM_BIAS, USER_BIAS]]


@dataclass(frozen=True, kw_only=True)
class Baseline(Model):
    """The mean rating, and how far each user and each item lies from it.

        rating = mean + b_u + b_i

    A fit minimises Σ error² + user_penalty · Σ b_u² + item_penalty · Σ b_i². A new rating moves
    both biases as running means of their residuals.

    Parameters
    ----------
    user_penalty, item_penalty
        How many ratings at the mean each user, or item, starts with.

    Examples
    --------
    >>> from foldin import Baseline, Recommender
    >>> ratings = [("ann", "A", 5), ("ann", "B", 3), ("bob", "A", 4), ("bob", "B", 2)]
    >>> rec = Recommender(Baseline(item_penalty=2)).fit(ratings)
    >>> rec.predict("someone new", "A")
    4.0

    References
    ----------
    Koren (2010). Factor in the neighbors: scalable and accurate collaborative filtering.
    """

    name: ClassVar[str] = "baseline"

    user_penalty: float = setting(5.0, Span(0.0, 1e6), search=Span(0.5, 50.0, log=True))
    item_penalty: float = setting(5.0, Span(0.0, 1e6), search=Span(0.5, 50.0, log=True))

    @property
    def penalties(self) -> Penalties:
        return Penalties(self.user_penalty, self.item_penalty)

    def fit(self, training: Training) -> BaselineState:
        store = training.store
        mean, deviation = mean_and_deviation(store)
        by_user = store.by_user(store.arrays.value, mean)
        by_item = store.by_item(store.arrays.value, mean)
        user_bias, item_bias = fit_biases(by_user, by_item, self.penalties, _SWEEPS)
        squares, _ = loops.subtract_biases(by_user, user_bias, item_bias)
        noise = np.sqrt((squares + deviation**2) / (len(store) + 1))
        arrays = {"users": user_bias, "items": item_bias, "moments": np.array([mean, noise])}
        return self.restore(training, arrays)

    def restore(self, training: Training, arrays: Mapping[str, Array]) -> BaselineState:
        return BaselineState(self, training, arrays)


class BaselineState(State):
    factors: Factors

    def __init__(self, model: Baseline, training: Training, arrays: Mapping[str, Array]) -> None:
        self._penalties, self._training = model.penalties, training
        self.mean, self.noise = checked(arrays, "moments", np.float64, 2).tolist()
        self.factors = Factors.blank(0, 0, 2, self.mean)
        log = training.store.arrays
        self._counts = log.by_user.count.copy(), log.by_item.count.copy()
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
        self.factors = self.factors.grown(users, items, _NEW_USER, _NEW_ITEM)
        self._counts = grown(self._counts[0], users), grown(self._counts[1], items)
        self._learner: Callable[[], object] | None = None

    def learner(self) -> Callable[[], object]:
        if self._learner is None:
            users = BiasSide(self.factors.users, USER_BIAS, self._penalties.user, self._counts[0])
            items = BiasSide(self.factors.items, ITEM_BIAS, self._penalties.item, self._counts[1])
            packed = pack(self._training.store.arrays, self.mean, users, items)
            self._learner = bind(loops.learn, packed)
        return self._learner

    def erase(self, users: I32, items: I32) -> None:
        """A row's bias is already zero once its last rating is gone."""

    def predict(self, users: I32, items: I32) -> F64:
        return self.factors.predict(users, items, self._training.workers)

    def pair_variance(self) -> Callable[[int, int], float]:
        """The noise, and the error of each bias as a mean of so many ratings."""
        users, items, noise = self._counts[0].item, self._counts[1].item, self.noise**2
        user_prior, item_prior = (penalty + 1 for penalty in self._penalties)
        return lambda u, i: noise * (1 + 1 / (users(u) + user_prior) + 1 / (items(i) + item_prior))

    def visit(self, items: I32, values: F64) -> Visitor:
        residuals = values - self.mean - self.item_bias[items]
        level = self.mean + residuals.sum() / max(len(items) + self._penalties.user, 1)
        return lambda targets: level + self.item_bias[targets].astype(np.float64)

    def arrays(self) -> Arrays:
        users, items = self._training.store.shape
        return {
            "users": self.user_bias[:users],
            "items": self.item_bias[:items],
            "moments": np.array([self.mean, self.noise]),
        }
