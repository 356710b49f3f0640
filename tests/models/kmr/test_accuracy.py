"""Errors on real ratings."""

import numpy as np
import pytest

from foldin import KMR, Baseline, PerceptronKMR, Recommender
from foldin.data.splits import held_out
from foldin.evaluation.contender import ids_of
from foldin.evaluation.splitting import Split, in_time_order
from tests.models.accuracy import errors, first_rows, five_folds, streamed
from tests.real_data import fold, load, score

BASES = ["item", "user"]


@pytest.mark.parametrize(
    ("model", "target"), [(KMR.paper(), 0.715), (KMR.paper(basis="user"), 0.742), (KMR(), 0.702)]
)
def test_movielens_mae(real_data, model, target):
    assert five_folds(real_data, model).mae <= target


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize(
    ("side", "size", "allowed"),
    [("users", 100, 0.005), ("users", 500, 0.003), ("items", 200, 0.005), ("items", 1000, 0.003)],
)
def test_an_update_is_as_good_as_a_full_fit(real_data, basis, side, size, allowed):
    model, (train, test) = KMR.paper(basis=basis), fold(real_data, "ml-100k")
    updated = streamed(model, train, first_rows(train, side, size), test)
    assert updated.mae == pytest.approx(errors(model, train, test).mae, abs=allowed)


@pytest.mark.parametrize("users", [200, 800])
def test_an_update_is_no_worse_than_a_full_fit_where_many_items_are_alike(real_data, users):
    model, (train, test) = KMR.paper(), fold(real_data, "filmtrust")
    updated = streamed(model, train, train.users.codes < users, test)
    assert updated.mae <= errors(model, train, test).mae + 0.005


@pytest.mark.parametrize("model", [KMR(), PerceptronKMR()])
def test_many_small_updates_are_as_good_as_a_full_fit(real_data, model):
    train, test = fold(real_data, "ml-100k")
    updated = streamed(model, train, first_rows(train, "users", 500), test, batch=50)
    assert updated.mae <= errors(model, train, test).mae + 0.005


@pytest.mark.parametrize("basis", BASES)
def test_the_perceptron_is_near_the_full_solver_on_the_folds(real_data, basis):
    full = five_folds(real_data, KMR.paper(basis=basis)).mae
    assert five_folds(real_data, PerceptronKMR.paper(basis=basis)).mae == pytest.approx(
        full, abs=0.01
    )


@pytest.mark.parametrize("basis", BASES)
def test_the_perceptron_is_near_the_full_solver_on_the_first_ratings(real_data, basis):
    first = in_time_order(load(real_data, "ml-100k")).take(slice(10_000))
    splits = [Split.of(first, held_out(10_000, 0.2, seed)) for seed in range(3)]
    full, perceptron = (
        np.mean([errors(kind.paper(basis=basis), *split).mae for split in splits])
        for kind in (KMR, PerceptronKMR)
    )
    assert perceptron == pytest.approx(full, abs=0.01)


@pytest.mark.parametrize("model", [KMR(), PerceptronKMR()])
@pytest.mark.parametrize("name", ["filmtrust", "movietweetings", "amazon-music"])
def test_on_sparse_ratings_it_beats_the_baseline_and_its_intervals_hold(real_data, name, model):
    found, baseline = (errors(each, *fold(real_data, name)) for each in (model, Baseline()))
    assert found.mae < baseline.mae
    assert found.rmse < baseline.rmse
    assert 0.87 <= found.coverage <= 0.93


def test_titles_and_genres_help(real_data):
    train, test = fold(real_data, "ml-latest-small")
    plain, described = (
        score(Recommender(KMR(), threads=1).fit(train, items), test, "mae,rmse")
        for items in (None, real_data / "ml-latest-small" / "movies.csv")
    )
    assert described["mae"] < plain["mae"]
    assert described["rmse"] < plain["rmse"]


@pytest.mark.parametrize("model", [KMR(), PerceptronKMR()])
@pytest.mark.parametrize(("name", "river"), [("ml-100k", 0.9469), ("ml-latest-small", 0.857)])
def test_from_empty_in_time_order_it_beats_online_factorisation(real_data, name, river, model):
    """`river` is the RMSE of River's tuned `BiasedMF` on the same stream, from the benchmark."""
    rec, table = Recommender(model, threads=1, tune_lists=False), load(real_data, name)
    table, errors = in_time_order(table), []
    columns = ids_of(table.users), ids_of(table.items), table.values, table.times
    for user, item, rating, time in zip(*(column.tolist() for column in columns), strict=True):
        errors.append(rec.predict(user, item) - rating)
        rec.rate(user, item, rating, time)
    assert np.sqrt(np.mean(np.square(errors))) <= river - 0.01


def test_movielens_lists(real_data):
    train, test = fold(real_data, "ml-100k").untimed()
    assert score(Recommender(KMR(), threads=1).fit(train), test)["ndcg"] >= 0.37
