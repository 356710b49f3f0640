"""The store's compiled loops: building it, writing to it and deleting from it."""

import math

import numpy as np

from foldin.data.store.index import enlist, has_room
from foldin.data.store.layout import (
    CHANGES,
    EDITED,
    EDITS,
    HELD,
    HIGHEST,
    HOLDERS,
    LIVE,
    LOWEST,
    RATING,
    RATING_KIND,
    SLOTS,
    STAGED,
    TURN,
    Events,
)
from foldin.data.store.pairs import (
    attach,
    detach,
    following,
    head_of,
    replaces,
    same_event,
    strength_of,
)
from foldin.numerics.arrays import I64
from foldin.numerics.jit import as_index, kernel

RANGE_MOVED = -1
"""What a write returns, in place of the count of edits, if the range of ratings has changed."""


@kernel()
def index_ratings(events: Events) -> None:
    """Fill indexes that are empty and have room."""
    for slot in range(events.tally[SLOTS]):
        user, item = as_index(events.user[slot]), as_index(events.item[slot])
        if user >= 0 and events.kind[slot] == RATING_KIND:
            enlist(events.by_user, user, item, slot, True)
            enlist(events.by_item, item, user, slot, True)
            events.tally[LIVE] += 1
    _find_extremes(events)


@kernel()
def index_others(events: Events) -> None:
    """Add the events that are no ratings, as if they came one by one."""
    for slot in range(events.tally[SLOTS]):
        user, item = as_index(events.user[slot]), as_index(events.item[slot])
        if user >= 0 and events.kind[slot] != RATING_KIND:
            head = attach(events, slot, head_of(events, user, item))
            events.strength[head] += _strength(events, slot)
            events.counts[events.kind[slot]] += 1


@kernel()
def sum_strengths(events: Events) -> None:
    index = events.by_user
    for user in range(len(index.total)):
        for at in range(index.start[user], index.start[user] + index.total[user]):
            head = slot = as_index(index.slot[at])
            total = 0.0
            while slot >= 0:
                total += _strength(events, slot) if events.kind[slot] != RATING_KIND else 0.0
                slot = following(events, slot)
            if total != events.strength[head]:  # a page of zeros stays unwritten
                events.strength[head] = total


@kernel()
def blank_repeats(events: Events, seen_at: I64) -> int:
    """Settle each pair's ratings in the first one's slot, blank the others, and count them."""
    index, repeats = events.by_user, 0
    for user in range(len(index.count)):
        start = index.start[user]
        for at in range(start, start + index.count[user]):
            earlier = seen_at[index.other[at]]
            if earlier < start:
                seen_at[index.other[at]] = at
                continue
            kept, repeat = index.slot[earlier], index.slot[at]
            if replaces(events.time[repeat], events.time[kept]):
                events.value[kept], events.time[kept] = events.value[repeat], events.time[repeat]
            events.user[repeat] = -1
            repeats += 1
    return repeats


@kernel(brief=True)
def stage_one(events: Events, user: int, item: int, kind: int, value: float, time: float) -> bool:
    """Make one event ready for `put`. False if the store has to grow first."""
    staged = events.edits[0]
    staged.user, staged.item, staged.kind, staged.new, staged.time = user, item, kind, value, time
    staged.turn = events.tally[TURN]
    events.tally[STAGED], events.tally[CHANGES], events.tally[EDITED] = 1, 0, 0
    return (
        events.tally[SLOTS] < len(events.user)
        and user + 1 < len(events.by_user.count)
        and item + 1 < len(events.by_item.count)
        and has_room(events.by_user, user)
        and has_room(events.by_item, item)
    )


@kernel(brief=True)
def put(events: Events) -> int:
    """Write the staged events, and leave their net effect in `edits` and `changes`."""
    touched = 0
    for k in range(events.tally[STAGED]):
        edit = events.edits[k]
        user, item = as_index(edit.user), as_index(edit.item)
        head = head_of(events, user, item)
        slot = same_event(events, head, as_index(edit.kind), edit.new, edit.time)
        rated, edit.pairs = edit.kind == RATING_KIND, head < 0
        if slot < 0:
            slot, edit.old, first_touch = events.tally[SLOTS], np.nan, True
            events.tally[SLOTS] += 1
            events.tally[HELD] += 1
            events.tally[LIVE] += rated
            events.counts[edit.kind] += 1
            events.user[slot], events.item[slot], events.time[slot] = user, item, edit.time
            events.kind[slot] = edit.kind
            head = attach(events, slot, head)
        elif replaces(edit.time, events.time[slot]):
            edit.old, first_touch = events.value[slot], events.turn[slot] != events.tally[TURN]
            events.time[slot] = edit.time
            if edit.old == edit.new:
                continue
        else:
            continue
        if not rated:  # a new slot's value is zero, and so is its strength
            events.strength[head] -= _strength(events, slot)
        events.value[slot], events.turn[slot] = edit.new, edit.turn
        if not rated:
            events.strength[head] += _strength(events, slot)
        if edit.time > events.clock[0]:
            events.clock[0] = edit.time
        if first_touch:
            edit.slot = slot
            events.edits[touched] = edit
            touched += 1
    for k in range(touched):
        edit = events.edits[k]
        edit.new, edit.time = events.value[edit.slot], events.time[edit.slot]
    events.tally[STAGED] = 0
    events.tally[TURN] += touched > 0
    return _publish(events, touched)


@kernel()
def remove(events: Events, slots: I64) -> int:
    """Delete events. With `slots` descending, a list that loses them all shifts nothing."""
    for k in range(len(slots)):
        slot, edit = slots[k], events.edits[k]
        edit.user, edit.item, edit.slot = events.user[slot], events.item[slot], slot
        edit.old, edit.new, edit.time = events.value[slot], np.nan, events.time[slot]
        edit.kind, edit.turn = events.kind[slot], events.turn[slot]
        head = head_of(events, as_index(edit.user), as_index(edit.item))
        if edit.kind != RATING_KIND:
            events.strength[head] -= _strength(events, slot)
        edit.pairs = -1 if detach(events, slot, head) < 0 else 0
        events.user[slot] = events.item[slot] = -1
        events.value[slot] = events.time[slot] = 0.0
        events.kind[slot] = events.turn[slot] = 0
        events.tally[HELD] -= 1
        events.counts[edit.kind] -= 1
        events.tally[LIVE] -= edit.kind == RATING_KIND
    return _publish(events, len(slots))


@kernel()
def _publish(events: Events, touched: int) -> int:
    """Keep the edits that changed something, and follow them in `changes` and `extremes`."""
    extremes, edited, changes = events.extremes, 0, 0
    before = extremes[LOWEST, RATING], extremes[HIGHEST, RATING]
    for k in range(touched):
        edit = events.edits[k]
        if edit.old != edit.new:
            if edit.kind == RATING_KIND:
                _count_extreme(events, edit.new)
                extremes[LOWEST, HOLDERS] -= edit.old == extremes[LOWEST, RATING]
                extremes[HIGHEST, HOLDERS] -= edit.old == extremes[HIGHEST, RATING]
                events.changes[changes] = edit
                changes += 1
            events.edits[edited] = edit
            edited += 1
    if changes and not (extremes[LOWEST, HOLDERS] and extremes[HIGHEST, HOLDERS]):
        _find_extremes(events)
    events.tally[CHANGES], events.tally[EDITED] = changes, edited
    events.tally[EDITS] += edited
    moved = before[0] != extremes[LOWEST, RATING] or before[1] != extremes[HIGHEST, RATING]
    return RANGE_MOVED if moved else int(events.tally[EDITS])


@kernel()
def _find_extremes(events: Events) -> None:
    extremes = events.extremes
    extremes[LOWEST, RATING], extremes[HIGHEST, RATING] = math.inf, -math.inf
    extremes[LOWEST, HOLDERS] = extremes[HIGHEST, HOLDERS] = 0
    for slot in range(events.tally[SLOTS]):
        if events.user[slot] >= 0 and events.kind[slot] == RATING_KIND:
            _count_extreme(events, events.value[slot])


@kernel(inline=True)
def _count_extreme(events: Events, rating: float) -> None:
    extremes = events.extremes
    if rating < extremes[LOWEST, RATING]:
        extremes[LOWEST, RATING], extremes[LOWEST, HOLDERS] = rating, 0
    if rating > extremes[HIGHEST, RATING]:
        extremes[HIGHEST, RATING], extremes[HIGHEST, HOLDERS] = rating, 0
    extremes[LOWEST, HOLDERS] += rating == extremes[LOWEST, RATING]
    extremes[HIGHEST, HOLDERS] += rating == extremes[HIGHEST, RATING]


@kernel(inline=True)
def _strength(events: Events, slot: int) -> float:
    return strength_of(events.weights[events.kind[slot]], events.value[slot])
