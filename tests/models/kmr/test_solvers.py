import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize

from foldin import KMR
from foldin.models.kmr.kernels import decay
from tests.models.kmr.reference import (
    as_matrix,
    change_to,
    cosines,
    dual_matrix,
    item_kernel,
    random_matrix,
    training_of,
)

GAMMA = 3.0  # low enough for the ratings of one user to pull on each other
SOLVERS = [("block", 500, 1e-5), ("conditional-gradient", 50_000, 3e-3)]


class Problem:
    def __init__(self, matrix, budget, nearness=None):
        self.rated, self.budget = ~np.isnan(matrix), budget
        kernel = item_kernel(cosines(matrix) if nearness is None else nearness, GAMMA)
        self.m = dual_matrix(matrix, kernel)
        self.sums = np.equal.outer(np.arange(matrix.shape[1]), np.nonzero(self.rated)[1]) * 1.0

    def objective(self, alpha):
        return alpha.sum() - alpha @ self.m @ alpha / 2

    def optimum(self):
        found = minimize(
            lambda alpha: -self.objective(alpha),
            np.zeros(len(self.m)),
            jac=lambda alpha: self.m @ alpha - 1,
            bounds=[(0, None)] * len(self.m),
            constraints=LinearConstraint(self.sums, ub=self.budget),
            method="SLSQP",
            options={"ftol": 1e-12, "maxiter": 1000},
        )
        assert found.success
        return -found.fun

    def assert_solved_by(self, alpha, tolerance):
        """Feasible, as good as the optimum, and with no feasible direction of ascent."""
        assert alpha.min() >= 0
        assert (self.sums @ alpha).max() <= self.budget * (1 + 1e-4)
        assert self.objective(alpha) == pytest.approx(self.optimum(), rel=tolerance)
        gradient = 1 - self.m @ alpha
        best_corner = self.budget * (self.sums * gradient).max(axis=1).clip(0).sum()
        assert best_corner - gradient @ alpha <= 10 * tolerance * self.objective(alpha)


def weights(matrix, vectors=None, **settings):
    training = training_of(matrix, vectors)
    state = KMR.paper(gamma=GAMMA, **settings).fit(training)
    return as_matrix(training, state.alpha)[~np.isnan(matrix)]


@pytest.mark.parametrize(("solver", "iterations", "tolerance"), SOLVERS)
@pytest.mark.parametrize("budget", [0.5, 3.0, 20.0])
@pytest.mark.parametrize("seed", [0, 1])
def test_each_solver_reaches_the_optimum(solver, iterations, tolerance, budget, seed):
    matrix = random_matrix(10, 8, seed=seed)
    alpha = weights(matrix, solver=solver, iterations=iterations, budget=budget)
    Problem(matrix, budget).assert_solved_by(alpha, tolerance)


def test_short_lists_keep_only_mutual_neighbours():
    matrix = random_matrix(14, 9, seed=3)
    nearness = cosines(matrix)
    near = nearness > np.sort(nearness, axis=1)[:, [-5]]  # itself and three others
    alpha = weights(matrix, solver="block", iterations=500, budget=3.0, neighbours=3)
    Problem(matrix, 3.0, nearness * (near & near.T)).assert_solved_by(alpha, 1e-5)


@pytest.mark.parametrize("share", [0.3, 1.0])
def test_descriptions_enter_the_kernel(share):
    matrix = random_matrix(10, 8)
    vectors = np.random.default_rng(0).random((8, 16)) ** 3
    vectors /= np.linalg.norm(vectors, axis=1)[:, None]
    alpha = weights(matrix, vectors, solver="block", iterations=500, budget=3.0, descriptions=share)
    nearness = (1 - share) * cosines(matrix) + share * vectors @ vectors.T
    Problem(matrix, 3.0, nearness).assert_solved_by(alpha, 1e-5)


def test_conditional_gradient_takes_the_steps_of_the_paper():
    matrix = random_matrix(10, 8)
    problem = Problem(matrix, 3.0)
    alpha = np.zeros(len(problem.m))
    for _ in range(6):
        gradient, corner = 1 - problem.m @ alpha, np.zeros_like(alpha)
        steepest = np.argmax(np.where(problem.sums > 0, gradient, -np.inf), axis=1)
        corner[steepest] = 3.0 * (gradient[steepest] > 0)
        way = corner - alpha
        alpha += np.clip(gradient @ way / (way @ problem.m @ way), 0, 1) * way
    assert weights(matrix, iterations=6, budget=3.0) == pytest.approx(alpha, abs=1e-4)


@pytest.mark.parametrize(("solver", "iterations", "tolerance"), SOLVERS)
@pytest.mark.parametrize("start", ["target", "mean"])
def test_a_large_update_reaches_the_new_optimum(solver, iterations, tolerance, start):
    matrix = random_matrix(12, 9, 0.6)
    training = training_of(matrix[:7, :6])
    settings = {"solver": solver, "update_iterations": iterations, "update_start": start}
    # σ is in deviations of the first fit's ratings.
    sigma = 0.9 * np.nanstd(matrix) / np.nanstd(matrix[:7, :6])
    state = KMR.paper(gamma=GAMMA, budget=3.0, sigma=sigma, **settings).fit(training)
    change_to(matrix, training, state)
    problem = Problem(matrix, 3.0)
    problem.assert_solved_by(as_matrix(training, state.alpha)[problem.rated], tolerance)


def test_one_new_rating_is_solved_for_and_moves_only_its_own_item():
    matrix = random_matrix(60, 30)
    user, item = np.argwhere(np.isnan(matrix))[0]
    training = training_of(matrix)
    state = KMR.paper(gamma=GAMMA, solver="block", iterations=200, budget=3.0).fit(training)
    before = as_matrix(training, state.alpha)
    matrix[user, item] = 1
    change_to(matrix, training, state)
    after = as_matrix(training, state.alpha)
    assert set(np.nonzero(after != before)[1]) == {item}
    refitted = weights(matrix, solver="block", iterations=200, budget=3.0)
    assert after[user, item] > 0
    assert after[~np.isnan(matrix)] == pytest.approx(refitted, abs=0.03)
    assert after[:, item].sum() == pytest.approx(3.0)


def test_a_busy_item_keeps_its_budget_and_gives_each_new_rating_a_share():
    matrix = random_matrix(400, 6, 0.9)
    training = training_of(matrix[:300])
    state = KMR.paper(gamma=30.0, solver="block").fit(training)
    for users in range(301, 401):
        change_to(matrix[:users], training, state)
        assert as_matrix(training, state.alpha).sum(axis=0) == pytest.approx(20, rel=1e-4)
    refitted = KMR.paper(gamma=30.0, solver="block").fit(whole := training_of(matrix))
    found, best = as_matrix(training, state.alpha), as_matrix(whole, refitted.alpha)
    assert found[300:].sum() == pytest.approx(best[300:].sum(), rel=0.1)


def test_decay_is_the_exponential():
    points = np.linspace(0, 60, 500, dtype=np.float32)
    assert [decay(x) for x in points] == pytest.approx(np.exp(-points), rel=5e-5, abs=0)
