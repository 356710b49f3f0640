import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldin import FoldinError
from foldin.data.synthetic import film_catalogue, long_tailed_ratings


def generated(*shape, seed=0):
    return [np.concatenate(part) for part in zip(*long_tailed_ratings(*shape, seed), strict=True)]


def assert_has_shape(ratings, users, items):
    who, what, stars, times = generated(ratings, users, items)
    assert len(np.unique(who.astype(np.int64) * items + what)) == len(who) == ratings
    assert np.array_equal(np.unique(who), np.arange(users))
    assert 0 <= what.min() <= what.max() < items
    assert ratings < items or len(np.unique(what)) == items
    assert set(np.unique(stars)) <= {1, 2, 3, 4, 5}
    assert len(times) == ratings


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 1))
def test_any_shape_gets_its_exact_counts_and_no_repeated_pair(users, items, density):
    assert_has_shape(users + round(density * users * (items - 1)), users, items)


@pytest.mark.parametrize("shape", [(600_000, 5_000, 2_000), (1_200_000, 3, 1_000_000)])
def test_counts_hold_across_chunks(shape):
    assert sum(1 for _ in long_tailed_ratings(*shape)) > 1
    assert_has_shape(*shape)


@pytest.mark.parametrize("shape", [(5, 2, 2), (1, 2, 2), (0, 0, 0)])
def test_an_impossible_shape_is_refused_at_once(shape):
    with pytest.raises(FoldinError, match="cannot give"):
        long_tailed_ratings(*shape)


def test_the_seed_decides_everything():
    first, again, other = (generated(2_000, 100, 80, seed=seed) for seed in (1, 1, 2))
    assert all(map(np.array_equal, first, again, strict=True))
    assert not any(map(np.array_equal, first, other, strict=True))
    assert film_catalogue(1) == film_catalogue(1) != film_catalogue(2)


def test_users_and_items_are_long_tailed():
    for column in generated(100_000, 2_000, 3_000)[:2]:
        counts = np.sort(np.bincount(column))[::-1]
        assert counts[: len(counts) // 10].sum() > 0.35 * counts.sum()


def test_ratings_hold_more_than_biases_and_noise():
    who, what, stars, _ = generated(60_000, 300, 200)
    matrix = np.zeros((300, 200))
    matrix[who, what] = stars
    residuals = matrix - matrix.mean(0) - matrix.mean(1, keepdims=True) + matrix.mean()
    singular = np.linalg.svd(residuals, compute_uv=False)
    assert singular[6] > 1.5 * singular[10]


def test_films_have_distinct_titles_and_each_pair_is_rated_once():
    films, ratings = film_catalogue()
    assert len({film.title for film in films}) == len(films)
    assert len({row[:2] for row in ratings}) == len(ratings)
    assert {row[1] for row in ratings} <= {film.item for film in films}


def test_viewers_rate_the_genre_that_they_watch_most_above_the_rest():
    films, ratings = film_catalogue()
    genre = {film.item: film.genres for film in films}
    by_viewer = {}
    for user, item, stars, _ in ratings:
        by_viewer.setdefault(user, {}).setdefault(genre[item], []).append(stars)
    gaps = []
    for genres in by_viewer.values():
        most, *rest = sorted(genres.values(), key=len, reverse=True)
        if rest:
            gaps.append(np.mean(most) - np.mean(np.concatenate(rest)))
    assert np.mean(gaps) > 0.8
