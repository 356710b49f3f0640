"""Default settings on public data."""

import numpy as np
import pytest

from foldin import Baseline, BayesianSVD, Recommender
from foldin.io.tables import detail_table
from tests.models.accuracy import fitted, predicted
from tests.real_data import FILES, fold, load


def errors(model, train, test, items=None):
    return predicted(fitted(model, train, items), test) - test.values


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def events(table):
    ids = ([side.distinct[code] for code in side.codes] for side in (table.users, table.items))
    return list(zip(*ids, table.values.tolist(), table.times.tolist(), strict=True))


@pytest.mark.parametrize(
    ("name", "folds", "most"),
    [
        ("ml-100k", 5, 0.876),
        ("ml-1m", 1, 0.826),
        ("filmtrust", 5, 0.774),
        ("ml-latest-small", 5, 0.814),
        ("movietweetings", 1, 1.50),
        ("amazon-music", 1, 0.870),
    ],
)
def test_rmse(real_data, name, folds, most):
    scores = [rmse(errors(BayesianSVD(), *fold(real_data, name, k))) for k in range(folds)]
    assert np.mean(scores) <= most


@pytest.mark.parametrize("name", FILES)
def test_ninety_percent_intervals_hold_about_ninety_percent(real_data, name):
    train, test = fold(real_data, name)
    rec = Recommender().fit(train)
    inside = []
    for k in range(0, len(test), len(test) // 5000):
        pair = (side.distinct[side.codes[k]] for side in (test.users, test.items))
        low, high = rec.predict_interval(*pair)
        inside.append(low <= test.values[k] <= high)
    assert 0.87 <= np.mean(inside) <= 0.93


@pytest.mark.parametrize("name", ["ml-100k", "filmtrust", "movietweetings", "amazon-music"])
@pytest.mark.parametrize("size", [300, 2000, 8000])
def test_a_small_sparse_sample_is_no_worse_than_the_baseline(real_data, name, size):
    table = load(real_data, name)
    order = np.random.default_rng(size).permutation(len(table))
    split = table.take(order[:size]), table.take(order[size : size + 20_000])
    ours, baseline = (errors(model, *split) ** 2 for model in (BayesianSVD(), Baseline()))
    assert ours.mean() <= baseline.mean() + baseline.std() / np.sqrt(len(baseline))


def test_predict_then_learn_from_an_empty_model(real_data):
    rec, missed = Recommender(), []
    for user, item, rating, time in sorted(events(load(real_data, "ml-100k")), key=lambda e: e[3]):
        missed.append(rec.predict(user, item) - rating)
        rec.rate(user, item, rating, time)
    assert rmse(missed) <= 0.915


def test_streaming_the_later_users_in_is_nearly_a_refit(real_data):
    train, test = fold(real_data, "ml-100k")
    in_order = sorted(events(train), key=lambda event: event[3])
    first = set(list(dict.fromkeys(event[0] for event in in_order))[:500])
    rec = Recommender(auto_refresh=False).fit([event for event in in_order if event[0] in first])
    for event in in_order:
        if event[0] not in first:
            rec.rate(*event)
    users, items, ratings, _ = zip(*events(test), strict=True)
    refit = rmse(errors(BayesianSVD(), train, test))
    assert rmse(rec.predict_many(users, items) - ratings) <= refit + 0.005


@pytest.mark.parametrize(
    ("name", "file"), [("ml-latest-small", "movies.csv"), ("movietweetings", "movies.dat")]
)
def test_details_help_items_that_nobody_has_rated(real_data, name, file):
    table = load(real_data, name)
    held = (np.random.default_rng(0).random(len(table.items.distinct)) < 0.1)[table.items.codes]
    split = table.take(~held), table.take(held)
    described = errors(BayesianSVD(), *split, detail_table(real_data / name / file, "item"))
    assert rmse(described) < rmse(errors(BayesianSVD(), *split))
