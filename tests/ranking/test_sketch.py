"""The sketch saves work, and must change no list beyond its rounding."""

import copy

import numpy as np
import pytest

from foldin import Recommender
from foldin.numerics.jit import kernel
from foldin.numerics.lanes import LANES, store
from foldin.ranking.similarity import SCANNED
from foldin.ranking.state.sketch import ROUNDING, Sketch, cosines, set_direction
from tests.contract.samples import two_camps
from tests.ranking.logs import readers, tables


@kernel()
def rough_cosines(vector, directions, positions, direction, out):
    set_direction(vector, 0, 1.0, direction)
    for first in range(0, len(positions), LANES):
        store(out, (first,), cosines(directions, positions, first, direction, out))


@pytest.mark.parametrize("width", [16, 48, 64])
def test_its_cosines_are_nearly_the_true_ones(width):
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(160, width)) * 10 ** rng.uniform(-6, 6, (160, 1))).astype("f4")
    vectors[1, 1:] = 0
    lengths, out = np.linalg.norm(vectors, axis=1), np.zeros(160, np.float32)
    sketch = Sketch.of(vectors, lengths, np.zeros((160, 4), np.float32), 160)
    units = vectors / lengths[:, None]
    rough_cosines(units, sketch.directions, sketch.position, np.zeros(width, np.int16), out)
    assert out == pytest.approx(units @ units[0], abs=ROUNDING / 3)


def test_it_follows_events_details_and_forgetting_as_one_made_afresh():
    rows = readers()
    shelves = [{"item": item, "story": f"story {item // 100}"} for item in range(0, 800, 3)]
    rec = Recommender(auto_refresh=False).fit(rows[:1500], items=shelves)
    for row in rows[1500:]:
        rec.record(row["user"], row["item"], timestamp=row["timestamp"])
    rec.update(items=[{"item": 999, "story": "story 2"}])
    rec.forget(users=list(range(20)))
    rec.forget(item=203)
    held = tables(rec)
    live = held.sketch
    fresh = Sketch.of(held["vectors"], held["lengths"], held["rates"], len(held["lengths"]))
    assert np.array_equal(live.directions[live.position], fresh.directions[fresh.position])
    assert np.array_equal(live.traits[:, live.position], fresh.traits[:, fresh.position])
    assert (live.highest >= live.traits.reshape(*live.highest.shape, -1).max(axis=2)).all()


@pytest.mark.parametrize("timed", [False, True])
def test_its_order_changes_no_bit_of_any_list(timed):
    rows = readers() if timed else [row[:3] for row in two_camps(300, 200)]
    items = sorted({row["item"] if timed else row[1] for row in rows})
    details = [{"item": item, "shelf": f"shelf {item % 7}"} for item in items]
    rec = Recommender(auto_refresh=False).fit(rows[: len(rows) // 2], items=details)
    for row in rows[len(rows) // 2 :]:
        rec.update([row])
    twin = copy.deepcopy(rec)
    assert not np.array_equal(*(tables(each).sketch.order[: len(items)] for each in (rec, twin)))
    assert rec.recommend_many(n=30).equals(twin.recommend_many(n=30))
    assert rec.similar_items_many(n=30).equals(twin.similar_items_many(n=30))
    assert all(rec.recommend_for({k: 5}) == twin.recommend_for({k: 5}) for k in items)


def test_similar_items_are_the_start_of_the_list_that_skips_none():
    rec = Recommender(tune_lists=False).fit([row[:2] for row in two_camps(400, 600, 20)])
    for item in rec.item_vectors()[0][::15]:
        assert rec.similar_items(item, 5) == rec.similar_items(item, 600)[:5]


def test_a_changed_detail_brings_a_rare_item_to_its_like_in_a_large_catalogue():
    count = SCANNED + 2000
    items = [{"item": k, "shelf": f"shelf {k % 20}"} for k in range(count)]
    rec = Recommender("baseline", tune_lists=False, auto_refresh=False)
    rec.fit([(k % 50, k) for k in range(SCANNED)], items=items)
    first, last = count - 2, count - 1
    assert last not in [each.item for each in rec.similar_items(first, 500)]
    rec.update(items=[{"item": last, "shelf": items[first]["shelf"]}])
    assert last in [each.item for each in rec.similar_items(first, 1000)]


def test_a_log_with_no_order_keeps_one_number_for_an_event():
    assert tables(Recommender().fit(two_camps(60)))["steps"].shape[1] == 1
