"""A user's mood, through the default model, on synthetic ratings."""

import numpy as np
import pytest

from foldin import Recommender
from foldin.data.synthetic import film_catalogue

UNTIMED = [row[:3] for row in film_catalogue(viewers=200).ratings]


def fitted():
    return Recommender(auto_refresh=False).fit(UNTIMED)


def stream(rec, swing, time=lambda step: None, at_once=1, alone=True):
    """The RMSE of predict-then-learn, for users whose generosity flips every twenty ratings.

    `at_once` users rate side by side. A rating that is not `alone` comes in a table with no times,
    which has no order and so builds no mood.
    """
    rng, errors = np.random.default_rng(0), []
    for step in range(max(3000, 100 * at_once)):
        turn = step // at_once
        user, item = f"new {turn // 100} {step % at_once}", turn % 100 + 1
        rating = float(np.clip(3 + swing * (-1) ** (turn // 20) + rng.normal(0, 0.5), 1, 5))
        errors.append(rec.predict(user, item) - rating)
        if alone:
            rec.rate(user, item, rating, time(step))
        else:
            rec.update([(user, item, rating), (f"other {step}", f"other {step}", 3)])
    return np.sqrt(np.mean(np.square(errors)))


@pytest.fixture(scope="module")
def without_moods():
    return {swing: stream(fitted(), swing, alone=False) for swing in (0, 1)}


@pytest.mark.parametrize("at_once", [1, 100])
def test_recent_taste_counts_for_more_on_a_quiet_site_and_a_busy_one(without_moods, at_once):
    assert stream(fitted(), 1, at_once=at_once) < 0.9 * without_moods[1]


def test_moods_cost_nothing_where_order_means_nothing(without_moods):
    assert stream(fitted(), 0) < 1.005 * without_moods[0]


def test_no_time_changes_any_prediction():
    times = (lambda step: None), (lambda step: 1.7e9 if step == 5 else 1e9 + step)
    assert stream(fitted(), 1, times[0]) == stream(fitted(), 1, times[1])


@pytest.mark.parametrize("as_table", [False, True])
def test_a_mood_fades_with_untimed_ratings(as_table):
    rec = fitted()
    stream(rec, 1)
    for item in range(1, 9):
        rec.rate("ann", item, 1, 1e9 + item)
    later = [("ann", item, 4.5) for item in range(9, 209)]
    for rows in [later] if as_table else [[row] for row in later]:
        rec.update(rows)
    assert rec.predict_many(["ann"] * 200, range(9, 209)).mean() == pytest.approx(4.5, abs=0.15)


def test_a_rating_taken_back_leaves_no_mood():
    rec = fitted()
    stream(rec, 1)
    rec.rate("slip", 1, 1)
    rec.forget(user="slip", item=1)
    assert rec.predict("slip", 2) == rec.predict("stranger", 2)
