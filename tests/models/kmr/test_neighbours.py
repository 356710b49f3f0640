import numpy as np
import pytest

from foldin import KMR
from foldin.models.kmr.neighbour_loops import BINS, FEWEST_LISTED, REACH
from foldin.models.kmr.neighbours import NeighbourLists
from tests.models.kmr.reference import change_to, cosines, random_matrix, training_of


def fitted(matrix, **settings):
    training = training_of(matrix)
    return training, KMR(gamma=5.0, shrinkage=0.0, centre="means", **settings).fit(training)


def listed(state, items):
    """The stored cosines as a matrix, with NaN for pairs that are not listed."""
    table, out = state.neighbours.table, np.full((items, items), np.nan)
    for item in range(items):
        at = table.row[item], slice(table.length[item])
        others = table.other[at]
        assert (np.diff(others) < 0).all()
        out[item, others] = table.dot[at] * table.scale[item] * table.scale[others]
    return out


def assert_listed_cosines_are_true(state, matrix):
    found = listed(state, matrix.shape[1])
    known = ~np.isnan(found)
    assert known.any()
    assert found[known] == pytest.approx(cosines(matrix)[known], abs=1e-5)


@pytest.mark.parametrize("most", [1, 7, 300])
def test_each_list_holds_the_nearest_items(most):
    matrix = random_matrix(40, 60, 0.2)
    state = fitted(matrix, neighbours=most)[1]
    assert_listed_cosines_are_true(state, matrix)
    true = cosines(matrix) * (1 - np.eye(60))
    busy = (~np.isnan(matrix)).sum(axis=0) >= FEWEST_LISTED
    assert np.isnan(listed(state, 60)[~busy]).all()
    for row, kept in zip(true[busy], ~np.isnan(listed(state, 60))[busy], strict=True):
        assert kept.sum() == min(most, np.count_nonzero(row))
        assert row[kept].min() >= row[~kept].max() - 1 / BINS


def test_another_scale_is_mapped_onto_one_to_five():
    matrix = random_matrix(20, 15)
    assert_listed_cosines_are_true(fitted(matrix * 5 - 15)[1], matrix)


@pytest.mark.parametrize("changes", [1, 4, 400])
def test_cosines_follow_new_changed_and_deleted_ratings(changes):
    matrix, rng = random_matrix(60, 40), np.random.default_rng(1)
    training, state = fitted(matrix, neighbours=12)
    for _ in range(20):
        cells = rng.integers(60, size=changes), rng.integers(40, size=changes)
        matrix[cells] = rng.choice([1, 2, 3, 4, 5, np.nan], changes)
        change_to(matrix, training, state)
        assert_listed_cosines_are_true(state, matrix)


def test_a_new_item_joins_the_lists_of_old_ones():
    matrix = random_matrix(30, 6)
    training, state = fitted(matrix)
    change_to(np.column_stack([matrix, matrix[:, 0]]), training, state)
    found = listed(state, 7)
    assert found[0, 6] == found[6, 0] == pytest.approx(1)


def test_an_erased_item_is_on_no_list():
    matrix = random_matrix(30, 40)
    training, state = fitted(matrix)
    matrix[:, 5] = np.nan
    change_to(matrix, training, state)
    state.erase(np.zeros(0, np.int32), np.array([5], np.int32))
    arrays = state.neighbours.arrays()
    assert 5 not in arrays["other"]
    assert not any(arrays[name][5] for name in ("length", "squares", "scale", "cutoff", "credit"))
    assert not any(arrays[name][arrays["row"][5]].any() for name in ("other", "dot"))
    assert_listed_cosines_are_true(state, matrix)


def test_ratings_far_apart_in_a_very_long_history_do_not_meet():
    items = REACH + 200
    matrix = np.tile(np.arange(items) % 5 + 1.0, (FEWEST_LISTED, 1))
    found = listed(fitted(matrix, neighbours=2 * items)[1], items)
    gaps = np.abs(np.subtract.outer(np.arange(items), np.arange(items)))
    assert np.array_equal(~np.isnan(found), (gaps > 0) & (gaps <= REACH))


def test_forgetting_a_very_long_history_leaves_true_cosines():
    matrix = random_matrix(12, REACH + 200, 0.3)
    matrix[0] = 3
    training, state = fitted(matrix, neighbours=5)
    matrix[0] = np.nan
    change_to(matrix, training, state)
    assert_listed_cosines_are_true(state, matrix)


@pytest.mark.parametrize("changes", [1, 4, 400])
def test_centred_cosines_keep_their_sign_through_changes(changes):
    matrix, rng = random_matrix(60, 40), np.random.default_rng(1)
    training, state = fitted(matrix)
    state.neighbours = NeighbourLists.fit(training, 39, centred=True)
    for _ in range(20):
        entries = np.nan_to_num(np.where(matrix == 3, -0.1, 3 - matrix))
        entries /= np.linalg.norm(entries, axis=0)
        found = listed(state, 40)
        known = ~np.isnan(found)
        assert found[known].min() < -0.1
        assert found[known] == pytest.approx((entries.T @ entries)[known], abs=1e-5)
        cells = rng.integers(60, size=changes), rng.integers(40, size=changes)
        matrix[cells] = rng.choice([1, 2, 3, 4, 5, np.nan], changes)
        change_to(matrix, training, state)
