"""Each user's events in order, and the loop by which a fit and a stream alike move the counters."""

from typing import NamedTuple

import numpy as np

from foldin.data.store import EDITED, RATING_KIND, SLOTS
from foldin.numerics.arrays import F64, I64, U32, Array
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.packing import Packed, unpacked
from foldin.ranking.state import transitions, trends
from foldin.ranking.state.transitions import (
    EVENTS,
    FOLLOWS,
    NEARNESS,
    PRECEDES,
    WINDOW,
    Transitions,
)
from foldin.ranking.state.trends import FIRST, LAST, trend_weight

# Columns of `Sequences.steps`. CODE is (1 + the item) · ITEM, plus flags. A deleted event keeps its
# link with no item, so that no other distance changes.
PLACE, CODE, PREVIOUS = range(3)
AGAINST = 1  # a return, or a negative kind: it is in no transition
LATE = 2  # it came after a later one of hers: until a refresh, transitions pass it over
ITEM = 4

_DEEPEST = 16  # a late event goes under at most this many of hers; there it is hardly recent
_ON_TIME = 32  # an event that is fewer places late, as clocks that differ make it, is the latest


class Sequences(NamedTuple):
    """Links are 1 + a slot, or 0. A log that has no order has only the first column."""

    steps: U32  # by slot
    latest: U32  # each user's link to her latest event


class Feed(NamedTuple):
    """The store's last write, or a stretch of its log laid out as one."""

    edits: Array
    tally: I64
    clock: F64
    time: F64
    weights: F64


@kernel()
def count_trends(packed: Packed, first: int) -> None:
    """Give each new event from `first` on its place, and count it; take deleted ones back."""
    feed, counted, sketch, steps, ordered = unpacked(packed)
    place = 0
    for k in range(first, feed.tally[EDITED]):
        edit = feed.edits[k]
        user, item = as_index(edit.user), as_index(edit.item)
        added = np.isnan(edit.old)
        if added == np.isnan(edit.new):
            continue
        weight = 1.0
        if edit.kind != RATING_KIND:
            weight = trend_weight(feed.weights[edit.kind], edit.new if added else edit.old)
        if not added:
            place, weight = as_index(steps[edit.slot, PLACE]), -weight
            steps[edit.slot, PLACE] = 0
        elif np.isnan(edit.time) and feed.tally[EDITED] > 1 and not ordered:
            place = 0  # a table with no times says nothing of now
        else:
            if place < counted.now[0] and edit.time < feed.clock[0]:
                place = max(place, _place_at(feed, steps, counted.now[0], edit.time))
            else:
                place = counted.now[0]
            if place + _ON_TIME >= counted.now[0]:
                trends.advance(counted, sketch)
                place = counted.now[0]
            steps[edit.slot, PLACE] = place
            counted.seen[item, FIRST] = min(as_index(counted.seen[item, FIRST]) or place, place)
            counted.seen[item, LAST] = max(as_index(counted.seen[item, LAST]), place)
        trends.add(counted, sketch, user, item, place, weight)


@kernel()
def _place_at(feed: Feed, steps: U32, now: int, time: float) -> int:
    """About where the log stood at an earlier time, from a sample that thins out with age."""
    place, late, back = 1, False, 1
    while back <= feed.tally[SLOTS]:
        slot = feed.tally[SLOTS] - back
        back += back // 4 + 1
        if feed.time[slot] > time:
            late |= steps[slot, PLACE] > 0
        elif not np.isnan(feed.time[slot]):
            place = max(place, as_index(steps[slot, PLACE]))
    return place if late else now


@kernel()
def count_transitions(packed: Packed, first: int) -> None:
    """Link each new event from `first` on into its user's sequence, and unlink deleted ones.

    `count_trends` has run, so a deleted event is one with a code but no place.
    """
    feed, table, sequences, window = unpacked(packed)
    steps, latest = sequences.steps, sequences.latest
    for k in range(first, feed.tally[EDITED]):
        edit = feed.edits[k]
        item, earlier = as_index(edit.item), as_index(latest[edit.user])
        if np.isnan(edit.new) and steps[edit.slot, CODE] >= ITEM:
            latest[edit.user] = _unlink_deleted(table, steps, earlier)
        if not np.isnan(edit.old):
            continue
        later, passed = 0, 0
        while earlier and passed < _DEEPEST and feed.time[earlier - 1] > edit.time:
            later, earlier, passed = earlier, as_index(steps[earlier - 1, PREVIOUS]), passed + 1
        against = edit.kind != RATING_KIND and (feed.weights[edit.kind] <= 0 or edit.new < 0)
        steps[edit.slot, CODE] = (item + 1) * ITEM + against * AGAINST + (later > 0) * LATE
        steps[edit.slot, PREVIOUS] = earlier
        transitions.make_room(table, item)
        if later:
            steps[later - 1, PREVIOUS] = edit.slot + 1
            continue
        latest[edit.user] = edit.slot + 1
        distance, found = 0, 0
        while earlier and distance < WINDOW and passed < len(steps) and not against:
            code = as_index(steps[earlier - 1, CODE])
            other = code // ITEM - 1
            if other >= 0 and other != item and not code % ITEM:
                window[found, 0], window[found, 1], found = other, distance, found + 1
                transitions.fetch(table, other, item)
                transitions.fetch(table, item, other)
            earlier, passed = as_index(steps[earlier - 1, PREVIOUS]), passed + 1
            distance += not code & LATE
        for at in range(found):
            other, amount = window[at, 0], NEARNESS[window[at, 1]]
            transitions.add(table, other, item, as_index(FOLLOWS), amount)
            transitions.add(table, item, other, as_index(PRECEDES), amount)


@kernel()
def _unlink_deleted(table: Transitions, steps: U32, newest: int) -> int:
    """Take back the transitions of all a user's deleted events. Returns her new latest link."""
    link, left = newest, len(steps)  # a damaged file could hold a circle
    while link and left:
        own, earlier = as_index(steps[link - 1, CODE]), as_index(steps[link - 1, PREVIOUS])
        item, deleted, distance, passed = own // ITEM - 1, not steps[link - 1, PLACE], 0, 0
        if deleted and item >= 0:
            table.rows[item, EVENTS] -= 1
            steps[link - 1, CODE] = own & LATE
        if deleted and link == newest:
            newest, steps[link - 1, CODE], steps[link - 1, PREVIOUS] = earlier, 0, 0
        link, left = earlier, left - 1
        while (
            earlier and distance < WINDOW and passed < len(steps) and item >= 0 and not own % ITEM
        ):
            code = as_index(steps[earlier - 1, CODE])
            other, amount = code // ITEM - 1, NEARNESS[distance]
            either = deleted or not steps[earlier - 1, PLACE]
            if either and other >= 0 and other != item and not code % ITEM:
                transitions.take_back(table, other, item, as_index(FOLLOWS), amount)
                transitions.take_back(table, item, other, as_index(PRECEDES), amount)
            earlier, passed = as_index(steps[earlier - 1, PREVIOUS]), passed + 1
            distance += not code & LATE
    return newest
