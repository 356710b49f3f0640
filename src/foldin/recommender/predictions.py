"""Predicted ratings."""

from collections.abc import Iterable
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from foldin.data.ids import Id
from foldin.data.values import clean_number
from foldin.errors import InputError
from foldin.numerics.arrays import F64
from foldin.recommender.arguments import id_values
from foldin.recommender.base import Part


class Predictions(Part):
    def predict(self, user: Id, item: Id) -> float:
        """The rating that `user` would give `item`. For an unknown one, from what is known."""
        writer = self._writer
        with writer.glance():
            return writer.engine.predict(user, item)

    def predict_many(self, users: Iterable[Any], items: Iterable[Any]) -> F64:
        """A prediction for each pair: `users[k]` with `items[k]`."""
        users, items = id_values(users), id_values(items)
        with self._writer.reading() as engine:
            user_rows = engine.data.users.ids.find_many(users)
            item_rows = engine.data.items.ids.find_many(items)
            if len(user_rows) != len(item_rows):
                raise InputError(
                    f"There are {len(user_rows)} users and {len(item_rows)} items: "
                    "give one of each for every pair."
                )
            state = engine.rating_state()
            ratings = state.predict(user_rows, item_rows) if state else np.zeros(len(user_rows))
            return ratings.clip(*engine.bounds, out=ratings)

    def predict_interval(self, user: Id, item: Id, level: float = 0.9) -> tuple[float, float]:
        """(low, high), which holds the real rating with probability `level`."""
        deviations = _deviations(level if type(level) is float else clean_number(level, "level", 2))
        writer = self._writer
        with writer.glance():
            engine = writer.engine
            data, rating, state = engine.data, engine.predict(user, item), engine.state
            if state is None:
                return data.declared or engine.bounds
            reach = deviations * engine.variance(user, item) ** 0.5
            low, high = engine.bounds
        return max(rating - reach, low), min(rating + reach, high)


@lru_cache(16)
def _deviations(level: float) -> float:
    if not 0 < (1 + level) / 2 - 0.5 < 0.5:
        raise InputError(f"The level must lie between 0 and 1, such as 0.9, not {level:g}.")
    return NormalDist().inv_cdf((1 + level) / 2)
