"""What every model is: frozen settings, whose `fit` gives a state that goes on learning."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike

from foldin.data.features import Features
from foldin.data.store import Store
from foldin.models.factors import Factors, predict_pair
from foldin.models.settings import Settings
from foldin.numerics.arrays import F64, I32, Array, Arrays
from foldin.numerics.jit import bind
from foldin.numerics.packing import by_address
from foldin.numerics.threads import Workers

Visitor = Callable[[I32], F64]
"""Predicts a visitor's ratings of the given items."""


def addressed[Named: tuple[Any, ...]](named: Named) -> Named:
    """For a kernel only. Passed by value, it would have the kernel's callees compiled again."""
    return cast(Named, by_address(named))


def contiguous(items: ArrayLike = (), values: ArrayLike = ()) -> tuple[I32, F64]:
    """A visitor's ratings, in the one form that a bound kernel can take."""
    return np.ascontiguousarray(items, np.int32), np.ascontiguousarray(values, np.float64)


@dataclass(frozen=True)
class Training:
    """All that a model sees. The store and the features are live: they follow later changes."""

    store: Store
    user_features: Features
    item_features: Features
    seed: int
    workers: Workers


class State(ABC):
    """What a model has learned. It knows rows, not ids, and neither clips nor does I/O.

    Any row below the store's capacity may be asked about: one with no ratings and no features
    gets the model's answer for a stranger. No result may depend on that capacity.
    """

    mean: float
    """The mean rating at the fit."""

    noise: float
    """The standard deviation of a rating around its prediction; above zero."""

    factors: Factors | None = None
    """Set where a prediction is a dot product, which lets ranking predict inside its search."""

    @abstractmethod
    def grow(self) -> None:
        """Match `store.capacity`. Called before a write whenever the store's arrays are new."""

    @abstractmethod
    def learner(self) -> Callable[[], object]:
        """A compiled call that learns `store.changes` and cannot fail, valid until `grow`.

        The store already holds the changes, and each pair is among them only once.
        """

    def describe(self, users: I32, items: I32) -> None:  # noqa: B027
        """Follow a change to the features of these rows, before the same write's ratings."""

    @abstractmethod
    def erase(self, users: I32, items: I32) -> None:
        """Leave no trace of forgotten rows. Their ratings' deletion has been learned."""

    @abstractmethod
    def predict(self, users: I32, items: I32) -> F64:
        """The predicted rating of each pair."""

    def predictor(self) -> Callable[[int, int], float]:
        """`predict` for one user and item as one compiled call, valid until `grow`.

        A model without `factors` gives its own.
        """
        return bind(predict_pair, self.factors, then=(0, 0))

    @abstractmethod
    def pair_variance(self) -> Callable[[int, int], float]:
        """The variance of a user's rating of an item around its prediction, valid until `grow`."""

    @abstractmethod
    def visit(self, items: I32, values: F64) -> Visitor:
        """Fold in someone with these ratings of distinct items, changing nothing."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """Plain numeric arrays from which `Model.restore` makes this very state. May be views."""


@dataclass(frozen=True, kw_only=True)
class Model(Settings, ABC):
    name: ClassVar[str]
    """Its name on the command line and in a model file."""

    layout: ClassVar[int] = 1
    """Raise this when `State.arrays` changes: older files are then rebuilt from their ratings."""

    @abstractmethod
    def fit(self, training: Training) -> State:
        """Learn from scratch. The store has at least one rating."""

    @abstractmethod
    def restore(self, training: Training, arrays: Mapping[str, Array]) -> State:
        """Undo `State.arrays`. The arrays are the state's to keep, and `grow` is called next."""

    def migrate(self, layout: int, training: Training, arrays: Arrays) -> Arrays:
        """The arrays of an older `layout` in today's. Only shards need it: they cannot refit."""
        raise ValueError(f"a shard cannot hold the model {self.name}")
