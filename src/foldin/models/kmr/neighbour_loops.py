"""The loops that find each item's nearest items, and keep their dot products current."""

from typing import NamedTuple

import numpy as np

from foldin.data.store import Events
from foldin.models.kmr.sides import REACH, Changes, within_reach
from foldin.numerics.arrays import F32, F64, I32, I64, Mask
from foldin.numerics.jit import kernel

BINS = 1024  # cosines closer than 1 / BINS tie for the last places of a list
_STALE_SHARE = 8  # a list is chosen again once an eighth of its pairs of ratings has changed
_LEAST_ENTRY, _MOST_ENTRY = 0.1, 1e3  # for a rating far outside the range of the last fit
_CANCELLED = np.float32(1e-20)  # for a sum whose terms cancel, as zero means not yet found


class Table(NamedTuple):
    """Item i is near `other[i, :length[i]]`, and cos(i, j) = dot · scale[i] · scale[j].

    An item's vector holds its ratings, mapped onto 1–5, and zero for those who did not rate it.
    A centred table maps them onto 2 to −2, so that a low rating is the opposite of a high one.
    """

    other: I32
    dot: F32
    length: I32
    scale: F32  # 1 / the vector's length, or zero
    cutoff: F32  # every cosine from here up made the list
    credit: I64  # how many more pairs of ratings may change before the list is chosen again
    origin: float  # the rating that maps to 1, or in a centred table to 0
    step: float  # negative for a centred table


class Tally(NamedTuple):
    """Scratch for one item's dot products. `sums` is zero between items."""

    sums: F32
    found: I32
    cosine: F32
    bins: I32


@kernel(inline=True)
def entry(table: Table, value: float) -> np.float32:
    if np.isnan(value):
        return np.float32(0)
    offset = (value - table.origin) * table.step
    if table.step < 0:
        size = min(max(abs(offset), _LEAST_ENTRY), _MOST_ENTRY)
        return np.float32(size if offset > 0 else -size)
    return np.float32(min(max(1 + offset, _LEAST_ENTRY), _MOST_ENTRY))


@kernel(inline=True)
def _least_dot(table: Table) -> np.float32:
    return np.float32(-1e30 if table.step < 0 else 0)


@kernel()
def measure(table: Table, ratings: Events, items: I32) -> None:
    """Set the scales of these items."""
    lists = ratings.by_item
    for item in items:
        squares = 0.0
        for at in range(lists.start[item], lists.start[item] + lists.count[item]):
            squares += float(entry(table, ratings.value[lists.slot[at]])) ** 2
        table.scale[item] = 1 / np.sqrt(squares) if squares else 0


@kernel()
def lay_entries(table: Table, ratings: Events, out: F32) -> None:
    """Lay the entries beside the users' lists, where a large job reads them faster."""
    lists = ratings.by_user
    for user in range(len(lists.count)):
        for at in range(lists.start[user], lists.start[user] + lists.count[user]):
            out[at] = entry(table, ratings.value[lists.slot[at]])


@kernel()
def choose(table: Table, ratings: Events, laid: F32, items: I32, tally: Tally) -> None:
    """Make these items' lists anew. `laid` is from `lay_entries`, or empty."""
    lists = ratings.by_item
    for item in items:
        found = pairs = np.int64(0)
        tally.sums[item] = 1  # so that it is never found
        for at in range(lists.start[item], lists.start[item] + lists.count[item]):
            slot = np.int64(lists.slot[at])
            first, last = within_reach(ratings.by_user, np.int64(lists.other[at]), slot)  # type: ignore[arg-type]
            weight = entry(table, ratings.value[slot])
            found = _add(table, ratings, laid, first, last, weight, tally, found)
            pairs += last - first
        tally.sums[item] = 0
        _keep_nearest(table, np.int64(item), table.scale, tally, found)
        table.credit[item] = pairs // _STALE_SHARE


@kernel()
def choose_for_vector(
    out: Table, scale: F32, ratings: Events, laid: F32, users: I32, values: F64, tally: Tally
) -> None:
    """Make row 0 of `out` the list of an item that the store does not hold."""
    found, squares = np.int64(0), 0.0
    for k in range(len(users)):
        first, last = within_reach(ratings.by_user, np.int64(users[k]), np.int64(1 << 32))  # type: ignore[arg-type]
        weight = entry(out, values[k])
        found = _add(out, ratings, laid, first, last, weight, tally, found)
        squares += float(weight) ** 2
    out.scale[0] = 1 / np.sqrt(squares) if squares else 0
    _keep_nearest(out, np.int64(0), scale, tally, found)


@kernel(inline=True)
def _add(
    table: Table,
    ratings: Events,
    laid: F32,
    first: int,
    last: int,
    weight: np.float32,
    tally: Tally,
    found: np.int64,
) -> np.int64:
    lists, sums = ratings.by_user, tally.sums
    for at in range(np.uint64(first), np.uint64(last)):
        other = np.uint32(lists.other[at])
        value = laid[at] if len(laid) else entry(table, ratings.value[lists.slot[at]])
        before = sums[other]
        tally.found[np.uint64(found)] = other
        found += before == 0
        after = before + weight * value
        sums[other] = after if after != 0 else _CANCELLED
    return found


@kernel()
def _keep_nearest(table: Table, row: np.int64, scale: F32, tally: Tally, found: np.int64) -> None:
    """Select by a histogram of the cosines, which takes two passes and no sort."""
    width, own = table.other.shape[1], table.scale[row]
    edge, ties = -1, 0  # the bin in which the list fills up, and how many of it fit
    for k in range(found):
        other = np.uint32(tally.found[k])
        tally.cosine[k] = tally.sums[other] * (own * scale[other])
    if found > width:
        for k in range(BINS + 1):
            tally.bins[k] = 0
        for k in range(found):
            tally.bins[_bin(tally.cosine[k])] += 1
        edge, ties = BINS, width
        while tally.bins[edge] <= ties:
            ties -= tally.bins[edge]
            edge -= 1
    kept = 0
    for k in range(found):
        other, place = np.uint32(tally.found[k]), _bin(tally.cosine[k])
        keep = place > edge
        if place == edge and ties:
            keep, ties = np.True_, ties - 1
        if kept < width:  # written whether kept or not: a branch on that would be mispredicted
            table.other[row, kept], table.dot[row, kept] = other, tally.sums[other]
        kept += int(keep)
        tally.sums[other] = 0
    _end_list(table, row, kept)
    table.cutoff[row] = (edge + 1) / BINS


@kernel(inline=True)
def _bin(cosine: np.float32) -> np.int32:
    return max(np.int32(min(cosine, np.float32(1)) * np.float32(BINS)), np.int32(0))


@kernel(inline=True)
def _end_list(table: Table, row: np.int64, count: int) -> None:
    for k in range(count, min(max(table.length[row], count + 1), table.other.shape[1])):
        table.other[row, k] = table.dot[row, k] = 0
    table.length[row] = count


@kernel()
def charge(table: Table, ratings: Events, changes: Changes, stale: I32) -> int:
    """Count the changed pairs against each list. Index out of credit go in `stale`: how many?"""
    lists, count, first = ratings.by_user, 0, 0
    while first < len(changes.user):
        last, start, end = _same_user(ratings, changes, first)
        for at in range(start, end):
            count = _spend(table, lists.other[at], min(last - first, 2 * REACH), stale, count)
        for k in range(first, last):
            item = changes.item[k]
            pairs = min(end - start + last - first, 2 * REACH)
            # A long list's dot products hold only some of its pairs, so none can be taken back.
            inexact = end - start + last - first > REACH and not np.isnan(changes.old[k])
            if inexact or ratings.by_item.count[item] == 0:
                pairs = max(table.credit[item], 0) + 1
            count = _spend(table, item, pairs, stale, count)
        first = last
    return count


@kernel(inline=True)
def _spend(table: Table, item: np.int32, pairs: int, stale: I32, count: int) -> int:
    if 0 <= table.credit[item] < pairs:
        stale[count] = item
        count += 1
    table.credit[item] -= pairs
    return count


@kernel()
def follow(table: Table, ratings: Events, changes: Changes, now: F32, gain: F32) -> None:
    """Bring the dot products of the lists that are not stale up to date, a user at a time.

    `now` and `gain` are scratch by item, zero between calls: the user's entries, and their change.
    """
    lists, first = ratings.by_user, 0
    while first < len(changes.user):
        last, start, end = _same_user(ratings, changes, first)
        for at in range(start, end):
            now[lists.other[at]] = entry(table, ratings.value[lists.slot[at]])
        for k in range(first, last):
            gain[changes.item[k]] = entry(table, changes.new[k]) - entry(table, changes.old[k])
        for at in range(start, end):
            item = np.int64(lists.other[at])
            if gain[item] == 0 and table.credit[item] >= 0:
                if last - first == 1:
                    changed = changes.item[first]
                    _shift_one(table, item, changed, now[item] * gain[changed])
                else:
                    _shift_all(table, item, now, gain)
        for k in range(first, last):
            item = np.int64(changes.item[k])
            if gain[item] != 0 and table.credit[item] >= 0:
                _shift_all(table, item, now, gain)
        for at in range(start, end):
            now[lists.other[at]] = 0
        for k in range(first, last):
            gain[changes.item[k]] = 0
        first = last


@kernel()
def _same_user(ratings: Events, changes: Changes, first: int) -> tuple[int, int, int]:
    """Where the user's changes end, and the stretch of the user's list that they meet."""
    user, last = np.int64(changes.user[first]), first + 1
    while last < len(changes.user) and changes.user[last] == user:
        last += 1
    start = within_reach(ratings.by_user, user, changes.slot[first])[0]  # type: ignore[arg-type]
    return last, start, within_reach(ratings.by_user, user, changes.slot[last - 1])[1]  # type: ignore[arg-type]


@kernel(inline=True)
def _shift_one(table: Table, item: np.int64, changed: np.int32, amount: np.float32) -> None:
    place = np.int32(0)
    for k in range(table.length[item]):
        here = np.int32(k + 1) if table.other[item, k] == changed else np.int32(0)
        place = np.int32(place + here)
    if place:
        table.dot[item, place - 1] = max(table.dot[item, place - 1] + amount, _least_dot(table))


@kernel()
def _shift_all(table: Table, item: np.int64, now: F32, gain: F32) -> None:
    for k in range(table.length[item]):
        other = np.uint32(table.other[item, k])
        amount = now[item] * gain[other] + gain[item] * (now[other] - gain[other])
        table.dot[item, k] = max(table.dot[item, k] + amount, _least_dot(table))


@kernel()
def prune(table: Table, gone: Mask) -> None:
    """Drop the neighbours that are gone, and those with which no rater is shared any more."""
    for item in range(len(gone)):
        kept = 0
        for k in range(table.length[item]):
            other, dot = table.other[item, k], table.dot[item, k]
            if abs(dot) > _LEAST_ENTRY**2 / 2 and not gone[other]:
                table.other[item, kept], table.dot[item, kept] = other, dot
                kept += 1
        _end_list(table, np.int64(item), kept)
