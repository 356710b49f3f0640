import numpy as np
import pytest

from foldin.data.details import Details
from foldin.data.features import Features
from foldin.numerics.threads import Workers

COLUMNS = {
    "title": ["Red wine", "White wine", "Green tea", "Black tea", "Red tea", None],
    "tags": [("Drink", "cold"), ("drink", "cold"), ("drink", "hot"), ("hot",), ("hot",), None],
    "year": [1995, 1996, 2020, 2021, 2022.0, None],
}


@pytest.fixture
def details():
    details = Details()
    details.grow(8)
    details.put(np.arange(6, dtype=np.int32), COLUMNS)
    return details


def test_like_details_give_near_vectors_also_for_a_later_row(details):
    features = Features.fit(details, 0, Workers(1))
    later = np.array([6], np.int32)
    details.put(later, {"title": ["Rosé wine"], "tags": [("cold",)]})
    features.encode(details, later)
    likeness = features.matrix @ features.matrix.T
    assert min(likeness[0, 1], likeness[0, 6]) > max(likeness[0, 3], likeness[3, 6])
    assert np.diag(likeness) == pytest.approx([1, 1, 1, 1, 1, 0, 1, 0], abs=1e-5)


def test_a_rare_label_is_not_lost_among_the_words_of_titles():
    rng, details = np.random.default_rng(0), Details()
    titles = [" ".join(f"w{k}" for k in rng.zipf(1.2, 4)) for _ in range(3000)]
    genres = [("western" if k < 30 else f"genre{k % 12}",) for k in range(3000)]
    details.grow(3000)
    details.put(np.arange(3000, dtype=np.int32), {"title": titles, "genres": genres})
    matrix = Features.fit(details, 0, Workers(1)).matrix
    assert (np.argsort(-matrix @ matrix[:5].sum(axis=0))[:20] < 30).all()
