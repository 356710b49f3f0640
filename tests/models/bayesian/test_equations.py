"""The compiled loops against the equations, written in plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest

from foldin import BayesianSVD, Recommender
from foldin.data.synthetic import film_catalogue
from foldin.models.bayesian import solve
from foldin.models.bayesian.beliefs import (
    FEW,
    ITEMS,
    LEVERAGE,
    ROOT_WEIGHT,
    USERS,
    Beliefs,
    free_lanes,
)
from foldin.models.bayesian.pattern import prior_features
from foldin.models.bayesian.posterior import CREDIT
from foldin.models.bayesian.prior import Moments, Prior
from foldin.numerics.lanes import LANES, padded
from foldin.numerics.sparse import Rows

TAU = 1.7


def random_beliefs(rng, rows, size, side):
    beliefs = Beliefs.blank(rows, padded(size), side).with_covariances(rows)
    free = free_lanes(side, size)
    beliefs.mean[:, free] = rng.normal(0, 0.3, (rows, size - 1))
    for row in range(rows):
        root = rng.normal(0, 0.05, (size - 1, 2 * size))
        beliefs.covariance[row][np.ix_(free, free)] = root @ root.T
        beliefs.variances[row] = beliefs.covariance[row].diagonal()
    beliefs.reliability[:] = rng.uniform([0.8, 0], [1.2, 0.3], (rows, 2))
    return beliefs


def solved_in_numpy(others, values, partner, prior, prior_mean, weight):
    """S = (Λ + τ Σ w E[h hᵀ])⁻¹ and m = S (Λ μ + τ Σ w E[(x − b) h])."""
    side, free = prior.side, free_lanes(prior.side, prior.size)
    precision = prior.precision[np.ix_(free, free)].astype(float)
    pull = precision @ prior_mean[free]
    for other, value in zip(others, values, strict=True):
        vector, uncertainty = (
            partner.mean[other].astype(float),
            partner.covariance[other].astype(float),
        )
        if len(vector) > LANES:
            uncertainty = np.diag([0, 0, *partner.variances[other, 2:]])
        if side == ITEMS:
            uncertainty = uncertainty * (1 - 0.7 * partner.reliability[other, LEVERAGE])
        strength = TAU * weight * partner.reliability[other, ROOT_WEIGHT] ** 2
        precision += strength * (np.outer(vector, vector) + uncertainty)[np.ix_(free, free)]
        pull += strength * ((value - vector[side]) * vector - uncertainty[side])[free]
    covariance = np.linalg.inv(precision)
    return covariance @ pull, covariance


@pytest.mark.parametrize("side", [USERS, ITEMS])
@pytest.mark.parametrize("size", [5, 16, 32, 41])
@pytest.mark.parametrize("in_parts", [False, True])
def test_a_solve_gives_the_variational_belief(side, size, in_parts):
    rng = np.random.default_rng(size)
    width, free = padded(size), free_lanes(side, size)
    partner, beliefs = random_beliefs(rng, 200, size, 1 - side), random_beliefs(rng, 3, size, side)
    weights = beliefs.reliability[:, ROOT_WEIGHT] ** 2
    prior, prior_means = Prior.starting(side, size, 4), beliefs.mean.copy()
    owners, others = np.repeat([0, 1, 2], [1, 7, 150]), rng.permutation(200)[:158]
    values = rng.normal(size=158)
    terms, scratch = (
        replace(prior, noise_precision=TAU, weigh_noise=True).terms,
        solve.SolveScratch.of(width),
    )
    chosen, report = np.arange(3, dtype=np.int32), np.zeros((3, 3))
    rest = (
        prior_means @ prior.precision,
        terms,
        beliefs,
        scratch,
        report,
        np.zeros_like(prior.precision),
    )
    if in_parts:
        sums = np.zeros((2, 3, *scratch.sums.shape), np.float32)
        for part in range(2):
            rows = Rows.grouped(owners[part::2], others[part::2], 3, values[part::2])
            solve.sum_rows(rows, partner, terms, scratch, sums[part])
        solve.solve_sums(sums.sum(axis=0), chosen, *rest)
    else:
        solve.solve_rows(Rows.grouped(owners, others, 3, values), chosen, partner, *rest)
    for row in range(3):
        own = others[owners == row], values[owners == row]
        mean, covariance = solved_in_numpy(*own, partner, prior, prior_means[row], weights[row])
        assert beliefs.mean[row, free] == pytest.approx(mean, abs=1e-4)
        assert beliefs.covariance[row][np.ix_(free, free)] == pytest.approx(covariance, abs=1e-6)
        errors = (own[1] - partner.mean[own[0]] @ beliefs.mean[row]) * partner.reliability[
            own[0], 0
        ]
        weight = (report[row, solve.SPARE] + 100) / (TAU * errors @ errors + 100)
        assert beliefs.reliability[row, ROOT_WEIGHT] ** 2 == pytest.approx(weight, rel=1e-4)


def test_the_prior_mean_is_a_ridge_regression_weighted_by_evidence():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(50, 4)).astype(np.float32)
    means = random_beliefs(rng, 50, 6, USERS).mean
    report = rng.uniform(0, 5, (50, 3))
    prior = Prior.starting(USERS, 6, 4)
    for _ in range(2):  # the second time starts from weights that are not zero
        distances, uncertainty = means - prior.means(features), np.eye(LANES, dtype=np.float32)
        halves = (
            Moments.of(features[k::2], distances[k::2], report[k::2], uncertainty, 5)
            for k in range(2)
        )
        prior = prior.updated(next(halves) + next(halves))
    free, weighted = free_lanes(USERS, 6), features.T * report[:, solve.FREEDOM] / 5
    expected = np.linalg.solve(weighted @ features + np.eye(4), weighted @ means[:, free])
    assert prior.weights[:, free] == pytest.approx(expected, abs=1e-5)
    left = means[:, 0] - features @ expected[:, 0]
    seen, imagined = (left @ left + 2 + 0.05) / 51, 1 / 8
    assert prior.covariance[0, 0] == pytest.approx((50 * seen + 30 * imagined) / 80, rel=1e-4)


@pytest.mark.parametrize("rank", [6, 30])
def test_a_new_rating_moves_the_priors_and_takes_a_kalman_step(rank):
    ratings = [row[:3] for row in film_catalogue(viewers=200).ratings]
    rec = Recommender(BayesianSVD(rank=rank)).fit(ratings)
    with rec._writer.reading() as engine:
        state, data = engine.state, engine.data
    sides = state.users, state.items
    # Odd counts above 16 follow, so neither row is solved afresh; nor is it the slow sweep's turn.
    even = [np.flatnonzero((side.count % 2 == 0) & (side.count >= FEW)) for side in sides]
    rows = next((u, i) for u in even[0] for i in even[1] if data.store.find(u, i) < 0)
    for side in sides:
        side.counters[CREDIT] = -1000
    means, covariances = [], []
    for side, row, partner, other in zip(sides, rows, sides[::-1], rows[::-1], strict=True):
        place, (steps, unit) = side.beliefs.place[row], partner.patterns
        sums = side.pattern_sum[place] + np.outer([0, unit[other]], steps[other]).astype("f4")
        before, after = prior_features(sums, side.count[row] + np.int32([0, 1]), np.zeros((2, 0)))
        covariances.append(side.beliefs.covariance[place].astype(float))
        means.append(
            side.beliefs.mean[row] + covariances[-1] @ ((after - before) @ side.population.pull)
        )
    weight = np.prod(
        [s.beliefs.reliability[r, ROOT_WEIGHT] ** 2 for s, r in zip(sides, rows, strict=True)]
    )
    gains = covariances[0] @ means[1], covariances[1] @ means[0]
    variance = 1 / (weight * state.users.terms.noise_precision)
    variance += gains[0] @ means[1] + gains[1] @ means[0]
    values = np.array([row[2] for row in ratings])
    error = (5 - values.mean()) / values.std() - means[0] @ means[1]

    rec.rate(data.users.ids.given[rows[0]], data.items.ids.given[rows[1]], 5)

    for k, side in enumerate((state.users, state.items)):
        narrowed = covariances[k] - np.outer(gains[k], gains[k]) / variance
        assert side.beliefs.mean[rows[k]] == pytest.approx(
            means[k] + gains[k] * error / variance, abs=1e-5
        )
        assert side.beliefs.covariance[side.beliefs.place[rows[k]]] == pytest.approx(
            narrowed, abs=1e-6
        )
