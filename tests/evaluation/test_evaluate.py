import numpy as np
import pytest
from sklearn.metrics import ndcg_score

from foldin import Baseline, FoldinError, Recommender
from foldin.evaluation import Trending, evaluate, judge_lists, score
from foldin.evaluation.splitting import by_folds
from foldin.io.tables import rating_table
from foldin.models import model_named
from tests.evaluation.samples import Follower, chains, clicks, noise, pairs_of, tastes


def row_of(table, model):
    return table.filter(model=model).row(0, named=True)


def test_the_default_model_stands_beside_the_baseline_popularity_and_trending():
    table = evaluate(tastes())
    assert table["model"].to_list() == ["bayesian-svd", "baseline", "popularity", "trending"]
    ours, baseline, popularity, _ = table.to_dicts()
    assert ours["rmse"] < baseline["rmse"]
    assert ours["rmse_sd"] > 0
    assert ours["fit_seconds"] > 0
    assert popularity["rmse"] is None
    assert 0 < popularity["ndcg"] < 1


def test_lists_are_judged_by_the_three_tests_in_time_order():
    (row, _, _) = evaluate(tastes(), "baseline", metrics="ndcg,hit_rate,mrr").to_dicts()
    for test in ("replay", "period", "last_out"):
        alone = judge_lists(tastes(), "baseline", test)
        for metric in ("ndcg", "hit_rate", "mrr", "ndcg_se"):
            assert row[f"{test}_{metric}"] == alone[metric]
    assert row["ndcg"] == row["replay_ndcg"]


def test_tests_can_be_chosen_and_then_take_a_log_with_no_times_in_its_order():
    untimed = [(row["user"], row["item"]) for row in chains()]
    table = evaluate(untimed, Follower, tests="last-out", metrics="mrr")
    assert [name for name in table.columns if name.endswith("_mrr")] == ["last_out_mrr"]
    assert row_of(table, "Follower")["mrr"] == 1


@pytest.mark.parametrize("how", [{"split": "folds"}, {"folds": 5}])
def test_lists_on_folds_get_no_times_but_predictions_do(how):
    seen = []

    class Spy(Trending):
        def fit(self, events):
            seen.append(events["timestamp"].count())
            return super().fit(events)

        def predict(self, user, item):
            return 3

    table = evaluate(tastes(), Spy(9), metrics="mae,ndcg", **how)
    assert all(seen[::2])
    assert seen[1::2] == [0] * 5
    assert table["model"].to_list() == ["Spy", "baseline", "popularity"]
    assert table["mae"][0] == pytest.approx(np.mean([abs(row[2] - 3) for row in tastes()]), 0.01)
    assert table["ndcg_sd"].min() > 0


def test_a_recommender_is_judged_as_its_model_is_and_is_left_alone():
    mine = Recommender("baseline", scale=(1, 5))
    table = evaluate(tastes(), {"mine": mine}, metrics="rmse,ndcg")
    given, named = table.drop("model", "^.*seconds.*$").rows()[:2]
    assert given == named
    assert mine.info()["ratings"] == 0


def test_means_and_deviations_are_those_of_fitting_each_fold_oneself():
    errors = []
    for train, test in by_folds(rating_table(tastes()), 3):
        users, items = zip(*pairs_of(test), strict=True)
        predicted = Recommender("baseline").fit(train).predict_many(users, items)
        errors.append(np.abs(predicted - test.values).mean())
    (found,) = evaluate(tastes(), "baseline", folds=3, metrics="mae").to_dicts()
    assert (found["mae"], found["mae_sd"]) == pytest.approx(
        (np.mean(errors), np.std(errors, ddof=1))
    )


def test_errors_alone_judge_no_lists():
    table = evaluate(tastes(), "baseline", metrics="mae, RMSE")
    assert table.columns[:5] == ["model", "mae", "mae_sd", "rmse", "rmse_sd"]
    assert table.height == 1


@pytest.mark.parametrize("how", [{}, {"split": "time"}, {"test": noise()[:300]}])
def test_noise_cannot_be_predicted_even_where_every_row_is_repeated(how):
    memoriser = model_named("svd", {"rank": 40})
    assert evaluate(noise() * 2, memoriser, metrics="rmse", **how)["rmse"].min() > 1.95


def test_list_metrics_agree_with_scikit_learn_on_the_recommenders_own_lists():
    train, test = next(by_folds(rating_table(tastes())))
    recommender = Recommender("baseline").fit(train)
    liked, scores = np.zeros((2, 60, 40))
    for (user, item), value in zip(pairs_of(test), test.values, strict=True):
        liked[user, item] = value >= 4
        for rank, each in enumerate(recommender.recommend(user, 5)):
            scores[user, each.item] = 5 - rank
    judged = liked.any(axis=1)
    assert score(recommender, test, n=5, metrics="ndcg,coverage") == pytest.approx(
        {
            "ndcg": ndcg_score(liked[judged], scores[judged], k=5),
            "coverage": scores.any(axis=0).mean(),
        }
    )


def test_popularity_lists_the_most_rated_items_that_a_user_has_not_rated():
    raters = {"top": "abcd", "second": "abc", "third": "de", "last": "e"}
    train = [(user, item, 1 + 4 * (user == "e")) for item, by in raters.items() for user in by]
    test = [("a", "third", 5), ("d", "last", 5), ("stranger", "top", 5), ("stranger", "new", 5)]
    found = row_of(evaluate(train, "baseline", test=test, n=1), "popularity")
    assert found["ndcg"] == pytest.approx((1 + 0 + 1) / 3)
    assert found["list_recall"] == pytest.approx((1 + 0 + 0.5) / 3)
    assert found["coverage"] == 3 / 4


def test_good_items_are_judged_against_the_users_own_training_mean():
    train = [("harsh", i, r) for i, r in enumerate([1, 2])] + [("kind", 0, 4), ("kind", 1, 5)]
    # A 2 is good for the harsh user, and a 4 is not for the kind one.
    recommender = Recommender(Baseline(user_penalty=1e6, item_penalty=1e6)).fit(train)
    found = score(recommender, [("harsh", 9, 2), ("kind", 9, 4)], "sensitivity,f1")
    assert found == {"sensitivity": 1, "f1": 1}


def test_a_recommender_that_knows_nothing_cannot_be_scored():
    with pytest.raises(FoldinError, match="fit it first"):
        score(Recommender(), tastes())


def test_clicks_get_list_metrics_only():
    table = evaluate(clicks())
    assert table["model"].to_list() == ["affinity", "popularity", "trending"]
    assert "mae" not in table.columns
    assert table["ndcg"].min() > 0


def test_models_are_labelled_by_what_sets_them_apart():
    models = [Baseline(user_penalty=1), "svd-paper"]
    labels = evaluate(tastes(), models, folds=2, metrics="mae")["model"].to_list()
    assert labels == ["baseline user_penalty=1.0", "svd-paper", "baseline"]
    assert evaluate(tastes(), {"mine": Baseline()}, metrics="mae")["model"][0] == "mine"


def test_a_metric_that_nothing_defines_is_null():
    table = evaluate(tastes(), "baseline", metrics="ndcg", liked=6, tests="period")
    assert table["ndcg"].to_list() == [None] * 3


@pytest.mark.parametrize(
    ("ratings", "options", "cause"),
    [
        (tastes(), {"metrics": "auc"}, "no metric 'auc'"),
        (tastes(), {"metrics": []}, "no metric"),
        (tastes(), {"folds": 1}, "folds must be from 2"),
        (tastes(), {"tests": "next"}, "no test 'next'"),
        (tastes(), {"tests": "period", "folds": 3}, "neither folds"),
        (tastes(), {"models": [Follower(), Follower()]}, "Two models are called Follower"),
        (tastes(), {"models": {"trending": "svd"}}, "is taken"),
        (tastes(), {"n": 0}, "at least 1"),
        (tastes(), {"split": "random"}, '"folds" or "time"'),
        (tastes(), {"split": "time", "test_share": 20}, "between 0 and 1"),
        (tastes(), {"split": "time", "test": tastes()[:9]}, "not both"),
        (tastes(), {"test": tastes()}, "nothing is left"),
        (tastes(), {"test": clicks()[:9]}, "both have ratings"),
        (tastes(), {"models": [3]}, "such as KMR"),
        (tastes(), {"scale": (1, 3)}, "off the scale"),
        (tastes()[:3], {}, "Too few ratings"),
        (clicks(), {"metrics": "rmse"}, "clicks"),
    ],
)
def test_what_cannot_be_evaluated_is_refused_with_its_cause(ratings, options, cause):
    with pytest.raises(FoldinError, match=cause):
        evaluate(ratings, **options)
