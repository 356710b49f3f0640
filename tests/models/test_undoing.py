"""Synthetic ratings that are changed back or deleted leave the mean prediction where it was."""

import copy
import functools
from collections import Counter

import pytest

from foldin import BayesianSVD, Recommender
from foldin.data.synthetic import long_tailed_ratings
from foldin.models import MODELS, model_named
from foldin.models.bayesian.stream import HEAVY

RATINGS = [
    row
    for chunk in long_tailed_ratings(100_000, 4400, 500)
    for row in zip(*(column.tolist() for column in chunk[:3]), strict=True)
]
USERS = range(4400)
RATINGS += [(user, "rarity", 4) for user in range(5)]
[(HIT, HIT_RATINGS)] = Counter(row[1] for row in RATINGS).most_common(1)


def test_the_hit_is_too_heavy_to_solve_at_each_change():
    assert HIT_RATINGS > HEAVY


def rate_and_delete(rec, item):
    for _ in range(1000):
        rec.rate("troll", item, 1)
        rec.forget(user="troll", item=item)


def change_back_and_forth(rec, item):
    user, _, rating = next(row for row in RATINGS if row[1] == item)
    for _ in range(1000):
        rec.rate(user, item, 1)
        rec.rate(user, item, rating)


def change_and_back(rec, theirs):
    for row in [(user, item, 1) for user, item, _ in theirs] + theirs:
        rec.rate(*row)


def change_half_and_back(rec, item):
    change_and_back(rec, [row for row in RATINGS if row[1] == item][::2])


def change_all_and_back(rec, item):
    change_and_back(rec, [row for row in RATINGS if row[1] == item])


def add_then_change_and_back(rec, item):
    crowd = [(f"guest {k}", item, 4) for k in range(300)]
    rec.update(crowd)
    before = mean_prediction(rec, item)
    change_and_back(rec, crowd)
    assert mean_prediction(rec, item) == pytest.approx(before, abs=0.02)
    rec.forget(users=[row[0] for row in crowd])


def forget_a_crowd(rec, item):
    crowd = [f"troll {k}" for k in range(2000)]
    rec.update([(user, item, 1) for user in crowd])
    for user in crowd[:200]:
        rec.forget(user=user)
    rec.forget(users=crowd[200:])


def mean_prediction(rec, item):
    return rec.predict_many(USERS, [item] * len(USERS)).mean()


@functools.cache
def _fitted(model):
    return Recommender(model, threads=1, auto_refresh=False, tune_lists=False).fit(RATINGS)


def fitted(model):
    return copy.deepcopy(_fitted(model))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("item", [HIT, "rarity"])
@pytest.mark.parametrize(
    "changes",
    [
        rate_and_delete,
        change_back_and_forth,
        change_half_and_back,
        change_all_and_back,
        add_then_change_and_back,
        forget_a_crowd,
    ],
)
def test_it_leaves_no_mark(model, item, changes):
    rec = fitted(model_named(model))
    before = mean_prediction(rec, item)
    changes(rec, item)
    assert mean_prediction(rec, item) == pytest.approx(before, abs=0.02)


@pytest.mark.parametrize("item", [HIT, "rarity"])
def test_changes_are_learned_at_once(item):
    rec = fitted(BayesianSVD())
    before = mean_prediction(rec, item)
    rec.update([(user, item, 1) for user, other, _ in RATINGS if other == item])
    at_once, refitted = mean_prediction(rec, item), mean_prediction(rec.refresh(), item)
    assert before - at_once == pytest.approx(before - refitted, rel=0.2)
