import numpy as np
import pytest

from foldin import PerceptronKMR
from foldin.models.kmr.neighbour_loops import REACH
from tests.models.kmr import reference
from tests.models.kmr.reference import as_matrix, change_to, every_pair, random_matrix, training_of


def couplings(matrix, user, deviation):
    residuals = (matrix - reference.means(matrix))[user]
    kernel = reference.item_kernel(reference.cosines(matrix), 3.0)
    return kernel * reference.residual_kernel(residuals, residuals, 0.9 * deviation)


def take(alpha, counter, g, beta, step):
    """One rating of Algorithm 2, as a convex combination. Returns the new weights and counter."""
    if alpha @ g >= 1:
        return alpha, counter
    return (beta * counter * alpha + step * g) / (1 + beta * counter), 1 + beta * counter


@pytest.mark.parametrize(("beta", "step"), [(0.99, 1.0), (0.6, 1.0), (0.9, 8.0)])
def test_a_fit_takes_each_users_ratings_in_time_order(beta, step):
    matrix = random_matrix(12, 15)
    times = np.random.default_rng(0).random(matrix.shape)
    training = training_of(matrix, times=times)
    state = PerceptronKMR.paper(gamma=3.0, beta=beta, step=step).fit(training)
    for user, found in enumerate(as_matrix(training, state.alpha)):
        alpha, counter, g = np.zeros(15), 1.0, couplings(matrix, user, np.nanstd(matrix))
        for item in np.argsort(times[user]):
            known = ~np.isnan(matrix[user]) & (times[user] <= times[user, item])
            if known[item]:
                alpha, counter = take(alpha, counter, np.where(known, g[item], 0), beta, step)
        assert found == pytest.approx(alpha, abs=1e-4)
        assert state.perceptron.counter[user] == pytest.approx(counter)


def test_a_later_rating_is_one_more_step_for_its_user_alone():
    matrix = random_matrix(12, 15, 0.7)
    training, deviation = training_of(matrix), np.nanstd(matrix)
    state = PerceptronKMR.paper(gamma=3.0, beta=0.99).fit(training)
    expected, counter = as_matrix(training, state.alpha), state.perceptron.counter[2]
    item = np.flatnonzero(np.isnan(matrix[2]))[0]
    matrix[2, item] = 2.5
    change_to(matrix, training, state)
    g = np.nan_to_num(couplings(matrix, 2, deviation)[item])
    expected[2] = take(expected[2], counter, g, 0.99, 1.0)[0]
    assert as_matrix(training, state.alpha) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("value", [2.5, np.nan])
def test_a_changed_or_deleted_rating_takes_its_user_through_her_steps_again(value):
    matrix = random_matrix(12, 15, 0.7)
    times, deviation = np.random.default_rng(0).random(matrix.shape), np.nanstd(matrix)
    training = training_of(matrix, times=times)
    state = PerceptronKMR.paper(gamma=3.0, beta=0.8).fit(training)
    matrix[2, np.flatnonzero(~np.isnan(matrix[2]))[1]] = value
    change_to(matrix, training, state)
    alpha, counter, g = np.zeros(15), 1.0, couplings(matrix, 2, deviation)
    for item in np.argsort(times[2]):
        known = ~np.isnan(matrix[2]) & (times[2] <= times[2, item])
        if known[item]:
            alpha, counter = take(alpha, counter, np.where(known, g[item], 0), 0.8, 1.0)
    assert as_matrix(training, state.alpha)[2] == pytest.approx(alpha, abs=1e-4)


def test_ratings_out_of_reach_go_on_fading():
    items = REACH + 50
    training = training_of(np.full((1, items), 4.0))
    state = PerceptronKMR.paper(gamma=0.0, beta=0.999, step=1e-3).fit(training)
    alpha, counter = np.zeros(items), 1.0
    for item in range(items):
        ages = item - np.arange(items)
        alpha, counter = take(alpha, counter, (ages >= 0) & (ages <= REACH), 0.999, 1e-3)
    assert state.alpha[:items] == pytest.approx(alpha, rel=1e-3)


def test_a_smaller_beta_follows_a_switch_of_taste_faster():
    genres = np.arange(60) % 2
    matrix = np.where(np.equal.outer(np.arange(40) % 2, genres), 5.0, 1.0)
    matrix[0, 40:] = 6 - matrix[0, 40:]
    matrix[1:][np.random.default_rng(0).random((39, 60)) < 0.4] = np.nan
    matrix[0, 59] = np.nan  # of the genre that this user has come to like

    def predicted(beta):
        state = PerceptronKMR.paper(gamma=15.0, beta=beta, prediction="mean").fit(
            training_of(matrix)
        )
        return every_pair(state, (1, 60))[0, 59]

    assert predicted(0.99) < 3 < 4 < predicted(0.7)
