"""A model with no ranking beside it: all that predicting ratings needs, and quicker to fit."""

from copy import deepcopy
from dataclasses import dataclass

from foldin.data.changes import Update
from foldin.data.dataset import Contents, Dataset
from foldin.data.tables import EventTable
from foldin.data.writes import Write
from foldin.engine import Engine, training_for
from foldin.models.protocol import Model, State, Training
from foldin.numerics.arrays import F64
from foldin.numerics.threads import Workers, serial_blas


@dataclass(frozen=True)
class Predictor:
    """Predicts exactly what a `Recommender` with no refreshes would."""

    data: Dataset
    training: Training
    state: State

    @classmethod
    def fit(
        cls, model: Model, contents: Contents, seed: int = 0, threads: int | None = None
    ) -> "Predictor":
        data = Dataset.of(contents)
        with serial_blas():
            training = training_for(data, seed, Workers(threads))
            predictor = cls(data, training, model.fit(training))
        predictor._grow()
        return predictor

    @classmethod
    def inside(cls, engine: Engine) -> "Predictor":
        """A view of an engine's model, for reading only."""
        return cls(engine.data, engine.training, engine.rating_state())

    def copy(self, model: Model) -> "Predictor":
        """What has been learned so far, to go on apart under the settings of `model`."""
        data, training = deepcopy((self.data, self.training))
        arrays = {name: array.copy() for name, array in self.state.arrays().items()}
        predictor = Predictor(data, training, model.restore(training, arrays))
        predictor._grow()
        return predictor

    def update(self, ratings: EventTable) -> None:
        write = Write(self.data, Update(ratings))
        self._grow()
        write.commit()
        if len(self.data.store.changes):
            self.state.learn()

    def predict(self, pairs: EventTable) -> F64:
        """A prediction for each row, clipped to the scale."""
        data = self.data
        users = data.users.ids.find_many(pairs.users.distinct)[pairs.users.codes]
        items = data.items.ids.find_many(pairs.items.distinct)[pairs.items.codes]
        return self.state.predict(users, items).clip(data.scale.low, data.scale.high)

    def _grow(self) -> None:
        users, items, _ = self.data.store.capacity
        self.training.user_features.grow(users)
        self.training.item_features.grow(items)
        self.state.grow()
