"""Compiled loops on the events of one user and item: a head in the index, and a chain from it."""

import math

import numpy as np

from foldin.data.store.index import enlist, scan, unlist
from foldin.data.store.layout import RATING_KIND, Events
from foldin.numerics.jit import as_index, kernel

# Strengths are whole multiples of this, so their sums are exact in any order, and undo exactly.
_GRAIN = 2.0**-12


@kernel(inline=True)
def strength_of(weight: float, amount: float) -> float:
    """What an event that is no rating says. A return, or a negative kind, counts against."""
    size = np.rint(abs(weight) * math.log2(1 + abs(amount)) / _GRAIN) * _GRAIN
    return -size if weight < 0 or amount < 0 else size  # type: ignore[no-any-return]


@kernel(inline=True)
def replaces(time: float, stored_time: float) -> bool:
    """The latest rating wins. In a tie, or with no time (NaN), the last given wins."""
    return not time < stored_time


@kernel()
def head_of(events: Events, user: int, item: int) -> int:
    """A pair's head, or -1. A vector scan of the shorter list needs no hash table's memory."""
    if events.by_user.total[user] <= events.by_item.total[item]:
        return scan(events.by_user, user, item)
    return scan(events.by_item, item, user)


@kernel(inline=True)
def following(events: Events, slot: int) -> int:
    """The next event of a pair's chain, or -1."""
    return as_index(events.link[slot]) - 1


@kernel()
def same_event(events: Events, head: int, kind: int, value: float, time: float) -> int:
    """The slot of the pair's event that this one would replace, or -1."""
    if head < 0 or kind == RATING_KIND:
        return head if head >= 0 and events.kind[head] == RATING_KIND else -1
    slot = head
    while slot >= 0:
        moment = _moment(events.time[slot])
        if moment == _moment(time):
            if events.kind[slot] == kind and (events.value[slot] < 0) == (value < 0):
                return slot
        elif slot != head and moment < _moment(time):
            break
        slot = following(events, slot)
    return -1


@kernel()
def attach(events: Events, slot: int, head: int) -> int:
    """Make a filled slot one of its pair's events. Returns the pair's head."""
    if head >= 0 and events.kind[slot] != RATING_KIND:
        _chain(events, head, slot)
    else:
        _set_head(events, head, slot)
        if head >= 0:
            _chain(events, slot, head)
        head = slot
    return head


@kernel()
def detach(events: Events, slot: int, head: int) -> int:
    """Undo `attach`. Returns the pair's head, or -1 if it has no event left."""
    if slot != head:
        _unchain(events, head, slot)
        return head
    first = member = following(events, head)
    while member >= 0:
        first, member = min(first, member), following(events, member)
    if first >= 0:
        _unchain(events, head, first)
    _set_head(events, head, first)
    return first


@kernel()
def _set_head(events: Events, old: int, new: int) -> None:
    """Either may be -1, for a pair that comes or goes."""
    user, item = as_index(events.user[max(old, new)]), as_index(events.item[max(old, new)])
    if old >= 0:
        unlist(events.by_user, user, old)
        unlist(events.by_item, item, old)
        if new >= 0:
            events.link[new], events.strength[new] = events.link[old], events.strength[old]
        events.link[old], events.strength[old] = 0, 0.0
    if new >= 0:
        enlist(events.by_user, user, item, new, events.kind[new] == RATING_KIND)
        enlist(events.by_item, item, user, new, events.kind[new] == RATING_KIND)


@kernel()
def _chain(events: Events, head: int, slot: int) -> None:
    """A log that comes in time order never walks the chain."""
    before, after, moment = head, following(events, head), _moment(events.time[slot])
    while after >= 0:
        other = _moment(events.time[after])
        if other < moment or (other == moment and after < slot):
            break
        before, after = after, following(events, after)
    events.link[before], events.link[slot] = slot + 1, after + 1


@kernel()
def _unchain(events: Events, head: int, slot: int) -> None:
    before = head
    while following(events, before) != slot:
        before = following(events, before)
    events.link[before], events.link[slot] = events.link[slot], 0


@kernel(inline=True)
def _moment(time: float) -> float:
    return math.inf if math.isnan(time) else time
