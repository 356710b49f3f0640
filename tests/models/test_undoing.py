"""Synthetic ratings that are changed back or deleted leave the mean prediction where it was."""

from collections import Counter

import pytest

from foldin import Baseline, BayesianSVD, Recommender
from foldin.data.synthetic import long_tailed_ratings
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


def change_many_and_back(rec, item):
    theirs = [row for row in RATINGS if row[1] == item][:300]
    for row in [(user, item, 1) for user, _, _ in theirs] + theirs:
        rec.rate(*row)


def forget_a_crowd(rec, item):
    crowd = [f"troll {k}" for k in range(2000)]
    rec.update([(user, item, 1) for user in crowd])
    for user in crowd[:200]:
        rec.forget(user=user)
    rec.forget(users=crowd[200:])


@pytest.mark.parametrize("model", [BayesianSVD(), Baseline()], ids=["default", "baseline"])
@pytest.mark.parametrize("item", [HIT, "rarity"])
@pytest.mark.parametrize(
    "attack", [rate_and_delete, change_back_and_forth, change_many_and_back, forget_a_crowd]
)
def test_it_leaves_no_mark(model, item, attack):
    rec = Recommender(model, auto_refresh=False, tune_lists=False).fit(RATINGS)
    before = rec.predict_many(USERS, [item] * len(USERS)).mean()
    attack(rec, item)
    assert rec.predict_many(USERS, [item] * len(USERS)).mean() == pytest.approx(before, abs=0.02)
