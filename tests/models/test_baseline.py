import numpy as np
import pytest

from foldin import Baseline, Recommender
from foldin.data.synthetic import film_catalogue

RATINGS = [row[:3] for row in film_catalogue(viewers=60).ratings]


def test_biases_are_the_ridge_solution():
    users, items, values = zip(*RATINGS, strict=True)
    columns = [np.unique(side, return_inverse=True)[1] for side in (users, items)]
    design = np.hstack([np.eye(column.max() + 1)[column] for column in columns])
    penalties = np.repeat([4.0, 9.0], [column.max() + 1 for column in columns])
    mean = np.mean(values)
    biases = np.linalg.solve(design.T @ design + np.diag(penalties), design.T @ (values - mean))
    rec = Recommender(Baseline(user_penalty=4, item_penalty=9)).fit(RATINGS)
    assert rec.predict_many(users, items) == pytest.approx(mean + design @ biases, abs=1e-3)


def test_streamed_biases_stay_near_a_refit():
    users, items, _ = zip(*RATINGS, strict=True)
    streamed = Recommender(Baseline(), auto_refresh=False).fit(RATINGS[::2]).update(RATINGS[1::2])
    refit = Recommender(Baseline()).fit(RATINGS)
    gaps = streamed.predict_many(users, items) - refit.predict_many(users, items)
    assert np.abs(gaps).mean() < 0.05
