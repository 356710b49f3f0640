"""The checks that new input must pass, and its stamps. Neither ever runs on what is stored."""

import time
from dataclasses import replace

import numpy as np

from foldin.data.changes import NOW, Change, Event, Hide, Rescale, Update
from foldin.data.conditions import quantity
from foldin.data.dataset import Dataset, item_details
from foldin.data.ids import clean_id
from foldin.data.kinds import RATING, clean_kind, kind_key
from foldin.data.scale import check_table, first_refused
from foldin.errors import InputError, UnknownIdError, shown

_TICKS = 1_000_000  # in a second
_SKEW = 60.0  # seconds by which another machine's stamps may run ahead of this one's clock

_last_tick = 0


def admitted_event(data: Dataset, event: Event, low: float, high: float) -> Event:
    """A rating from `low` to `high` is no slip."""
    user, item, kind, value, when = event
    if kind not in data.kinds.codes:
        kind = clean_kind(kind)
        is_named = data.kinds.find(kind) is not None or kind_key(kind) in data.kinds.chosen
        if quantity(kind) and not is_named:
            raise InputError(
                f"{shown(kind)} is no kind of event that this model knows. If it is a rating, use "
                "`rate`. If it is a kind's code, give that kind a weight first."
            )
    user = user if user in data.users.ids.rows else clean_id(user, "user")
    item = item if item in data.items.ids.rows else clean_id(item, "item")
    if kind == RATING and not low <= value <= high:
        refused = first_refused(np.array([value]), data.declared, data.store)
        if refused:
            raise InputError(f"User {shown(user)}, item {shown(item)}: {refused[1]}")
    return Event(user, item, kind, value, _first_tick(data, 1) / _TICKS if when == NOW else when)


def admitted(data: Dataset, change: Change) -> Change:
    """The change as it is to be stored, or an error that says why it is refused."""
    match change:
        case Update(events=table, scale=scale):
            _check_scale(data, scale)
            if table:
                check_table(table, scale or data.declared, data.store)
                change = replace(change, items=item_details(table, change.items, data.items))
                if table.times is not None and (unstamped := table.times == NOW).any():
                    times = table.times.copy()
                    count = int(unstamped.sum())
                    times[unstamped] = (_first_tick(data, count) + np.arange(count)) / _TICKS
                    change = replace(change, events=replace(table, times=times))
        case Hide(item=item):
            known_item(data, item)
        case Rescale(scale=scale):
            _check_scale(data, scale)
    return change


def known_item(data: Dataset, item: object) -> int:
    row = data.items.ids.find(item)
    if not (data.knows_item(row) or data.items.hidden[row]):
        raise UnknownIdError(f"The item {shown(item)} is not known.")
    return row


def _first_tick(data: Dataset, count: int) -> int:
    """Take `count` stamps from now on, a microsecond apart, and after all taken before."""
    global _last_tick
    now, latest = time.time(), float(data.store.arrays.clock[0])
    after = round(max(now, latest if latest < now + _SKEW else now) * _TICKS)
    first = max(after, _last_tick) + 1
    _last_tick = first + count - 1
    return first


def _check_scale(data: Dataset, scale: tuple[float, float] | None) -> None:
    low, high = data.store.range
    if scale and (low < scale[0] or high > scale[1]):
        raise InputError(
            f"The stored ratings run from {low:g} to {high:g}, "
            f"which a scale of {scale[0]:g} to {scale[1]:g} does not hold."
        )
