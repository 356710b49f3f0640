"""Odd ids, repeats, scales and sizes, for every model."""

import copy

import numpy as np
import pytest

from foldin import FoldinError, Recommender
from tests.contract.samples import (
    ITEMS,
    USERS,
    answers,
    assert_same,
    later_ratings,
    learned,
    listed,
    stored,
    two_camps,
)

GRID = np.repeat(np.arange(USERS + 26), ITEMS + 21), np.tile(np.arange(ITEMS + 21), USERS + 26)


def test_an_id_is_the_same_as_a_number_and_as_text(rec):
    assert rec.predict("7", "3") == rec.predict(7, 3) == rec.predict(7.0, np.int64(3))
    assert rec.recommend("7") == rec.recommend(7)
    rec.rate("7", "3", 1)
    assert stored(rec)[7, 3] == 1
    assert rec.info()["users"] == USERS
    assert {each.source for each in rec.recommend("007")} == {"popular"}


@pytest.mark.parametrize("way", ["fit", "update", "rate"])
def test_the_latest_of_a_repeated_pair_wins(model, way):
    repeats = [
        *[(900, 1, 5.0, 200.0), (900, 1, 1.0, 100.0)],  # the later time
        *[(900, 2, 2.0, 100.0), (900, 2, 3.0, 100.0)],  # a tie: the last given
        *[(900, 3, 1.0, 300.0), (900, 3, 4.0, None)],  # no time: always
    ]
    rec = Recommender(model).fit(two_camps() + (repeats if way == "fit" else []))
    if way == "update":
        rec.update(repeats)
    if way == "rate":
        for row in repeats:
            rec.rate(*row)
    assert rec.ratings(900).select("item", "rating").rows() == [(1, 5), (2, 3), (3, 4)]
    assert len(rec.ratings()) == len(two_camps()) + 3


def test_an_identical_repeat_or_an_older_rating_changes_nothing(rec):
    before = copy.deepcopy(rec)
    user, item, rating, time = two_camps()[5]
    rec.rate(user, item, rating, time)
    rec.update(two_camps()[:50])
    rec.rate(user, item, 6 - rating or 1, time - 1)
    assert_same(rec, before)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-10, 10), (0, 660), (-5, -1)])
def test_predictions_follow_a_linear_change_of_scale(model, low, high):
    def moved(rating):
        return low + (rating - 1) * (high - low) / 4

    def trained(move):
        rec = Recommender(model).fit([(u, i, move(r), t) for u, i, r, t in two_camps()])
        fitted = rec.predict_many(*GRID)
        for user, item, rating, time in later_ratings(40):
            rec.rate(user, item, move(rating), time)
        return np.concatenate([fitted, rec.predict_many(*GRID)])

    predicted = trained(moved)
    assert low <= predicted.min() < predicted.max() <= high
    np.testing.assert_allclose(predicted, moved(trained(float)), atol=(high - low) / 1000)


@pytest.mark.parametrize("unit", [1e-300, 1e-30, -2e8])
def test_the_smallest_and_largest_ratings_stay_finite_and_can_be_kept(model, unit, tmp_path):
    rec = Recommender(model).fit([(u, i, r * unit, t) for u, i, r, t in two_camps()])
    rec.update([(u, i, r * unit, t) for u, i, r, t in later_ratings(20)])
    rec.save(tmp_path / "model")
    assert_same(Recommender.load(tmp_path / "model"), rec)
    assert np.isfinite(rec.predict_many(*GRID)).all()
    assert np.isfinite([each.score for each in rec.recommend(0)]).all()


def test_zero_is_a_rating(model):
    rec = Recommender(model).fit([(u, i, r - 1, t) for u, i, r, t in two_camps()])
    for item in range(10):
        rec.rate("grump", item, 0)
    assert rec.ratings("grump")["rating"].to_list() == [0] * 10
    assert min(listed(rec.recommend("grump", ITEMS))) == 10
    unrated = range(10, ITEMS)
    grump, stranger = (rec.predict_many([u] * 30, unrated).mean() for u in ("grump", "stranger"))
    assert grump < stranger


@pytest.mark.parametrize("value", [0.0, 0.1, -3.0])
def test_ratings_that_are_all_equal(model, value):
    rec = Recommender(model).fit([(u, i, value) for u, i, _, _ in two_camps()])
    rec.rate(900, 901, value)
    assert set(rec.predict_many(*GRID)) == {value}
    assert np.isfinite([each.score for each in rec.recommend(0)]).all()
    assert len(rec.recommend(0)) == 10
    for item in range(10):
        rec.rate(900, item, value + 4)
    assert value <= rec.predict(0, 20) < rec.predict(900, 20) <= value + 4


def test_no_ratings_yet(model):
    rec = Recommender(model, scale=(1, 5))
    assert rec.recommend("ann") == rec.recommend_for({"tea": 5}) == []
    assert len(rec.recommend_many()) == len(rec.ratings()) == rec.forget(user="ann") == 0
    assert rec.predict("ann", "tea") == 3
    assert rec.predict_interval("ann", "tea") == (1, 5)
    rec.refresh().update(items=[{"item": "tea", "title": "Tea"}])
    assert [(each.title, each.source) for each in rec.recommend("ann")] == [("Tea", "popular")]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("users", "items"), [(1, 1), (1, 150), (150, 1), (3, 2)])
def test_fewer_users_or_items_than_the_rank(model, users, items, streamed):
    rows = [(u, i, 1.0 + (u * 3 + i) % 5) for u in range(users) for i in range(items)]
    rec = Recommender(model)
    for row in rows if streamed else []:
        rec.rate(*row)
    if not streamed:
        rec.fit(rows)
    seen = answers(rec)
    assert np.isfinite(seen["intervals"]).all()
    assert all(rec.scale[0] <= each <= rec.scale[1] for each in seen["predictions"])
    assert rec.recommend(0) == []
    assert sorted(listed(rec.recommend("stranger", 500))) == list(range(items))


def test_forgetting_every_rating_leaves_a_model_that_learns_again(rec):
    assert sum(rec.forget(user=user) for user in range(USERS)) == len(two_camps())
    assert np.isfinite(answers(rec)["predictions"]).all()
    rec.update(two_camps())
    assert rec.predict(0, 2) == pytest.approx(rec.refresh().predict(0, 2), abs=0.2)


def test_a_refused_batch_changes_nothing(rec):
    before = copy.deepcopy(rec)
    with pytest.raises(FoldinError, match="widen the scale"):
        rec.update([*later_ratings(), (0, 0, 55.0, None)], items=[{"item": 999, "title": "No"}])
    with pytest.raises(FoldinError, match="scale"):
        rec.update([(900, 0, 11.0)], scale=(0, 10))
    span = np.timedelta64(1, "s")  # which NumPy counts among the integers
    wrong_ids = [(900, "", 3), (span, 901, 3)]
    for bad in [*wrong_ids, (900, 901, np.nan), (900, 901, span), (900, 9, 3, "soon"), (900, 901)]:
        with pytest.raises(FoldinError):
            rec.rate(*bad)
    assert_same(rec, before)


def test_no_read_changes_the_model(rec):
    before = learned(rec), rec.info()
    first = answers(rec)
    rec.recommend_many([0, "stranger"], where={"genres": "drama"}, exclude=["novelty"])
    assert (learned(rec), rec.info()) == before
    assert answers(rec) == first


def test_every_boundary_of_the_arrays(rec):
    """Each new user and item is at some point exactly one more than the arrays hold."""
    truth = stored(rec)
    for k in range(1000, 1130):
        for user, item in ((k, k % ITEMS), (k % USERS, k), (k + 1000, k + 1000)):
            rec.rate(user, item, 1 + k % 5)
            truth[user, item] = 1 + k % 5
            assert 1 <= rec.predict(user, item) <= 5
            assert 1 <= rec.predict("stranger", "novelty") <= 5
            assert len(rec.recommend(user, 3)) == len(rec.recommend("stranger", 3)) == 3
    assert stored(rec) == truth


def test_more_cells_than_32_bits_can_count(model):
    size = 46_500
    assert size * size > 2**31
    ids = np.arange(size).tolist()
    rec = Recommender(model).fit([*two_camps(), *((k, k, 1.0 + k % 5, 0.0) for k in ids[100:])])
    last = size - 1
    rec.rate(last, last - 1, 5)
    assert rec.ratings(last)["item"].to_list() == [last, last - 1]
    assert 1 <= rec.predict(last, last - 2) <= 5
    assert len(set(listed(rec.recommend(last))) - {last, last - 1}) == 10


def test_ratings_stored_beyond_32_bit_offsets(rec, tmp_path):
    """A sparse file stands in for an index whose first 2³² places are taken."""
    twin, far = copy.deepcopy(rec), 2**32

    def moved(lists, name):
        pools = {}
        for pool in ("other", "slot"):
            old = getattr(lists, pool)
            new = np.memmap(tmp_path / f"{name}.{pool}", old.dtype, "w+", shape=far + 100_000)
            new[far : far + len(old)] = old
            pools[pool] = np.asarray(new)
            (tmp_path / f"{name}.{pool}").unlink()
        return lists._replace(start=lists.start + far, used=lists.used + far, **pools)

    with rec._writer.reading() as engine:
        store = engine.data.store
        store.arrays = store.arrays._replace(
            by_user=moved(store.arrays.by_user, "users"),
            by_item=moved(store.arrays.by_item, "items"),
        )
    for each in (rec, twin):
        each.update(later_ratings(20))
        each.rate(0, 1, 2)
        each.forget(user=3)
    assert_same(rec, twin)


def test_a_small_model_is_fitted_again_among_deleted_ratings_and_other_events(model):
    rec = Recommender(model, scale=(1, 5))
    for k in range(40):
        rec.rate(k % 5, k, 1 + k % 5, 1e9 + k)
        rec.record(k % 7, k + 1, "view")
        if k % 3 == 0:
            rec.forget(item=k)
        assert np.isfinite([each.score for each in rec.recommend("stranger")]).all()
    assert np.isfinite(answers(rec)["intervals"]).all()
