"""Ratings that a fit sets aside, to choose its own settings and to measure its own errors."""

from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from foldin.data.splits import held_out
from foldin.data.store import EventColumns, Store
from foldin.models.protocol import State, Training
from foldin.numerics.arrays import F64, I32, grown

_SHARE, _MOST = 0.1, 20_000  # enough to tell settings apart, and quick to predict
_PRIOR_COUNT = 3  # a row with no ratings adds a third of the noise's variance
_PRIOR_RATINGS = 5  # with few held ratings, the noise stays near the ratings' own deviation


class Holdout(NamedTuple):
    """A random tenth of the ratings, and `rest`, which holds the others in the same rows."""

    rest: Training
    users: I32
    items: I32
    values: F64

    @classmethod
    def of(cls, training: Training) -> Holdout:
        store = training.store
        users, items, values, times = store.columns()
        held = held_out(len(store), min(_SHARE, _MOST / max(len(store), 1)), training.seed)
        kept = ~held
        rest = Store(EventColumns(users, items, values, times).take(kept), store.shape)
        features = copy(training.user_features), copy(training.item_features)
        for side, rows in zip(features, rest.capacity, strict=False):
            side.matrix = grown(side.matrix[:rows], rows)
        trial = Training(rest, *features, training.seed, training.workers)
        return cls(trial, users[held], items[held], values[held])

    def noise(self, errors: F64) -> float:
        """The deviation of standardised errors, less what the rows' counts account for."""
        log = self.rest.store.arrays
        squares = errors**2 / _excess(log.by_user.count[self.users], log.by_item.count[self.items])
        return float(np.sqrt((squares.sum() + _PRIOR_RATINGS) / (len(errors) + _PRIOR_RATINGS)))


class HeldOutState(State):
    """A state whose `noise` is from `Holdout.noise`, and whose variances follow from it."""

    training: Training

    def pair_variance(self) -> Callable[[int, int], float]:
        log, variance = self.training.store.arrays, self.noise**2
        users, items = log.by_user.count.item, log.by_item.count.item
        return lambda user, item: variance * _excess(users(user), items(item))


def _excess(user_counts: Any, item_counts: Any) -> Any:
    """How many times the noise's variance a pair's error has, given how few ratings it has."""
    return 1 + 1 / (user_counts + _PRIOR_COUNT) + 1 / (item_counts + _PRIOR_COUNT)
