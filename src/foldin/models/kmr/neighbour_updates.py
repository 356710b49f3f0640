"""The loops that keep the listed dot products exact as ratings come, change and go."""

import math
from typing import NamedTuple

import numpy as np

from foldin.data.store import CHANGES, LIVE
from foldin.models.kmr.neighbour_loops import (
    FEWEST_LISTED,
    LEAST_ENTRY,
    REACH,
    NeighbourTable,
    Selection,
    choose,
    end_list,
    entry,
    set_squares,
    within_reach,
)
from foldin.models.matrix import RatingMatrix, RowSet, change_at, include
from foldin.numerics.arrays import F32, I32, I64, Mask
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.packing import Packed, unpacked

# A list is chosen again when its pairs have doubled, or after an eighth of that where membership
# moves faster: in a write of over a hundredth of the ratings, which often brings many new items,
# and for a changed or deleted rating, which may undo what the list was chosen by.
_LARGE_WRITE, _HASTE = 100, 8


class ListUpdate(NamedTuple):
    """Scratch for one write. Afterwards `stale` holds the items whose lists it made anew."""

    stale: RowSet
    users: RowSet
    latest: I64  # by user: her last change
    previous: I64  # by change: the one before it of the same user, or -1
    now: F32  # by item, zero between users: one user's entries
    gain: F32  # the same, for how they changed
    search: I64  # two rows, for `_shift_in_lists`
    selection: Selection

    @classmethod
    def of(cls, table: NeighbourTable, ratings: RatingMatrix) -> ListUpdate:
        users, items = len(ratings.by_user.count), len(ratings.by_item.count)
        chains = np.empty(users, np.int64), np.empty(len(ratings.changes), np.int64)
        entries = np.zeros(items, np.float32), np.zeros(items, np.float32)
        rest = np.empty((2, 2 * REACH + 2), np.int64), Selection.of(table)
        return cls(RowSet.empty(items), RowSet.empty(users), *chains, *entries, *rest)


@kernel()
def learn(packed: Packed) -> None:
    table, ratings, work = unpacked(packed)
    work.users.size[0] = work.stale.size[0] = 0
    for number in range(ratings.tally[CHANGES]):
        user, item, _, old, new = change_at(ratings, number)
        work.previous[number] = -1 if include(work.users, user) else work.latest[user]
        work.latest[user] = number
        gain = np.float64(_entry(table, new)) ** 2 - np.float64(_entry(table, old)) ** 2
        set_squares(table, item, table.squares[item] + gain if ratings.by_item.count[item] else 0.0)
    users = work.users.rows[: work.users.size[0]]
    for user in users:
        _charge(table, ratings, work, as_index(user))
    for user in users:
        _follow(table, ratings, work, as_index(user))
    choose(table, ratings, work.now[:0], work.stale.rows[: work.stale.size[0]], work.selection)


@kernel(inline=True)
def _entry(table: NeighbourTable, value: float) -> np.float32:
    return np.float32(0) if math.isnan(value) else entry(table, value)


@kernel(inline=True)
def _reached(ratings: RatingMatrix, work: ListUpdate, user: int) -> tuple[int, int, int]:
    """How many changes a user made, and the stretch of her list that they meet."""
    number, count, low, high = work.latest[user], 0, len(ratings.value), 0
    while number >= 0:
        slot = ratings.changes[number].slot
        number, count, low, high = work.previous[number], count + 1, min(low, slot), max(high, slot)
    lists = ratings.by_user
    return (
        count,
        within_reach(lists, user, low, REACH)[0],
        within_reach(lists, user, high, REACH)[1],
    )


@kernel(inline=True)
def _charge(table: NeighbourTable, ratings: RatingMatrix, work: ListUpdate, user: int) -> None:
    """Count a user's changed pairs of ratings against each list, and note those that run out."""
    changed, first, last = _reached(ratings, work, user)
    rate = _HASTE if _LARGE_WRITE * ratings.tally[CHANGES] > ratings.tally[LIVE] else 1
    for at in range(np.uint64(first), np.uint64(last)):
        other = as_index(np.uint32(ratings.by_user.other[at]))
        _spend(table, work.stale, other, rate * min(changed, 2 * REACH))
    number = work.latest[user]
    while number >= 0:
        _, item, _, old, _ = change_at(ratings, number)
        pairs = min(last - first + changed, 2 * REACH)
        count, revised = ratings.by_item.count[item], not math.isnan(old)
        # A long list's dot products hold only some of its pairs, so none can be taken back.
        at_once = (revised and pairs > REACH) or count <= FEWEST_LISTED
        pairs *= _HASTE if revised else rate
        _spend(table, work.stale, item, max(table.credit[item] + 1, 0) if at_once else pairs)
        number = work.previous[number]


@kernel(inline=True)
def _spend(table: NeighbourTable, stale: RowSet, item: int, pairs: int) -> None:
    table.credit[item] -= pairs
    if table.credit[item] < 0:
        include(stale, item)


@kernel(inline=True)
def _follow(table: NeighbourTable, ratings: RatingMatrix, work: ListUpdate, user: int) -> None:
    """Move the dot products that a user's changes enter, on the lists that are not stale."""
    lists, now, gain = ratings.by_user, work.now, work.gain
    _, first, last = _reached(ratings, work, user)
    for at in range(np.uint64(first), np.uint64(last)):
        now[np.uint32(lists.other[at])] = entry(table, ratings.value[lists.slot[at]])
    number = work.latest[user]
    while number >= 0:
        _, item, _, old, new = change_at(ratings, number)
        gain[item], number = _entry(table, new) - _entry(table, old), work.previous[number]
    number = work.latest[user]
    while number >= 0:
        _, item, slot, _, _ = change_at(ratings, number)
        number = work.previous[number]
        if gain[item] == 0:
            continue
        if table.credit[item] >= 0:
            _shift_list(table, item, now, gain)
        low, high = within_reach(lists, user, slot, REACH)
        _shift_in_lists(table, work, lists.other[low:high], item)
    for at in range(np.uint64(first), np.uint64(last)):
        now[np.uint32(lists.other[at])] = 0
    number = work.latest[user]
    while number >= 0:
        gain[change_at(ratings, number)[1]], number = 0, work.previous[number]


@kernel(inline=True)
def _shift_list(table: NeighbourTable, item: int, now: F32, gain: F32) -> None:
    others, dots = table.other[table.row[item]], table.dot[table.row[item]]
    for k in range(table.length[item]):
        other = np.uint32(others[k])
        amount = now[item] * gain[other] + gain[item] * (now[other] - gain[other])
        dots[k] = max(dots[k] + amount, _least_dot(table))


@kernel(inline=True)
def _shift_in_lists(table: NeighbourTable, work: ListUpdate, owners: I32, item: int) -> None:
    """Move a changed item's dot product on the lists of those `owners` that did not change.

    All the lists are bisected in step, so that their cache misses overlap.
    """
    places, searched, count = work.search[0], work.search[1], np.uint64(0)
    others, width = table.other.reshape(table.other.size), table.other.shape[1]
    for k in range(len(owners)):
        owner = np.uint32(owners[k])
        places[count], searched[count] = table.row[owner] * width, owner
        current = (table.length[owner] > 0) & (table.credit[owner] >= 0)
        count += np.uint64(current & (work.gain[owner] == 0))
    left = width
    while left > 1:
        half = left // 2
        for k in range(count):  # the shift gives all ones if the key there is the greater
            places[k] += half & (item - others[np.uint64(places[k] + half - 1)]) >> 63
        left -= half
    hits = np.uint64(0)
    for k in range(count):
        places[hits], searched[hits] = places[k], searched[k]
        hits += np.uint64(others[np.uint64(places[k])] == item)
    for k in range(hits):
        owner = np.uint32(searched[k])
        row = np.uint32(table.row[owner])
        at = np.uint32(places[k] - row * width)
        if at < table.length[owner]:
            moved = table.dot[row, at] + work.now[owner] * work.gain[item]
            table.dot[row, at] = max(moved, _least_dot(table))


@kernel(inline=True)
def _least_dot(table: NeighbourTable) -> np.float32:
    return np.float32(-1e30 if table.step < 0 else 0)


@kernel()
def prune(table: NeighbourTable, gone: Mask) -> None:
    """Drop the neighbours that are gone, and those with which no rater is shared any more."""
    for item in range(len(gone)):
        others, dots, kept = table.other[table.row[item]], table.dot[table.row[item]], 0
        for k in range(table.length[item]):
            if abs(dots[k]) > LEAST_ENTRY**2 / 2 and not gone[others[k]]:
                others[kept], dots[kept] = others[k], dots[k]
                kept += 1
        end_list(table, item, kept)
