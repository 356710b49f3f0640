"""The item side of ranking: what a fit learns, and the live form that kernels search."""

from typing import NamedTuple

import numpy as np

from foldin.data.store import Store
from foldin.numerics.arrays import F32, F64, I32, I64, U32, Mask, zeros
from foldin.numerics.jit import kernel
from foldin.numerics.lanes import lane_starts, load, splat, total

BLOCK = 32  # items that share one bound in the search

# Places in `Catalogue.terms`. Ratings from LIKED up count as liked. The last three count ratings:
# all, those of the items that the fit saw, and those at the fit.
LIKED, DEVIATION, POPULARITY, NEIGHBOURS, TOTAL, OF_FITTED, AT_FIT = range(7)


class Histories(NamedTuple):
    """Whom to rank for. Row r gave `item[at]` the rating `value[slot[at]]`, from `start[r]` on."""

    start: I64
    count: I32  # type: ignore[assignment]  # hides tuple.count
    item: I32
    slot: U32
    value: F64

    @classmethod
    def of(cls, store: Store) -> "Histories":
        lists = store.arrays.by_user
        return cls(lists.start, lists.total, lists.other, lists.slot, store.arrays.value)

    @classmethod
    def packed(cls, count: I32, items: I32, values: F64) -> "Histories":
        """Rows that lie end to end."""
        start = np.cumsum(count, dtype=np.int64) - count
        slots = np.arange(len(items), dtype=np.uint32)
        return cls(start, count, np.array(items, np.int32), slots, np.array(values, np.float64))


class Mix(NamedTuple):
    """How affinity is put together. The low-rank part has the weight 1."""

    rank: int
    neighbours: float
    popularity: float


class Tables(NamedTuple):
    """All that a fit learns. With any store of the same items, it makes a `Ranker`."""

    count: I32  # type: ignore[assignment]  # each item's ratings, in the whole fit
    vectors: F32
    squares: F32  # the squared singular value behind each column of `vectors`, or zero
    near: I32  # each item's neighbours; no columns where they have no weight
    nearness: F32  # zero marks an empty place
    mix: Mix
    mean: float
    deviation: float

    def sources(self) -> F32:
        root = np.sqrt(self.count + 1, dtype=np.float32)[:, None]
        return np.divide(self.vectors, root, out=zeros(self.vectors.shape, np.float32))

    def terms(self) -> F64:
        ratings = self.count.sum(dtype=np.float64)
        popularity = self.mix.popularity * (ratings + 1) / (self.count.max(initial=0) + 1)
        # The count of a typical rating's item, at which a vote for neighbours has its full weight.
        typical = np.square(self.count, dtype=np.float64).sum() / max(ratings, 1)
        neighbours = self.mix.neighbours * typical**0.25
        return np.array([self.mean, self.deviation, popularity, neighbours, *[ratings] * 3])


class Bounds(NamedTuple):
    """What lets the search skip items. No result depends on it, so it is never saved."""

    order: I32  # the items, by falling length of their vectors when this was built
    place: I32  # where each item is in `order`
    block_norm: F32  # at least the largest in each block of `order`
    block_count: I32

    @classmethod
    def of(cls, vectors: F32, count: I32) -> "Bounds":
        norm = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        order = np.argsort(-norm).astype(np.int32)
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        edges = np.arange(0, len(order), BLOCK)
        return cls(order, place, *(np.maximum.reduceat(x[order], edges) for x in (norm, count)))


class Catalogue(NamedTuple):
    vectors: F32  # what an item is scored by; they follow each change
    sources: F32  # what a rating of an item adds to a user's taste; fixed at the fit
    fitted: I32  # each item's ratings at the fit
    count: I32  # type: ignore[assignment]  # hides tuple.count
    assumed: F32  # how many ratings the guess from an item's details stands for
    near: I32
    nearness: F32
    terms: F64
    described: Mask
    hidden: Mask
    bounds: Bounds

    @classmethod
    def of(cls, tables: Tables) -> "Catalogue":
        """The rated items alone, none of them hidden."""
        size = len(tables.count)
        return cls(
            tables.vectors,
            tables.sources(),
            tables.count,
            tables.count,
            zeros((size,), np.float32),
            tables.near,
            tables.nearness,
            tables.terms(),
            np.zeros(size, np.bool_),
            np.zeros(size, np.bool_),
            Bounds.of(tables.vectors, tables.count),
        )


@kernel(inline=True)
def growth(terms: F64) -> float:
    """Vectors are sums over raters, so they have all grown by about this much since the fit."""
    return max((terms[OF_FITTED] + 1) / (terms[AT_FIT] + 1), 1.0)


@kernel(inline=True)
def length(table: F32, row: int) -> float:
    sums = splat(0.0)
    for lane in lane_starts(table.shape[1]):
        sums += load(table, (row, lane)) * load(table, (row, lane))
    return np.sqrt(total(sums))  # type: ignore[no-any-return]
