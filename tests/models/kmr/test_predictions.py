import numpy as np
import pytest

from foldin import KMR, PerceptronKMR
from foldin.models.kmr.estimates import peak
from foldin.models.kmr.neighbour_loops import REACH
from tests.models.kmr import reference
from tests.models.kmr.reference import as_matrix, every_pair, random_matrix, training_of


@pytest.mark.parametrize("prediction", ["mode", "mean"])
@pytest.mark.parametrize("shrinkage", [0.0, 3.0])
@pytest.mark.parametrize("share", [0.0, 0.4])
def test_predictions_follow_the_equation(prediction, shrinkage, share):
    matrix = random_matrix(25, 18)
    vectors = np.random.default_rng(0).normal(size=(18, 16))
    vectors /= np.linalg.norm(vectors, axis=1)[:, None]
    vectors[4] = 0  # not described
    training = training_of(matrix, vectors)
    settings = {"prediction": prediction, "shrinkage": shrinkage, "descriptions": share}
    state = KMR.paper(gamma=8.0, **settings).fit(training)
    nearness = (1 - share) * reference.cosines(matrix) + share * vectors @ vectors.T
    kernel, alpha = reference.item_kernel(nearness, 8.0), as_matrix(training, state.alpha)
    expected = reference.predictions(matrix, alpha, kernel, prediction == "mode", shrinkage)
    assert every_pair(state, matrix.shape) == pytest.approx(expected, abs=2e-3)


def test_the_mode_is_the_highest_of_several_peaks():
    rng, grid = np.random.default_rng(0), np.linspace(-4, 4, 4001)
    for _ in range(300):
        weights = rng.dirichlet(np.ones(6)).astype(np.float32)
        residuals, sigma = rng.uniform(-3, 3, 6).astype(np.float32), rng.uniform(0.1, 1)
        found = peak(weights, residuals, 1 / (4 * sigma**2), float(weights @ residuals))
        heights = weights @ reference.residual_kernel(residuals, np.append(grid, found), sigma)
        assert heights[-1] >= 0.97 * heights.max()


@pytest.mark.parametrize("kind", [KMR, PerceptronKMR])
def test_the_user_basis_is_the_item_basis_of_the_transposed_matrix(kind):
    matrix = random_matrix(20, 14)
    settings = {"solver": "block"} if kind is KMR else {}
    by_user = kind.paper(basis="user", gamma=8.0, **settings).fit(training_of(matrix))
    by_item = kind.paper(gamma=8.0, **settings).fit(training_of(matrix.T))
    assert every_pair(by_user, (20, 14)) == pytest.approx(every_pair(by_item, (14, 20)).T, abs=1e-4)


@pytest.mark.parametrize("basis", ["item", "user"])
def test_a_visitor_is_predicted_like_a_stored_user_with_the_same_ratings(basis):
    matrix = random_matrix(80, 30)
    state = KMR.paper(basis=basis, solver="block", budget=3.0).fit(training_of(matrix))
    rated = ~np.isnan(matrix[0])
    items, others = (np.flatnonzero(mask).astype(np.int32) for mask in (rated, ~rated))
    stored = state.predict(np.zeros_like(others), others)
    assert np.abs(stored - reference.means(matrix)[0, others]).mean() > 0.2
    assert state.visit(items, matrix[0, items])(others) == pytest.approx(stored, abs=0.1)


def test_an_old_rating_in_a_very_long_history_still_counts_for_its_neighbours():
    matrix = np.full((9, 2 * REACH + 100), np.nan)
    matrix[0], matrix[0, :2] = 3, (5, np.nan)
    matrix[1:, :2] = np.repeat([2, 4], 4)[:, None]
    state = KMR.paper(solver="block").fit(training_of(matrix))
    assert every_pair(state, (1, 2))[0, 1] == pytest.approx(5 - 2 / 9, abs=0.05)


def test_descriptions_predict_an_item_that_nobody_has_rated():
    genres = np.arange(21) % 2
    matrix = np.where(np.equal.outer(np.arange(20) % 2, genres), 5.0, 1.0)
    matrix[:, -1] = np.nan
    state = KMR.paper(descriptions=1.0).fit(training_of(matrix, np.eye(16)[genres]))
    assert every_pair(state, (2, 21))[:, -1] == pytest.approx([5, 1], abs=0.05)
