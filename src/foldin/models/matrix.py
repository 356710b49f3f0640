"""What the papers' models learn with: the ratings as a matrix, and sets of its rows."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from foldin.data.store import Store
from foldin.numerics.arrays import F64, I32, I64, U32, Array
from foldin.numerics.jit import as_index, bind, kernel
from foldin.numerics.packing import pack


class RatingLists(NamedTuple):
    """One side's index: row r's ratings lie at `start[r] : start[r] + count[r]`, in slot order."""

    start: I64
    count: I32  # type: ignore[assignment]  # hides tuple.count
    other: I32
    slot: U32

    @classmethod
    def single(cls, others: I32) -> RatingLists:
        """One row that is not stored. Its slots are 0, 1, 2…, for values that lie beside it."""
        count, slots = np.array([len(others)], np.int32), np.arange(len(others), dtype=np.uint32)
        return cls(np.zeros(1, np.int64), count, np.array(others, np.int32), slots)


class RatingMatrix(NamedTuple):
    """A view of the store, valid until its arrays grow."""

    by_user: RatingLists
    by_item: RatingLists
    value: F64
    changes: Array
    tally: I64
    transposed: int  # 0 or 1, since `pack` takes no bool

    @classmethod
    def of(cls, store: Store, transposed: bool = False) -> RatingMatrix:
        log = store.arrays
        sides = (log.by_item, log.by_user) if transposed else (log.by_user, log.by_item)
        by_user, by_item = (RatingLists(s.start, s.count, s.other, s.slot) for s in sides)
        return cls(by_user, by_item, log.value, log.changes, log.tally, int(transposed))


@kernel(inline=True)
def span(lists: RatingLists, row: int) -> tuple[int, int]:
    return lists.start[row], lists.start[row] + lists.count[row]


@kernel(inline=True)
def change_at(ratings: RatingMatrix, number: int) -> tuple[int, int, int, float, float]:
    """The user, item, slot, old value and new value of one of the last write's changes."""
    change = ratings.changes[number]
    user, item = (change.item, change.user) if ratings.transposed else (change.user, change.item)
    return as_index(user), as_index(item), as_index(change.slot), change.old, change.new


class RowSet(NamedTuple):
    """The rows `rows[: size[0]]`, in the order added. Setting `size[0]` to 0 empties it."""

    rows: I32
    place: I32  # where in `rows` a member is; anything for other rows
    size: I64

    @classmethod
    def empty(cls, capacity: int) -> RowSet:
        return cls(*np.zeros((2, capacity), np.int32), np.zeros(1, np.int64))  # type: ignore[call-arg]

    @classmethod
    def between(cls, first: int, last: int) -> RowSet:
        rows = np.arange(last, dtype=np.int32)
        return cls(rows[first:], np.maximum(rows - first, 0), np.array([last - first], np.int64))


@kernel(inline=True)
def holds(rows: RowSet, row: int) -> bool:
    return bool(rows.place[row] < rows.size[0] and rows.rows[rows.place[row]] == row)


@kernel(inline=True)
def include(rows: RowSet, row: int) -> bool:
    """Add a row, and say whether it is new."""
    if holds(rows, row):
        return False
    rows.rows[rows.size[0]], rows.place[row] = row, rows.size[0]
    rows.size[0] += 1
    return True


def bound(function: Any, *arguments: Any) -> Callable[[], object]:
    """A call of a kernel that unpacks its arguments."""
    return bind(function, pack(*arguments))


def in_turn(*calls: Callable[[], object]) -> Callable[[], object]:
    """Bound kernels as one call. No bytecode runs between them, so Ctrl-C cannot part them."""
    return lambda: [*map(operator.call, calls)]
