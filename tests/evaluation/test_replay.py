import numpy as np
import pytest

from foldin import FoldinError, Recommender
from foldin.evaluation import judge_lists, replay
from tests.evaluation.samples import Follower, chains, clicks, noise, tastes


def overall(table, column):
    return dict(table.filter(by="all").select("method", column).drop_nulls().iter_rows())


def errors_of(recommender, rows):
    return [abs(recommender.predict(user, item) - rating) for user, item, rating, _ in rows]


def test_each_method_scores_what_a_plain_loop_does():
    rows = tastes()

    def fitted(end):
        return Recommender("baseline", scale=(1, 5)).fit(rows[:end])

    live, learned = fitted(400), []
    for row in rows[400:]:
        learned += errors_of(live, [row])
        live.rate(*row)
    expected = {
        "live": np.mean(learned),
        "refit": np.mean(
            errors_of(fitted(400), rows[400:800]) + errors_of(fitted(800), rows[800:])
        ),
        "frozen": np.mean(errors_of(fitted(400), rows[400:])),
    }
    table = replay(rows[::-1], "baseline", start=1 / 3, refits=2)
    assert overall(table, "mae") == pytest.approx(expected)


def test_no_rating_is_learned_before_it_is_predicted():
    assert min(overall(replay(noise() * 2, metrics="rmse"), "rmse").values()) > 1.95


def test_periods_and_histories_each_cover_every_replayed_rating():
    live = replay(tastes(), "baseline").filter(method="live")
    for by in ("time", "history"):
        part = live.filter(by=by)
        assert part["ratings"].sum() == 960
        assert np.average(part["mae"], weights=part["ratings"]) == pytest.approx(live["mae"][0])
    assert live.filter(by="time")["group"][0] == "2021-05-11"


def test_history_counts_a_users_earlier_ratings_fitted_ones_included():
    rows = [("a", 1, 1), ("a", 2, 5), ("a", 3, 3), ("b", 1, 2), ("b", 2, 4), ("c", 1, 3)]
    history = replay(rows, "baseline", start=1 / 3).filter(by="history", method="live")
    assert dict(history.select("group", "ratings").iter_rows()) == {"0": 2, "1": 1, "2–4": 1}


def test_only_methods_that_learn_have_a_speed():
    table = replay(tastes(), "baseline")
    assert list(overall(table, "ratings_per_second")) == ["live", "refit"]
    live = table.row(0, named=True)
    assert 0 < live["update_median_us"] <= live["update_p99_us"] <= live["update_max_us"]


def test_late_ratings_far_outside_the_early_range_are_replayed():
    rows = [(u, i, r * 20 if k >= 600 else r, t) for k, (u, i, r, t) in enumerate(tastes())]
    assert replay(rows, "baseline", metrics="mae")["ratings"][0] == 960


def test_a_lone_far_rating_is_a_slip_unless_the_scale_is_declared():
    rows = [*tastes(), (0, "big", 500, 1_750_000_000)]
    with pytest.raises(FoldinError, match="slip"):
        replay(rows, "baseline")
    assert replay(rows, "baseline", metrics="mae", scale=(1, 500))["ratings"][0] == 961


def test_clicks_are_replayed_by_hit_rate():
    assert all(0.2 < rate < 0.9 for rate in overall(replay(clicks()), "hit_rate").values())


def test_lists_are_replayed_beside_popularity_and_trending_and_in_the_three_tests():
    table = replay(tastes(), "baseline", start=0.8, refits=1)
    streamed = overall(table, "ndcg")
    assert list(streamed) == ["live", "refit", "frozen", "popularity", "trending"]
    tests = table.filter(by="test")
    assert tests["group"].unique(maintain_order=True).to_list() == ["replay", "period", "last_out"]
    for method, ndcg in tests.filter(group="replay").select("method", "ndcg").iter_rows():
        assert streamed[method] == ndcg
    period = tests.filter(group="period", method="live")
    assert period["mrr"].item() == judge_lists(tastes(), "baseline", "period")["mrr"]


def test_an_object_that_cannot_learn_gains_only_from_refits():
    found = overall(replay(chains(), Follower, refits=8, n=1), "hit_rate")
    assert found["live"] == found["frozen"]
    assert found["refit"] == 1


def test_a_frozen_list_moves_past_what_the_user_has_since_taken():
    others = [(user, item) for item in range(4) for user in range(10 - item)]
    rows = others + [("new", item) for item in range(4)]
    table = replay(rows, start=len(others) / len(rows), n=1)
    assert overall(table, "hit_rate")["frozen"] == 1


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (tastes(), {"start": 1}, "between 0 and 1"),
        (tastes(), {"refits": 0}, "refits must be from 1"),
        (tastes()[:1], {}, "at least two"),
    ],
)
def test_what_cannot_be_replayed_is_refused_with_its_cause(rows, options, cause):
    with pytest.raises(FoldinError, match=cause):
        replay(rows, **options)
