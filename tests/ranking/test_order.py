"""Lists from a log that has an order."""

import pickle

import numpy as np
import pytest

from foldin import Recommender
from tests.contract.samples import assert_same, listed, two_camps
from tests.ranking.logs import readers, tables

NOW = 1.1e9


@pytest.fixture(scope="module")
def fitted():
    return pickle.dumps(Recommender(auto_refresh=False).fit(readers()))


@pytest.fixture
def rec(fitted):
    return pickle.loads(fitted)


def test_order_is_used_only_where_it_tells_something(rec):
    assert tables(rec).ordered
    assert not tables(Recommender("baseline").fit(two_camps(300))).ordered
    assert not tables(Recommender(tune_lists=False).fit(readers())).ordered


@pytest.mark.parametrize(("rating", "camp"), [(5, 1), (1, 0)])
def test_a_small_log_of_visits_has_an_order_and_still_serves_tastes(rating, camp):
    visits = sorted(two_camps(200), key=lambda row: row[0])
    rec = Recommender().fit([(*row[:3], 1e9 + k) for k, row in enumerate(visits)])
    assert tables(rec).ordered
    top = rec.recommend_for(dict.fromkeys((1, 3, 5, 7, 9), rating), 5)
    assert [item % 2 for item in listed(top)] == [camp] * 5


@pytest.mark.parametrize("users", [25, 300])
def test_the_latest_item_decides_what_comes_next(users):
    rec = Recommender().fit(readers(users))
    for items, following in (([203, 204, 503, 504], 505), ([503, 504, 203, 204], 205)):
        assert following in listed(rec.recommend_for(items, 1 if users > 100 else 3))


def test_a_user_a_visitor_and_a_cart_get_one_list(rec):
    visitor, cart = rec.recommend_for([303, 304]), rec.recommend("ann", recent=[303, 304])
    assert visitor == cart
    rec.record("ann", 303)
    rec.record("ann", 304)
    assert listed(rec.recommend("ann", 2)) == listed(visitor)[:2]


def test_a_late_event_is_not_her_latest(rec):
    rec.record("ann", 304, timestamp=NOW)
    rec.record("ann", 604, timestamp=1e9)
    assert listed(rec.recommend("ann", 1)) == [305]


def test_a_backfill_is_no_trend_and_a_sudden_hit_is_one(rec):
    rec.update([{"user": f"a{k}", "item": "old", "timestamp": 1e9 + k} for k in range(40)])
    assert "old" not in listed(rec.trending())
    for k in range(40):
        rec.record(f"b{k}", "hit", timestamp=NOW + k)
    assert listed(rec.trending(1)) == ["hit"]


def test_a_new_chapter_is_listed_with_no_refresh(rec):
    for k in range(30):
        for step, item in enumerate((110, 111, 112)):
            rec.record(f"fan {k}", item, timestamp=NOW + 10 * k + step)
    assert 112 in listed(rec.recommend_for([110, 111], 2))


@pytest.mark.parametrize("rules", [{}, {"exclude": range(0, 800, 3)}, {"include_rated": True}])
def test_a_list_is_the_start_of_any_longer_one(rec, rules):
    whole = rec.recommend(7, 1000, **rules)
    scores = [each.score for each in whole]
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] > 0
    assert len(set(listed(whole))) == len(whole) > 50
    for n in (1, 10, 11, 45):
        assert rec.recommend(7, n, **rules) == whole[:n]


def test_each_reason_lowers_the_score_when_it_is_forgotten(fitted, rec):
    def score(model, user, item):
        return model.recommend(user, 1, among=[item])[0].score

    named = 0
    for user in range(12):
        item = rec.recommend(user, 1)[0].item
        for reason in rec.explain(user, item, 2):
            twin, named = pickle.loads(fitted), named + 1
            twin.forget(user=user, item=reason.item)
            assert score(twin, user, item) < score(rec, user, item)
    assert named >= 12


def test_what_only_a_trend_brought_has_no_reason():
    rng = np.random.default_rng(0)
    news = [
        {
            "user": int(rng.integers(400)),
            "item": k // 25 + int(rng.integers(3)),
            "timestamp": 1e9 + k,
        }
        for k in range(3000)
    ]
    rec = Recommender().fit(news)
    quiet = set(range(400)) - {row["user"] for row in news[-500:]}
    assert not any(rec.explain(user, rec.recommend(user, 1)[0].item) for user in sorted(quiet)[:20])


def test_a_copy_learns_as_the_original(rec):
    later = [row | {"timestamp": row["timestamp"] + 9e5} for row in readers(400, seed=1)]
    rec.update(later[:100])
    twin = pickle.loads(pickle.dumps(rec))
    for each in (rec, twin):
        each.update(later[100:])
        each.forget(user=3)
    assert_same(twin, rec)


def test_what_she_orders_often_comes_again_and_what_she_sent_back_does_not(rec):
    for k, item in enumerate((101, 102, 101, 103, 101)):
        rec.record("ann", item, "purchase", timestamp=NOW + k)
    rec.record("ann", 103, "purchase", amount=-1, timestamp=NOW + 9)
    assert listed(rec.recommend_again("ann")) == [101, 102]


def test_an_audience_has_not_had_the_item_and_reads_its_story(rec):
    had = {}
    for row in readers():
        had.setdefault(row["user"], set()).add(row["item"])
    users = [each.id for each in rec.audience(405, 10)]
    assert not any(405 in had[user] for user in users)
    assert sum(any(item // 100 == 4 for item in had[user]) for user in users) >= 4  # by chance, 1.5
