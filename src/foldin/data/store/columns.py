"""Events by row number, outside a store: as a table brings them, or as a store gives them back."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin.data.store.layout import RATING_KIND
from foldin.numerics.arrays import F64, I32, I64, U32, Array, Mask
from foldin.numerics.jit import kernel

_GOLDEN = 0x9E3779B97F4A7C15  # 2⁶⁴ / φ, which spreads near keys evenly


class EventColumns(NamedTuple):
    """None stands for a column of no times, of ratings only, or of the one write."""

    user: I32
    item: I32
    value: F64
    time: F64 | None = None
    kind: NDArray[np.uint16] | None = None
    turn: U32 | None = None

    def take(self, rows: Array | slice) -> EventColumns:
        return EventColumns(*(None if each is None else each[rows] for each in self))  # type: ignore[arg-type]

    def summed(self) -> EventColumns:
        """A table's ratings as they are, then its other events by time, with equal ones added up.

        Equal events have the same user, item, kind, time and sign.
        """
        if self.kind is None or len(self.user) < 2 or not self.kind.any():
            return self
        moments = np.zeros(len(self.user)) if self.time is None else self.time + 0.0  # no −0
        moments[np.isnan(moments)] = np.inf
        moments[self.kind == RATING_KIND] = -np.inf
        order = np.argsort(moments, kind="stable")
        rows, kept = self.take(order), np.ones(len(order), np.bool_)
        table = np.full(1 << (2 * len(order)).bit_length(), -1, np.int64)
        _add_equals(rows.user, rows.item, self.kind[order], rows.value, moments[order], table, kept)
        return rows if kept.all() else rows.take(kept)


@kernel()
def _add_equals(
    user: I32, item: I32, kind: Array, value: F64, moment: F64, table: I64, kept: Mask
) -> None:
    """`moment` is sorted, so the hash table needs to hold only the rows of the current one."""
    first = end = 0
    mask = np.uint64(0)
    for row in range(len(user)):
        if row == end:
            first = row
            while end < len(user) and moment[end] == moment[first]:
                end += 1
            mask = np.uint64(1)
            while mask < 2 * (end - first) - 1:
                mask += mask + np.uint64(1)
        if kind[row] == RATING_KIND:
            continue
        key = np.uint64(user[row]) << np.uint64(32) | np.uint64(item[row])
        at = (key * np.uint64(_GOLDEN) >> np.uint64(31)) & mask
        while table[at] >= first:
            other = table[at]
            same = user[other] == user[row] and item[other] == item[row]
            if same and kind[other] == kind[row] and (value[other] < 0) == (value[row] < 0):
                value[other] += value[row]
                kept[row] = False
                break
            at = (at + np.uint64(1)) & mask
        if kept[row]:
            table[at] = row
