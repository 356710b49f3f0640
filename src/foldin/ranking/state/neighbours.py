"""Each item's nearest items, by who took both: for a log that has no order.

    overlap(i, j) = Σ_u (n_u + 1)^−½ / √((n_i + 2)(n_j + 2)),  over the users of both

An item's list holds its largest overlaps, raised to the power 1.5. The walk behind it visits a
bounded sample of raters, and of each one's items, so the cost is linear in the ratings.
"""

from typing import NamedTuple

import numpy as np

from foldin.data.store import EDITED
from foldin.numerics.arrays import F32, I32
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.packing import Packed, unpacked
from foldin.numerics.sparse import Rows
from foldin.numerics.threads import Workers, spans

NEAREST = 16  # 128 bytes an item
_MOST_RATERS, _MOST_ITEMS = 512, 128  # a walk then takes at most about 0.1 ms
_SHRINK = 2  # so that one shared user does not make two rare items twins
_STALE = 6  # a list is made again once one in this many of its item's users is news
_RATERS_A_PIECE = 5_000  # about a millisecond, which pays for handing it to a thread


class Neighbours(NamedTuple):
    near: I32  # no columns where neighbours have no weight
    nearness: F32  # zero marks an empty place
    item_news: I32


class Walk(NamedTuple):
    """The two-step walk item → user → item."""

    by_item: Rows
    by_user: Rows
    count: I32  # type: ignore[assignment]  # each item's ratings
    sums: F32  # scratch, zero between calls
    reached: I32  # scratch

    @classmethod
    def of(cls, by_item: Rows, by_user: Rows, count: I32) -> Walk:
        size = len(count)
        return cls(
            by_item, by_user, count, np.zeros(size, np.float32), np.empty(size + 1, np.int32)
        )


def neighbour_lists(
    by_item: Rows, by_user: Rows, count: I32, workers: Workers, wanted: I32 | None = None
) -> tuple[I32, F32]:
    """The neighbours of the `wanted` items or of all, and how near each is."""
    items = np.flatnonzero(count).astype(np.int32) if wanted is None else wanted
    near = np.zeros((len(count), NEAREST), np.int32)
    nearness = np.zeros((len(count), NEAREST), np.float32)
    workers.over(
        lambda a, b: _fill_lists(Walk.of(by_item, by_user, count), items[a:b], near, nearness),
        spans(np.minimum(count[items], _MOST_RATERS), _RATERS_A_PIECE),
    )
    return near, nearness


@kernel()
def follow_pairs(packed: Packed, first: int) -> None:
    edits, tally, walk, lists = unpacked(packed)
    near, nearness, news = lists.near, lists.nearness, lists.item_news
    for k in range(first, tally[EDITED]):
        news[edits[k].item] += edits[k].pairs != 0
    for k in range(first, tally[EDITED]):
        item = edits[k].item
        count = walk.count[item]
        # A shard that lacks some of an item's users keeps the list from the whole fit.
        if news[item] and news[item] * _STALE >= count and count == walk.by_item.count[item]:
            news[item] = 0
            _fill_list(walk, item, near, nearness)
            for place in range(near.shape[1]):
                if nearness[item, place]:
                    withdraw(near, nearness, near[item, place], item)
                    _offer(near, nearness, near[item, place], item, nearness[item, place])


@kernel(inline=True)
def sampled(row: int, other: int, start: int, size: int, most: int) -> tuple[int, int]:
    """The start and size of the stretch of `other`'s list that a walk from `row` visits."""
    if size > most:
        start += ((row * 40_503 + other) * 7_919) % (size - most + 1)  # any odd primes would do
        size = most
    return start, size


@kernel()
def _spread(walk: Walk, item: int) -> int:
    """Add up the walks from `item` in `sums`, list their ends in `reached`, and count those."""
    by_item, by_user, sums, reached = walk.by_item, walk.by_user, walk.sums, walk.reached
    stride = by_item.count[item] // _MOST_RATERS + 1
    found, at = 0, by_item.start[item]
    while at < by_item.start[item] + by_item.count[item]:
        user = by_item.other[at]
        at += stride
        size, start = as_index(by_user.count[user]), by_user.start[user]
        once = np.float32(1 / np.sqrt(size + 1.0))
        # A sampled rater stands for `stride`, but one meeting alone may be chance.
        again = np.float32(once * stride)
        start, size = sampled(item, as_index(user), start, size, as_index(_MOST_ITEMS))
        for step in range(start, start + size):
            other = np.uint32(by_user.other[np.uint64(step)])
            before = sums[other]
            reached[np.uint64(found)] = other
            found += before == 0
            sums[other] = before + (once if before == 0 else again)
    return found


@kernel()
def _fill_lists(walk: Walk, items: I32, near: I32, nearness: F32) -> None:
    for k in range(len(items)):
        _fill_list(walk, items[k], near, nearness)


@kernel()
def _fill_list(walk: Walk, item: np.int32, near: I32, nearness: F32) -> None:
    for k in range(near.shape[1]):
        near[item, k], nearness[item, k] = 0, 0
    least = 0.0
    for k in range(_spread(walk, as_index(item))):
        other = walk.reached[k]
        squared = np.float64(walk.sums[other]) * walk.sums[other]
        walk.sums[other] = 0
        size = walk.count[other] + _SHRINK
        if squared > least * size and other != item:
            least = _offer(near, nearness, item, other, np.float32(squared / size))
    for k in range(near.shape[1]):
        overlap = np.sqrt(nearness[item, k] / (walk.count[item] + _SHRINK))
        nearness[item, k] = overlap * np.sqrt(overlap)


@kernel()
def _offer(near: I32, nearness: F32, item: np.int32, other: np.int32, value: np.float32) -> float:
    """Put `other`, which is not there yet, in `item`'s falling list. Returns the last value."""
    k = last = near.shape[1] - 1
    if value > nearness[item, k]:
        while k and value > nearness[item, k - 1]:
            near[item, k], nearness[item, k] = near[item, k - 1], nearness[item, k - 1]
            k -= 1
        near[item, k], nearness[item, k] = other, value
    return np.float64(nearness[item, last])


@kernel()
def withdraw(near: I32, nearness: F32, item: np.int32, other: np.int32) -> None:
    """Take `other` out of `item`'s list."""
    kept = 0
    for k in range(near.shape[1]):
        if near[item, k] != other:
            near[item, kept], nearness[item, kept] = near[item, k], nearness[item, k]
            kept += 1
    for k in range(kept, near.shape[1]):
        near[item, k], nearness[item, k] = 0, 0
