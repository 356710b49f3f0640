"""The store as a kernel model sees it: with users and items exchanged for the user basis."""

from typing import NamedTuple, TypeVar

import numpy as np

from foldin.data.store import Events, Index
from foldin.models.levels import Levels
from foldin.models.protocol import Training
from foldin.numerics.arrays import F32, F64, I32, I64
from foldin.numerics.jit import kernel

_Value = TypeVar("_Value")

REACH = 1024
"""A rating meets at most this many of its user's ratings on either side, in order of arrival.

That keeps the work linear for a user with very many ratings, and changes nothing for the rest.
"""


class Changes(NamedTuple):
    """The store's last changes, sorted by user and then by slot."""

    user: I32
    item: I32
    slot: I64
    old: F64
    new: F64


class Sides(NamedTuple):
    training: Training
    exchanged: bool

    def ordered(self, users: _Value, items: _Value) -> tuple[_Value, _Value]:
        return (items, users) if self.exchanged else (users, items)

    @property
    def ratings(self) -> Events:
        ratings = self.training.store.arrays
        if not self.exchanged:
            return ratings
        return Events(ratings.by_item, ratings.by_user, ratings.item, ratings.user, *ratings[4:])

    @property
    def shape(self) -> tuple[int, int]:
        return self.ordered(*self.training.store.shape)

    @property
    def capacity(self) -> tuple[int, int]:
        return self.ordered(*self.training.store.capacity[:2])

    @property
    def descriptions(self) -> F32:
        return self.ordered(self.training.user_features, self.training.item_features)[1].matrix

    def levels(self, levels: Levels) -> Levels:
        users, items = self.ordered(levels.users, levels.items)
        return Levels(users, items, levels.mean, levels.deviation, levels.plain)

    def changes(self) -> Changes:
        changes = self.training.store.changes
        user, item = self.ordered(changes["user"], changes["item"])
        order = np.argsort(by_user_then_slot(user, changes["slot"]))
        return Changes(
            user[order], item[order], *(changes[name][order] for name in ("slot", "old", "new"))
        )


def by_user_then_slot(users: I32, slots: I64) -> I64:
    """A key to sort by."""
    return users.astype(np.int64) << 32 | slots


def slots_of(lists: Index, rows: I32) -> I64:
    """The slots of these rows' ratings, row after row."""
    slots = np.empty(lists.count[rows].sum(), np.int64)
    _copy_slots(lists, rows, slots)
    return slots


@kernel()
def _copy_slots(lists: Index, rows: I32, out: I64) -> None:
    filled = 0
    for row in rows:
        for at in range(lists.start[row], lists.start[row] + lists.count[row]):
            out[filled] = lists.slot[at]
            filled += 1


@kernel(inline=True)
def within_reach(lists: Index, row: int, slot: int) -> tuple[int, int]:
    """The stretch of a row's list that the rating in `slot` meets, or met before its deletion."""
    start = lists.start[row]
    low, high = start, start + lists.count[row]
    end = high
    if end - start <= REACH:
        return start, end
    while low < high:
        middle = (low + high) // 2
        if lists.slot[middle] < slot:
            low = middle + 1
        else:
            high = middle
    return max(start, low - REACH), min(end, low + REACH + 1)
