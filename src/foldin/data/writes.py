"""Changes to a dataset, worked out and given their memory before anything is touched."""

import math
from dataclasses import replace

import numpy as np

from foldin.data.changes import Forget, Merge, Update
from foldin.data.dataset import Dataset, Side, event_columns
from foldin.data.ids import Id
from foldin.data.kinds import kind_names
from foldin.data.store import EventColumns
from foldin.data.tables import DetailTable, IdColumn
from foldin.numerics.arrays import I32, I64

NO_ROWS = np.zeros(0, np.int32)


class _SideWrite:
    def __init__(self, side: Side, used: IdColumn | None, table: DetailTable | None) -> None:
        self._side, self._table = side, table or DetailTable([], {})
        self._new: list[Id] = []
        self.used = side.rows_for(used.distinct, self._new)[used.codes] if used else NO_ROWS
        self._rows = side.rows_for(table.ids, self._new) if table else NO_ROWS
        self._known = len(side.ids)
        self.size = self._known + len(self._new)

    def compare(self) -> None:
        """Once the side has grown: find what will differ, and keep what `undo` needs."""
        details = self._side.details
        self.differing = details.differing(self._rows, self._table.columns)
        self._restore = details.restorer(self._rows, self._table.columns)
        self._was_hidden = self._side.hidden[self._rows]

    def commit(self) -> None:
        self._side.ids.extend(self._new)
        if len(self._rows):
            self._side.details.put(self._rows, self._table.columns)
            if self._table.hidden is not None:
                self._side.hidden[self._rows] = self._table.hidden

    def undo(self) -> None:
        self._side.ids.truncate(self._known)
        self._restore()
        self._side.hidden[self._rows] = self._was_hidden


class Write:
    """An update that has been given rows and memory. Making one has no visible effect."""

    def __init__(self, data: Dataset, update: Update, edits: int = 0) -> None:
        """`edits` asks for room to delete that many events too."""
        table = update.events or None
        self._data, self._scale, self._named = data, update.scale, False
        self.users = _SideWrite(data.users, table and table.users, update.users)
        self.items = _SideWrite(data.items, table and table.items, update.items)
        self._kinds = kind_names(table) if table else []
        self.events = EventColumns(NO_ROWS, NO_ROWS, np.zeros(0))
        if table:
            rows = self.users.used, self.items.used
            self.events = event_columns(table, *rows, data.kinds).summed()
        self._shape = self.users.size, self.items.size
        data.reserve(self._shape, self.events.user, self.events.item, edits)
        self.users.compare()
        self.items.compare()

    def commit_names(self) -> None:
        """All but the events: ids, details, kinds and the scale. All of them, or none."""
        data = self._data
        if self._named:
            return
        try:
            self.users.commit()
            self.items.commit()
            data.kinds.add(self._kinds)
        except BaseException:
            self.users.undo()
            self.items.undo()
            raise
        data.store.shape, data.declared = self._shape, self._scale or data.declared
        self._named = True


class Deletion:
    """The slots that a `Forget` blanks, and the rows that go with them."""

    def __init__(self, data: Dataset, forget: Forget) -> None:
        store, log = data.store, data.store.arrays
        users = _known_rows(data.users, forget.users or ())
        items = _known_rows(data.items, () if forget.item is None else (forget.item,))
        if forget.users is not None:
            slots = np.concatenate([np.zeros(0, np.int64), *map(store.events_of_user, users)])
            slots = slots if forget.item is None else slots[np.isin(log.item[slots], items)]
        elif forget.item is not None:
            slots = store.events_of_item(data.items.ids.find(forget.item))
        else:
            slots = store.live_slots()
        if forget.kind is not None:
            slots = slots[log.kind[slots] == data.kinds.find(forget.kind)]
        if forget.times is not None:
            slots = slots[
                (log.time[slots] >= forget.times[0]) & (log.time[slots] < forget.times[1])
            ]
        self.slots: I64 = slots
        self.items = items if forget.erases_item else NO_ROWS
        self.users = users if forget.erases_users else NO_ROWS
        if forget.users is None and forget.times is not None:
            # Old events are dropped so as not to keep them, and an id alone still tells of a visit.
            kept = np.ones(store.slots, np.bool_)
            kept[slots] = False
            left = np.setdiff1d(log.user[slots], log.user[: store.slots][kept])
            self.users = left[~data.users.details.described[left]]


def inheritance(data: Dataset, merge: Merge) -> Update:
    """What the account gains in a merge. Her later ratings, and her details, stay as they are."""
    store, log, details = data.store, data.store.arrays, data.users.details
    visitor, account = map(data.users.ids.find, (merge.visitor, merge.into))

    def is_later(slot: int, other: int) -> bool:
        time, other_time = log.time[[slot, other]].tolist()
        if time == other_time or math.isnan(time + other_time):
            return bool(log.turn[slot] > log.turn[other])
        return bool(time > other_time)

    def is_kept(slot: int) -> bool:
        own = -1 if log.kind[slot] else store.find(account, int(log.item[slot]))
        return own < 0 or is_later(slot, own)

    slots = np.array([*filter(is_kept, store.events_of_user(visitor).tolist())], np.int64)
    owner = IdColumn(np.zeros(len(slots), np.int32), [merge.into])
    events = replace(data.table(slots), users=owner, turns=log.turn[slots])
    if not details.described[visitor]:
        return Update(events)
    cells = details.of(visitor) | details.of(account)
    return Update(events, users=DetailTable([merge.into], {k: [v] for k, v in cells.items()}))


def _known_rows(side: Side, ids: tuple[Id, ...]) -> I32:
    rows = np.unique(side.ids.find_many(list(ids)))
    return rows[rows < len(side.ids)]
