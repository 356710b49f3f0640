import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldin.data.store import EventColumns, Store

SHAPE = 3, 4
WEIGHTS = np.array([1.0, 1.0, 5.0, -3.0])
event = st.tuples(
    st.integers(0, SHAPE[0] - 1),
    st.integers(0, SHAPE[1] - 1),
    st.sampled_from([0.0, 1.0, 4.5, -2.0]),
    st.sampled_from([None, 1.0, 2.0, 3.0]),
    st.sampled_from([0, 0, 1, 2, 3]),
)
batches = st.lists(event, max_size=40)


def columns(batch):
    types = np.int32, np.int32, np.float64, np.float64, np.uint16
    return EventColumns(*(np.array([row[k] for row in batch], t) for k, t in enumerate(types)))


def key_of(user, item, value, time, kind):
    return (user, item, kind, time, value < 0) if kind else (user, item, 0)


def settle(known, batch):
    """A rating replaces an earlier one. Equal events add up in a batch, and then replace."""
    seen = set()
    for row in batch:
        key, (value, time, kind) = key_of(*row), row[2:]
        earlier, earlier_time = known.get(key, (0, None))
        if kind:
            known[key] = value + (earlier if key in seen else 0), time
        elif time is None or earlier_time is None or time >= earlier_time:
            known[key] = value, time
        seen.add(key)


def write(store, batch, shape=SHAPE):
    events = columns(batch).summed()
    store.reserve(shape, events.user, events.item)
    store.stage(events)
    store.putter()()


def held(store, slots):
    log = store.arrays
    rows = zip(
        *(c[slots].tolist() for c in (log.user, log.item, log.value, log.time, log.kind)),
        strict=True,
    )
    rows = [(u, i, value, None if math.isnan(time) else time, k) for u, i, value, time, k in rows]
    return {key_of(*row): row[2:4] for row in rows}


def structure(store):
    """All of the index and the chains that a loop can see."""
    log, seen = store.arrays, []
    for side, rows in zip((log.by_user, log.by_item), SHAPE, strict=True):
        for row in range(rows):
            run = slice(side.start[row], side.start[row] + side.total[row])
            seen.append((side.count[row], side.other[run].tolist(), side.slot[run].tolist()))
    by_slot = [column[: store.slots].tolist() for column in (log.link, log.strength)]
    return seen, by_slot, log.extremes.tolist(), log.counts.tolist()


@given(batches, st.lists(st.tuples(batches, st.sets(st.integers(0, 60))), max_size=5))
def test_the_store_agrees_with_a_dict_and_with_one_built_from_its_columns(first, steps):
    known = {}
    settle(known, first)
    store = Store.of(columns(first), SHAPE, WEIGHTS)
    for batch, doomed in steps:
        before = dict(known)
        settle(known, batch)
        write(store, batch)
        changed = {key for key in known if before.get(key, [None])[0] != known[key][0]}
        assert len(store.edited) == len(changed)
        assert set(held(store, store.edited["slot"])) == changed
        assert set(held(store, store.changes["slot"])) == {key for key in changed if not key[2]}
        assert store.edited["pairs"].sum() == len({k[:2] for k in known} - {k[:2] for k in before})
        slots = np.intersect1d(store.live_slots(), list(doomed)).astype(np.int64)
        for key in held(store, slots):
            del known[key]
        store.reserve(SHAPE, *columns([])[:2], edits=len(slots))
        store.remover(slots)()
    by_user = np.concatenate([store.events_of_user(user) for user in range(SHAPE[0])])
    by_item = np.concatenate([store.events_of_item(item) for item in range(SHAPE[1])])
    assert held(store, by_user) == held(store, by_item) == known
    ratings = [value for key, (value, _) in known.items() if not key[2]]
    assert (len(store), store.size) == (len(ratings), len(known))
    assert store.range == (min(ratings, default=math.inf), max(ratings, default=-math.inf))
    assert structure(store) == structure(Store(store.events(slice(store.slots)), SHAPE, WEIGHTS))


def test_a_pairs_strength_sums_its_events_with_returns_and_negative_kinds_against():
    rows = [(0, 0, 1, 1, 1), (0, 0, 3, 2, 2), (0, 0, -1, 3, 2), (0, 0, 1, 4, 3), (0, 0, 5, 5, 0)]
    store = Store.of(columns(rows), SHAPE, WEIGHTS)
    assert store.arrays.strength[store.find(0, 0)] == pytest.approx(1 + 5 * 2 - 5 - 3)


def test_an_event_with_no_time_comes_after_all_that_was_there():
    store = Store.of(columns([(0, 0, 1, 5, 0), (0, 1, 1, 2, 0)]), SHAPE)
    for row in [(0, 2, 1, None, 0), (0, 3, 1, 3, 0), (1, 3, 1, 9, 0), (0, 1, 2, None, 0)]:
        write(store, [row])
    assert store.arrays.item[store.order()].tolist() == [3, 0, 2, 3, 1]


def test_a_table_with_no_times_has_no_order():
    rows = [(k % 50, k // 50, 1, k, 0) for k in range(500)]
    assert Store.of(columns(rows), (50, 10)).ordered
    assert not Store.of(columns(rows)._replace(time=None), (50, 10)).ordered


def test_appends_reallocate_only_a_logarithmic_number_of_times():
    store = Store.of(columns([]), (0, 0))
    allocations = 0
    for k in range(20_000):
        batch, before = columns([(k % 50, k // 50, 1.0, None, 0)]), store.arrays
        store.reserve((50, k // 50 + 1), batch.user, batch.item)
        if store.arrays is not before:
            allocations, put = allocations + 1, store.putter()
        store.stage(batch)
        put()
    assert len(store) == 20_000
    assert allocations < 80
