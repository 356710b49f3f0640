import numpy as np
import pytest

from foldin import BayesianSVD, Blend
from tests.models.accuracy import errors, first_rows, five_folds, streamed
from tests.models.kmr import reference
from tests.models.kmr.reference import change_to, every_pair, random_matrix, training_of
from tests.real_data import fold


def corrected(matrix, base, state):
    correction, largest = state.correction, 3 * state.noise
    errors = np.nan_to_num(matrix - base).clip(-largest, largest)
    weights = reference.item_kernel(reference.cosines(matrix), correction.gamma)
    sums, totals = errors @ weights, ~np.isnan(matrix) @ weights
    return base + correction.weight * sums / (totals + correction.damping)


def test_predictions_follow_the_equation_after_a_fit_and_after_changes():
    matrix = random_matrix(40, 25, 0.6)
    training = training_of(matrix)
    state = Blend(gamma=10.0, weight=0.5).fit(training)
    base = every_pair(BayesianSVD().fit(training), matrix.shape)
    expected = corrected(matrix, base, state)
    assert every_pair(state, matrix.shape) == pytest.approx(expected, abs=1e-4)

    matrix[0, :3] = 1, 5, np.nan
    change_to(matrix, training, state)
    expected = corrected(matrix, every_pair(state.base, matrix.shape), state)
    assert every_pair(state, matrix.shape) == pytest.approx(expected, abs=1e-4)


def test_a_visitor_is_corrected_by_their_own_errors():
    matrix = random_matrix(40, 25)
    state = Blend(gamma=10.0, weight=0.5).fit(training_of(matrix))
    items, rated = np.arange(25, dtype=np.int32), ~np.isnan(matrix[0])
    base = state.base.visit(items[rated], matrix[0, rated])(items)
    expected = corrected(matrix, np.tile(base, (40, 1)), state)[0]
    assert state.visit(items[rated], matrix[0, rated])(items) == pytest.approx(expected, abs=1e-4)


def test_movielens_rmse(real_data):
    assert five_folds(real_data, Blend()).rmse <= 0.871


@pytest.mark.parametrize("name", ["filmtrust", "amazon-music"])
def test_it_improves_on_its_base_and_its_intervals_hold(real_data, name):
    found, base = (errors(each, *fold(real_data, name)) for each in (Blend(), BayesianSVD()))
    assert found.rmse < base.rmse
    assert 0.87 <= found.coverage <= 0.93


def test_it_improves_on_its_base_while_streaming(real_data):
    train, test = fold(real_data, "ml-100k")
    fitted = first_rows(train, "users", 500)
    found, base = (streamed(each, train, fitted, test, 200) for each in (Blend(), BayesianSVD()))
    assert found.rmse < base.rmse
