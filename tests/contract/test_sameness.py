"""Different roads to one model end in the same bits, for every model."""

import copy
import pickle

import pytest

from foldin import Recommender
from tests.contract.samples import (
    assert_same,
    item_details,
    later_ratings,
    live_a_little,
    two_camps,
)


@pytest.mark.parametrize("clicks", [False, True])
def test_rate_learns_exactly_what_an_update_of_one_row_does(model, clicks):
    quick, general = Recommender(model), Recommender(model)
    for user, item, rating, time in two_camps()[:300] + later_ratings():
        row = {"user": user, "item": item, "timestamp": time}
        row |= {} if clicks else {"rating": rating}
        quick.rate(**row)
        general.update([row])
    assert quick.info()["refreshes"] == general.info()["refreshes"] > 0
    assert_same(quick, general)


def test_the_count_of_threads_changes_nothing(model):
    rows = two_camps(users=1500, items=300, each=30)
    one, two = (Recommender(model, seed=3, threads=n).fit(rows) for n in (1, 2))
    assert_same(one, two)
    assert one.recommend_many(range(300)).equals(two.recommend_many(range(300)))


def test_a_refresh_is_a_fit_of_the_stored_ratings(model):
    rec = Recommender(model).fit(two_camps()).update(later_ratings())
    rec.forget(user=5)
    assert_same(rec.refresh(), Recommender(model).fit(rec.ratings()))


@pytest.mark.parametrize("way", ["file", "pickle", "deepcopy"])
def test_a_copy_answers_and_learns_as_the_original(rec, way, tmp_path):
    live_a_little(rec)
    if way == "file":
        rec.save(tmp_path / "model")
        twin = Recommender.load(tmp_path / "model")
    else:
        twin = pickle.loads(pickle.dumps(rec)) if way == "pickle" else copy.deepcopy(rec)
    assert twin.model == rec.model
    assert_same(twin, rec)
    assert_same(live_a_little(twin, seed=2), live_a_little(rec, seed=2))
    assert_same(twin.refresh(), rec.refresh())


@pytest.mark.parametrize("start", ["empty", "fitted"])
def test_a_file_that_is_opened_again_and_again_keeps_up_with_memory(model, start, tmp_path):
    rec, path = Recommender(model, seed=7), tmp_path / "model"
    if start == "fitted":
        rec.fit(two_camps(), item_details())
    rec.save(path)
    for seed in (1, 2, 3):
        with Recommender.open(path) as opened:
            for each in (rec, opened):
                each.update(items=item_details()[21:24])
                live_a_little(each, seed)
            assert_same(opened, rec)
        assert_same(Recommender.load(path), rec)


def test_a_model_of_clicks_is_kept_too(model, tmp_path):
    rec = Recommender(model).fit([row[:2] for row in two_camps()])
    rec.save(tmp_path / "model")
    with Recommender.open(tmp_path / "model") as opened:
        for each in (rec, opened):
            each.rate("ann", 3)
    assert_same(Recommender.load(tmp_path / "model"), rec)
