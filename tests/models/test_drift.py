"""A user's mood, on synthetic ratings."""

import numpy as np
import pytest

from foldin import Recommender
from foldin.data.synthetic import film_catalogue

UNTIMED = [row[:3] for row in film_catalogue(viewers=200).ratings]


def fitted(model=None):
    return Recommender(model, auto_refresh=False).fit(UNTIMED)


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


@pytest.mark.parametrize("model", ["bayesian-svd", "blend", "kmr", "perceptron"])
@pytest.mark.parametrize("as_table", [False, True])
def test_a_mood_fades_with_untimed_ratings(model, as_table):
    rec = fitted(model)
    stream(rec, 1)
    for item in range(1, 9):
        rec.rate("ann", item, 1, 1e9 + item)
    later = [("ann", item, 4.5) for item in range(9, 209)]
    for rows in [later] if as_table else [[row] for row in later]:
        rec.update(rows)
    predicted = rec.predict_many(["ann"] * 200, range(9, 209)).mean()
    assert predicted > 4.35
    if model == "bayesian-svd":  # a kernel counts her own rating of an item, and her mood on top
        assert predicted < 4.65


def test_a_rating_taken_back_leaves_no_mood():
    rec = fitted()
    stream(rec, 1)
    rec.rate("slip", 1, 1)
    rec.forget(user="slip", item=1)
    assert rec.predict("slip", 2) == rec.predict("stranger", 2)


def moody(model=None):
    """With a weight on moods, and with ann in the middle of a generous spell."""
    rec = fitted(model)
    stream(rec, 1)
    for item in range(1, 48):
        rec.rate("ann", item, 5 if item > 42 else 2)
    rec.rate("bob", 1, 5)
    return rec


def level(rec, user):
    return rec.predict_many([user] * 100, range(101, 201)).mean()


@pytest.mark.parametrize("model", [None, "perceptron"])
@pytest.mark.parametrize("order", [1, -1])
def test_adding_and_deleting_leaves_every_mood_as_it_was(model, order):
    rec = moody(model)
    before = level(rec, "ann"), level(rec, "bob")
    for item in range(50, 100):
        rec.rate("ann", item, 1)
    assert level(rec, "ann") < before[0] - 1
    for item in range(50, 100)[::order]:
        rec.forget("ann", item)
    assert (level(rec, "ann"), level(rec, "bob")) == pytest.approx(before, abs=0.02)


def test_a_mood_drops_a_changed_rating_and_takes_it_up_when_it_is_changed_back():
    rec = moody()
    before = level(rec, "ann")
    rec.rate("ann", 47, 2)
    assert level(rec, "ann") < before - 0.3
    rec.rate("ann", 47, 5)
    assert level(rec, "ann") == pytest.approx(before, abs=0.02)


def test_the_trail_keeps_no_deleted_rating():
    rec = moody()
    rec.rate("ann", 50, 3.21)
    rec.update([("ann", item, 3) for item in range(51, 150)])
    rec.forget("ann", 50)
    with rec._writer.reading() as engine:
        assert 3.21 not in engine.state.factors.drift.trail
