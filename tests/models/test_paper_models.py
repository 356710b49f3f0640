"""What KMR, the perceptron, FoldInSVD and Blend all promise. The data is synthetic."""

import doctest

import numpy as np
import pytest

from foldin import KMR, Baseline, BayesianSVD, Blend, FoldInSVD, PerceptronKMR, Recommender
from foldin.models.kmr.neighbours import NeighbourLists
from tests.contract.samples import ITEMS, USERS, later_ratings, learned, two_camps
from tests.models.bayesian.test_any_values import VALUES, fit_rmse, sample

DEFAULTS = [KMR(), PerceptronKMR(), FoldInSVD(), Blend()]
VARIANTS = [*DEFAULTS, KMR(basis="user"), PerceptronKMR.paper(basis="user"), FoldInSVD.paper()]
GRID = np.indices((USERS + 26, ITEMS + 21)).reshape(2, -1)


def each(models):
    names = [f"{model.name}-{getattr(model, 'basis', '')}-{k}" for k, model in enumerate(models)]
    return pytest.mark.parametrize("model", models, ids=names)


def recommender(model):
    return Recommender(model, threads=1, auto_refresh=False, tune_lists=False)


@each(DEFAULTS)
@pytest.mark.parametrize(("kind", "size"), [*((k, "small") for k in VALUES), ("pareto", "dense")])
def test_on_any_values_it_is_near_the_baseline_or_better(model, kind, size):
    ratings = sample(kind, size)
    assert fit_rmse(model, ratings) <= 1.03 * fit_rmse(Baseline(), ratings)


@each(VARIANTS)
def test_ratings_that_are_taken_back_leave_no_mark_on_a_user(model):
    rec = recommender(model).fit([row[:3] for row in two_camps()])
    before = rec.predict_many([0] * ITEMS, range(ITEMS)).mean()
    unrated = [item for item in range(ITEMS) if rec.rating(0, item) is None]
    for item in unrated * 10:
        rec.rate(0, item, 1)
        rec.forget(0, item)
    assert rec.predict_many([0] * ITEMS, range(ITEMS)).mean() == pytest.approx(before, abs=0.02)


@each(VARIANTS)
def test_one_prediction_is_that_of_a_batch(model):
    rec = recommender(model).fit(two_camps()).update(later_ratings())
    pairs = GRID[:, ::7].tolist()
    assert list(map(rec.predict, *pairs, strict=True)) == pytest.approx(
        rec.predict_many(*pairs), abs=1e-9
    )


@each(VARIANTS)
def test_events_between_the_ratings_change_no_prediction(model):
    plain, mixed = recommender(model), recommender(model)
    rows = [(user, item, "rating", rating, time) for user, item, rating, time in two_camps()]
    views = [(user, item, "view", 1, time) for user, item, _, time in two_camps(seed=5)]
    plain.fit(rows)
    mixed.fit(rows[:300] + _interleaved(rows[300:], views))
    for user, item, rating, time in later_ratings():
        plain.rate(user, item, rating, time)
        mixed.record(user, item, "view", timestamp=time)
        mixed.rate(user, item, rating, time)
    assert mixed.predict_many(*GRID) == pytest.approx(plain.predict_many(*GRID), abs=1e-4)


def _interleaved(one, other):
    return [row for pair in zip(one, other, strict=False) for row in pair]


@each(VARIANTS)
@pytest.mark.parametrize("side", ["user", "item"])
def test_a_row_with_one_rating_takes_little_room(model, side):
    rec = recommender(model).fit(two_camps(400, 400, 30))
    before = sum(len(raw) for *_, raw in learned(rec).values())
    rows = [(1000 + k, k % 400, 4) for k in range(2000)]
    rec.update(rows if side == "user" else [(old, new, 4) for new, old, _ in rows])
    assert sum(len(raw) for *_, raw in learned(rec).values()) - before <= 700 * len(rows)


def test_blends_layout_moves_with_those_of_its_parts():
    assert divmod(Blend.layout // 100, 100) == (BayesianSVD.layout, NeighbourLists.layout)


@each(DEFAULTS)
def test_the_example_in_the_docstring_runs(model):
    [example] = doctest.DocTestFinder(recurse=False).find(type(model))
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > failed == 0
