"""A model's errors on real ratings, with no ranking fitted beside it."""

from functools import cache
from typing import NamedTuple

import numpy as np

from foldin.data.dataset import Contents
from foldin.evaluation.predictor import Predictor
from foldin.evaluation.splitting import in_time_order
from tests.real_data import fold


class Errors(NamedTuple):
    mae: float
    rmse: float
    coverage: float  # of the 90% intervals


def errors(model, train, test):
    return _errors(Predictor.fit(model, Contents(train), threads=1), test)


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


def streamed(model, train, fitted, test, batch=None):
    """Fit the ratings that `fitted` marks, and add the rest in time order."""
    predictor = Predictor.fit(model, Contents(train.take(fitted)), threads=1)
    rest = in_time_order(train.take(~fitted))
    for first in range(0, len(rest), batch or len(rest)):
        predictor.update(rest.take(slice(first, first + (batch or len(rest)))))
    return _errors(predictor, test)


def _errors(predictor, test):
    misses = np.abs(predictor.predict(test) - test.values)
    users, items = (
        side.ids.find_many(column.distinct)[column.codes]
        for side, column in ((predictor.data.users, test.users), (predictor.data.items, test.items))
    )
    inside = misses <= 1.645 * np.sqrt(predictor.state.variance(users, items))
    return Errors(misses.mean(), np.sqrt(np.mean(misses**2)), inside.mean())
