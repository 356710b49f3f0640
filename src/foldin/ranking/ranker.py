"""Ranking by popularity."""

from collections.abc import Callable, Mapping

import numpy as np

from foldin.data.dataset import Dataset
from foldin.models.protocol import State, Training
from foldin.numerics.arrays import F64, I32, Array, Arrays, Mask

Ranked = tuple[list[int], list[float], list[float]]
"""Item rows, their scores, and their unclipped predicted ratings (NaN for clicks)."""


class Ranker:
    """Lists hold items that have ratings or details, are not hidden, and are `allowed`."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    @classmethod
    def fit(cls, data: Dataset, training: Training) -> "Ranker":
        return cls(data)

    @classmethod
    def restore(cls, data: Dataset, training: Training, arrays: Mapping[str, Array]) -> "Ranker":
        return cls(data)

    def arrays(self) -> Arrays:
        return {}

    def grow(self) -> None:
        pass

    def learn(self) -> None:
        pass

    def learner(self) -> Callable[[], object]:
        return int

    def describe(self, users: I32, items: I32) -> None:
        pass

    def erase(self, users: I32, items: I32) -> None:
        pass

    def recommend(
        self, state: State | None, user: int, n: int, allowed: Mask | None, include_rated: bool
    ) -> Ranked:
        ratings = self._data.store.arrays
        rated = ratings.item[self._data.store.slots_of_user(user)]
        items = self._popular(n, allowed, rated[:0] if include_rated else rated)
        users = np.full(len(items), user, np.int32)
        predicted = state.predict(users, items) if state else np.full(len(items), np.nan)
        return items.tolist(), (ratings.by_item.count[items] * 1.0).tolist(), predicted.tolist()

    def recommend_for(
        self,
        state: State | None,
        items: I32,
        values: F64,
        n: int,
        allowed: Mask | None,
        include_rated: bool,
    ) -> Ranked:
        best = self._popular(n, allowed, items[:0] if include_rated else items)
        predicted = state.visit(items, values)(best) if state else np.full(len(best), np.nan)
        counts = self._data.store.arrays.by_item.count
        return best.tolist(), (counts[best] * 1.0).tolist(), predicted.tolist()

    def recommend_many(
        self, state: State | None, users: I32, n: int, allowed: Mask | None, include_rated: bool
    ) -> tuple[I32, I32, F64, F64]:
        """Each user's list length, then the lists' items, scores and ratings, end to end."""
        lists = [self.recommend(state, u, n, allowed, include_rated) for u in users.tolist()]
        items, scores, ratings = (np.array([x for r in lists for x in r[k]]) for k in range(3))
        return (
            np.array([len(r[0]) for r in lists], np.int32),
            items.astype(np.int32),
            scores,
            ratings,
        )

    def similar_items(
        self, item: int, n: int, allowed: Mask | None
    ) -> tuple[list[int], list[float]]:
        items = self._popular(n, allowed, np.array([item], np.int32))
        return items.tolist(), [0.0] * len(items)

    def similar_users(self, user: int, n: int) -> tuple[list[int], list[float]]:
        return [], []

    def explain(self, state: State | None, user: int, item: int) -> tuple[Array, F64]:
        """The slots of the user's ratings, and what each adds to the item's score."""
        slots = self._data.store.slots_of_user(user)
        return slots, np.zeros(len(slots))

    def _popular(self, n: int, allowed: Mask | None, skipped: I32) -> I32:
        counts, items = self._data.store.arrays.by_item.count, self._data.items
        listed = ((counts > 0) | items.details.described) & ~items.hidden
        listed[skipped] = False
        rows = np.flatnonzero(listed if allowed is None else listed & allowed)
        return rows[np.argsort(-counts[rows], kind="stable")[:n]].astype(np.int32)
