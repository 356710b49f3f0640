"""Factors miss what only a few close items share. A kernel over their errors adds it back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from foldin import limits
from foldin.data.saved import checked
from foldin.models.bayesian import BayesianSVD
from foldin.models.bayesian.state import BayesianState
from foldin.models.blend import loops
from foldin.models.blend.loops import CorrectedFactors
from foldin.models.holdout import Holdout
from foldin.models.kmr.estimates import (
    LARGEST_RESIDUAL,
    Estimates,
    estimate_pairs,
    estimate_visitor,
)
from foldin.models.kmr.kernels import Kernels, KernelScratch, ThreadScratch
from foldin.models.kmr.neighbours import NeighbourLists
from foldin.models.matrix import in_turn
from foldin.models.protocol import Model, State, Training, Visitor, addressed
from foldin.models.settings import Span, setting
from foldin.numerics.arrays import F64, I32, Array, Arrays, prefixed, under
from foldin.numerics.jit import bind
from foldin.numerics.packing import pack

# What tuning tries. The first of each wins a tie, as when few ratings are held out.
_GAMMAS = (20.0, 10.0, 15.0, 30.0)
_TRUSTED_COSINES = (0.5, 0.1, 0.2, 0.3, 0.4, 0.6, 0.7)  # one neighbour this near counts for half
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
    """The default model, corrected by its own errors on the user's nearest items.

        r_ui ≈ BayesianSVD + weight · Σ_j K(i, j) e_ju / (Σ_j K(i, j) + damping)

    K is `KMR`'s kernel between items, and e_ju is `BayesianSVD`'s error on the user's rating of j.

    Parameters
    ----------
    rank, sweeps
        As in `BayesianSVD`.
    gamma, neighbours
        As in `KMR`.
    weight
        How much of the correction to add. None chooses it, and the damping, on held-out ratings.

    Examples
    --------
    >>> from foldin import Blend, Recommender
    >>> ratings = [(u, i, 5 if u % 2 == i % 2 else 1) for u in range(20) for i in range(10)]
    >>> rec = Recommender(Blend()).fit(ratings)
    >>> rec.rate("ann", 0, 5)
    >>> rec.predict("ann", 2) > rec.predict("ann", 1)
    True

    References
    ----------
    The kernel is from Ghazanfar, Szedmak and Prügel-Bennett. Incremental Kernel Mapping Algorithms
    for Scalable Recommender Systems.
    """

    name: ClassVar[str] = "blend"
    layout: ClassVar[int] = 10_000 * BayesianSVD.layout + 100 * NeighbourLists.layout + 1

    rank: int | None = setting(None, Span(1, limits.RANK), search=Span(4, 62, log=True))
    sweeps: int | None = setting(None, Span(1, 1000))
    gamma: float | None = setting(None, Span(0.0, 100.0), search=Span(5.0, 40.0, log=True))
    weight: float | None = setting(None, Span(0.0, 1.0), search=Span(0.0, 1.0))
    neighbours: int = setting(300, Span(1, 100_000))

    @property
    def base(self) -> BayesianSVD:
        return BayesianSVD(rank=self.rank, sweeps=self.sweeps)

    def fit(self, training: Training) -> BlendState:
        return self._fit(training, self._tune(Holdout.of(training)))

    def restore(self, training: Training, arrays: Mapping[str, Array]) -> BlendState:
        base = self.base.restore(training, under("base", arrays))
        neighbours = NeighbourLists.restore(training, under("neighbours", arrays))
        numbers = checked(arrays, "correction", np.float64, len(Correction._fields))
        return BlendState(training, base, neighbours, Correction(*numbers.tolist()))

    def _fit(self, training: Training, correction: Correction) -> BlendState:
        neighbours = NeighbourLists.fit(training, self.neighbours)
        return BlendState(training, self.base.fit(training), neighbours, correction)

    def _tune(self, held: Holdout) -> Correction:
        trial, losses = self._fit(held.rest, Correction(0.0, 1.0, 0.0)), {}
        errors = (held.values - trial.base.predict(held.users, held.items)) / trial.noise
        for gamma in _GAMMAS if self.gamma is None else (self.gamma,):
            trial.use(Correction(gamma, 1.0, 0.0))
            found = trial.estimates(held.users, held.items)
            for cosine in _TRUSTED_COSINES:
                whole = Correction(gamma, float(np.exp(gamma * (cosine - 1))), 1.0)
                offered = whole.of(found)
                best = offered @ errors / (offered @ offered + _WEIGHT_SPREAD**-2)
                weight = float(best.clip(0, 1)) if self.weight is None else self.weight
                losses[whole._replace(weight=weight)] = np.square(errors - weight * offered).sum()
        return min(losses, key=losses.__getitem__)


class BlendState(State):
    def __init__(
        self,
        training: Training,
        base: BayesianState,
        neighbours: NeighbourLists,
        correction: Correction,
    ) -> None:
        self._training, self.base = training, base
        self.neighbours, self.correction = neighbours, correction
        self.mean, self.noise = base.mean, base.noise
        self.grow()

    def grow(self) -> None:
        self.base.grow()
        self.neighbours.grow()
        self.use(self.correction)
        self._scratch = ThreadScratch(len(self.neighbours.table.row))

    def use(self, correction: Correction) -> None:
        table, (gamma, damping, weight) = self.neighbours.table, correction
        unused = self._training.item_features.matrix
        kernels = Kernels(table, self.neighbours.ratings, unused, gamma, 0.0, 0.0, 0)
        self.model = CorrectedFactors(
            self.base.factors, float(self.noise), kernels, damping, weight
        )
        self._model, self._kernels = addressed(self.model), addressed(kernels)

    def learner(self) -> Callable[[], object]:
        return in_turn(self.base.learner(), self.neighbours.learner())

    def describe(self, users: I32, items: I32) -> None:
        self.base.describe(users, items)

    def erase(self, users: I32, items: I32) -> None:
        self.base.erase(users, items)
        self.neighbours.erase(users, items)

    def estimates(self, users: I32, items: I32) -> Estimates:
        workers = self._training.workers
        return estimate_pairs(
            loops.predict_pairs, self._model, self._scratch, workers, users, items
        )

    def predict(self, users: I32, items: I32) -> F64:
        return self.estimates(users, items).rating

    def predictor(self) -> Callable[[int, int], float]:
        work = KernelScratch.of(len(self.neighbours.table.row))
        return bind(loops.predict_one, pack(self.model, work), then=(0, 0))

    def pair_variance(self) -> Callable[[int, int], float]:
        return self.base.pair_variance()

    def visit(self, items: I32, values: F64) -> Visitor:
        base = self.base.visit(items, values)
        errors = (values - base(items)) / self.noise
        history = items, errors.clip(-LARGEST_RESIDUAL, LARGEST_RESIDUAL), 1.0

        def predict(targets: I32) -> F64:
            found = estimate_visitor(self._kernels, self._scratch, history, targets)
            return base(targets) + self.noise * self.correction.of(found)

        return predict

    def arrays(self) -> Arrays:
        return {
            **prefixed("base", self.base.arrays()),
            **prefixed("neighbours", self.neighbours.arrays()),
            "correction": np.array(self.correction),
        }
