"""What both kernel models share. They differ only in how they find the weights α."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from foldin.data.saved import checked
from foldin.models.holdout import Holdout, doubt
from foldin.models.kmr import tuning
from foldin.models.kmr.estimates import Estimates, estimate
from foldin.models.kmr.histories import Histories
from foldin.models.kmr.kernels import Kernels
from foldin.models.kmr.neighbours import Neighbours
from foldin.models.kmr.sides import Changes, Sides
from foldin.models.kmr.tuning import Tuned
from foldin.models.levels import Levels
from foldin.models.protocol import Model, State, Training, Visitor
from foldin.models.settings import Span, setting
from foldin.numerics.arrays import F32, F64, I32, Array, Arrays, grown, prefixed, under

_PREDICTIONS = ("mode", "mean")
_TIE = 0.001  # raw cosines must lead centred ones by this much noise, in deviations


def published(settings: dict[str, Any]) -> dict[str, Any]:
    """The paper's settings, under `settings`. It leaves its kernels unstated, so γ is ours."""
    gamma = 15.0 if settings.get("basis") == "user" else 10.0
    return {"gamma": gamma, "shrinkage": 0.0, "descriptions": 0.0, "centre": "means"} | settings


@dataclass(frozen=True, kw_only=True)
class KernelModel(Model):
    basis: str = setting("item", ("item", "user"))
    prediction: str = setting("mode", _PREDICTIONS, search=_PREDICTIONS)
    gamma: float | None = setting(None, Span(0.0, 100.0), search=Span(2.0, 40.0, log=True))
    sigma: float = setting(0.9, Span(0.05, 100.0), search=Span(0.5, 2.0, log=True))
    shrinkage: float | None = setting(None, Span(0.0, 1e6), search=Span(0.1, 50.0, log=True))
    descriptions: float | None = setting(None, Span(0.0, 1.0))
    centre: str = setting("biases", ("biases", "means"))
    neighbours: int = setting(300, Span(1, 100_000))

    def fit(self, training: Training) -> "KernelState":
        held, trial = Holdout.of(training), self._for_tuning()
        tried = {centred: trial._tune(held, centred) for centred in self._centrings()}
        centred = min(tried, key=lambda each: tried[each].noise - each * _TIE)
        state = self._state(self._ground(training, centred), tried[centred], {})
        state.solve()
        return state

    def restore(self, training: Training, arrays: Mapping[str, Array]) -> "KernelState":
        sides = Sides(training, self.basis == "user")
        levels = Levels.restore(training.store, under("levels", arrays), self.centre == "means")
        ground = Ground(sides, levels, Neighbours.restore(sides, under("neighbours", arrays)))
        tuned = Tuned(*checked(arrays, "tuned", np.float64, len(Tuned._fields)).tolist())
        return self._state(ground, tuned, arrays)

    @abstractmethod
    def _state(self, ground: "Ground", tuned: Tuned, arrays: Mapping[str, Array]) -> "KernelState":
        """With the weights in `arrays`, or none yet if it is empty."""

    def _for_tuning(self) -> Self:
        return self

    def _centrings(self) -> tuple[bool, ...]:
        """Whether to centre the ratings behind the cosines: the choices worth trying."""
        if self.centre == "means":
            return (False,)
        # By raw cosines, a user who gave only low ratings is like those who gave high ones.
        return (True,) if self.basis == "user" else (False, True)

    def _ground(self, training: Training, centred: bool) -> "Ground":
        sides = Sides(training, self.basis == "user")
        levels = Levels.fit(training.store, self.centre == "means")
        return Ground(sides, levels, Neighbours.fit(sides, self.neighbours, centred))

    def _tune(self, held: Holdout, centred: bool) -> Tuned:
        ground = self._ground(held.rest, centred)
        trial = self._state(ground, Tuned(0.0, 0.0, 0.0, 1.0), {})
        trial.sketch()
        levels = ground.levels
        residuals = levels.standardised(held.values)
        residuals -= levels.users[held.users] + levels.items[held.items]
        users, items = ground.sides.ordered(held.users, held.items)
        distinct, histories = np.unique(users, return_inverse=True)
        sketched = trial.histories(distinct)

        def estimates(gamma: float, mix: float, final: bool) -> Estimates:
            trial.tuned, past = trial.tuned._replace(gamma=gamma, mix=mix), sketched
            if final and self.shrinkage is None:
                trial.solve()  # where many items are alike, the true weights need more shrinking
                past = trial.histories(distinct)
            mode = final and self.prediction == "mode"
            return estimate(trial.kernels, past, histories, items, mode, held.rest.workers)

        mix = self.descriptions if ground.sides.descriptions.shape[1] else 0.0
        return tuning.choose(held, residuals, estimates, self.gamma, mix, self.shrinkage)


def column(arrays: Mapping[str, Array], name: str, dtype: type[Any], size: int) -> Array:
    """A saved column, or zeros where nothing is learned yet."""
    return checked(arrays, name, dtype, size) if arrays else np.zeros(size, dtype)


class Ground(NamedTuple):
    """What the weights are learned on."""

    sides: Sides
    levels: Levels
    neighbours: Neighbours


class KernelState(State):
    def __init__(
        self, model: KernelModel, ground: Ground, tuned: Tuned, arrays: Mapping[str, Array]
    ) -> None:
        self.sides, self.levels, self.neighbours = ground
        self.tuned, self._sigma, self._mode = tuned, model.sigma, model.prediction == "mode"
        self._store = self.sides.training.store
        self.mean, self.noise = self.levels.mean, tuned.noise * self.levels.deviation
        self.alpha: F32 = column(arrays, "alpha", np.float32, self._store.slots)
        self.grow()

    @abstractmethod
    def solve(self) -> None:
        """Find the weights of all ratings."""

    @abstractmethod
    def sketch(self) -> None:
        """Set the weights as they would be if no two items were alike: enough to tune by."""

    @abstractmethod
    def _learn_weights(self, changes: Changes, items: I32, remade: I32) -> None:
        """`items` are those of the changes, and `remade` those whose neighbours are new."""

    @abstractmethod
    def _visitor_weights(self, items: I32) -> Array:
        """As `sketch` would give them to one more user."""

    @property
    def kernels(self) -> Kernels:
        table, tuned = self.neighbours.table, self.tuned
        return Kernels(table, self.sides.descriptions, tuned.gamma, tuned.mix, self._sigma**-2 / 4)

    def histories(self, users: I32) -> Histories:
        return Histories.of(self.sides.ratings, self.sides.levels(self.levels), self.alpha, users)

    def grow(self) -> None:
        self.levels = self.levels.grown(self._store)
        self.neighbours.grow()
        self.alpha = grown(self.alpha, self._store.capacity[2])

    def learn(self) -> None:
        changes = self.sides.changes()
        users, items = np.unique(changes.user), np.unique(changes.item)
        self.levels.learn(self._store.arrays, *self.sides.ordered(users, items))
        self._learn_weights(changes, items, self.neighbours.learn(changes, items))

    def erase(self, users: I32, items: I32) -> None:
        if len(users) or len(items):
            self.neighbours.erase(self.sides.ordered(users, items)[1])

    def predict(self, users: I32, items: I32) -> F64:
        levels = self.levels.users[users] + self.levels.items[items]
        users, items = self.sides.ordered(users, items)
        distinct, histories = np.unique(users, return_inverse=True)
        return self._ratings(levels, self.histories(distinct), histories, items)

    def predictor(self) -> Callable[[int, int], float]:
        return lambda user, item: float(self.predict(*np.array([[user], [item]], np.int32))[0])

    def variance(self, users: I32, items: I32) -> F64:
        return self.noise**2 * doubt(self._store, users, items)

    def visit(self, items: I32, values: F64) -> Visitor:
        levels, level = self.levels, self.levels.of_visitor(items, values)
        if self.sides.exchanged:
            # The visitor is one more row of the kernel, with no description.
            blank = np.zeros((1, self.sides.descriptions.shape[1]), np.float32)
            table = self.neighbours.of_vector(items, values)
            outsider = self.kernels._replace(table=table, descriptions=blank)
            return lambda targets: self._ratings(
                level + levels.items[targets],
                self.histories(targets),
                np.arange(len(targets)),
                np.zeros(len(targets), np.int32),
                outsider,
            )
        residuals = levels.standardised(values) - level - levels.items[items]
        counts, weights = np.array([len(items)]), self._visitor_weights(items)
        past = Histories.given(counts, items, residuals, weights)
        return lambda targets: self._ratings(
            level + levels.items[targets], past, np.zeros(len(targets), np.int64), targets
        )

    def arrays(self) -> Arrays:
        return {
            **prefixed("levels", self.levels.arrays(self._store)),
            **prefixed("neighbours", self.neighbours.arrays()),
            "tuned": np.array(self.tuned),
            "alpha": self.alpha[: self._store.slots],
        }

    def _ratings(
        self,
        levels: F64,
        past: Histories,
        histories: Array,
        items: I32,
        outsider: Kernels | None = None,
    ) -> F64:
        workers = self.sides.training.workers
        found = estimate(self.kernels, past, histories, items, self._mode, workers, outsider)
        return self.mean + self.levels.deviation * (levels + found.shrunk(self.tuned.shrinkage))
