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

# Columns of `Sequences.steps`. CODE is 2 · (1 + the item), plus 1 where the event counts against
# it. A deleted event keeps its link with the code 0, so that no other distance changes.
CODE, PREVIOUS, PLACE = range(3)

_ON_TIME = 32  # an event that is fewer places late, as clocks that differ make it, is the latest


class Sequences(NamedTuple):
    """Links are 1 + a slot, or 0. A log that has no order keeps only places."""

    steps: U32  # by slot
    latest: U32  # each user's link to her latest event


class Feed(NamedTuple):
    """The store's last write, or a stretch of its log laid out as one."""

    edits: Array
    tally: I64
    clock: F64
    time: F64
    weights: F64


@kernel(brief=True)
def count_trends(packed: Packed, first: int) -> None:
    """Give each new event from `first` on its place, and count it; take deleted ones back."""
    feed, counted, bounds, steps, ordered = unpacked(packed)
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
                trends.advance(counted, bounds)
                place = counted.now[0]
            steps[edit.slot, PLACE] = place
            counted.seen[item, FIRST] = min(as_index(counted.seen[item, FIRST]) or place, place)
            counted.seen[item, LAST] = max(as_index(counted.seen[item, LAST]), place)
        trends.add(counted, bounds, user, item, place, weight)


@kernel(inner=True)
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


@kernel(brief=True)
def count_transitions(packed: Packed, first: int) -> None:
    """Link each new event from `first` on into its user's sequence, and unlink deleted ones.

    `count_trends` has run, so a deleted event is one with a code but no place.
    """
    feed, table, (steps, latest) = unpacked(packed)
    for k in range(first, feed.tally[EDITED]):
        edit = feed.edits[k]
        newest = as_index(latest[edit.user])
        if np.isnan(edit.new) and steps[edit.slot, CODE]:
            _pair(table, steps, newest, len(steps), 0.0)
            while newest and not steps[newest - 1, CODE]:
                gone, newest = newest - 1, as_index(steps[newest - 1, PREVIOUS])
                steps[gone, PREVIOUS] = 0
            latest[edit.user] = newest
        elif np.isnan(edit.old):
            # A late event goes under her later ones, of which the nearest are paired anew.
            later, earlier, nearest, passed = 0, newest, newest, 0
            while earlier and feed.time[earlier - 1] > edit.time and passed < len(steps):
                later, earlier = earlier, as_index(steps[earlier - 1, PREVIOUS])
                passed += 1
                if passed > WINDOW:
                    nearest = as_index(steps[nearest - 1, PREVIOUS])
            passed = min(passed, WINDOW)
            against = edit.kind != RATING_KIND and (feed.weights[edit.kind] <= 0 or edit.new < 0)
            steps[edit.slot, CODE] = 2 * (edit.item + 1) + against
            steps[edit.slot, PREVIOUS] = earlier
            if later:
                _pair(table, steps, nearest, passed, -1.0)
                steps[later - 1, PREVIOUS] = edit.slot + 1
            else:
                latest[edit.user] = nearest = edit.slot + 1
            transitions.make_room(table, as_index(edit.item))
            _pair(table, steps, nearest, passed + 1, 1.0)


@kernel(inner=True)
def _pair(table: Transitions, steps: U32, link: int, events: int, sign: float) -> None:
    """Count the pairs of so many events, from `link` back, with those before each.

    With the sign 0, take back only the pairs of deleted events, and blank those.
    """
    while link and events:
        code, before = as_index(steps[link - 1, CODE]), as_index(steps[link - 1, PREVIOUS])
        deleted = not steps[link - 1, PLACE]
        if deleted and code:
            table.rows[code // 2 - 1, EVENTS] -= 1
            steps[link - 1, CODE] = 0
        link, events, distance = before, events - 1, 0
        while code and not code & 1 and before and distance < WINDOW:
            other = as_index(steps[before - 1, CODE])
            amount = NEARNESS[distance] * (sign or -1.0 * (deleted or not steps[before - 1, PLACE]))
            if amount and other and other != code and not other & 1:
                transitions.count(table, other // 2 - 1, code // 2 - 1, as_index(FOLLOWS), amount)
                transitions.count(table, code // 2 - 1, other // 2 - 1, as_index(PRECEDES), amount)
            before, distance = as_index(steps[before - 1, PREVIOUS]), distance + 1
