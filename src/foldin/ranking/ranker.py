"""Lists, neighbours and explanations, by row number."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import ClassVar

import numpy as np

from foldin.data.dataset import Dataset
from foldin.data.scale import Scale
from foldin.models.baseline.biases import mean_and_deviation
from foldin.models.factors import Factors
from foldin.models.protocol import State, Training
from foldin.numerics.arrays import F64, I32, Array, Arrays, Mask
from foldin.numerics.jit import bind
from foldin.numerics.threads import even_spans
from foldin.ranking.agreement import agreements
from foldin.ranking.catalogue import LIKED, Histories, Tables
from foldin.ranking.fitting import fit_tables
from foldin.ranking.learned import Learned, checked_arrays, first_arrays
from foldin.ranking.search import (
    AFFINITY_ALONE,
    EVERY_ITEM,
    WORST,
    Liking,
    Lists,
    Scratch,
    search,
    weigh,
    weigh_by_chance,
)
from foldin.ranking.similarity import most_similar
from foldin.ranking.widening import widened_lists

Ranked = tuple[list[int], list[float], list[float]]
"""Item rows, their scores, and their unclipped predicted ratings (NaN for clicks)."""

_USERS_A_PIECE = 256
_PLACES_A_BATCH = 1 << 18  # bounds the memory of a batch of lists


class Ranker:
    """Lists hold items that have ratings or details, are not hidden, and are `allowed`."""

    layout: ClassVar[int] = 1
    """Raise this when `arrays` changes: older files are then rebuilt from their ratings."""

    def __init__(self, data: Dataset, training: Training, arrays: Mapping[str, Array]) -> None:
        self._data, self._training = data, training
        self._learned = Learned(data, training, arrays)
        self._unbind()

    @classmethod
    def fit(cls, data: Dataset, training: Training, tune: bool) -> "Ranker":
        store = data.store
        tables = fit_tables(
            Histories.of(store),
            store.pairs_by_user(),
            store.pairs_by_item(),
            *mean_and_deviation(store),
            training.seed,
            training.workers,
            tune,
        )
        return cls.of(data, training, tables)

    @classmethod
    def of(cls, data: Dataset, training: Training, tables: Tables) -> "Ranker":
        """From tables fitted anywhere, on ratings that include those of `data`."""
        tables = _on_scale(tables, data.scale)
        ranker = cls(data, training, first_arrays(tables, training))
        ranker._learned.describe(np.flatnonzero(data.items.details.described).astype(np.int32))
        return ranker

    @classmethod
    def restore(cls, data: Dataset, training: Training, arrays: Mapping[str, Array]) -> "Ranker":
        return cls(data, training, checked_arrays(arrays, training))

    def arrays(self) -> Arrays:
        return self._learned.arrays()

    def grow(self) -> None:
        self._learned.grow()
        self._unbind()

    def learn(self) -> None:
        self._learned.learner()()

    def learner(self) -> Callable[[], object]:
        """`learn` as one compiled call, valid until `grow`."""
        return self._learned.learner()

    def describe(self, users: I32, items: I32) -> None:
        self._learned.describe(items)

    def erase(self, users: I32, items: I32) -> None:
        self._learned.erase(users, items)

    def recommend(
        self,
        state: State | None,
        user: int,
        n: int,
        allowed: Mask | None,
        include_rated: bool,
        recent: I32 | None = None,
    ) -> Ranked:
        n = min(n, self._data.store.shape[1])
        if not n:
            return [], [], []
        factors = state.factors if state else None
        if state and factors is None:
            return _first(self._lists(state, np.array([user], np.int32), n, allowed, include_rated))
        if n != self._bound_n or factors is not self._bound_factors:
            self._bind(state, n)
        self._user[0] = user
        self._search(EVERY_ITEM if allowed is None else allowed, include_rated)
        size, items, scores, ratings = self._found
        if size[0] == n:
            return items.tolist(), scores.tolist(), ratings.tolist()
        return _first(self._list)

    def recommend_for(
        self,
        state: State | None,
        items: I32,
        values: F64,
        n: int,
        allowed: Mask | None,
        include_rated: bool,
    ) -> Ranked:
        n = min(n, self._data.store.shape[1])
        if not n:
            return [], [], []
        visitor = Histories.packed(
            np.array([len(items)], np.int32), items, np.nan_to_num(values, nan=self.liked)
        )
        by_affinity = partial(self._searched, visitor, AFFINITY_ALONE, allowed, include_rated)
        only = np.zeros(1, np.int32)
        if state is None or np.isnan(values).any():
            return _first(by_affinity(only, n))
        predict = state.visit(items, values)
        return _first(
            widened_lists(by_affinity, lambda _, rows: predict(rows), self._levels(state), only, n)
        )

    def recommend_many(
        self, state: State | None, users: I32, n: int, allowed: Mask | None, include_rated: bool
    ) -> tuple[I32, I32, F64, F64]:
        """Each user's list length, then the lists' items, scores and ratings, end to end."""
        n = min(n, self._data.store.shape[1] if allowed is None else int(allowed.sum()))
        sizes, parts = np.zeros(len(users), np.int32), [(np.zeros(0, np.int32), *np.zeros((2, 0)))]
        for first, last in even_spans(len(users), _PLACES_A_BATCH // n + 1) if n else ():
            batch = np.array(users[first:last], np.int32)
            lists = self._lists(state, batch, n, allowed, include_rated)
            sizes[first:last] = lists.size
            listed = np.arange(lists.items.shape[1]) < lists.size[:, None]
            parts.append((lists.items[listed], lists.scores[listed], lists.ratings[listed]))
        items, scores, ratings = map(np.concatenate, zip(*parts, strict=True))
        return sizes, items, scores, ratings

    def similar_items(
        self, item: int, n: int, allowed: Mask | None
    ) -> tuple[list[int], list[float]]:
        learned, catalogue = self._learned, self._learned.catalogue
        ratings = self._data.store.arrays
        eligible = ((catalogue.count > 0) | catalogue.described) & ~catalogue.hidden
        return most_similar(
            item,
            n,
            (eligible if allowed is None else eligible & allowed)[: self._data.store.shape[1]],
            catalogue.vectors,
            catalogue.count,
            self._training.item_features.matrix,
            learned.by_item,
            learned.by_user,
            partial(agreements, ratings.by_item, ratings.by_user, ratings.value),
        )

    def similar_users(self, user: int, n: int) -> tuple[list[int], list[float]]:
        learned, ratings = self._learned, self._data.store.arrays
        eligible = (learned.by_user.count > 0) | self._data.users.details.described
        return most_similar(
            user,
            n,
            eligible[: self._data.store.shape[0]],
            learned.sums.shares,
            learned.by_user.count,
            self._training.user_features.matrix,
            learned.by_user,
            learned.by_item,
            partial(agreements, ratings.by_user, ratings.by_item, ratings.value),
        )

    def explain(
        self, state: State | None, user: int, item: int, n: int, recent: I32 | None = None
    ) -> tuple[Array, F64]:
        """The slots of the user's ratings, and what each adds to the item's score."""
        store, catalogue = self._data.store, self._learned.catalogue
        side = store.arrays.by_user
        slots = side.slot[side.start[user] :][: side.total[user]].astype(np.int64)
        rated, weights = store.arrays.item[slots], np.empty((len(slots), 2), np.float32)
        weigh(catalogue, self._learned.histories, int(user), weights)
        vectors, fitted = catalogue.vectors, catalogue.fitted[rated, None] > 0
        sources = np.where(fitted, catalogue.sources[rated], vectors[rated])
        terms = weights[:, 0] * np.einsum("ij,j->i", sources, vectors[item], dtype=float)
        nearness = catalogue.nearness[rated] * (catalogue.near[rated] == item)
        terms += weights[:, 1] * nearness.sum(axis=1)
        if state:
            rating = state.predict(np.array([user], np.int32), np.array([item], np.int32))
            weigh_by_chance(terms, rating.repeat(len(terms)), *self._levels(state))
        best = np.argsort(-terms, kind="stable")[: min(n, np.count_nonzero(terms > 0))]
        return slots[best], terms[best]

    def personal(self, user: int) -> bool:
        return bool(self._data.store.arrays.by_user.total[user])

    def item_counts(self) -> I32:
        return self._learned.catalogue.count

    def item_vectors(self) -> Array:
        return self._learned.catalogue.vectors

    @property
    def liked(self) -> float:
        """The rating from which an item is liked."""
        return float(self._learned.catalogue.terms[LIKED])

    def _levels(self, state: State) -> tuple[float, float]:
        """`liked`, and the noise around a prediction."""
        return self.liked, float(state.noise)

    def _unbind(self) -> None:
        self._scratch = Scratch.of(self._learned.catalogue)
        self._bound_n = 0
        self._bound_factors: Factors | None = None

    def _bind(self, state: State | None, n: int) -> None:
        """Fix all that stays the same from one `recommend` to the next."""
        learned, liking = self._learned, _liking(state)
        self._user, self._list = np.zeros(1, np.int32), Lists.blank(1, n)
        self._found = self._list.size, *(column[0] for column in self._list[1:])
        leading = (
            learned.catalogue,
            learned.histories,
            liking,
            self._scratch,
            self._user,
            self._list,
        )
        self._search = bind(search, *leading, then=(EVERY_ITEM, False))
        self._bound_n, self._bound_factors = n, state.factors if state else None

    def _lists(
        self, state: State | None, users: I32, n: int, allowed: Mask | None, include_rated: bool
    ) -> Lists:
        histories = self._learned.histories
        searched = partial(self._searched, histories, _liking(state), allowed, include_rated)
        if state and state.factors is None:
            return widened_lists(searched, state.predict, self._levels(state), users, n)
        return searched(users, n)

    def _searched(
        self,
        histories: Histories,
        liking: Liking,
        allowed: Mask | None,
        include_rated: bool,
        users: I32,
        n: int,
    ) -> Lists:
        catalogue = self._learned.catalogue
        lists = Lists.blank(len(users), min(n, len(catalogue.count)))
        mask = EVERY_ITEM if allowed is None else allowed

        def fill(first: int, last: int) -> None:
            scratch = Scratch.of(catalogue) if first else self._scratch
            part = lists.rows(slice(first, last))
            search(
                catalogue, histories, liking, scratch, users[first:last], part, mask, include_rated
            )

        self._training.workers.over(fill, even_spans(len(users), _USERS_A_PIECE))
        return lists


def _on_scale(tables: Tables, scale: Scale) -> Tables:
    """Ratings in the scale's top third count as liked, and its lowest as a full dislike."""
    if not scale.known or tables.mean <= scale.low:
        return tables
    top_third = scale.high - (scale.high - scale.low) / 3
    liked = min(tables.mean, max(top_third, tables.mean - tables.deviation / 2))
    return tables._replace(mean=liked, deviation=min(tables.deviation, (liked - scale.low) / WORST))


def _liking(state: State | None) -> Liking:
    if state is None or state.factors is None:
        return AFFINITY_ALONE
    return Liking(state.factors, float(state.noise))


def _first(lists: Lists) -> Ranked:
    size = lists.size[0]
    return (
        lists.items[0, :size].tolist(),
        lists.scores[0, :size].tolist(),
        lists.ratings[0, :size].tolist(),
    )
