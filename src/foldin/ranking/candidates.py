"""The items worth scoring: the best by a mixture of her taste, trends and partners.

The search reads the catalogue's sketch. A dot product is at most the product of two lengths, so
most items are ruled out by a bound, a block at a time. Filters apply here, before anything is cut.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from foldin.numerics.arrays import F32, I32, I64, Mask, zeros
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import (
    LANES,
    at_least,
    lane_starts,
    load,
    positive,
    splat,
    store,
    total,
)
from foldin.numerics.packing import Packed, unpacked
from foldin.ranking.network import (
    FOLLOWS_LATEST,
    FOLLOWS_RECENT,
    NEIGHBOURS,
    PRECEDES_RECENT,
    RECENT_TASTE,
    REPEAT,
    TASTE,
    TREND,
)
from foldin.ranking.products import BLOCK, blank_products, multiply
from foldin.ranking.profile import (
    FADING,
    FOUND,
    GIVEN,
    NEWCOMER,
    OWN_ITEMS,
    POOL,
    SEARCHED,
    SIZE,
    TAKEN,
    WANTED,
    WHOLE,
)
from foldin.ranking.profile import RECENT as LATEST_TASTE
from foldin.ranking.selection import item_of, keep_best, key_of, score_of
from foldin.ranking.state.lowrank import RANK, length
from foldin.ranking.state.sketch import ROUNDING, Sketch, cosines, set_direction
from foldin.ranking.state.transitions import FOLLOWS, MASK, PRECEDES, START, fetch_bucket
from foldin.ranking.state.trends import OVERALL, RATES, per_event

FLOOR = 1e-3  # of an item's trend term: the least score, which keeps the tail in order
_SLACK = 1.0001  # for rounding in the bounds

ROWS = 20  # her latest items, whose transitions are read
LATEST = (0.45 * 0.55 ** np.arange(ROWS)).astype(np.float32)  # weights that sum to about 1
RECENT = (0.114 * 0.9 ** np.arange(ROWS)).astype(np.float32)
SHRINKAGE = 5  # added to a row's total, so that a rare item's few partners get no large shares
_SPREAD_ROWS = 6  # the earlier rows bring few new candidates


# Places in `Search.terms`, after what each of an item's rates counts for.
TASTE_LENGTH, SHARP, STEEP = range(RATES, RATES + 3)
_BARRED: Any = np.float32(-1e30)  # as an item's extra


class Listable(NamedTuple):
    count: I32  # type: ignore[assignment]  # hides tuple.count
    described: Mask
    hidden: Mask


class Extras(NamedTuple):
    """What her partners add to items' scores."""

    position: I32  # the sketch's
    amounts: F32  # by position
    touched: F32  # by block: 1 if any amount may not be zero, and else 0


class Search(NamedTuple):
    pool: I32  # the only items to search, where a request says so
    pool_scores: F32
    keys: I64
    terms: F32
    direction: NDArray[np.int16]  # of her taste
    queue: I32
    products: F32

    @classmethod
    def blank(cls, sketch: Sketch) -> Search:
        return cls(
            np.zeros(len(sketch.position), np.int32),
            np.zeros(len(sketch.position), np.float32),
            np.zeros(len(sketch.order) + 1, np.int64),
            np.zeros(STEEP + 1, np.float32),
            zeros((RANK,), np.int16),
            np.zeros(BLOCK, np.int32),
            blank_products(),
        )


@kernel(inline=True)
def add_extra(extras: Extras, item: np.int32, amount: float) -> None:
    at = np.uint64(extras.position[np.uint32(item)])
    extras.amounts[at] += amount
    extras.touched[at // np.uint64(BLOCK)] = 1


@kernel()
def aim(packed: Packed, user: int) -> None:
    """Start a search: mix her tastes, weigh the trends, and bar her own items."""
    profile, terms, extras, histories, trends, mixture, ordered = unpacked(packed)
    tastes, size = profile.tastes, profile.request[SIZE]
    for lane in lane_starts(tastes.shape[1]):
        whole = splat(mixture[TASTE]) * load(tastes, (WHOLE, lane))
        recent = splat(mixture[RECENT_TASTE]) * load(tastes, (LATEST_TASTE, lane))
        store(tastes, (SEARCHED, lane), whole + recent)
    terms[TASTE_LENGTH] = length(tastes, as_index(SEARCHED))
    for rate in range(RATES):
        weight = mixture[TREND + rate] * per_event(trends, rate)
        terms[rate] = weight if ordered else weight / (NEWCOMER + size)

    for group in lane_starts(len(extras.touched)):  # what the last search left
        blocks = at_least(load(extras.touched, (group,)), splat(1.0))
        while blocks:
            block, blocks = group + trailing_zeros(blocks), blocks & (blocks - 1)
            extras.touched[block] = 0
            for lane in lane_starts(BLOCK):
                store(extras.amounts, (block * BLOCK + lane,), splat(0.0))
    # Her stored pairs, if there are any, hold all her items but the given ones.
    first, stored = histories.start[user], histories.count[user]
    loose = min(size, profile.request[GIVEN]) if stored else size
    for k in range(0 if profile.request[OWN_ITEMS] else loose + stored):
        add_extra(
            extras, profile.items[k] if k < loose else histories.item[first + k - loose], _BARRED
        )


@kernel()
def spread_neighbours(packed: Packed, _: int) -> None:
    """Each of her items votes for its neighbours. A much-taken one says less about her."""
    request, items, weights, extras, near, nearness, count, mixture = unpacked(packed)
    for k in range(request[SIZE] if mixture[NEIGHBOURS] else 0):
        item = np.uint32(items[k])
        weight = weights[k] * np.float32(mixture[NEIGHBOURS])
        weight /= np.sqrt(np.sqrt(np.float32(count[item] + 2)))
        for place in range(near.shape[1]):
            add_extra(extras, near[item, place], weight * nearness[item, place])


@kernel()
def spread_transitions(packed: Packed, _: int) -> None:
    """Add what follows and precedes her latest items, and her own items."""
    profile, extras, table, amounts, mixture = unpacked(packed)
    size = profile.request[SIZE]
    for k in range(size if mixture[REPEAT] and profile.request[OWN_ITEMS] else 0):
        item = profile.items[k]
        share = profile.own[item, FADING] / (max(profile.own[item, TAKEN], 1) * profile.fading[0])
        add_extra(extras, item, np.float32(mixture[REPEAT] * share))  # type: ignore[arg-type]
    for k in range(min(size, _SPREAD_ROWS)):
        item = profile.items[k]
        after = mixture[FOLLOWS_LATEST] * LATEST[k] + mixture[FOLLOWS_RECENT] * RECENT[k]
        after *= profile.weights[k] / (table.totals[item, FOLLOWS] + SHRINKAGE)
        before = mixture[PRECEDES_RECENT] * RECENT[k]
        before *= profile.weights[k] / (table.totals[item, PRECEDES] + SHRINKAGE)
        start, buckets = table.rows[item, START], table.rows[item, MASK] + 1
        for at in range(buckets):
            follows = splat(after) * load(table.counts, (start + at, FOLLOWS, 0))
            store(
                amounts,
                (at, 0),
                follows + splat(before) * load(table.counts, (start + at, PRECEDES, 0)),
            )
        for at in range(buckets):
            fetch_bucket(table, profile.items[min(k + 1, size - 1)], at)
            for lane in range(LANES):  # an empty place adds nothing to item 0
                other = np.int32(max(table.partners[np.uint32(start + at), lane] - 1, 0))
                add_extra(extras, other, amounts[at, lane])


@kernel(inline=True)
def _scores(terms: F32, traits: F32, at: int, cosine: Any, extras: Any) -> Any:
    """Of sixteen items. Their trend is as if each had one event more, so it is above zero."""
    trend = splat(0.0)
    for rate in range(RATES):
        trend += splat(terms[rate]) * load(traits, (rate, at))
    trend = positive(trend) + splat(terms[OVERALL])
    square = positive(cosine) * cosine
    steep = splat(terms[STEEP]) * square * square * square
    raised = splat(1.0) + (splat(terms[SHARP]) + steep) * square
    personal = cosine * splat(terms[TASTE_LENGTH]) * load(traits, (RATES, at)) * raised
    floor = splat(FLOOR) * trend
    return floor + positive(personal + extras + trend - floor)


@kernel(inline=True)
def _listed(listable: Listable, item: np.uint32, extra: float) -> bool:
    known = (listable.count[item] > 0) | listable.described[item]
    return known & ~listable.hidden[item] & (extra > _BARRED / 2)  # type: ignore[no-any-return]


@kernel()
def sift(packed: Packed, allowed: Mask) -> None:
    """Put the keys of the best items first in `search.keys`, by their sketches."""
    request, tastes, search, extras, sketch, listable = unpacked(packed)
    if request[POOL] >= 0:
        return
    terms, keys, order, products = search.terms, search.keys, sketch.order, search.products[0]
    set_direction(tastes, as_index(SEARCHED), terms[TASTE_LENGTH], search.direction)
    n, found, worst, bounds = request[WANTED], 0, np.float32(0), search.products[0, BLOCK:]
    for group in lane_starts(len(extras.touched)):
        most = _scores(terms, sketch.highest, group, splat(1 + ROUNDING), splat(0.0))
        store(bounds, (0,), most)
        blocks = at_least(most * splat(_SLACK), splat(worst))
        blocks |= at_least(load(extras.touched, (group,)), splat(1.0))
        while blocks:
            block, blocks = trailing_zeros(blocks), blocks & (blocks - 1)
            first, most = (group + block) * BLOCK, splat(0.0)
            for lane in lane_starts(BLOCK if extras.touched[np.uint64(group + block)] else 0):
                most += positive(load(extras.amounts, (first + lane,)))
            if (bounds[np.uint64(block)] + total(most)) * _SLACK < worst:
                continue
            # Items pass as bits: a branch on each could not be predicted.
            wanted, passed = 0 if len(allowed) else -1, 0
            for k in range(BLOCK if len(allowed) else 0):
                wanted |= as_index(allowed[np.uint32(order[np.uint64(first + k)])]) << k
            if not wanted:
                continue
            for k in range(BLOCK):
                search.queue[k] = first + k
            for lane in lane_starts(BLOCK):
                rough = cosines(sketch.directions, search.queue, lane, search.direction, products)
                added = load(extras.amounts, (first + lane,))
                scores = _scores(terms, sketch.traits, first + lane, rough, added)
                store(products, (lane,), scores)
                passed |= at_least(scores, splat(worst)) << lane
            passed &= wanted
            while passed:
                k, passed = trailing_zeros(passed), passed & (passed - 1)
                at = np.uint64(first + k)
                item = np.uint32(order[at])
                keys[np.uint64(found)] = key_of(products[np.uint64(k)], as_index(item))
                found += _listed(listable, item, extras.amounts[at])
            if found >= 2 * n + LANES:
                found, least = keep_best(keys[:found], n, n + n // 4)
                worst = score_of(least)  # type: ignore[assignment]
    request[FOUND] = keep_best(keys[:found], n, n)[0]


@kernel(exact=True)
def settle(packed: Packed, allowed: Mask) -> None:
    """The same by whole vectors: among the pool, or else for what was sifted if `rescore`."""
    request, tastes, search, extras, sketch, listable, vectors, held, rescore = unpacked(packed)
    confined, keys, queue = request[POOL] >= 0, search.keys, search.queue
    if not (confined or rescore):
        return
    size, found = request[POOL] if confined else request[FOUND], 0
    for first in range(0, size, BLOCK):
        # `held` has the traits of a block, then its cosines, and its extras.
        taken = min(size - first, BLOCK)
        for k in range(taken):
            queue[k] = search.pool[first + k] if confined else item_of(keys[first + k])
        multiply(tastes, as_index(SEARCHED), vectors, queue[:taken], search.products)
        for k in range(taken):
            at = sketch.position[queue[k]]
            for trait in range(RATES + 1):
                held[trait, k] = sketch.traits[trait, at]
            held[-2, k] = search.products[0, k] / (
                search.terms[TASTE_LENGTH] * held[RATES, k] + 1e-30
            )
            held[-1, k] = extras.amounts[at] + (search.pool_scores[first + k] if confined else 0.0)
        for lane in lane_starts(BLOCK):
            exact, added = load(held, (RATES + 1, lane)), load(held, (RATES + 2, lane))
            store(search.products, (0, lane), _scores(search.terms, held, lane, exact, added))
        for k in range(taken):
            item = np.uint32(queue[k])
            keys[found] = key_of(search.products[0, k], as_index(item))
            found += _listed(listable, item, held[-1, k]) and (not len(allowed) or allowed[item])
    request[FOUND] = keep_best(keys[:found], request[WANTED], request[WANTED])[0]
