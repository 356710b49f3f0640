"""Lists, neighbours and explanations, by row number."""

import math
import threading
from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np

from foldin.data.dataset import Dataset
from foldin.models.protocol import State, Training
from foldin.numerics.arrays import F32, F64, I32, I64, Array, Arrays, Mask
from foldin.numerics.threads import even_spans
from foldin.ranking import audience, explanations, shelves
from foldin.ranking.fit import fit_tables, migrated_tables, shard_tables
from foldin.ranking.network import TREND, WEIGHTS
from foldin.ranking.products import BLOCK
from foldin.ranking.scores import NO_FILTER, Lists, Predict, Searcher
from foldin.ranking.similarity import Compared, Similarity, detail_codes
from foldin.ranking.state.lowrank import SHARE_GRAINS
from foldin.ranking.state.tables import Tables, checked_arrays
from foldin.ranking.state.trends import RATES

Ranked = tuple[list[int], list[float], list[float]]
"""Item rows, their scores, and their unclipped predicted ratings (NaN with no ratings)."""

_FEW_ALLOWED = 2_048  # fewer, and under one a block, are sooner scored than found in the blocks
_PLACES_A_PIECE = 2560  # of a batch: a few milliseconds, which pays for handing it to a thread
_NO_ITEMS = np.zeros(0, np.int32)


class _Scratch(threading.local):
    """Reads run side by side, so each thread has its own. All is made on first use."""

    def __init__(self) -> None:
        self.searchers: dict[bool, Searcher] = {}
        self.similarities: dict[str, Similarity] = {}


class Ranker:
    """Lists hold items that have events or details, are not hidden, and are `allowed`.

    A list of n is the start of any longer one. Scores are positive, and fall along it.
    """

    layout: ClassVar[int] = 2
    """Raise this when `arrays` changes: older files are then rebuilt from their events."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self._data, self._scratch = tables, tables.data, _Scratch()
        self._codes: dict[str, Array] = {}

    @classmethod
    def fit(cls, data: Dataset, training: Training, tune: bool) -> Ranker:
        return cls(fit_tables(data, training, tune))

    @classmethod
    def restore(cls, data: Dataset, training: Training, arrays: Mapping[str, Array]) -> Ranker:
        return cls(Tables(data, training, checked_arrays(arrays, training)))

    @classmethod
    def of(
        cls,
        data: Dataset,
        training: Training,
        shared: Mapping[str, Array],
        places: Array | None = None,
    ) -> Ranker:
        """For some users, from the `shared` of a ranker that has the same item rows.

        `places` says, from 1 on, where each slot's event stands in that ranker's log.
        """
        return cls(shard_tables(data, training, shared, places))

    @classmethod
    def migrate(cls, data: Dataset, training: Training, old: Mapping[str, Array]) -> Ranker:
        """From a shard of layout 1, whose few users could not give the catalogue's tables again."""
        return cls.restore(data, training, migrated_tables(data, training, old).arrays())

    def arrays(self) -> Arrays:
        return self._tables.arrays()

    def shared(self) -> Arrays:
        """The item side of `arrays`."""
        return self._tables.shared()

    def grow(self) -> None:
        self._scratch, self._codes = _Scratch(), {}
        self._tables.grow()

    def learner(self) -> Callable[[], object]:
        """Learns the store's last write. It cannot fail, and is valid until `grow`."""
        return self._tables.learner

    def describe(self, users: I32, items: I32) -> None:
        self._tables.describe(items)
        self._recode(users=users, items=items)

    def erase(self, users: I32, items: I32) -> None:
        self._tables.erase(users, items)
        self._recode(users=users, items=items)

    def personal(self, user: int) -> bool:
        """Whether her lists are her own: by her events, or by her details."""
        features = self._tables.training.user_features.matrix
        return bool(self._tables.by_user.count[user] or features[user].any())

    def recommend(
        self,
        state: State | None,
        user: int,
        n: int,
        allowed: Mask | None,
        include_rated: bool,
        recent: I32 | None = None,
    ) -> Ranked:
        """`recent` items count as her latest, the last of them as the very latest."""
        searcher = self._searcher(state, allowed, include_rated)
        if recent is not None:
            searcher.give(recent, np.nan)
        return self._list(searcher, user, n, allowed, _predict(state))

    def recommend_for(
        self,
        state: State | None,
        items: I32,
        values: F64,
        n: int,
        allowed: Mask | None,
        include_rated: bool,
    ) -> Ranked:
        """For a visitor with these items, oldest first. A value of NaN is a click."""
        searcher, predict = self._searcher(state, allowed, include_rated), None
        searcher.give(items, values)
        if state:
            if math.isnan(sum(values.tolist())):  # far quicker than NumPy, for a few
                items, values = items[values == values], values[values == values]
            visitor = state.visit(items, values)
            predict = lambda _, rows: visitor(rows)  # noqa: E731
        return self._list(searcher, self._data.store.shape[0], n, allowed, predict)

    def recommend_again(
        self,
        state: State | None,
        user: int,
        n: int,
        allowed: Mask | None,
        recent: I32 | None = None,
    ) -> Ranked:
        searcher = self._searcher(state, None, True, by_order=False)
        searcher.confine(
            *shelves.habits(self._tables, user, _NO_ITEMS if recent is None else recent)
        )
        return self._list(searcher, user, n, allowed, _predict(state), np.zeros(WEIGHTS))

    def trending(self, state: State | None, n: int, allowed: Mask | None) -> Ranked:
        searcher, mixture = self._searcher(state, allowed, False, by_order=False), np.zeros(WEIGHTS)
        mixture[TREND : TREND + RATES] = shelves.trending_weights(self._tables)
        return self._list(searcher, self._data.store.shape[0], n, allowed, _predict(state), mixture)

    def recommend_many(
        self, state: State | None, users: I32, n: int, allowed: Mask | None, include_rated: bool
    ) -> tuple[I32, I32, F64, F64]:
        """Each user's list length, then the lists' items, scores and ratings, end to end."""
        n, mask = min(n, self._data.store.shape[1]), NO_FILTER if allowed is None else allowed

        def ranked(first: int, last: int) -> Lists:
            searcher, mixture = (
                self._searcher(state, allowed, include_rated),
                self._tables["mixture"],
            )
            return searcher.lists(users[first:last], n, mask, mixture, _predict(state)).lists

        spans = even_spans(len(users), _PLACES_A_PIECE // max(n, 10) + 1)
        return Lists.joined(self._tables.training.workers.over(ranked, spans), n)

    def similar_items(
        self, item: int, n: int, allowed: Mask | None
    ) -> tuple[list[int], list[float]]:
        return self._similar("items", item, n, NO_FILTER if allowed is None else allowed)

    def similar_items_many(self, items: I32, n: int, allowed: Mask | None) -> tuple[I32, I32, F64]:
        """Each item's list length, then the lists' items and scores, end to end."""
        lists = [self.similar_items(item, n, allowed) for item in items.tolist()]
        rows, scores = ([x for each in lists for x in each[k]] for k in range(2))
        sizes = np.array([len(each[0]) for each in lists], np.int32)
        return sizes, np.array(rows, np.int32), np.array(scores, np.float64)

    def similar_users(self, user: int, n: int) -> tuple[list[int], list[float]]:
        return self._similar("users", user, n, NO_FILTER)

    def audience(
        self, item: int, n: int, allowed: Mask | None, include_rated: bool
    ) -> tuple[list[int], list[float]]:
        users, scores = audience.likely_users(self._tables, item, n, allowed, include_rated)
        return users.tolist(), scores.tolist()

    def explain(
        self, state: State | None, user: int, item: int, n: int, recent: I32 | None = None
    ) -> tuple[I64, F64]:
        """Her weightiest events, by slot or −1 − k for `recent[k]`, and what each adds."""
        searcher, recent = (
            self._searcher(state, None, True),
            _NO_ITEMS if recent is None else recent,
        )
        searcher.give(recent, np.nan)
        n = min(n, self._data.store.shape[1])
        return explanations.reasons(searcher, self._tables, state, user, item, n, recent)

    def item_counts(self) -> I32:
        return self._tables["count"]

    def item_vectors(self) -> F32:
        return self._tables["vectors"]

    def user_vectors(self, users: I64 | slice = slice(None)) -> F32:
        """Their products with `item_vectors` are the low-rank part of affinity."""
        shares = self._tables.shares(users)
        return np.einsum("ij,jk->ik", shares, audience.taste_map(self._tables))  # type: ignore[no-any-return]

    def _searcher(
        self, state: State | None, allowed: Mask | None, include_rated: bool, by_order: bool = True
    ) -> Searcher:
        """This thread's, with a fresh request."""
        searchers, ordered = self._scratch.searchers, by_order and self._tables.ordered
        if ordered not in searchers:
            searchers[ordered] = Searcher(self._tables, ordered=ordered)
        searcher = searchers[ordered]
        searcher.reset(state, include_rated)
        if allowed is not None and np.count_nonzero(allowed) <= min(
            _FEW_ALLOWED, self._data.store.shape[1] // BLOCK
        ):
            searcher.confine(np.flatnonzero(allowed).astype(np.int32))
        return searcher

    def _list(
        self,
        searcher: Searcher,
        user: int,
        n: int,
        allowed: Mask | None,
        predict: Predict,
        mixture: F64 | None = None,
    ) -> Ranked:
        mixture = self._tables["mixture"] if mixture is None else mixture
        done = searcher.lists(
            int(user), n, NO_FILTER if allowed is None else allowed, mixture, predict
        )
        items, scores, ratings = done.first
        if n == done.longest == len(items):
            return items.tolist(), scores.tolist(), ratings.tolist()
        size = min(n, done.longest)
        return items[:size].tolist(), scores[:size].tolist(), ratings[:size].tolist()

    def _similar(self, side: str, row: int, n: int, allowed: Mask) -> tuple[list[int], list[float]]:
        made, size = self._scratch.similarities, self._data.store.shape[side == "items"]
        if side not in made:
            made[side] = self._similarity(side)
        return made[side].most_like(int(row), min(n, size), size, allowed) if n else ([], [])

    def _similarity(self, side: str) -> Similarity:
        tables, log, rows = self._tables, self._data.store.arrays, getattr(self._data, side)
        features, codes, sketch = self._features(side), self._codes, None
        lengths = np.full(len(tables["shares"]), SHARE_GRAINS, np.float32)
        held = tables["shares"], lengths, log.by_user.total
        indexes = log.by_user, log.by_item
        if side == "items":
            held = tables["vectors"], tables["lengths"], tables["count"]
            indexes, sketch = indexes[::-1], tables.sketch

        def coded() -> Array:
            if side not in codes:
                codes[side] = detail_codes(features)
            return codes[side]

        compared = Compared(
            *held, features, rows.details.described, rows.hidden, *indexes, log.value
        )
        return Similarity(compared, tables[f"prominent_{side}"], sketch, coded)

    def _features(self, side: str) -> F32:
        training = self._tables.training
        return (training.item_features if side == "items" else training.user_features).matrix

    def _recode(self, **sides: I32) -> None:
        for side, codes in self._codes.items():
            codes[sides[side]] = detail_codes(self._features(side)[sides[side]])


def _predict(state: State | None) -> Predict:
    return (state.factors or state.predict) if state else None
