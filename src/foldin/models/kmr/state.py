"""What both kernel models share. They differ only in how they find the weights α."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from foldin.data.saved import checked
from foldin.models.centring import FARTHEST, Centring, visitor_bias
from foldin.models.drift import Drift
from foldin.models.holdout import HeldOutState, Holdout
from foldin.models.kmr import mapping, tuning
from foldin.models.kmr.estimates import (
    LARGEST_RESIDUAL,
    Estimates,
    estimate_pairs,
    estimate_visitor,
)
from foldin.models.kmr.kernels import Kernels, KernelScratch, ThreadScratch
from foldin.models.kmr.mapping import KernelMapping
from foldin.models.kmr.neighbour_loops import REACH
from foldin.models.kmr.neighbours import NeighbourLists
from foldin.models.kmr.tuning import KernelSettings, shrunk
from foldin.models.matrix import RatingLists, bound, in_turn
from foldin.models.protocol import Model, Training, Visitor, addressed, contiguous
from foldin.models.settings import Span, setting
from foldin.numerics.arrays import F32, F64, I32, Array, Arrays, grown, prefixed, under
from foldin.numerics.jit import bind
from foldin.numerics.packing import pack

_PREDICTIONS = ("mode", "mean")
_TIE = 0.001  # raw cosines must lead centred ones by this much noise, in deviations


def published(settings: dict[str, Any]) -> dict[str, Any]:
    """The paper's settings, under `settings`. It leaves its kernels unstated, so those are ours."""
    gamma = 15.0 if settings.get("basis") == "user" else 10.0
    kernels = {"gamma": gamma, "sigma": 0.9, "descriptions": 0.0}
    return kernels | {"shrinkage": 0.0, "centre": "means"} | settings


class KernelParts(NamedTuple):
    """What is fitted before the weights."""

    training: Training
    centring: Centring
    neighbours: NeighbourLists
    settings: KernelSettings


@dataclass(frozen=True, kw_only=True)
class KernelModel(Model):
    layout: ClassVar[int] = 100 * NeighbourLists.layout + 1

    basis: str = setting("item", ("item", "user"))
    prediction: str = setting("mode", _PREDICTIONS, search=_PREDICTIONS)
    gamma: float | None = setting(None, Span(0.0, 100.0), search=Span(2.0, 40.0, log=True))
    sigma: float = setting(1.3, Span(0.05, 100.0), search=Span(0.5, 2.0, log=True))
    shrinkage: float | None = setting(None, Span(0.0, 1e6), search=Span(0.1, 50.0, log=True))
    descriptions: float | None = setting(None, Span(0.0, 1.0))
    centre: str = setting("biases", ("biases", "means"))
    neighbours: int = setting(300, Span(1, 100_000))

    def fit(self, training: Training) -> KernelState:
        held, trial = Holdout.of(training), self._for_tuning()
        tried = {centred: trial._tune(held, centred) for centred in self._cosines()}
        centred = min(tried, key=lambda each: tried[each].noise - each * _TIE)
        state = self._state(self._parts(training, centred, tried[centred]), {})
        state.solve()
        if self.centre == "biases":
            # The kernel part would predict a stored rating from itself, so it is left out here.
            log, residuals = training.store.arrays, state.centring.residuals
            state.drift.replay(
                training.store, lambda at: residuals(log.user[at], log.item[at], log.value[at])
            )
        return state

    def restore(self, training: Training, arrays: Mapping[str, Array]) -> KernelState:
        parts = KernelParts(
            training,
            Centring.restore(training.store, under("centring", arrays), self.centre == "means"),
            NeighbourLists.restore(training, under("neighbours", arrays), self.basis == "user"),
            KernelSettings(*checked(arrays, "settings", np.float64, 4).tolist()),
        )
        return self._state(parts, arrays)

    @abstractmethod
    def _state(self, parts: KernelParts, arrays: Mapping[str, Array]) -> KernelState:
        """With the weights in `arrays`, or none yet if it is empty."""

    def _for_tuning(self) -> Self:
        return self

    def _cosines(self) -> tuple[bool, ...]:
        """Whether to centre the ratings behind the cosines: the choices worth trying."""
        if self.centre == "means":
            return (False,)
        # By raw cosines, a user who gave only low ratings is like those who gave high ones.
        return (True,) if self.basis == "user" else (False, True)

    def _parts(self, training: Training, centred: bool, settings: KernelSettings) -> KernelParts:
        centring = Centring.fit(training.store, self.centre == "means")
        neighbours = NeighbourLists.fit(training, self.neighbours, self.basis == "user", centred)
        return KernelParts(training, centring, neighbours, settings)

    def _tune(self, held: Holdout, centred: bool) -> KernelSettings:
        trial = self._state(self._parts(held.rest, centred, KernelSettings(0.0, 0.0, 0.0, 1.0)), {})
        trial.sketch()

        def estimates(gamma: float, mix: float, final: bool) -> Estimates:
            mode = int(final and self.prediction == "mode")
            trial.use(trial.mapping.kernels._replace(gamma=gamma, mix=mix, mode=mode))
            if final and self.shrinkage is None:
                trial.solve()  # where many items are alike, the true weights need more shrinking
            return trial.estimates(held.users, held.items)

        residuals = trial.centring.residuals(held.users, held.items, held.values)
        mix = self.descriptions if trial.mapping.kernels.descriptions.shape[1] else 0.0
        return tuning.choose(held, residuals, estimates, self.gamma, mix, self.shrinkage)


def column(arrays: Mapping[str, Array], name: str, dtype: type[Any], size: int) -> Array:
    """A saved column, or zeros where nothing is learned yet."""
    return checked(arrays, name, dtype, size) if arrays else np.zeros(size, dtype)


class KernelState(HeldOutState):
    _mood_reach = REACH

    def __init__(self, model: KernelModel, parts: KernelParts, arrays: Mapping[str, Array]) -> None:
        self.training, self.centring, self.neighbours, self.settings = parts
        self._model, self.transposed = model, model.basis == "user"
        self.mean, self.noise = self.centring.mean, self.settings.noise * self.centring.deviation
        store = self.training.store
        self.alpha: F32 = column(arrays, "alpha", np.float32, store.slots)
        self.drift = Drift.restore(under("drift", arrays), store) if arrays else Drift.blank()
        self.grow()

    @abstractmethod
    def solve(self) -> None:
        """Find the weights of all ratings."""

    @abstractmethod
    def sketch(self) -> None:
        """Set the weights as they would be if no two items were alike: enough to tune by."""

    @abstractmethod
    def _weight_learners(self, work: KernelScratch) -> list[Callable[[], object]]:
        """Bound kernels that learn a write's weights, after its biases and neighbours."""

    @abstractmethod
    def _visitor_weights(self, items: I32) -> F64 | float:
        """As `sketch` would give them to one more user."""

    def grow(self) -> None:
        training, settings, model = self.training, self.settings, self._model
        users, _, slots = training.store.capacity
        self.centring, self.drift = self.centring.grown(training.store), self.drift.grown(users)
        self.alpha = grown(self.alpha, slots)
        self.neighbours.grow()
        features = training.user_features if self.transposed else training.item_features
        table, ratings = self.neighbours.table, self.neighbours.ratings
        mix, mode = settings.mix if features.width else 0.0, int(model.prediction == "mode")
        self.use(
            Kernels(table, ratings, features.matrix, settings.gamma, mix, model.sigma**-2 / 4, mode)
        )
        self.scratch = ThreadScratch(len(table.row))
        self.__dict__.pop("_visitor_bias", None)

    def use(self, kernels: Kernels) -> None:
        self.mapping = KernelMapping(
            kernels,
            self.centring.transposed() if self.transposed else self.centring,
            self.alpha,
            self.drift,
            self.settings.shrinkage,
            FARTHEST if self.centring.plain else LARGEST_RESIDUAL,
            self._mood_reach,
        )
        self._mapping, self._kernels = addressed(self.mapping), addressed(kernels)

    def learner(self) -> Callable[[], object]:
        work, log = self.scratch.work, self.training.store.arrays  # no read runs beside a write
        first = bound(mapping.learn_biases_and_drift, self.mapping, work, log)
        return in_turn(first, self.neighbours.learner(), *self._weight_learners(work))

    def erase(self, users: I32, items: I32) -> None:
        self.neighbours.erase(users, items)

    def estimates(self, users: I32, items: I32) -> Estimates:
        pairs = (items, users) if self.transposed else (users, items)
        workers = self.training.workers
        return estimate_pairs(mapping.predict_pairs, self._mapping, self.scratch, workers, *pairs)

    def predict(self, users: I32, items: I32) -> F64:
        return self.estimates(users, items).rating

    def predictor(self) -> Callable[[int, int], float]:
        work = KernelScratch.of(len(self.neighbours.table.row))
        return bind(mapping.predict_one, pack(self.mapping, work), then=(0, 0))

    def visit(self, items: I32, values: F64) -> Visitor:
        centring, model = self.centring, self.mapping
        bias, item_bias = self._visitor_bias(*contiguous(items, values)), centring.items.bias

        def by_items(targets: I32) -> F64:
            residuals = centring.standardised(values) - bias - item_bias[items]
            history = items, residuals.clip(-model.cap, model.cap), self._visitor_weights(items)
            found = estimate_visitor(self._kernels, self.scratch, history, targets)
            return shrunk(found, model.shrinkage)

        def by_users(targets: I32) -> F64:
            """The visitor is one more row of the kernel, with no description."""
            hers, out = RatingLists.single(items), np.empty(len(targets))
            given = hers, np.array(values, float), np.array(targets, np.int32), out
            mapping.predict_outsider(self._mapping, self.scratch.address, *given)
            return out

        residuals = by_users if self.transposed else by_items
        return lambda targets: (
            self.mean + centring.deviation * (bias + item_bias[targets] + residuals(targets))
        )

    @cached_property
    def _visitor_bias(self) -> Callable[[I32, F64], float]:
        return bind(visitor_bias, addressed(self.centring), then=contiguous())

    def arrays(self) -> Arrays:
        store = self.training.store
        return {
            **prefixed("centring", self.centring.arrays(store)),
            **prefixed("neighbours", self.neighbours.arrays()),
            **prefixed("drift", self.drift.arrays(store.shape[0])),
            "settings": np.array(self.settings),
            "alpha": self.alpha[: store.slots],
        }
