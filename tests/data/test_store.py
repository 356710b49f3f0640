import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from foldin.data.store import Store

SHAPE = 4, 30
rating = st.tuples(
    st.integers(0, SHAPE[0] - 1),
    st.integers(0, SHAPE[1] - 1),
    st.sampled_from([0.0, 1.0, 4.1]),
    st.sampled_from([math.nan, 1.0, 2.0]),
)
batches = st.lists(rating, max_size=60)


def columns(batch):
    kinds = np.int32, np.int32, np.float64, np.float64
    return [np.array([row[k] for row in batch], kind) for k, kind in enumerate(kinds)]


def settle(known, batch):
    for user, item, value, time in batch:
        if (user, item) not in known or not time < known[user, item][1]:
            known[user, item] = value, time


def values_by(side, store):
    """Every rating, as one side's index finds it."""
    ratings = store.arrays
    slots_of = (store.slots_of_user, store.slots_of_item)[side]
    found = {}
    for row in range(SHAPE[side]):
        slots = slots_of(row)
        assert (np.diff(slots) > 0).all()
        for slot in slots:
            pair = int(ratings.user[slot]), int(ratings.item[slot])
            assert pair[side] == row
            assert store.find(*pair) == slot
            found[pair] = ratings.value[slot]
    return found


@given(batches, st.lists(st.tuples(batches, st.integers(0, 9)), max_size=6))
def test_the_store_agrees_with_a_dict_and_logs_each_net_change_once(first, steps):
    known = {}
    settle(known, first)
    store = Store.of(*columns(first), SHAPE)
    for batch, user_to_delete in steps:
        before = {pair: value for pair, (value, _) in known.items()}
        settle(known, batch)
        store.reserve(SHAPE, *columns(batch)[:2], changes=SHAPE[1])
        store.put(*columns(batch))
        logged = [((u, i), None if old != old else old, new) for u, i, _, old, new in store.changes]
        changed = [(p, before.get(p), v) for p, (v, _) in known.items() if before.get(p) != v]
        assert sorted(logged, key=lambda change: change[0]) == sorted(changed, key=lambda c: c[0])
        if user_to_delete < SHAPE[0]:
            store.remove(store.slots_of_user(user_to_delete))
            known = {pair: held for pair, held in known.items() if pair[0] != user_to_delete}
    expected = {pair: value for pair, (value, _) in known.items()}
    assert values_by(0, store) == values_by(1, store) == expected
    assert len(store) == len(expected)


def test_appends_reallocate_only_a_logarithmic_number_of_times():
    store = Store.of(*columns([]), (0, 0))
    allocations = 0
    for k in range(20_000):
        batch = columns([(k % 50, k // 50, 1.0, math.nan)])
        before = store.arrays
        store.reserve((50, k // 50 + 1), *batch[:2])
        store.put(*batch)
        allocations += store.arrays is not before
    assert len(store) == 20_000
    assert allocations < 80
