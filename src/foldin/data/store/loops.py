"""The store's compiled loops."""

import numpy as np

from foldin.data.store.layout import CHANGES, EDITS, LIVE, SLOTS, Events, Index
from foldin.numerics.arrays import F32, F64, I32, I64
from foldin.numerics.jit import kernel
from foldin.numerics.packing import Packed, unpacked

_Row = int | np.int64


@kernel()
def fill_lists(lists: Index, rows: I32, others: I32) -> None:
    """Index every slot, in lists that are empty and have room."""
    for slot in range(len(rows)):
        if rows[slot] >= 0:
            _append(lists, rows[slot], others[slot], slot)


@kernel()
def blank_repeats(ratings: Events, seen_at: I64) -> int:
    """Settle repeated pairs in the first one's slot, blank the others, and count them."""
    lists, repeats = ratings.by_user, 0
    for user in range(len(lists.count)):
        start = lists.start[user]
        for at in range(start, start + lists.count[user]):
            earlier = seen_at[lists.other[at]]
            if earlier < start:
                seen_at[lists.other[at]] = at
                continue
            kept, repeat = lists.slot[earlier], lists.slot[at]
            if _replaces(ratings.time[repeat], ratings.time[kept]):
                ratings.value[kept] = ratings.value[repeat]
                ratings.time[kept] = ratings.time[repeat]
            ratings.user[repeat] = -1
            repeats += 1
    ratings.tally[LIVE] -= repeats
    return repeats


@kernel()
def gather(lists: Index, column: F64, shift: float, factor: float, out: F32) -> None:
    """Lay (column − shift) · factor beside the lists."""
    for row in range(len(lists.count)):
        for at in range(lists.start[row], lists.start[row] + lists.count[row]):
            out[at] = (column[lists.slot[at]] - shift) * factor


@kernel()
def find(ratings: Events, user: int, item: int) -> int:
    """A pair's slot, or -1. A vector scan of the shorter list needs no hash table's memory."""
    if ratings.by_user.count[user] <= ratings.by_item.count[item]:
        return _scan(ratings.by_user, user, item)
    return _scan(ratings.by_item, item, user)


@kernel(brief=True)
def put_one(packed: Packed, user: int, item: int, value: float, time: float) -> int:
    """Write one rating and return the count of edits, or -1 if the store has to grow first."""
    (ratings,) = unpacked(packed)
    ratings.tally[CHANGES] = 0
    if not (
        ratings.tally[SLOTS] < len(ratings.user)
        and _has_room(ratings.by_user, user)
        and _has_room(ratings.by_item, item)
    ):
        return -1
    _put(ratings, user, item, value, time)
    return int(ratings.tally[EDITS])


@kernel()
def put_many(ratings: Events, users: I32, items: I32, values: F64, times: F64) -> None:
    ratings.tally[CHANGES] = 0
    for k in range(len(users)):
        _put(ratings, np.int64(users[k]), np.int64(items[k]), values[k], times[k])  # type: ignore[arg-type]


@kernel()
def remove(ratings: Events, slots: I64) -> None:
    """Delete ratings. With `slots` descending, a list that loses them all shifts nothing."""
    ratings.tally[CHANGES] = 0
    for slot in slots:
        user, item = np.int64(ratings.user[slot]), np.int64(ratings.item[slot])
        _log(ratings, user, item, slot, ratings.value[slot], np.nan)
        _unlist(ratings.by_user, user, slot)
        _unlist(ratings.by_item, item, slot)
        ratings.user[slot] = ratings.item[slot] = -1
        ratings.value[slot] = ratings.time[slot] = 0.0
        ratings.tally[LIVE] -= 1


@kernel()
def rewind_clock(ratings: Events) -> None:
    """Go back to the latest time still held."""
    before, latest = ratings.clock[0], -np.inf
    for slot in range(ratings.tally[SLOTS] - 1, -1, -1):
        if ratings.time[slot] > latest and ratings.user[slot] >= 0:
            latest = ratings.time[slot]
            if latest == before:
                break
    ratings.clock[0] = latest


@kernel()
def make_room(lists: Index, rows: I32) -> int:
    """Let each of `rows` take one more entry. Returns the pool size needed, if it is too small."""
    for row in rows:
        lists.pending[row] += 1
    needed = lists.used[0]
    for row in rows:
        wanted = np.int64(lists.count[row]) + lists.pending[row]
        if lists.pending[row] and wanted > lists.room[row]:
            needed += _room_for(wanted)
            if needed <= len(lists.other):
                _move(lists, np.int64(row), _room_for(wanted))
        lists.pending[row] = 0
    return int(needed) if needed > len(lists.other) else 0


@kernel(inline=True)
def _replaces(time: float, stored_time: float) -> bool:
    """The latest wins, a tie goes to the last given, and with no time (NaN) the last given wins."""
    return not time < stored_time


@kernel(inner=True)
def _put(ratings: Events, user: int, item: int, value: float, time: float) -> None:
    slot = find(ratings, user, item)
    if slot < 0:
        slot, old = ratings.tally[SLOTS], np.nan
        ratings.tally[SLOTS] += 1
        ratings.tally[LIVE] += 1
        ratings.user[slot], ratings.item[slot] = user, item
        _append(ratings.by_user, np.int32(user), np.int32(item), slot)
        _append(ratings.by_item, np.int32(item), np.int32(user), slot)
    elif _replaces(time, ratings.time[slot]):
        old = ratings.value[slot]
    else:
        return
    ratings.value[slot], ratings.time[slot] = value, time
    if time > ratings.clock[0]:
        ratings.clock[0] = time
    if old != value:
        _log(ratings, user, item, slot, old, value)


@kernel(inner=True, inline=True)
def _log(ratings: Events, user: _Row, item: _Row, slot: int, old: float, new: float) -> None:
    change = ratings.changes[ratings.tally[CHANGES]]
    change.user, change.item, change.slot, change.old, change.new = user, item, slot, old, new
    ratings.tally[CHANGES] += 1
    ratings.tally[EDITS] += 1


@kernel(inner=True, inline=True)
def _append(lists: Index, row: np.int32, other: np.int32, slot: int) -> None:
    at = lists.start[row] + lists.count[row]
    lists.other[at], lists.slot[at] = other, slot
    lists.count[row] += 1


@kernel(inner=True)
def _scan(lists: Index, row: int, other: int) -> int:
    start, wanted, place = lists.start[row], np.int32(other), np.int32(0)
    others = lists.other[start : start + lists.count[row]]
    for k in range(len(others)):
        place = np.int32(place + (np.int32(k + 1) if others[k] == wanted else np.int32(0)))
    return np.int64(lists.slot[start + place - 1]) if place else -1  # type: ignore[return-value]


@kernel(inner=True)
def _unlist(lists: Index, row: _Row, slot: int) -> None:
    at = last = lists.start[row] + lists.count[row] - 1
    while lists.slot[at] != slot:
        at -= 1
    for k in range(at, last):
        lists.other[k], lists.slot[k] = lists.other[k + 1], lists.slot[k + 1]
    lists.count[row] -= 1


@kernel(inline=True)
def _room_for(count: np.int64) -> np.int64:
    return count + count // 2 + 4


@kernel(inner=True)
def _has_room(lists: Index, row: int) -> bool:
    if lists.count[row] == lists.room[row]:
        room = _room_for(np.int64(lists.count[row]))
        if lists.used[0] + room > len(lists.other):
            return False
        _move(lists, row, room)
    return True


@kernel(inner=True)
def _move(lists: Index, row: _Row, room: np.int64) -> None:
    source, target = lists.start[row], lists.used[0]
    for k in range(lists.count[row]):
        lists.other[target + k] = lists.other[source + k]
        lists.slot[target + k] = lists.slot[source + k]
    lists.start[row], lists.room[row] = target, room
    lists.used[0] += room
