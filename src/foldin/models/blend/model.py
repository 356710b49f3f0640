"""Factors miss what only a few close items share. A kernel over their errors adds it back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from foldin import limits
from foldin.data.saved import checked
from foldin.models.bayesian import BayesianSVD
from foldin.models.holdout import Holdout
from foldin.models.kmr.estimates import Estimates, estimate
from foldin.models.kmr.histories import Histories
from foldin.models.kmr.kernels import Kernels
from foldin.models.kmr.neighbours import Neighbours
from foldin.models.kmr.sides import Sides, slots_of
from foldin.models.protocol import Model, State, Training, Visitor
from foldin.models.settings import Span, setting
from foldin.numerics.arrays import F64, I32, Array, Arrays, prefixed, under

_GAMMAS = (20.0, 10.0, 15.0, 30.0)
_TRUSTED_COSINES = (0.5, 0.1, 0.2, 0.3, 0.4, 0.6, 0.7)
_WEIGHT_SPREAD = 0.3  # the prior deviation of the weight, around zero


class Correction(NamedTuple):
    """weight · Σ K e / (Σ K + damping), where e are the user's errors in units of the noise."""

    gamma: float
    damping: float
    weight: float

    def of(self, found: Estimates) -> F64:
        return self.weight * found.residual * found.weight / (found.weight + self.damping)


@dataclass(frozen=True, kw_only=True)
class Blend(Model):
    """r ≈ BayesianSVD + weight · Σ K(i, j) e_ju / (Σ K(i, j) + damping).

    K is KMR's kernel between items, and e_ju is BayesianSVD's error on the user's rating of j.
    """

    name: ClassVar[str] = "blend"
    layout: ClassVar[int] = 100 * BayesianSVD.layout + 1

    rank: int | None = setting(None, Span(1, limits.RANK), search=Span(4, 62, log=True))
    sweeps: int | None = setting(None, Span(1, 1000))
    gamma: float | None = setting(None, Span(0.0, 100.0), search=Span(5.0, 40.0, log=True))
    weight: float | None = setting(None, Span(0.0, 1.0), search=Span(0.0, 1.0))
    neighbours: int = setting(300, Span(1, 100_000))

    @property
    def base(self) -> BayesianSVD:
        return BayesianSVD(rank=self.rank, sweeps=self.sweeps)

    def fit(self, training: Training) -> "BlendState":
        return self._fit(training, self._tune(Holdout.of(training)))

    def restore(self, training: Training, arrays: Mapping[str, Array]) -> "BlendState":
        base = self.base.restore(training, under("base", arrays))
        neighbours = Neighbours.restore(Sides(training, False), under("neighbours", arrays))
        numbers = checked(arrays, "correction", np.float64, len(Correction._fields))
        return BlendState(training, base, neighbours, Correction(*numbers.tolist()))

    def _fit(self, training: Training, correction: Correction) -> "BlendState":
        neighbours = Neighbours.fit(Sides(training, False), self.neighbours)
        return BlendState(training, self.base.fit(training), neighbours, correction)

    def _tune(self, held: Holdout) -> Correction:
        trial = self._fit(held.rest, Correction(0.0, 1.0, 0.0))
        trial.grow()
        errors = (held.values - trial.base.predict(held.users, held.items)) / trial.noise
        distinct, histories = np.unique(held.users, return_inverse=True)
        past, losses = trial.errors(distinct), {}
        for gamma in _GAMMAS if self.gamma is None else (self.gamma,):
            found = trial.nearby(gamma, past, histories, held.items)
            for cosine in _TRUSTED_COSINES:
                # One neighbour with this cosine counts for half.
                whole = Correction(gamma, float(np.exp(gamma * (cosine - 1))), 1.0)
                offered = whole.of(found)
                best = offered @ errors / (offered @ offered + _WEIGHT_SPREAD**-2)
                weight = float(best.clip(0, 1)) if self.weight is None else self.weight
                losses[whole._replace(weight=weight)] = np.square(errors - weight * offered).sum()
        return min(losses, key=losses.__getitem__)


class BlendState(State):
    """The errors are worked out at each prediction, so they follow all that the base learns."""

    def __init__(
        self, training: Training, base: State, neighbours: Neighbours, correction: Correction
    ) -> None:
        self._sides, self.base = Sides(training, False), base
        self.neighbours, self.correction = neighbours, correction
        self.mean, self.noise = base.mean, base.noise

    def grow(self) -> None:
        self.base.grow()
        self.neighbours.grow()

    def learn(self) -> None:
        self.base.learn()
        changes = self._sides.changes()
        self.neighbours.learn(changes, np.unique(changes.item))

    def describe(self, users: I32, items: I32) -> None:
        self.base.describe(users, items)

    def erase(self, users: I32, items: I32) -> None:
        self.base.erase(users, items)
        if len(users) or len(items):
            self.neighbours.erase(items)

    def predict(self, users: I32, items: I32) -> F64:
        distinct, histories = np.unique(users, return_inverse=True)
        return self.base.predict(users, items) + self._lift(self.errors(distinct), histories, items)

    def predictor(self) -> Callable[[int, int], float]:
        return lambda user, item: float(self.predict(*np.array([[user], [item]], np.int32))[0])

    def variance(self, users: I32, items: I32) -> F64:
        return self.base.variance(users, items)

    def visit(self, items: I32, values: F64) -> Visitor:
        base = self.base.visit(items, values)
        past = self._histories(np.array([len(items)]), items, values - base(items))
        return lambda targets: (
            base(targets) + self._lift(past, np.zeros(len(targets), np.int64), targets)
        )

    def arrays(self) -> Arrays:
        return {
            **prefixed("base", self.base.arrays()),
            **prefixed("neighbours", self.neighbours.arrays()),
            "correction": np.array(self.correction),
        }

    def errors(self, users: I32) -> Histories:
        ratings = self._sides.ratings
        slots = slots_of(ratings.by_user, users)
        items = ratings.item[slots]
        errors = ratings.value[slots] - self.base.predict(ratings.user[slots], items)
        return self._histories(ratings.by_user.count[users], items, errors)

    def nearby(self, gamma: float, past: Histories, histories: Array, items: I32) -> Estimates:
        """For each pair, the kernel's mean of the user's errors."""
        kernels = Kernels(self.neighbours.table, self._sides.descriptions, gamma, 0.0, 0.0)
        return estimate(kernels, past, histories, items, False, self._sides.training.workers)

    def _histories(self, counts: Array, items: I32, errors: F64) -> Histories:
        return Histories.given(counts, items, errors / self.noise, np.ones(len(items)))

    def _lift(self, past: Histories, histories: Array, items: I32) -> F64:
        found = self.nearby(self.correction.gamma, past, histories, items)
        return self.noise * self.correction.of(found)
