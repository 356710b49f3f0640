"""Updates that mix ratings and details, and filters on what they leave."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from foldin import Recommender
from foldin.data.synthetic import film_catalogue

CATALOGUE = film_catalogue(viewers=100)


@pytest.fixture
def rec():
    return Recommender().fit(CATALOGUE.ratings, items=CATALOGUE.films)


def listed(rec, **where):
    return [each.item for each in rec.recommend("nobody", 1000, where=where)]


def test_an_empty_details_table_leaves_the_ratings_beside_it_whole(rec, tmp_path):
    rec.update([("new", 1, 4)], items=pl.DataFrame(schema={"item": pl.Int64, "genres": pl.String}))
    rec.save(tmp_path / "model.foldin")
    assert Recommender.load(tmp_path / "model.foldin").ratings("new")["rating"].to_list() == [4]


def test_details_with_their_ratings_score_as_details_then_ratings(rec):
    users = rec.ratings()["user"].unique(maintain_order=True).to_list()
    ratings, details = [(user, 999, 5) for user in users[:20]], [{"item": 999, "genres": "Crime"}]
    apart = pickle.loads(pickle.dumps(rec)).update(items=details).update(ratings)
    rec.update(ratings, items=details)
    scores = [each.recommend(users[50], among=[999])[0].score for each in (rec, apart)]
    assert scores[0] == pytest.approx(scores[1], rel=0.05)


def test_a_column_in_another_case_is_the_same_column(rec):
    rec.update(items=[{"item": 1, "Genres": "Mime"}])
    assert listed(rec, genres="mime") == [1]
    assert "Genres" not in rec.details(1)


def test_filters_take_booleans_arrays_and_ranges(rec):
    rec.update(items=pd.DataFrame({"item": [1, 2], "stock": [True, False]}))
    assert (listed(rec, stock=True), listed(rec, stock=np.False_)) == ([1], [2])
    nineties = {film.item for film in CATALOGUE.films if 1990 <= film.year < 2000}
    assert set(listed(rec, year=range(1990, 2000))) == nineties
    assert set(listed(rec, year=np.arange(1990, 2000))) == nineties


def test_numpy_values_make_a_scale_and_a_rating():
    rec = Recommender(scale=np.array([0, 0.1]))
    rec.rate(1, 2, np.float32(0.1))
    assert rec.ratings()["rating"].to_list() == [0.1]


def test_a_forgotten_user_leaves_no_rating_or_number_in_a_copy():
    pay = [{"user": k, "pay": 31_234.56 * (k + 1)} for k in range(5)]
    rec = Recommender(scale=(0, 9)).fit([(k, k % 3, k) for k in range(5)], users=pay)
    rec.rate(2, 0, 3.14159)
    rec.forget(user=2)
    for secret in (pay[2]["pay"], 3.14159):
        assert np.float64(secret).tobytes() not in pickle.dumps(rec)
