"""Making a journal of format 1 come out as it did in 0.1.0, which kept one value for each pair.

There a click replaced the pair's earlier one, and even a time far ahead won over an earlier time.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foldin.data.changes import Forget, Update
from foldin.data.ids import Id, Ids, id_key
from foldin.data.tables import EventTable
from foldin.data.values import unordered
from foldin.io.modelfile.entries import Entry
from foldin.numerics.arrays import F64, I32

Pair = tuple[Id, Id]


def stored_times(
    journal: list[Entry], sides: list[Ids], columns: tuple[I32, I32, F64]
) -> dict[Pair, float]:
    """The checkpoint's time, or NaN, for each of its pairs that the journal names too."""
    users, items = sides
    tables = [each.events for each in journal if isinstance(each, Update) and each.events]
    named = {
        users.rows[user] << 32 | items.rows[item]: (user, item)
        for table in tables
        for user, item in _pairs(table)
        if user in users.rows and item in items.rows
    }
    keys = columns[0].astype(np.int64) << 32 | columns[1]
    slots = np.flatnonzero(np.isin(keys, list(named)))
    pairs = map(named.__getitem__, keys[slots].tolist())
    return dict(zip(pairs, columns[2][slots].tolist(), strict=True))


def settled(journal: list[Entry], times: dict[Pair, float]) -> Iterator[Entry]:
    """Without the rows that lost, and with a deletion of each click that was replaced."""
    for change in journal:
        if isinstance(change, Forget):
            user = None if change.users is None else id_key(change.users[0])
            item = None if change.item is None else id_key(change.item)
            if user is not None and item is not None:
                times.pop((user, item), None)
            else:
                times = {
                    pair: t for pair, t in times.items() if pair[0] != user and pair[1] != item
                }
        elif isinstance(change, Update) and (table := change.events):
            given = [math.nan] * len(table) if table.times is None else table.times.tolist()
            winners: dict[Pair, int] = {}
            for row, (pair, time) in enumerate(zip(_pairs(table), given, strict=True)):
                if not time < times.get(pair, math.nan):
                    if table.values is None and pair in times and pair not in winners:
                        yield Forget((pair[0],), pair[1])
                    times[pair], winners[pair] = time, row
            kept = table.take(np.array(sorted(winners.values()), np.int64))
            ordered = None if kept.times is None else unordered(kept.times)
            change = replace(change, events=replace(kept, times=ordered) or None)
        yield change


def _pairs(table: EventTable) -> Iterator[Pair]:
    users, items = (
        map(list(map(id_key, each.distinct)).__getitem__, each.codes.tolist())
        for each in (table.users, table.items)
    )
    return zip(users, items, strict=True)
