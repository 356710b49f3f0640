"""Slips and wrong times. All values here are synthetic."""

import copy
import time

import numpy as np
import pytest

from foldin import FoldinError, Recommender
from foldin.data.scale import plausible_range
from foldin.data.values import as_stored, clean_time, unordered
from tests.contract.samples import two_camps

BOUNDED = {
    "stars": lambda rng, n: rng.choice([1, 2, 3, 4, 5], n, p=[0.06, 0.11, 0.27, 0.34, 0.22]),
    "mostly five": lambda rng, n: rng.choice([1, 3, 5], n, p=[0.1, 0.1, 0.8]),
    "thumbs": lambda rng, n: rng.random(n) < 0.4,
    "jokes": lambda rng, n: rng.uniform(-10, 10, n),
    "bell": lambda rng, n: rng.normal(60, 15, n).clip(0, 100),
}
TAILED = {
    "hours": lambda rng, n: rng.lognormal(1, 2, n),
    "mild": lambda rng, n: rng.lognormal(0, 0.6, n),
    "quantities": lambda rng, n: rng.zipf(2, n).clip(max=1e8),
    "visits": lambda rng, n: rng.geometric(0.5, n),
    "profits": lambda rng, n: rng.standard_t(2, n),
    "mostly nothing": lambda rng, n: (rng.random(n) < 0.02) * rng.pareto(1.2, n),
}


def slips(values):
    low, high = plausible_range(values)
    return (values < low) | (values > high)


@pytest.mark.parametrize("size", [150, 5_000, 200_000])
@pytest.mark.parametrize("kind", BOUNDED)
def test_a_few_values_far_off_a_bounded_scale_are_slips(kind, size):
    values = BOUNDED[kind](np.random.default_rng(size), size).astype(float)
    assert not slips(values).any()
    values[[7, 70]] = 881250949, -450_000
    assert np.flatnonzero(slips(values)).tolist() == [7, 70]


@pytest.mark.parametrize("size", [150, 5_000, 200_000])
@pytest.mark.parametrize("kind", TAILED)
def test_a_long_tail_has_no_slips(kind, size):
    for seed in range(10):
        assert not slips(TAILED[kind](np.random.default_rng(seed), size).astype(float)).any()


@pytest.fixture
def rec():
    return Recommender("baseline").fit(two_camps())


def test_a_swapped_row_is_refused_by_fit_and_the_model_stays(rec):
    with pytest.raises(FoldinError, match=r"721.*8\.81251e\+08"):
        rec.fit([*two_camps(), (1, 2, 881250949, 3)])
    assert rec.scale == (1, 5)


def test_slips_cannot_ratchet_the_scale_open(rec):
    for user in range(5):
        rec.rate(user, "tea", 9)
    for rating in (17, 33, 45):
        with pytest.raises(FoldinError, match="slip"):
            rec.rate(0, "jam", rating)
        with pytest.raises(FoldinError, match="slip"):
            rec.refresh().update([(0, "jam", rating)])


@pytest.mark.parametrize("way", ["corrected", "deleted", "user", "item"])
def test_a_slip_that_is_undone_leaves_the_scale_as_it_was(rec, way):
    rec.rate("ann", "tea", 9)
    assert rec.scale == (1, 9)
    if way == "corrected":
        rec.rate("ann", "tea", 4)
    else:
        named = {"user": "ann", "item": "tea"}
        rec.forget(**{way: named[way]} if way in named else named)
    assert rec.scale == (1, 5)
    assert rec.predict_interval(0, 0, level=0.999999)[1] == 5


def test_a_long_tail_streams_in():
    rec = Recommender("baseline")
    for k, hours in enumerate(TAILED["hours"](np.random.default_rng(0), 2000).tolist()):
        rec.rate(k % 50, k // 50, hours)
    assert rec.info()["ratings"] == 2000


@pytest.mark.parametrize(
    "when", ["2099-01-01", time.time() + 3 * 86_400, 4.1e12], ids=["text", "seconds", "ms"]
)
def test_a_time_more_than_a_day_ahead_is_refused(rec, when):
    before = copy.deepcopy(rec).events()
    with pytest.raises(FoldinError, match="day ahead"):
        rec.rate(0, 0, 3, when)
    with pytest.raises(FoldinError, match="day ahead"):
        rec.record(0, 0, "view", timestamp=when)
    assert rec.events().equals(before)
    rec.rate(0, 0, 3, time.time() + 3600)


def test_fourteen_digits_are_a_date():
    assert clean_time(20240131120000) == clean_time("20240131120000") == 1706702400


def test_a_stored_time_far_ahead_is_none_but_can_be_shown():
    times = np.array([1e9, np.nan, 4070908800.125])
    assert np.isnan(unordered(times)).tolist() == [False, True, True]
    np.testing.assert_array_equal(as_stored(unordered(times)), times)
