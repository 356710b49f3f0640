"""All that is learned from a dataset: the details' vectors, the rating model and the ranking."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from foldin.data.dataset import Dataset
from foldin.data.features import Features
from foldin.data.saved import checked
from foldin.engine.setup import Census, Config, training_for
from foldin.errors import FitError
from foldin.models.protocol import State, Training
from foldin.numerics.arrays import I32, Array, Arrays, prefixed, under
from foldin.numerics.threads import Workers, serial_blas
from foldin.ranking import Ranker

Learner = Callable[[], object]

_PROBES = 1_000  # ratings whose predictions show whether a fit is finite
_IN_TURN = 20_000_000  # events, from which two fits' memory at once matters more than their time


@dataclass
class Estimators:
    data: Dataset
    training: Training
    state: State | None  # None while there are no ratings
    ranker: Ranker
    census: Census
    details_changed: int = 0

    @classmethod
    def fit(cls, config: Config, data: Dataset, workers: Workers) -> Estimators:
        with serial_blas():
            training = training_for(data, config.seed, workers)
            # Side by side, each fills the other's stretches of serial work. In turn, the
            # ranking goes first, so that its scratch is gone before the model is at its largest.
            fits: list[Learner] = [
                lambda: Ranker.fit(data, training, config.tune_lists),
                lambda: _fitted_state(config, training),
            ]
            run = workers.map if data.store.size < _IN_TURN else map
            ranker, state = run(lambda fit: fit(), fits)
        return cls(data, training, state, ranker, Census.of(data))  # type: ignore[arg-type]

    @classmethod
    def restore(
        cls, config: Config, data: Dataset, workers: Workers, arrays: Mapping[str, Array]
    ) -> Estimators:
        """Undo `arrays`."""
        *counts, details_changed = checked(arrays, "basis", np.int64, 5, within=(0, 2**62)).tolist()
        users = Features.restore(under("user_features", arrays), data.store.shape[0])
        items = Features.restore(under("item_features", arrays), data.store.shape[1])
        users.grow(data.store.capacity[0])
        items.grow(data.store.capacity[1])
        training = Training(data.store, users, items, config.seed, workers)
        rates = len(data.store) or (config.shard and under("model", arrays))
        state = config.model.restore(training, under("model", arrays)) if rates else None
        ranker = Ranker.restore(data, training, under("ranking", arrays))
        return cls(data, training, state, ranker, Census(*counts), details_changed)

    def with_new_state(self, config: Config) -> Estimators:
        """With the rating model alone fitted again."""
        with serial_blas():
            state = _fitted_state(config, self.training)
        now = Census.of(self.data)
        census = self.census._replace(ratings=now.ratings, spread=now.spread)
        return replace(self, state=state, census=census)

    def arrays(self) -> Arrays:
        users, items = self.data.store.shape
        return {
            "basis": np.array([*self.census, self.details_changed], np.int64),
            **prefixed("user_features", self.training.user_features.arrays(users)),
            **prefixed("item_features", self.training.item_features.arrays(items)),
            **prefixed("model", self.state.arrays() if self.state else {}),
            **prefixed("ranking", self.ranker.arrays()),
        }

    def grow(self) -> None:
        """Make every array as long as the store's."""
        users, items, _ = self.data.store.capacity
        self.training.user_features.grow(users)
        self.training.item_features.grow(items)
        if self.state:
            self.state.grow()
        self.ranker.grow()

    def learners(self) -> tuple[Learner, Learner]:
        """The compiled calls that learn the store's last write, valid until `grow`."""
        state = self.state
        return (state.learner() if state else int), self.ranker.learner()

    def describe(self, users: I32, items: I32) -> None:
        """Follow a change to these rows' details."""
        self.details_changed += len(users) + len(items)
        self.training.user_features.encode(self.data.users.details, users)
        self.training.item_features.encode(self.data.items.details, items)
        if self.state:
            self.state.describe(users, items)
        self.ranker.describe(users, items)

    def erase(self, users: I32, items: I32) -> None:
        """Leave no trace of rows whose events have been deleted."""
        self.training.user_features.matrix[users] = 0
        self.training.item_features.matrix[items] = 0
        if self.state:
            self.state.erase(users, items)
        self.ranker.erase(users, items)


def is_finite(state: State, training: Training) -> bool:
    """Judged by predictions from all over the log: one value that runs away spreads to most."""
    users, items, *_ = training.store.columns()
    probes = slice(None, None, len(users) // _PROBES + 1)
    predicted = state.predict(users[probes].copy(), items[probes].copy())
    return bool(np.isfinite([*predicted, state.mean, state.noise]).all())


def _fitted_state(config: Config, training: Training) -> State | None:
    if not len(training.store):
        return None
    state = config.model.fit(training)
    state.grow()
    if not is_finite(state, training):
        raise FitError(
            f"Fitting {config.model.name} to these ratings gave values that are not finite, "
            "so the model is as it was. Try other settings, or another model."
        )
    return state
