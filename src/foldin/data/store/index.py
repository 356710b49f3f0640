"""Compiled loops on one side's index: finding, adding and dropping a row's pairs."""

import numpy as np

from foldin.data.store.layout import Index
from foldin.numerics.arrays import F32, F64, I32
from foldin.numerics.jit import as_index, kernel


@kernel()
def gather(index: Index, column: F64, shift: float, factor: float, out: F32) -> None:
    """Lay (column − shift) · factor beside the rated pairs."""
    for row in range(len(index.count)):
        for at in range(index.start[row], index.start[row] + index.count[row]):
            out[at] = (column[index.slot[at]] - shift) * factor


@kernel()
def make_room(index: Index, rows: I32) -> int:
    """Let each of `rows` take one more entry. Returns the pool size needed, if it is too small."""
    for row in rows:
        index.pending[row] += 1
    needed = index.used[0]
    for row in rows:
        wanted = as_index(index.total[row]) + index.pending[row]
        if index.pending[row] and wanted > index.room[row]:
            needed += _room_for(wanted)
            if needed <= len(index.other):
                _move(index, as_index(row), _room_for(wanted))
        index.pending[row] = 0
    return int(needed) if needed > len(index.other) else 0


@kernel()
def has_room(index: Index, row: int) -> bool:
    """Let a row take one more entry, if the pool allows."""
    if index.total[row] == index.room[row]:
        room = _room_for(as_index(index.total[row]))
        if index.used[0] + room > len(index.other):
            return False
        _move(index, row, room)
    return True


@kernel()
def scan(index: Index, row: int, other: int) -> int:
    """The head of a pair, or -1. With no early exit, the loop runs in vectors."""
    start, wanted, place = index.start[row], np.int32(other), np.int32(0)
    others = index.other[start : start + index.total[row]]
    for k in range(len(others)):
        place = np.int32(place + (np.int32(k + 1) if others[k] == wanted else np.int32(0)))
    return as_index(index.slot[start + place - 1]) if place else -1


@kernel(inline=True)
def enlist(index: Index, row: int, other: int, slot: int, rated: bool) -> None:
    """A rated pair's slot is always the newest, so it ends the first run."""
    first_unrated, at = index.start[row] + index.count[row], index.start[row] + index.total[row]
    while at > first_unrated and (rated or index.slot[at - 1] > slot):
        index.other[at], index.slot[at] = index.other[at - 1], index.slot[at - 1]
        at -= 1
    index.other[at], index.slot[at] = other, slot
    index.count[row] += rated
    index.total[row] += 1


@kernel()
def unlist(index: Index, row: int, slot: int) -> None:
    at = last = index.start[row] + index.total[row] - 1
    while index.slot[at] != slot:
        at -= 1
    index.count[row] -= at < index.start[row] + index.count[row]
    index.total[row] -= 1
    while at < last:
        index.other[at], index.slot[at] = index.other[at + 1], index.slot[at + 1]
        at += 1
    index.other[last] = index.slot[last] = 0


@kernel(inline=True)
def _room_for(count: int) -> int:
    return count + count // 2 + 4


@kernel()
def _move(index: Index, row: int, room: int) -> None:
    source, target = index.start[row], index.used[0]
    for k in range(index.total[row]):
        index.other[target + k] = index.other[source + k]
        index.slot[target + k] = index.slot[source + k]
    index.start[row], index.room[row] = target, room
    index.used[0] += room
