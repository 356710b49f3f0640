"""The store's arrays, as kernels see them."""

from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F64, I32, I64, U32, Array

# Places in `Events.tally`: slots given out, ratings held, entries in `Events.changes`, and
# all changes since the store was built.
SLOTS, LIVE, CHANGES, EDITS = range(4)

# `old` is NaN for a new rating, and `new` is NaN for a deleted one.
CHANGE = np.dtype(
    [("user", "i4"), ("item", "i4"), ("slot", "i8"), ("old", "f8"), ("new", "f8")], align=True
)


class Index(NamedTuple):
    """One side's index. Row r's ratings lie at `start[r] : start[r] + count[r]`, in slot order.

    A row that outgrows its `room` moves to the end of the pool, with more.
    """

    start: I64
    count: I32  # type: ignore[assignment]  # hides tuple.count
    room: I32
    other: I32  # the item, in a user's list; the user, in an item's
    slot: U32
    used: I64  # one number: where the free end of the pool starts
    pending: I32  # scratch, zero between calls


class Events(NamedTuple):
    """Each rating keeps its slot until the next refresh, so a model can keep columns beside it.

    Slots follow the order of arrival. A deleted rating leaves a blank slot whose user is -1.
    """

    by_user: Index
    by_item: Index
    user: I32
    item: I32
    value: F64
    time: F64  # epoch seconds, or NaN
    changes: Array  # what the last write did, one CHANGE for each rating that differs
    tally: I64
    clock: F64  # one number: the latest time seen, or -inf
