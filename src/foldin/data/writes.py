"""An update in two steps: one that may fail and changes nothing, then one that cannot fail."""

import numpy as np

from foldin.data.changes import Update
from foldin.data.dataset import Dataset, Side, checked_scale
from foldin.data.ids import Id
from foldin.data.scale import Scale
from foldin.data.tables import DetailTable, EventTable
from foldin.errors import InputError
from foldin.numerics.arrays import I32

NO_ROWS = np.zeros(0, np.int32)


class _SideWrite:
    def __init__(self, side: Side, details: DetailTable | None) -> None:
        self.side, self.details = side, details
        self.new: list[Id] = []

    def resolve_details(self) -> int:
        """Returns how many rows the side will have."""
        self.rows = self.side.rows_for(self.details.ids, self.new) if self.details else NO_ROWS
        return len(self.side.ids) + len(self.new)

    def commit(self) -> I32:
        for each in self.new:
            self.side.ids.add(each)
        if self.details is None:
            return NO_ROWS
        differing = self.side.details.differing(self.rows, self.details.columns)
        self.side.details.put(self.rows, self.details.columns)
        return differing


class Write:
    """An update that has been checked, and given rows and memory."""

    def __init__(self, data: Dataset, update: Update, accepted: bool = False) -> None:
        """An `accepted` update was checked when it came, so no rating in it is taken for a slip."""
        self._data = data
        self._users = _SideWrite(data.users, update.users)
        self._items = _SideWrite(data.items, update.items)
        self.scale = data.scale if update.scale is None else declared_scale(data, update.scale)
        self._clicks = data.clicks
        users = items = NO_ROWS
        values = times = np.zeros(0)
        if table := update.ratings:
            self._clicks = _is_clicks(data, table)
            self.scale = checked_scale(table, self.scale, 0 if accepted else len(data.store))
            users = data.users.rows_for(table.users.distinct, self._users.new)[table.users.codes]
            items = data.items.rows_for(table.items.distinct, self._items.new)[table.items.codes]
            values = np.ones(len(table)) if table.values is None else table.values
            times = np.full(len(table), np.nan) if table.times is None else table.times
        self._columns = (
            users,
            items,
            *(np.require(c, np.float64, ["C", "W"]) for c in (values, times)),
        )
        self._shape = self._users.resolve_details(), self._items.resolve_details()
        data.store.reserve(self._shape, users, items)
        data.grow()

    def commit(self) -> tuple[I32, I32]:
        """Returns the users and the items whose details changed."""
        data = self._data
        described = self._users.commit(), self._items.commit()
        data.store.shape, data.clicks = self._shape, self._clicks
        data.store.put(*self._columns)
        written = data.store.changes["new"]
        if self.scale != data.scale and self.scale.declared:
            data.scale = self.scale
        elif self.scale != data.scale and len(written):
            # Only what was kept widens the range, not a rating that lost to a later one.
            data.scale = data.scale.including(float(written.min()), float(written.max()))
        return described


def declared_scale(data: Dataset, ends: tuple[float, float]) -> Scale:
    scale, held = Scale(*ends, declared=True), data.range_held()
    if held.known and not scale.low <= held.low <= held.high <= scale.high:
        raise InputError(
            f"The stored ratings run from {held.low:g} to {held.high:g}, "
            f"which a scale of {scale.low:g} to {scale.high:g} does not hold."
        )
    return scale


def _is_clicks(data: Dataset, table: EventTable) -> bool:
    clicks = table.values is None
    if len(data.store) and clicks != data.clicks:
        raise InputError(
            "This model holds clicks or purchases, so it takes no rating: give only user and item."
            if data.clicks
            else "This model holds ratings, so a rating is needed beside the user and the item."
        )
    return clicks
