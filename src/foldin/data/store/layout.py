"""The store's arrays, as kernels see them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin.numerics.arrays import F64, I32, I64, U32, Array

RATING_KIND = 0

# Places in `Events.tally`.
SLOTS = 0  # slots given out
LIVE = 1  # ratings held
HELD = 2  # events held, ratings among them
STAGED = 3  # entries of `edits` that wait for `put`
CHANGES = 4  # entries of `changes`
EDITED = 5  # entries of `edits`
EDITS = 6  # all edits since the last fit
TURN = 7  # the number of the next write

# Rows of `Events.extremes`, and its columns.
LOWEST, HIGHEST = range(2)
RATING, HOLDERS = range(2)

# `old` is NaN for a new event, and `new` is NaN for a deleted one. `pairs` is 1 where the event
# made a new pair, and -1 where its pair went with it.
CHANGE = np.dtype(
    [
        ("user", "i4"),
        ("item", "i4"),
        ("slot", "i8"),
        ("old", "f8"),
        ("new", "f8"),
        ("time", "f8"),
        ("turn", "u4"),
        ("kind", "u2"),
        ("pairs", "i2"),
    ],
    align=True,
)


class Index(NamedTuple):
    """One side's pairs. Row r has `total[r]` of them from `start[r]` on, the rated ones first.

    Each of the two runs is in slot order. A row that outgrows its `room` moves to the end of the
    pool, with more.
    """

    start: I64
    count: I32  # type: ignore[assignment]  # rated pairs; hides tuple.count
    room: I32
    other: I32  # the item, in a user's list; the user, in an item's
    slot: U32  # the pair's head: its rating, or else its first event
    used: I64  # one number: where the free end of the pool starts
    pending: I32  # scratch, zero between calls
    total: I32


class Events(NamedTuple):
    """Each event keeps its slot until the next refresh, so a model can keep columns beside it.

    A deleted event leaves a blank slot whose user is -1. The last four columns are all zero for
    a fitted table of ratings, and pages that are never written take no memory.
    """

    by_user: Index
    by_item: Index
    user: I32
    item: I32
    value: F64  # a rating, or an amount
    time: F64  # epoch seconds, or NaN
    changes: Array  # a CHANGE for each rating that the last write left different
    tally: I64
    clock: F64  # one number: the latest time seen, or -inf
    edits: Array  # the same as `changes`, for events of every kind
    extremes: F64  # the lowest and the highest rating held, and how many have each
    weights: F64  # by kind
    counts: I64  # of the events held, by kind
    kind: NDArray[np.uint16]
    turn: U32  # the write that brought it, which orders events that have no time
    link: U32  # from a pair's head through its other events, latest first: 1 + the next slot
    strength: F64  # at a pair's head: the sum of `strength_of` over its events but the rating
