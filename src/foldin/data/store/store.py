"""The rating store: columns by slot, with an index by user and one by item."""

from collections.abc import Callable

import numpy as np

from foldin import limits
from foldin.data.store import loops
from foldin.data.store.layout import CHANGE, CHANGES, EDITS, LIVE, SLOTS, Events, Index
from foldin.errors import InputError
from foldin.numerics.arrays import F32, F64, I32, I64, Array, grown, roomy
from foldin.numerics.jit import bind
from foldin.numerics.packing import pack
from foldin.numerics.sparse import Rows

_COUNTING_CHUNK = 1 << 22


class Store:
    """Holds one rating for each user and item, by row number.

    Every array has spare capacity, and there is always a spare row on each side. `arrays` is
    replaced whenever one of them grows, so nothing may hold on to it across `reserve`.
    """

    def __init__(
        self,
        users: I32,
        items: I32,
        values: F64,
        times: F64 | None,
        shape: tuple[int, int],
        slots: int | None = None,
    ) -> None:
        """Copy the columns as they are, blank slots included. No pair may repeat.

        Columns of length `roomy(slots)`, with only `slots` in use, are kept instead of copied.
        """
        size = len(users) if slots is None else slots
        capacity = roomy(size)
        stamps = np.full(size, np.nan) if times is None else times
        self.shape = shape  # the rows in use: users, items
        self.arrays = Events(
            _indexed(users[:size], items[:size], shape[0]),
            _indexed(items[:size], users[:size], shape[1]),
            grown(users, capacity),
            grown(items, capacity),
            grown(values, capacity),
            grown(stamps, capacity),
            changes=np.zeros(1, CHANGE),
            tally=np.array([size, np.count_nonzero(users[:size] >= 0), 0, 0], np.int64),
            clock=np.array([np.fmax.reduce(stamps[:size], initial=-np.inf)]),
        )

    @classmethod
    def of(
        cls, users: I32, items: I32, values: F64, times: F64 | None, shape: tuple[int, int]
    ) -> "Store":
        """A store of ratings in the order given, where the latest of a repeated pair wins."""
        store = cls(users, items, values, times, shape)
        if not loops.blank_repeats(store.arrays, np.full(shape[1], -1, np.int64)):
            return store
        columns = store.columns()
        del store
        return cls(*columns, shape)

    def __len__(self) -> int:
        return int(self.arrays.tally[LIVE])

    @property
    def slots(self) -> int:
        """How many slots have been given out, blank ones included."""
        return int(self.arrays.tally[SLOTS])

    @property
    def edits(self) -> int:
        """How many ratings have been added, changed or deleted since the store was built."""
        return int(self.arrays.tally[EDITS])

    @property
    def capacity(self) -> tuple[int, int, int]:
        """How many users, items and slots fit. A learned state keeps its arrays this long."""
        ratings = self.arrays
        return len(ratings.by_user.count), len(ratings.by_item.count), len(ratings.user)

    @property
    def changes(self) -> Array:
        """What the last write did: records of user, item, slot, old and new."""
        return self.arrays.changes[: self.arrays.tally[CHANGES]]

    def columns(self) -> tuple[I32, I32, F64, F64]:
        """Users, items, values and times without blank slots: views, where there are none."""
        ratings, slots = self.arrays, self.slots
        live = slice(slots) if slots == len(self) else np.flatnonzero(ratings.user[:slots] >= 0)
        return ratings.user[live], ratings.item[live], ratings.value[live], ratings.time[live]

    def by_user(self, column: F64 | None = None, shift: float = 0, factor: float = 1) -> Rows:
        """A row for each user, with (column − shift) · factor as values, or with none."""
        return _rows(self.arrays.by_user, self.shape[0], column, shift, factor)

    def by_item(self, column: F64 | None = None, shift: float = 0, factor: float = 1) -> Rows:
        return _rows(self.arrays.by_item, self.shape[1], column, shift, factor)

    def slots_of_user(self, user: int) -> I64:
        return _slots(self.arrays.by_user, user)

    def slots_of_item(self, item: int) -> I64:
        return _slots(self.arrays.by_item, item)

    def find(self, user: int, item: int) -> int:
        """A pair's slot, or -1."""
        return loops.find(self.arrays, user, item)

    def reserve(self, shape: tuple[int, int], users: I32, items: I32, changes: int = 0) -> None:
        """Allocate all that a write needs, so that the write itself cannot fail."""
        if self.slots + len(users) > limits.RATINGS:
            raise InputError(f"A model holds at most {limits.RATINGS:,} ratings.")
        ratings = self.arrays
        larger: dict[str, Array | Index] = {}
        for name, rows, touched in (("by_user", shape[0], users), ("by_item", shape[1], items)):
            lists = _with_room(getattr(ratings, name), rows, touched)
            if lists is not getattr(ratings, name):
                larger[name] = lists
        if self.slots + len(users) > len(ratings.user):
            capacity = roomy(self.slots + len(users))
            for name in ("user", "item", "value", "time"):
                larger[name] = grown(getattr(ratings, name), capacity)
        if max(changes, len(users)) > len(ratings.changes):
            larger["changes"] = np.zeros(roomy(max(changes, len(users))), CHANGE)
        if larger:
            self.arrays = ratings._replace(**larger)  # type: ignore[arg-type]

    def put(self, users: I32, items: I32, values: F64, times: F64) -> None:
        """Write a batch that was reserved. `changes` then holds its net effect on each pair."""
        slots_before = self.slots
        loops.put_many(self.arrays, users, items, values, times)
        changes = self.changes
        if len(changes) > max(1, self.slots - slots_before):
            net = changes[np.sort(np.unique(changes["slot"], return_index=True)[1])]
            net["new"] = self.arrays.value[net["slot"]]
            net = net[net["new"] != net["old"]]
            changes[: len(net)] = net
            self.arrays.tally[EDITS] -= len(changes) - len(net)
            self.arrays.tally[CHANGES] = len(net)

    def one_at_a_time(self) -> Callable[[int, int, float, float], int]:
        """A quick `put(user, item, value, time)`, which returns -1 when `reserve` is needed."""
        return bind(loops.put_one, pack(self.arrays), then=(0, 0, 0.0, 0.0))

    def remove(self, slots: I64) -> None:
        ratings = self.arrays
        latest = (ratings.time[slots] == ratings.clock[0]).any()
        loops.remove(ratings, np.sort(slots)[::-1].copy())
        if latest:  # a forgotten rating's time is forgotten too
            loops.rewind_clock(ratings)


def _indexed(rows: I32, others: I32, size: int) -> Index:
    capacity = size + size // 8 + 8  # each spare row costs a row of every learned table
    count = np.zeros(capacity + 1, np.int64)
    for first in range(0, len(rows), _COUNTING_CHUNK):  # bincount copies its input to int64
        count += np.bincount(rows[first : first + _COUNTING_CHUNK] + 1, minlength=capacity + 1)
    room = count[1:] + count[1:] // 16
    pool = 3 * int(room.sum()) + 64  # so that every list can move once; unused pages cost nothing
    lists = Index(
        start=np.cumsum(room) - room,
        count=np.zeros(capacity, np.int32),
        room=room.astype(np.int32),
        other=np.zeros(pool, np.int32),
        slot=np.zeros(pool, np.uint32),
        used=np.array([room.sum()]),
        pending=np.zeros(capacity, np.int32),
    )
    loops.fill_lists(lists, *(np.require(c, np.int32, ["C", "W"]) for c in (rows, others)))
    return lists


def _with_room(lists: Index, rows: int, touched: I32) -> Index:
    if rows >= len(lists.count):
        start = grown(lists.start, roomy(rows))
        count, room, pending = (
            grown(column, roomy(rows)) for column in (lists.count, lists.room, lists.pending)
        )
        # A copy of `used` too: the old lists must stay whole if a later allocation fails.
        lists = Index(start, count, room, lists.other, lists.slot, lists.used.copy(), pending)
    if needed := loops.make_room(lists, touched):
        used = lists.used[0]
        lists = lists._replace(
            start=lists.start.copy(),
            room=lists.room.copy(),
            other=grown(lists.other[:used], roomy(needed)),
            slot=grown(lists.slot[:used], roomy(needed)),
            used=lists.used.copy(),
        )
        loops.make_room(lists, touched)
    return lists


def _rows(lists: Index, size: int, column: F64 | None, shift: float, factor: float) -> Rows:
    value: F32 = np.zeros(0 if column is None else lists.used[0], np.float32)
    if column is not None:
        loops.gather(lists, column, float(shift), float(factor), value)
    return Rows(lists.start[:size], lists.count[:size], lists.other, value)


def _slots(lists: Index, row: int) -> I64:
    start = lists.start[row]
    return lists.slot[start : start + lists.count[row]].astype(np.int64)
