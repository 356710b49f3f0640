"""The exact search for a user's best items.

    score = affinity × Φ((predicted rating − the lowest liked rating) / noise)

Φ is at most 1, and a dot product at most the product of two lengths. So most items are ruled out
by a bound, a block at a time, and most others before their rating is predicted.
"""

import math
from typing import NamedTuple

import numpy as np

from foldin.models.factors import Factors, predict_pair
from foldin.numerics.arrays import F32, F64, I32, Array, Mask, zeros
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import LANES, lane_starts, load, paired, splat, store
from foldin.ranking.catalogue import (
    BLOCK,
    DEVIATION,
    LIKED,
    NEIGHBOURS,
    POPULARITY,
    TOTAL,
    Catalogue,
    Histories,
    growth,
    length,
)

NEWCOMER = 10.0  # after this many ratings, popularity and dislikes count half
FLOOR = 1e-3  # of an item's popularity term: the least affinity, which keeps the tail in order
WORST = 2.5  # deviations below LIKED: a rating there or lower is a full dislike
_MOST_DISLIKE = 1.25
_SLACK = 1.0001  # for rounding in the bounds
_FREE, _REACHED, _RATED = range(3)


class Liking(NamedTuple):
    """Where P(likes it) comes from. With a noise of zero it is 1, and affinity alone ranks."""

    factors: Factors
    noise: float


AFFINITY_ALONE = Liking(Factors.blank(0, 0, 1, 0.0), 0.0)
EVERY_ITEM = np.zeros(0, np.bool_)


class Scratch(NamedTuple):
    taste: F32  # one row: the user, folded in
    weights: F32  # for each of the user's ratings: in the low-rank part, and for neighbours
    extra: F32  # for each item, the neighbours' part; zero between calls
    mark: Array  # for each item; _FREE between calls
    reached: I32
    products: F32

    @classmethod
    def of(cls, catalogue: Catalogue) -> "Scratch":
        size, width = catalogue.vectors.shape
        return cls(
            zeros((1, width), np.float32),
            np.empty((size, 2), np.float32),
            np.zeros(size, np.float32),
            np.zeros(size, np.uint8),
            np.empty(size, np.int32),
            zeros((BLOCK // 4, LANES), np.float32),
        )


class Lists(NamedTuple):
    """A row for each user. The first `size` places hold the list, best first."""

    size: I32
    items: I32
    scores: F64
    ratings: F64

    @classmethod
    def blank(cls, users: int, n: int) -> "Lists":
        shape = users, n
        return cls(
            np.zeros(users, np.int32), np.zeros(shape, np.int32), np.zeros(shape), np.zeros(shape)
        )

    def rows(self, rows: slice | Array) -> "Lists":
        return Lists(*(column[rows] for column in self))  # type: ignore[arg-type]


@kernel(inline=True)
def chance(rating: float, liked: float, noise: float) -> float:
    return 0.5 * math.erfc((liked - rating) / (noise * math.sqrt(2.0)))


@kernel()
def weigh_by_chance(scores: F64, ratings: F64, liked: float, noise: float) -> None:
    for k in range(len(scores)):
        scores[k] *= chance(ratings[k], liked, noise)


@kernel()
def weigh(catalogue: Catalogue, histories: Histories, user: int, weights: F32) -> None:
    """What each of a user's ratings counts for. A newcomer's low ratings count against."""
    terms, start, size = catalogue.terms, histories.start[user], histories.count[user]
    level, slope = terms[LIKED], _MOST_DISLIKE / (WORST * terms[DEVIATION])
    liked = 0
    for k in range(size):
        below = level - histories.value[histories.slot[start + k]]
        liked += below <= 0
        weights[k, 0] = min(max(below * slope, 0.0), _MOST_DISLIKE)
    fade, grown = np.float32(NEWCOMER / (NEWCOMER + liked)), np.float32(growth(terms))
    shrunk, for_neighbours = np.float32(1 / grown), np.float32(terms[NEIGHBOURS])
    for k in range(size):
        item = np.uint32(histories.item[start + k])
        weight = np.float32(1) - weights[k, 0] * fade
        weights[k, 0] = weight * shrunk
        if not catalogue.fitted[item]:
            # Its live vector stands in as its source, and is trusted less as the fit ages.
            raters = catalogue.count[item] + catalogue.assumed[item] + grown
            weights[k, 0] *= shrunk / np.sqrt(grown * raters)
        weights[k, 1] = 0
        if for_neighbours:  # a much-rated item says less about whoever rates it
            rarity = grown / np.float32(catalogue.count[item] + 2)
            weights[k, 1] = weight * for_neighbours * np.sqrt(np.sqrt(rarity))


@kernel(inner=True)
def _fold_in(
    catalogue: Catalogue, histories: Histories, user: int, scratch: Scratch, mark_rated: bool
) -> int:
    """Fill the scratch space for a user, and count the items that neighbour lists reach."""
    weigh(catalogue, histories, user, scratch.weights)
    start, size, mark = histories.start[user], histories.count[user], scratch.mark
    for lane in lane_starts(scratch.taste.shape[1]):
        sums = splat(0.0)
        for k in range(size):
            item = np.uint32(histories.item[start + k])
            if catalogue.fitted[item]:
                sums += splat(scratch.weights[k, 0]) * load(catalogue.sources, (item, lane))
            else:
                sums += splat(scratch.weights[k, 0]) * load(catalogue.vectors, (item, lane))
        store(scratch.taste, (0, lane), sums)
    if mark_rated:
        for k in range(size):
            mark[histories.item[start + k]] = _RATED
    reached = 0
    for k in range(size if catalogue.near.shape[1] else 0):
        item = np.uint32(histories.item[start + k])
        for place in range(catalogue.near.shape[1]):
            other = np.uint32(catalogue.near[item, place])
            if mark[other] != _RATED:
                scratch.extra[other] += scratch.weights[k, 1] * catalogue.nearness[item, place]
                if mark[other] == _FREE:
                    mark[other], scratch.reached[reached] = _REACHED, other
                    reached += 1
    return reached


@kernel(inner=True)
def _sink(lists: Lists, row: int, size: int, item: int, score: float, rating: float) -> None:
    """Replace the top of a heap that has the worst on top. A tie goes to the lower item."""
    at = 0
    items, scores, ratings = lists.items, lists.scores, lists.ratings
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            left, right = scores[row, child], scores[row, child + 1]
            child += right < left or (right == left and items[row, child + 1] > items[row, child])
        if scores[row, child] > score or (scores[row, child] == score and items[row, child] < item):
            break
        items[row, at], scores[row, at] = items[row, child], scores[row, child]
        ratings[row, at] = ratings[row, child]
        at = child
    items[row, at], scores[row, at], ratings[row, at] = item, score, rating


@kernel(inner=True, inline=True)
def _multiply(taste: F32, vectors: F32, queue: I32, first: int, last: int, out: F32) -> None:
    """`out`, read flat, gets taste · vector for a block of items, which share the summing."""
    for group in range(BLOCK // 4):
        at = first + 4 * group
        i, j = np.uint32(queue[min(at, last - 1)]), np.uint32(queue[min(at + 1, last - 1)])
        k, m = np.uint32(queue[min(at + 2, last - 1)]), np.uint32(queue[min(at + 3, last - 1)])
        a = b = c = d = splat(0.0)
        for lane in lane_starts(taste.shape[1]):
            part = load(taste, (0, lane))
            a += part * load(vectors, (i, lane))
            b += part * load(vectors, (j, lane))
            c += part * load(vectors, (k, lane))
            d += part * load(vectors, (m, lane))
        store(out, (group, 0), paired(paired(a, b), paired(c, d)))
    for row in range(BLOCK // LANES):
        left = paired(load(out, (4 * row, 0)), load(out, (4 * row + 1, 0)))
        right = paired(load(out, (4 * row + 2, 0)), load(out, (4 * row + 3, 0)))
        store(out, (row, 0), paired(left, right))


@kernel()
def search(
    catalogue: Catalogue,
    histories: Histories,
    liking: Liking,
    scratch: Scratch,
    users: I32,
    lists: Lists,
    allowed: Mask,
    include_rated: bool,
) -> None:
    """Fill a row of `lists`, which has at least one column, for each of `users`."""
    bounds, count, mark, extra = catalogue.bounds, catalogue.count, scratch.mark, scratch.extra
    items, scores, ratings, factors = lists.items, lists.scores, lists.ratings, liking.factors
    n, steepest = items.shape[1], 0.4 / liking.noise
    for row in range(len(users)):
        user = as_index(users[row])
        reached = _fold_in(catalogue, histories, user, scratch, not include_rated)
        reach = length(scratch.taste, as_index(0)) * _SLACK
        popular = catalogue.terms[POPULARITY] / (catalogue.terms[TOTAL] + 1)
        popular /= NEWCOMER + histories.count[user]
        most_popular = popular * _SLACK
        for k in range(n):
            scores[row, k] = -1.0
        worst, size = -1.0, 0
        # First the items that neighbour lists reach, then all others a block at a time.
        for block in range(-((reached + BLOCK - 1) // BLOCK), len(bounds.block_norm)):
            needed = -math.inf  # the least dot product that could enter the list
            if block < 0:
                queue, first, due = scratch.reached, (-1 - block) * BLOCK, _REACHED
                last = min(first + BLOCK, reached)
            else:
                most_base = most_popular * (bounds.block_count[np.uint64(block)] + 1)
                if reach * bounds.block_norm[np.uint64(block)] + most_base < worst:
                    continue
                if FLOOR * most_base < worst:
                    needed = worst / _SLACK - most_base
                queue, first, due = bounds.order, block * BLOCK, _FREE
                last = min(first + BLOCK, len(queue))
            _multiply(scratch.taste, catalogue.vectors, queue, first, last, scratch.products)
            for k in range(last - first):
                personal = scratch.products[k // LANES, k % LANES]
                if personal < needed:
                    continue
                item = as_index(np.uint32(queue[np.uint64(first + k)]))
                base = popular * (count[item] + 1)
                score = max(personal + extra[item] + base, FLOOR * base)
                if score < worst or mark[item] != due or catalogue.hidden[item]:
                    continue
                if not (count[item] or catalogue.described[item]):
                    continue
                if len(allowed) and not allowed[item]:
                    continue
                rating = np.nan
                if liking.noise:
                    rating = predict_pair(factors, user, item)
                    # Φ lies under its tangent at zero, which is far quicker to work out.
                    if score * (0.5 + max(rating - catalogue.terms[LIKED], 0.0) * steepest) < worst:
                        continue
                    score *= chance(rating, catalogue.terms[LIKED], liking.noise)
                if score > worst or (score == worst and item < items[row, 0]):
                    _sink(lists, row, n, item, score, rating)
                    worst, size = scores[row, 0], min(size + 1, n)
        for last in range(n - 1, 0, -1):
            item, score, rating = as_index(items[row, last]), scores[row, last], ratings[row, last]
            items[row, last], scores[row, last] = items[row, 0], scores[row, 0]
            ratings[row, last] = ratings[row, 0]
            _sink(lists, row, last, item, score, rating)
        lists.size[row] = size
        for k in range(reached):
            mark[scratch.reached[k]], extra[scratch.reached[k]] = _FREE, 0
        for k in range(histories.count[user]):
            mark[histories.item[histories.start[user] + k]] = _FREE
