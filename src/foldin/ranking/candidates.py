"""The items worth scoring: the exact best by a mixture of her taste, trends and partners.

A dot product is at most the product of two lengths, so most items are ruled out by a bound, a
block at a time. Filters apply here, before anything is cut.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from foldin.numerics.arrays import F32, F64, I32, I64, Array, Mask
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import LANES, load, splat, store
from foldin.ranking.network import (
    FOLLOWS_LATEST,
    FOLLOWS_RECENT,
    NEIGHBOURS,
    PRECEDES_RECENT,
    REPEAT,
)
from foldin.ranking.products import BLOCK, blank_products, multiply
from foldin.ranking.profile import FADING, OWN_ITEMS, SEARCHED, TAKEN, Profile
from foldin.ranking.selection import keep_best, key_of, score_of
from foldin.ranking.state.bounds import Bounds
from foldin.ranking.state.lowrank import length
from foldin.ranking.state.neighbours import Neighbours
from foldin.ranking.state.transitions import FOLLOWS, MASK, PRECEDES, START, Transitions
from foldin.ranking.state.trends import OVERALL, RATES

FREE, REACHED, BARRED = range(3)
FLOOR = 1e-3  # of an item's trend term: the least score, which keeps the tail in order
_SLACK = 1.0001  # for rounding in the bounds

ROWS = 20  # her latest items, whose transitions are read
LATEST = (0.45 * 0.55 ** np.arange(ROWS)).astype(np.float32)  # weights that sum to about 1
RECENT = (0.114 * 0.9 ** np.arange(ROWS)).astype(np.float32)
SHRINKAGE = 5  # added to a row's total, so that a rare item's few partners get no large shares
_SPREAD_ROWS = 6  # the earlier rows bring few new candidates


class Listable(NamedTuple):
    vectors: F32
    lengths: F32
    count: I32  # type: ignore[assignment]  # hides tuple.count
    rates: F32
    described: Mask
    hidden: Mask
    bounds: Bounds


class Search(NamedTuple):
    extra: F32  # by item, what her partners add; zero between calls
    mark: Array  # by item; FREE between calls
    pool: I32  # the only items to search, where a request says so
    pool_scores: F32
    reached: I32
    keys: I64
    trend: F32  # what each of an item's rates counts for
    queue: I32
    products: F32

    @classmethod
    def blank(cls, items: int) -> Search:
        return cls(
            np.zeros(items, np.float32),
            np.zeros(items, np.uint8),
            np.zeros(items, np.int32),
            np.zeros(items, np.float32),
            np.zeros(items + 1, np.int32),
            np.zeros(items + 1, np.int64),
            np.zeros(RATES, np.float32),
            np.zeros(BLOCK + 1, np.int32),
            blank_products(),
        )


@kernel(inline=True)
def reach(search: Search, reached: int, item: int, amount: float) -> int:
    search.extra[item] += amount
    search.reached[np.uint64(reached)] = item
    mark = search.mark[item]
    search.mark[item] = max(mark, REACHED)
    return reached + (mark == FREE)  # type: ignore[no-any-return]


@kernel(inner=True)
def spread_neighbours(
    search: Search,
    reached: int,
    profile: Profile,
    size: int,
    lists: Neighbours,
    count: I32,
    mixture: F64,
) -> int:
    """Each of her items votes for its neighbours. A much-taken one says less about her."""
    for k in range(size if lists.near.shape[1] and mixture[NEIGHBOURS] else 0):
        item = np.uint32(profile.items[k])
        weight = profile.weights[k] * np.float32(mixture[NEIGHBOURS])
        weight /= np.sqrt(np.sqrt(np.float32(count[item] + 2)))
        for place in range(lists.near.shape[1]):
            other = as_index(np.uint32(lists.near[item, place]))
            reached = reach(search, reached, other, weight * lists.nearness[item, place])
    return reached


@kernel(inner=True)
def spread_transitions(
    search: Search, reached: int, profile: Profile, size: int, table: Transitions, mixture: F64
) -> int:
    """Add what follows and precedes her latest items, and her own items."""
    for k in range(size if mixture[REPEAT] and profile.request[OWN_ITEMS] else 0):
        item = as_index(profile.items[k])
        share = profile.own[item, FADING] / (max(profile.own[item, TAKEN], 1) * profile.fading[0])
        reached = reach(search, reached, item, np.float32(mixture[REPEAT] * share))  # type: ignore[arg-type]
    for k in range(min(size, _SPREAD_ROWS)):
        item = as_index(profile.items[k])
        after = mixture[FOLLOWS_LATEST] * LATEST[k] + mixture[FOLLOWS_RECENT] * RECENT[k]
        after *= profile.weights[k] / (table.totals[item, FOLLOWS] + SHRINKAGE)
        before = mixture[PRECEDES_RECENT] * RECENT[k]
        before *= profile.weights[k] / (table.totals[item, PRECEDES] + SHRINKAGE)
        start = as_index(table.rows[item, START])
        for bucket in range(start, start + table.rows[item, MASK] + 1):
            amounts = splat(after) * load(table.counts, (bucket, FOLLOWS, 0))
            amounts += splat(before) * load(table.counts, (bucket, PRECEDES, 0))
            store(search.products, (0, 0), amounts)
            for lane in range(LANES):  # an empty place adds nothing to item 0
                other = as_index(np.uint32(max(table.partners[np.uint64(bucket), lane] - 1, 0)))
                reached = reach(search, reached, other, search.products[0, lane])
    return reached


@kernel(inline=True)
def _trend(weights: F32, rates: F32, row: int) -> float:
    """As if every item had one event more, so that the term is above zero."""
    summed = np.float32(0)
    for rate in range(RATES):
        summed += weights[rate] * rates[row, rate]
    return max(summed, np.float32(0)) + weights[OVERALL]  # type: ignore[no-any-return]


@kernel(inner=True)
def best_items(
    search: Search,
    reached: int,
    only_reached: bool,
    tastes: F32,
    sharpness: float,
    catalogue: Listable,
    allowed: Mask,
    n: int,
) -> int:
    """Put the keys of the best n items first in `search.keys`, and count them."""
    bounds, keys, mark, products = catalogue.bounds, search.keys, search.mark, search.products[0]
    size_of_taste = length(tastes, as_index(SEARCHED))
    longest, sharp = size_of_taste * (1 + sharpness) * _SLACK, np.float32(sharpness)
    found, worst = 0, np.float32(0)
    # First the items that were reached, then all others.
    for block in range(
        -((reached + BLOCK - 1) // BLOCK), 0 if only_reached else len(bounds.lengths)
    ):
        needed = np.float32(-math.inf)  # the least dot product that could make a candidate
        if block < 0:
            queue, due = (
                search.reached[(-1 - block) * BLOCK : min(-block * BLOCK, reached)],
                REACHED,
            )
        else:
            most = _trend(search.trend, bounds.rates, as_index(np.uint64(block))) * _SLACK
            if longest * bounds.lengths[np.uint64(block)] + most < worst:
                continue
            if FLOOR * most < worst:
                needed = np.float32(
                    min(worst / _SLACK - most, (worst / _SLACK - most) / (1 + sharpness)) / _SLACK
                )
            queue, due = bounds.order[block * BLOCK : (block + 1) * BLOCK], FREE
        size = len(queue)
        if len(allowed):
            size = 0
            for item in queue:
                search.queue[np.uint64(size)] = item
                size += allowed[np.uint32(item)]
            queue = search.queue
            if not size:
                continue
        multiply(tastes, as_index(SEARCHED), catalogue.vectors, queue[:size], search.products)
        # Two sieves, as bits: a branch on a score could not be predicted.
        within = passed = 0
        for k in range(BLOCK):
            within |= as_index(products[k] >= needed) << k
        within &= (1 << size) - 1
        while within:
            at, within = np.uint64(trailing_zeros(within)), within & (within - 1)
            item = as_index(np.uint32(queue[at]))
            upper = max(
                abs(products[at]) * sharp + products[at] + search.extra[item], np.float32(0)
            )
            upper += _trend(search.trend, catalogue.rates, item)
            passed |= as_index(upper * np.float32(_SLACK) >= worst) << as_index(at)
        while passed:
            at, passed = np.uint64(trailing_zeros(passed)), passed & (passed - 1)
            item = as_index(np.uint32(queue[at]))
            base = _trend(search.trend, catalogue.rates, item)
            cosine = max(products[at], np.float32(0)) / (
                size_of_taste * catalogue.lengths[item] + np.float32(1e-30)
            )
            personal = products[at] * (np.float32(1) + sharp * cosine * cosine)
            score = max(personal + search.extra[item] + base, np.float32(FLOOR) * base)
            keys[np.uint64(found)] = key_of(score, item)  # type: ignore[arg-type]
            known = (catalogue.count[item] > 0) | catalogue.described[item]
            found += (score >= worst) & (mark[item] == due) & known & ~catalogue.hidden[item]
        if found >= 2 * n:
            worst, found = score_of(keep_best(keys[:found], n)), n  # type: ignore[assignment]
    keep_best(keys[:found], n)
    return min(found, n)
