import numpy as np
import pytest

from foldin import Baseline, FoldInSVD
from tests.models.accuracy import errors, first_rows, five_folds, streamed
from tests.models.kmr.reference import change_to, every_pair, random_matrix, training_of
from tests.real_data import fold

RANK = 3


def filled(matrix, item_means, user_means):
    return np.where(np.isnan(matrix), item_means, matrix) - user_means[:, None]


def truncated(matrix):
    left, values, right = np.linalg.svd(matrix)
    return left[:, :RANK], values[:RANK], right[:RANK].T


def published(matrix):
    item_means, user_means = np.nanmean(matrix, 0), np.nanmean(matrix, 1)
    return item_means, user_means, *truncated(filled(matrix, item_means, user_means))


def test_the_published_fit_is_the_svd_of_the_filled_matrix():
    matrix = random_matrix(30, 24)
    _, user_means, u, s, v = published(matrix)
    state = FoldInSVD.paper(rank=RANK).fit(training_of(matrix))
    expected = user_means[:, None] + u * s @ v.T
    assert every_pair(state, matrix.shape) == pytest.approx(expected, abs=1e-3)


def test_the_default_fit_is_the_svd_of_the_baselines_errors():
    matrix = random_matrix(30, 24)
    baseline = every_pair(Baseline().fit(training_of(matrix)), matrix.shape)
    u, s, v = truncated(np.nan_to_num(matrix - baseline))
    state = FoldInSVD(rank=RANK, weight=1.5).fit(training_of(matrix))
    assert every_pair(state, matrix.shape) == pytest.approx(baseline + 1.5 * u * s @ v.T, abs=1e-3)


def test_a_visitor_and_a_new_user_are_projected_onto_the_basis():
    matrix = random_matrix(31, 24)
    item_means, _, _, _, v = published(matrix[:30])
    training, mean = training_of(matrix[:30]), np.nanmean(matrix[30:], 1)
    state = FoldInSVD.paper(rank=RANK).fit(training)
    expected = (mean + filled(matrix[30:], item_means, mean) @ v @ v.T)[0]
    items = np.arange(24, dtype=np.int32)
    rated = ~np.isnan(matrix[30])
    assert state.visit(items[rated], matrix[30, rated])(items) == pytest.approx(expected, abs=1e-3)
    change_to(matrix, training, state)
    # The items that she rated have moved as well, with their means.
    assert every_pair(state, matrix.shape)[30, ~rated] == pytest.approx(expected[~rated], abs=1e-3)


def test_a_new_item_is_projected_onto_the_basis():
    matrix = random_matrix(30, 25)
    _, user_means, u, _, _ = published(matrix[:, :24])
    training, column = training_of(matrix[:, :24]), matrix[:, 24:]
    state = FoldInSVD.paper(rank=RANK).fit(training)
    change_to(matrix, training, state)
    expected = user_means + u @ u.T @ filled(column, np.nanmean(column), user_means)[:, 0]
    others = np.isnan(column[:, 0])
    assert every_pair(state, matrix.shape)[others, 24] == pytest.approx(expected[others], abs=1e-3)


def test_deleting_a_rating_undoes_adding_it():
    matrix = random_matrix(30, 24)
    training, more = training_of(matrix), matrix.copy()
    state = FoldInSVD.paper(rank=RANK).fit(training)
    before = every_pair(state, matrix.shape)
    more[tuple(np.argwhere(np.isnan(matrix))[0])] = 5
    change_to(more, training, state)
    assert np.abs(every_pair(state, matrix.shape) - before).max() > 0.05
    change_to(matrix, training, state)
    assert every_pair(state, matrix.shape) == pytest.approx(before, abs=1e-5)


def test_a_basis_of_600_users_loses_no_more_than_in_the_paper(real_data):
    model, folded = FoldInSVD.paper(), []
    for number in range(5):
        train, test = fold(real_data, "ml-100k", number)
        folded.append(streamed(model, train, first_rows(train, "users", 600), test).mae)
    assert np.mean(folded) <= 1.0122 * five_folds(real_data, model).mae


@pytest.mark.parametrize("name", ["ml-100k", "filmtrust", "movietweetings", "amazon-music"])
def test_the_default_beats_the_baseline_and_its_intervals_hold(real_data, name):
    found, baseline = (errors(each, *fold(real_data, name)) for each in (FoldInSVD(), Baseline()))
    assert found.rmse < baseline.rmse
    assert 0.87 <= found.coverage <= 0.93
