"""A model's errors on real ratings."""

from functools import cache
from typing import NamedTuple

import numpy as np

from foldin import Recommender
from foldin.evaluation.contender import ids_of
from foldin.evaluation.reproduction.shared import predicted
from foldin.evaluation.splitting import in_time_order
from tests.real_data import fold


class Errors(NamedTuple):
    mae: float
    rmse: float
    coverage: float  # of the 90% intervals


def fitted(model, train, items=None):
    return Recommender(model, threads=1, auto_refresh=False, tune_lists=False).fit(train, items)


def errors(model, train, test):
    return _errors(fitted(model, train), test)


@cache
def five_folds(folder, model):
    """The mean over the folds of MovieLens 100K."""
    return Errors(*np.mean([errors(model, *fold(folder, "ml-100k", k)) for k in range(5)], axis=0))


def first_rows(table, side, size):
    """Which ratings belong to the `size` earliest "users" or "items"."""
    column = getattr(table, side)
    earliest = np.full(len(column.distinct), np.inf)
    np.minimum.at(earliest, column.codes, table.times)
    return np.isin(column.codes, np.argsort(earliest, kind="stable")[:size])


def streamed(model, train, first_part, test, batch=None):
    """Fit the ratings that `first_part` marks, and add the rest in time order."""
    recommender = fitted(model, train.take(first_part))
    rest = in_time_order(train.take(~first_part))
    for first in range(0, len(rest), batch or len(rest)):
        recommender.update(rest.take(slice(first, first + (batch or len(rest)))))
    return _errors(recommender, test)


def _errors(recommender, test):
    misses = np.abs(predicted(recommender, test) - test.values)
    some = test.take(slice(None, None, max(len(test) // 2000, 1)))  # intervals come one at a time
    pairs = ids_of(some.users).tolist(), ids_of(some.items).tolist()
    low, high = np.transpose(list(map(recommender.predict_interval, *pairs, strict=True)))
    inside = (low <= some.values) & (some.values <= high)
    return Errors(misses.mean(), np.sqrt(np.mean(misses**2)), inside.mean())
