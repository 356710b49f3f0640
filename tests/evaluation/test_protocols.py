"""The three tests in time order, against plain loops that follow their definitions."""

import math
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from foldin import Recommender
from foldin.evaluation import Popularity, Trending, evaluate, judge_lists, replay, score
from tests.evaluation.samples import DAY, Follower, chains, tastes

TIED = [
    (user, item, rating, time // (20 * DAY) * 20 * DAY) for user, item, rating, time in tastes()
]


def ordered(rows):
    shuffled = [rows[k] for k in np.random.default_rng(0).permutation(len(rows))]
    return sorted(shuffled, key=lambda row: row[3])


def ndcg(recommender, user, wanted):
    listed = [each.item for each in recommender.recommend(user)]
    gain = sum(1 / math.log2(rank + 2) for rank, item in enumerate(listed) if item in wanted)
    return gain / sum(1 / math.log2(rank + 2) for rank in range(min(len(wanted), 10)))


def test_replay_asks_before_each_liked_row_and_then_learns_it():
    rows, gains = ordered(TIED), []
    recommender = Recommender("baseline", scale=(1, 5)).fit(rows[:960])
    for user, item, rating, time in rows[960:]:
        if rating >= 4:
            gains.append(ndcg(recommender, user, {item}))
        recommender.rate(user, item, rating, time)
    assert judge_lists(TIED, "baseline", "replay")["ndcg"] == pytest.approx(np.mean(gains))


def test_period_gives_each_known_user_one_list():
    rows = ordered([*TIED, (999, 0, 5, TIED[-1][3] + 1)])
    recommender, wanted = Recommender("baseline").fit(rows[:960]), {}
    for user, item, rating, _ in rows[960:-1]:
        if rating >= 4:
            wanted.setdefault(user, set()).add(item)
    expected = np.mean([ndcg(recommender, *each) for each in wanted.items()])
    found = judge_lists([*TIED, rows[-1]], "baseline", "period")
    assert found["ndcg"] == pytest.approx(expected)


def test_last_out_keeps_only_each_users_order():
    fitted = []

    class Spy(Follower):
        def fit(self, events):
            fitted.extend(events.rows())
            super().fit(events)

    rows = [(1, 9, 1, 3e8), (1, 7, 5, 1e8), (1, 8, 2, 2e8), (2, 4, 5, 1e8), (2, 6, 5, 4e8)]
    found = judge_lists([*rows, (3, 30, 5, 5e8)], Spy, "last_out")
    assert sorted(fitted) == [
        (1, 7, "click", 1, 10**9 - 2),
        (1, 8, "click", 1, 10**9 - 1),
        (2, 4, "click", 1, 10**9 - 1),
    ]
    assert found["mrr"] == pytest.approx((1 + 1 / 2 + 0) / 3)


@pytest.mark.parametrize("learns_by", ["rate", "record", "update"])
def test_any_object_learns_in_a_replay_by_the_method_that_it_has(learns_by):
    def one(self, user, item, *_):
        self.last[user] = item

    def table(self, events):
        self.last |= dict(events.select("user", "item").iter_rows())

    learner = type("Learner", (Follower,), {learns_by: table if learns_by == "update" else one})
    assert judge_lists(chains(), learner)["ndcg"] == 1


@pytest.mark.parametrize(("repeats", "hit_rate"), [(2, 0), (3, 1)])
def test_her_own_items_are_allowed_only_where_over_two_percent_of_rows_repeat(repeats, hit_rate):
    pairs = [(user, "tea") for user in range(100 - repeats)] + [(0, "tea")] * repeats
    assert judge_lists(pairs, Popularity(), test_share=0.02)["hit_rate"] == hit_rate


def test_an_item_listed_twice_counts_once_and_her_own_make_room():
    class Careless(Follower):
        def recommend(self, user, n):
            return [(item, 0.5) for item in ["own", "own", "other", "other", "next"]]

    rows = [("ann", "own"), ("ann", "next")]
    assert judge_lists(rows, Careless, "period", n=2)["mrr"] == 1 / 2


def test_trending_orders_by_decayed_counts_and_popularity_by_plain_ones():
    items = np.random.default_rng(0).zipf(1.3, 400) % 30
    events = pl.DataFrame({"user": 0, "item": items})
    for rival, half_life in ((Trending(25), 25), (Popularity(), math.inf)):
        rival.fit(events[:100])
        for item in items[100:].tolist():
            rival.record(0, item)
        counts = np.bincount(items, 0.5 ** (np.arange(400)[::-1] / half_life))
        assert counts[list(rival.recommend(0, 20))] == pytest.approx(np.sort(counts)[::-1][:20])


def test_trending_finds_a_short_half_life_where_fashions_are_short():
    rng = np.random.default_rng(0)
    rows = [(user, user // 10 + int(rng.integers(3))) for user in range(3000)]
    chosen, slow = (judge_lists(rows, each)["ndcg"] for each in (Trending(), Trending(200)))
    assert chosen > 2 * slow


def shop(rated=True):
    """Views, purchases, returns and ratings of the same pairs, each a day after the one before."""
    kinds = [("view", 1), ("Purchase", 2), ("purchase", -1), ("skip", 1)]
    rows = [(u, i, *kinds[k % 4], time) for k, (u, i, _, time) in enumerate(tastes())]
    rows += [(u, i, "rating", r, time + 60) for u, i, r, time in tastes()[::3] if rated]
    return pl.DataFrame(rows, ["user", "item", "event", "value", "timestamp"], orient="row")


def test_only_events_that_speak_for_an_item_are_sought_and_all_are_learned():
    calls = []

    class Spy(Follower):
        def recommend(self, user, n):
            calls.append("asked")
            return []

        def record(self, user, item, event, amount, timestamp):
            calls.append((event.lower(), amount))

    def sought(**options):
        calls.clear()
        judge_lists(shop(), Spy, **options)
        assert len(calls) - calls.count("asked") == 320
        return {after for before, after in pairwise(calls) if before == "asked"}

    liked = {("purchase", 2), ("rating", 4), ("rating", 5)}
    assert sought() == liked | {("view", 1)}
    assert sought(events={"view": 0, "skip": 2}) == liked | {("skip", 1)}


@pytest.mark.parametrize("rated", [True, False])
def test_events_of_every_kind_are_judged_by_every_tool(rated):
    events = shop(rated)
    tables = [evaluate(events, "baseline", folds=folds) for folds in (None, 2)]
    for table in (*tables, replay(events, "baseline", refits=1)):
        assert table["ndcg"][0] > 0.1
        assert ("rmse" in table.columns) == rated
        assert not rated or 0.3 < table["rmse"][0] < 1.5
    early, late = events.sort("timestamp").head(1000), events.sort("timestamp").tail(200)
    assert score(Recommender("baseline").fit(early), late)["ndcg"] > 0.1
