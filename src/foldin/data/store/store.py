"""The event log: columns by slot, with an index of its pairs by user and one by item."""

from collections.abc import Callable

import numpy as np

from foldin import limits
from foldin.data.store import index, loops, pairs
from foldin.data.store.columns import EventColumns
from foldin.data.store.layout import (
    CHANGE,
    CHANGES,
    EDITED,
    EDITS,
    HELD,
    LIVE,
    RATING,
    RATING_KIND,
    SLOTS,
    STAGED,
    TURN,
    Events,
    Index,
)
from foldin.data.store.order import has_order, log_order
from foldin.errors import InputError
from foldin.numerics.arrays import F32, F64, I32, I64, Array, grown, roomy, zeros, zeros_with_room
from foldin.numerics.jit import bind
from foldin.numerics.packing import Packed, by_address
from foldin.numerics.sparse import Rows

_COUNTING_CHUNK = 1 << 22
_SORTING_CHUNK = 1 << 23
_NO_VALUES = np.zeros(0, np.float32)


class Store:
    """Holds events by row number. `len`, `columns`, `by_user` and `by_item` see ratings alone.

    Every array has spare capacity, and there is always a spare row on each side. `arrays` is
    replaced whenever one of them grows, so nothing may hold on to it across `reserve`.
    """

    def __init__(
        self,
        events: EventColumns,
        shape: tuple[int, int],
        weights: F64 | None = None,
    ) -> None:
        """Copy the columns as they are, blank slots included. No event may repeat."""
        size = len(events.user)
        capacity = roomy(size)
        times = np.full(size, np.nan) if events.time is None else events.time
        self._finder: tuple[Events | None, Callable[[int, int], int]] = None, max
        self._packed: tuple[Events | None, Packed | None] = None, None
        self.shape = shape  # the rows in use: users, items
        self.arrays = log = Events(
            _blank_index(events.user, shape[0]),
            _blank_index(events.item, shape[1]),
            grown(events.user, capacity),
            grown(events.item, capacity),
            grown(events.value, capacity),
            grown(times, capacity),
            changes=np.zeros(1, CHANGE),
            tally=np.zeros(TURN + 1, np.int64),
            clock=np.array([np.fmax.reduce(times, initial=-np.inf)]),
            edits=np.zeros(1, CHANGE),
            extremes=np.zeros((2, 2)),
            weights=np.ones(limits.KINDS + 1) if weights is None else weights,
            counts=np.zeros(limits.KINDS + 1, np.int64),
            kind=_sparse(events.kind, capacity, np.uint16),
            turn=_sparse(events.turn, capacity, np.uint32),
            link=_sparse(None, capacity, np.uint32),
            strength=_sparse(None, capacity, np.float64),
        )
        log.tally[[SLOTS, HELD]] = size, np.count_nonzero(log.user[:size] >= 0)
        log.tally[TURN] = 1 + (0 if events.turn is None else int(events.turn.max(initial=0)))
        self._bound(loops.index_ratings)()
        log.counts[RATING_KIND] = len(self)
        if len(self) < self.size:
            self._bound(loops.index_others)()

    @classmethod
    def of(cls, events: EventColumns, shape: tuple[int, int], weights: F64 | None = None) -> Store:
        """A store of a table's rows, where a pair's latest rating wins and equal events add up."""
        store = cls(events.summed(), shape, weights)
        if not store.blank_repeats():
            return store
        settled = store.events(np.flatnonzero(store.arrays.user[: store.slots] >= 0))
        del store
        return cls(settled, shape, weights)

    def __len__(self) -> int:
        return int(self.arrays.tally[LIVE])

    @property
    def size(self) -> int:
        """How many events there are, ratings among them."""
        return int(self.arrays.tally[HELD])

    @property
    def slots(self) -> int:
        """How many slots have been given out, blank ones included."""
        return int(self.arrays.tally[SLOTS])

    @property
    def edits(self) -> int:
        """How many events have been added, changed or deleted since the last fit."""
        return int(self.arrays.tally[EDITS])

    @edits.setter
    def edits(self, count: int) -> None:
        self.arrays.tally[EDITS] = count

    @property
    def capacity(self) -> tuple[int, int, int]:
        """How many users, items and slots fit. A learned state keeps its arrays this long."""
        log = self.arrays
        return len(log.by_user.count), len(log.by_item.count), len(log.user)

    @property
    def changes(self) -> Array:
        """What the last write did to ratings: records of user, item, slot, old and new."""
        return self.arrays.changes[: self.arrays.tally[CHANGES]]

    @property
    def edited(self) -> Array:
        """The same for events of every kind."""
        return self.arrays.edits[: self.arrays.tally[EDITED]]

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and the highest rating held; (inf, -inf) with none."""
        low, high = self.arrays.extremes[:, RATING].tolist()
        return low, high

    @property
    def ordered(self) -> bool:
        """Whether the log has an order worth reading."""
        live = self._live()
        return has_order(self.arrays.time[live], self.arrays.turn[live])

    def order(self, seed: int | None = 0) -> I64:
        """The events' slots from the earliest on. Ties take a seeded order, or with None their own.

        Exports are often sorted by id, and that order would teach "the next id".
        """
        times, left = self.arrays.time[: self.slots], self.arrays.user[: self.slots] >= 0
        # A long log is sorted a stretch of time at a time, which takes a fraction of the memory.
        pieces = 1 if np.isnan(times).any() else self.slots // _SORTING_CHUNK + 1
        sample = np.sort(times[:: self.slots // 10_000 + 1])
        order, filled, random = np.empty(self.size, np.int64), 0, np.random.default_rng(seed)
        for end in [*sample[np.arange(1, pieces) * len(sample) // pieces], np.inf]:
            slots = np.flatnonzero(left & ~(times >= end))
            left[slots] = False
            if seed is not None:
                random.shuffle(slots)
            order[filled : filled + len(slots)] = self.in_order(slots)
            filled += len(slots)
        return order

    def in_order(self, slots: I64) -> I64:
        log, live = self.arrays, slice(self.slots)
        whole = log.time[live], log.turn[live]  # a blank slot's time is zero, which changes nothing
        return slots[log_order(log.time[slots], log.turn[slots], whole)]

    def live_slots(self) -> I64:
        return np.flatnonzero(self.arrays.user[: self.slots] >= 0)

    def rating_slots(self) -> I64:
        log, slots = self.arrays, self.slots
        return np.flatnonzero((log.user[:slots] >= 0) & (log.kind[:slots] == RATING_KIND))

    def columns(self) -> tuple[I32, I32, F64, F64]:
        """The ratings' users, items, values and times: views, where every slot holds one."""
        log = self.arrays
        rated = slice(self.slots) if self.slots == len(self) else self.rating_slots()
        return log.user[rated], log.item[rated], log.value[rated], log.time[rated]

    def events(self, slots: I64 | slice) -> EventColumns:
        """A copy of these slots."""
        log = self.arrays
        dense = (column[slots] for column in (log.user, log.item, log.value, log.time))
        sparse = (column[slots] for column in (log.kind, log.turn))
        columns = [*dense, *(column if column.any() else None for column in sparse)]
        return EventColumns(*(c if c is None or c.base is None else _copy(c) for c in columns))  # type: ignore[arg-type]

    def by_user(self, column: F64 | None = None, shift: float = 0, factor: float = 1) -> Rows:
        """Each user's rated items, with (column − shift) · factor as values, or with none."""
        return _rated(self.arrays.by_user, self.shape[0], column, shift, factor)

    def by_item(self, column: F64 | None = None, shift: float = 0, factor: float = 1) -> Rows:
        return _rated(self.arrays.by_item, self.shape[1], column, shift, factor)

    def pairs_by_user(self) -> Rows:
        """Each user's items, by any event."""
        side, size = self.arrays.by_user, self.shape[0]
        return Rows(side.start[:size], side.total[:size], side.other, _NO_VALUES)

    def pairs_by_item(self) -> Rows:
        side, size = self.arrays.by_item, self.shape[1]
        return Rows(side.start[:size], side.total[:size], side.other, _NO_VALUES)

    def slots_of_user(self, user: int) -> I64:
        """Her ratings."""
        side = self.arrays.by_user
        return _heads(side, user)[: side.count[user]]

    def events_of_user(self, user: int) -> I64:
        """Her events of every kind, by slot."""
        return self._chains(_heads(self.arrays.by_user, user))

    def events_of_item(self, item: int) -> I64:
        return self._chains(_heads(self.arrays.by_item, item))

    def head(self, user: int, item: int) -> int:
        """The slot of a pair's rating or else of its first event, or -1."""
        log, head_of = self._finder
        if log is not self.arrays:
            self._finder = _, head_of = self.arrays, self._bound(pairs.head_of, then=(0, 0))
        return head_of(user, item)

    def find(self, user: int, item: int) -> int:
        """The slot of a pair's rating, or -1."""
        head = self.head(user, item)
        return head if head >= 0 and self.arrays.kind[head] == RATING_KIND else -1

    def blank_repeats(self) -> int:
        """Blank all but one rating of each pair. If any went, the store must be built again."""
        return self._bound(loops.blank_repeats, np.full(self.shape[1], -1, np.int64))()

    def reserve(self, shape: tuple[int, int], users: I32, items: I32, edits: int = 0) -> None:
        """Allocate all that a write needs, so that the write itself cannot fail."""
        if self.slots + len(users) > limits.EVENTS:
            raise InputError(f"A model holds at most {limits.EVENTS:,} events.")
        log = self.arrays
        larger: dict[str, Array | Index] = {}
        for name, rows, touched in (("by_user", shape[0], users), ("by_item", shape[1], items)):
            side = _with_room(getattr(log, name), rows, touched)
            if side is not getattr(log, name):
                larger[name] = side
        if self.slots + len(users) > len(log.user):
            capacity = roomy(self.slots + len(users))
            for name in ("user", "item", "value", "time"):
                larger[name] = grown(getattr(log, name), capacity)
            for name in ("kind", "turn", "link", "strength"):
                larger[name] = _sparse(getattr(log, name), capacity, getattr(log, name).dtype)
        if max(edits, len(users)) > len(log.edits):
            for name in ("changes", "edits"):
                larger[name] = np.zeros(roomy(max(edits, len(users))), CHANGE)
        if larger:
            self.arrays = log._replace(**larger)  # type: ignore[arg-type]
            self._finder, self._packed = (None, max), (None, None)  # they keep the old arrays alive

    def stage(self, events: EventColumns) -> None:
        """Make a batch that was reserved ready for `put`."""
        log = self.arrays
        log.tally[[STAGED, CHANGES, EDITED]] = len(events.user), 0, 0
        staged = log.edits[: len(events.user)]
        staged["user"], staged["item"], staged["new"] = events[:3]
        staged["time"] = np.nan if events.time is None else events.time
        staged["kind"] = RATING_KIND if events.kind is None else events.kind
        staged["turn"] = log.tally[TURN] if events.turn is None else events.turn

    def stager(self) -> Callable[[int, int, int, float, float], bool]:
        """`stage(user, item, kind, value, time)` for one event: False if `reserve` is needed."""
        return self._bound(loops.stage_one, then=(0, 0, 0, 0.0, 0.0))

    def putter(self) -> Callable[[], int]:
        """Writes what was staged. It returns `edits`, or RANGE_MOVED."""
        return self._bound(loops.put)

    def remover(self, slots: I64) -> Callable[[], int]:
        """Deletes events, for which `reserve` has made room, and returns what `putter` does."""
        remove = self._bound(loops.remove, np.sort(slots)[::-1].copy())
        log = self.arrays
        if not (log.time[slots] == log.clock[0]).any():
            return remove
        # A forgotten event's time is forgotten too.
        kept = log.user[: self.slots] >= 0
        kept[slots] = False
        latest = np.fmax.reduce(log.time[: self.slots], where=kept, initial=-np.inf)

        def remove_latest() -> int:
            log.clock[0] = latest
            return remove()

        return remove_latest

    def reweigh(self) -> None:
        """Follow a change to `weights`."""
        self._bound(loops.sum_strengths)()

    def sort_edits(self, seed: int) -> None:
        """Put the last write's `edited` in the order of the log, as `order` would."""
        edited = self.edited
        if len(edited) > 1:
            shuffled = edited[np.random.default_rng(seed).permutation(len(edited))]
            edited[:] = shuffled[log_order(shuffled["time"], shuffled["turn"])]

    def wipe_edits(self) -> None:
        """Leave no copy of deleted events in the lists of the last writes."""
        log = self.arrays
        log.tally[[CHANGES, EDITED]] = 0
        log.changes[:] = log.edits[:] = 0

    def _bound[R](
        self, function: Callable[..., R], *leading: Array, then: tuple[float, ...] = ()
    ) -> Callable[..., R]:
        """A kernel whose first argument is `arrays`."""
        if self._packed[0] is not self.arrays:
            self._packed = self.arrays, by_address(self.arrays)
        return bind(function, self._packed[1], *leading, then=then)

    def _live(self) -> I64 | slice:
        return slice(self.slots) if self.slots == self.size else self.live_slots()

    def _chains(self, heads: I64) -> I64:
        found = [heads]
        while len(links := self.arrays.link[found[-1]]):
            found.append(links[links > 0].astype(np.int64) - 1)
        return np.sort(np.concatenate(found))


def _copy(column: Array) -> Array:
    """One that a new store can take over as it is."""
    copy = zeros_with_room(column.shape, column.dtype)
    copy[:] = column
    return copy


def _sparse(column: Array | None, capacity: int, dtype: type[np.generic]) -> Array:
    """Copying zeros would make their pages take memory."""
    if column is None or not column.any():
        return zeros((capacity,), dtype)
    return grown(column, capacity)


def _blank_index(rows: I32, size: int) -> Index:
    capacity = size + size // 8 + 8  # each spare row costs a row of every learned table
    count = np.zeros(capacity + 1, np.int64)
    for first in range(0, len(rows), _COUNTING_CHUNK):  # bincount copies its input to int64
        count += np.bincount(rows[first : first + _COUNTING_CHUNK] + 1, minlength=capacity + 1)
    room = count[1:] + count[1:] // 16
    pool = 3 * int(room.sum()) + 64  # so that every list can move once; unused pages cost nothing
    return Index(
        start=np.cumsum(room) - room,
        count=np.zeros(capacity, np.int32),
        room=room.astype(np.int32),
        other=np.zeros(pool, np.int32),
        slot=np.zeros(pool, np.uint32),
        used=np.array([room.sum()]),
        pending=np.zeros(capacity, np.int32),
        total=np.zeros(capacity, np.int32),
    )


def _with_room(side: Index, rows: int, touched: I32) -> Index:
    if rows >= len(side.count):
        by_row = "start", "count", "room", "pending", "total"
        longer = {name: grown(getattr(side, name), roomy(rows)) for name in by_row}
        # A copy of `used` too: the old index must stay whole if a later allocation fails.
        side = side._replace(**longer, used=side.used.copy())
    if needed := index.make_room(side, touched):
        used = side.used[0]
        side = side._replace(
            start=side.start.copy(),
            room=side.room.copy(),
            other=grown(side.other[:used], roomy(needed)),
            slot=grown(side.slot[:used], roomy(needed)),
            used=side.used.copy(),
        )
        index.make_room(side, touched)
    return side


def _rated(side: Index, size: int, column: F64 | None, shift: float, factor: float) -> Rows:
    value: F32 = np.zeros(0 if column is None else side.used[0], np.float32)
    if column is not None:
        index.gather(side, column, float(shift), float(factor), value)
    return Rows(side.start[:size], side.count[:size], side.other, value)


def _heads(side: Index, row: int) -> I64:
    start = side.start[row]
    return side.slot[start : start + side.total[row]].astype(np.int64)
