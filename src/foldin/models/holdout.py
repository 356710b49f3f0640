"""Ratings that a fit sets aside, to choose its own settings and to measure its own errors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foldin.data.splits import held_out
from foldin.data.store import EventColumns, Store
from foldin.models.protocol import Training
from foldin.numerics.arrays import F64, I32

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
    def of(cls, training: Training) -> "Holdout":
        store = training.store
        users, items, values, times = store.columns()
        held = held_out(len(store), min(_SHARE, _MOST / max(len(store), 1)), training.seed)
        kept = ~held
        rest = Store(EventColumns(users, items, values, times).take(kept), store.shape)
        return cls(replace(training, store=rest), users[held], items[held], values[held])

    def noise(self, errors: F64) -> float:
        """The deviation of standardised errors, less what the rows' counts account for."""
        squares = errors**2 / variance_factor(self.rest.store, self.users, self.items)
        return float(np.sqrt((squares.sum() + _PRIOR_RATINGS) / (len(errors) + _PRIOR_RATINGS)))


def variance_factor(store: Store, users: I32, items: I32) -> F64:
    """How many times the noise's variance a pair's error has, given how few ratings it has."""
    by_user, by_item = store.arrays.by_user.count[users], store.arrays.by_item.count[items]
    return 1 + 1 / (by_user + _PRIOR_COUNT) + 1 / (by_item + _PRIOR_COUNT)
