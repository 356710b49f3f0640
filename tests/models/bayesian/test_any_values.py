"""The default model is within 2% of the baseline's RMSE, or better, whatever the values are.

All the data here is synthetic.
"""

import numpy as np
import polars as pl
import pytest

from foldin import Baseline, BayesianSVD, Recommender

VALUES = {  # from a generator, each rating's true signal, its user and its item
    "long-tailed": lambda rng, signal, u, i: rng.lognormal(2 * signal),
    "play times": lambda rng, signal, u, i: rng.lognormal(3 / (i + 1) ** 0.4, 1.7),
    "whales": lambda rng, signal, u, i: rng.lognormal(rng.normal(0, 2, u.max() + 1)[u]),
    "pareto": lambda rng, signal, u, i: rng.pareto(1.1, len(u)),
    "student": lambda rng, signal, u, i: signal + rng.standard_t(3, len(u)) / 2,
    "counts": lambda rng, signal, u, i: rng.negative_binomial(0.3, 1 / (1 + 3 * np.exp(signal))),
    "skewed": lambda rng, signal, u, i: rng.exponential(1, len(u)),
    "mostly ones": lambda rng, signal, u, i: rng.normal(signal) > -2,
    "rare ones": lambda rng, signal, u, i: rng.random(len(u)) < 0.005,
    "set by the item": lambda rng, signal, u, i: (i % 2 == 0) ^ (rng.random(len(u)) < 0.01),
    "stars": lambda rng, signal, u, i: np.rint(rng.normal(3.5 + signal, 0.7)).clip(1, 5),
    "nearly constant": lambda rng, signal, u, i: 5 - rng.binomial(4, 0.005, len(u)),
}
SIZES = {"small": (200, 100, 4000), "sparse": (10_000, 3000, 30_000), "dense": (900, 700, 160_000)}


def sample(kind, size, seed=0):
    (users, items, draws), rng = SIZES.get(size, size), np.random.default_rng(seed)
    keenness, fame = rng.lognormal(0, 1, users), np.arange(1, items + 1) ** -0.7
    chosen = [rng.choice(len(p), draws, p=p / p.sum()) for p in (keenness, fame)]
    u, i = rng.permutation(np.unique(chosen, axis=1), axis=1)
    tastes, traits = rng.normal(0, 0.5, (users, 4))[u], rng.normal(0, 0.5, (items, 4))[i]
    signal = tastes[:, 0] + traits[:, 0] + (tastes * traits)[:, 1:].sum(axis=1)
    return pl.DataFrame({"user": u, "item": i, "rating": 1.0 * VALUES[kind](rng, signal, u, i)})


def recommender(model, ratings):
    scale = ratings["rating"].min(), ratings["rating"].max()
    return Recommender(model, scale=scale, tune_lists=False, threads=1)


def fit_rmse(model, ratings, held=None):
    held = held or len(ratings) // 5
    train, test = ratings[held:], ratings[:held]
    predicted = recommender(model, train).fit(train).predict_many(test["user"], test["item"])
    return np.sqrt(np.mean((predicted - test["rating"].to_numpy()) ** 2))


def stream_rmse(model, ratings):
    rec, errors = recommender(model, ratings), []
    for user, item, rating in ratings.rows():
        errors.append(rec.predict(user, item) - rating)
        rec.rate(user, item, rating)
    return np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("kind", VALUES)
def test_a_fit(kind, size):
    ratings = sample(kind, size)
    assert fit_rmse(BayesianSVD(), ratings) <= 1.02 * fit_rmse(Baseline(), ratings)


@pytest.mark.parametrize("kind", VALUES)
def test_a_stream_from_an_empty_model(kind):
    ratings = sample(kind, "small")
    assert stream_rmse(BayesianSVD(), ratings) <= 1.02 * stream_rmse(Baseline(), ratings)


@pytest.mark.parametrize("kind", ["stars", "student", "skewed", "set by the item"])
@pytest.mark.parametrize(("shape", "size"), [((30, 20, 400), 60), ((25, 25, 800), 200)])
def test_a_fit_to_very_few_ratings(kind, shape, size):
    for seed in range(5):
        ratings = sample(kind, shape, seed)
        held = len(ratings) - size
        assert fit_rmse(BayesianSVD(), ratings, held) <= 1.02 * fit_rmse(Baseline(), ratings, held)


@pytest.mark.parametrize("kind", ["play times", "rare ones"])
def test_a_long_stream_through_its_refreshes(kind):
    ratings = sample(kind, "dense")
    assert stream_rmse(BayesianSVD(), ratings) <= 1.02 * stream_rmse(Baseline(), ratings)


def test_heavy_tails_keep_the_factors_that_they_support():
    ratings = sample("student", "dense")
    assert fit_rmse(BayesianSVD(), ratings) < 0.95 * fit_rmse(Baseline(), ratings)


@pytest.mark.parametrize("kind", ["whales", "rare ones"])
def test_a_rank_that_is_asked_for_stays_finite(kind):
    assert np.isfinite(fit_rmse(BayesianSVD(rank=8), sample(kind, "sparse")))
