"""What ranking has learned, kept in step with the dataset."""

from collections.abc import Callable, Mapping

import numpy as np

from foldin.data.dataset import Dataset
from foldin.data.saved import checked
from foldin.models.protocol import Training
from foldin.numerics.arrays import F32, I32, Array, Arrays, grown, zeros
from foldin.numerics.jit import bind
from foldin.numerics.lanes import padded
from foldin.numerics.packing import pack
from foldin.numerics.sparse import Rows, product
from foldin.ranking import streaming
from foldin.ranking.catalogue import (
    AT_FIT,
    BLOCK,
    DEVIATION,
    OF_FITTED,
    TOTAL,
    Bounds,
    Catalogue,
    Histories,
    Tables,
    growth,
)
from foldin.ranking.neighbours import Walk, withdraw
from foldin.ranking.streaming import Sums

_BY_USER = ("shares", "user_news")
_BY_ITEM = ("vectors", "count", "assumed", "near", "nearness", "sources", "fitted", "item_news")
_RIDGE = 1.0
_CHUNK = 1 << 16


def first_arrays(tables: Tables, training: Training) -> Arrays:
    """What `Learned` starts from. The store may hold only some of the users behind `tables`."""
    store, items, squares = training.store, training.store.shape[1], tables.squares[None]
    count, vectors = grown(tables.count, items), grown(tables.vectors, items)
    sources = grown(tables.sources(), items)
    inverse = np.divide(1, squares, out=np.zeros_like(squares), where=squares > 0)
    shares = product(store.pairs_by_user(), sources, training.workers)
    shares *= inverse
    shares /= (store.pairs_by_user().count + 1).astype(np.float32)[:, None]
    return {
        "vectors": vectors.copy(),
        "count": count.copy(),
        "assumed": np.zeros(items, np.float32),
        "near": tables.near.copy(),
        "nearness": tables.nearness.copy(),
        "sources": sources,
        "inverse": inverse,
        "fitted": count.copy(),
        "item_news": np.zeros(items, np.int32),
        "shares": shares,
        "user_news": np.zeros(len(shares), np.int32),
        "terms": tables.terms(),
        "guess": _regression(training.item_features.matrix[:items], vectors, count),
    }


def checked_arrays(arrays: Mapping[str, Array], training: Training) -> Arrays:
    """Saved arrays, or a ValueError: the kernels trust their shapes and indexes."""
    users, items = training.store.shape
    width = padded(checked(arrays, "vectors", np.float32, items, None).shape[1])
    nearest = checked(arrays, "near", np.int32, items, None, within=(0, items)).shape[1]
    for name, rows in (("vectors", items), ("sources", items), ("inverse", 1), ("shares", users)):
        checked(arrays, name, np.float32, rows, width)
    for name in ("count", "fitted", "item_news", "user_news"):
        checked(arrays, name, np.int32, users if name in _BY_USER else items, within=(0, 2**31))
    checked(arrays, "assumed", np.float32, items, within=(0, np.inf))
    checked(arrays, "nearness", np.float32, items, nearest, within=(0, np.inf))
    checked(arrays, "guess", np.float32, training.item_features.width, width + 1)
    if not checked(arrays, "terms", np.float64, AT_FIT + 1)[DEVIATION] > 0:
        raise ValueError("the ratings' deviation is not above zero")
    return dict(arrays)


def _regression(features: F32, vectors: F32, count: I32) -> F32:
    """Ridge weights from an item's features to its vector and, last, its count of ratings."""
    width = features.shape[1]
    gram, moments = _RIDGE * np.eye(width), np.zeros((width, vectors.shape[1] + 1))
    for first in range(0, len(features) if width else 0, _CHUNK):
        part = slice(first, first + _CHUNK)
        inputs = features[part].astype(np.float64)
        gram += inputs.T @ inputs
        moments += inputs.T @ np.column_stack([vectors[part], count[part]])
    return np.linalg.solve(gram, moments).astype(np.float32)


class Learned:
    catalogue: Catalogue
    sums: Sums
    histories: Histories
    by_user: Rows
    by_item: Rows

    def __init__(self, data: Dataset, training: Training, arrays: Mapping[str, Array]) -> None:
        self._data, self._training, self._arrays = data, training, dict(arrays)
        self.grow()

    def arrays(self) -> Arrays:
        users, items = self._data.store.shape
        sizes = dict.fromkeys(_BY_USER, users) | dict.fromkeys(_BY_ITEM, items)
        return {name: array[: sizes.get(name)] for name, array in self._arrays.items()}

    def grow(self) -> None:
        store, held, items = self._data.store, self._arrays, self._data.items
        for names, rows in zip((_BY_USER, _BY_ITEM), store.capacity, strict=False):
            for name in names:
                held[name] = grown(held[name], rows)
        self.catalogue = Catalogue(
            **{name: held[name] for name in Catalogue._fields if name in held},
            described=items.details.described,
            hidden=items.hidden,
            bounds=Bounds.of(held["vectors"], held["count"]),
        )
        self.sums = Sums(*(held[name] for name in Sums._fields))
        self.histories = Histories.of(store)
        self.by_user, self.by_item = (
            Rows(lists.start, lists.total, lists.other, np.zeros(0, np.float32))
            for lists in (store.arrays.by_user, store.arrays.by_item)
        )
        self._learner: Callable[[], object] | None = None

    def learner(self) -> Callable[[], object]:
        if self._learner is None:
            ratings, catalogue = self._data.store.arrays, self.catalogue
            walk = Walk.of(self.by_item, self.by_user, catalogue.count)
            step = zeros((1, catalogue.vectors.shape[1]), np.float32)
            self._learner = bind(
                streaming.learn_with_neighbours if catalogue.near.size else streaming.learn_vectors,
                pack(ratings.edits, ratings.tally, catalogue, self.sums, walk, step),
            )
        return self._learner

    def describe(self, items: I32) -> None:
        """Start each item that the fit saw no rating of from a guess by its details."""
        catalogue, weights = self.catalogue, self._arrays["guess"]
        items = items[catalogue.fitted[items] == 0]
        if not len(items) or not len(weights):
            return
        guess = np.einsum("ij,jk->ik", self._training.item_features.matrix[items], weights)
        guess *= np.float32(growth(catalogue.terms))
        raters = self.by_item._replace(
            start=self.by_item.start[items], count=self.by_item.count[items]
        )
        vectors = guess[:, :-1] + product(raters, self.sums.shares, self._training.workers)
        catalogue.vectors[items] = vectors
        catalogue.assumed[items] = np.where(guess.any(axis=1), guess[:, -1].clip(min=1), 0)
        bounds = catalogue.bounds
        np.maximum.at(
            bounds.block_norm, bounds.place[items] // BLOCK, np.linalg.norm(vectors, axis=1)
        )

    def erase(self, users: I32, items: I32) -> None:
        catalogue = self.catalogue
        # In a shard, other users' ratings of these items are still counted.
        catalogue.terms[TOTAL] -= catalogue.count[items].sum()
        catalogue.terms[OF_FITTED] -= catalogue.count[items[catalogue.fitted[items] > 0]].sum()
        for names, rows in ((_BY_USER, users), (_BY_ITEM, items)):
            for name in names:
                self._arrays[name][rows] = 0
        for item in items:
            listing = (catalogue.near == item) & (catalogue.nearness > 0)
            for other in np.nonzero(listing)[0].astype(np.int32):
                withdraw(catalogue.near, catalogue.nearness, other, item)
