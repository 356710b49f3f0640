import math

import numpy as np
import pytest
from sklearn import metrics

from foldin.data.metrics import decision_metrics, list_quality, mae, rmse


def test_errors_agree_with_scikit_learn():
    actual, predicted = np.random.default_rng(0).normal(size=(2, 200))
    assert mae(actual, predicted) == pytest.approx(metrics.mean_absolute_error(actual, predicted))
    expected = metrics.root_mean_squared_error(actual, predicted)
    assert rmse(actual, predicted) == pytest.approx(expected)


@pytest.mark.parametrize("n", [1, 10, 40])
def test_ndcg_and_recall_agree_with_scikit_learn(n):
    rng = np.random.default_rng(n)
    scores, liked = rng.random((50, 40)), rng.random((50, 40)) < rng.random((50, 1)) ** 3
    best = np.argsort(-scores)[:, :n]
    found = list_quality((np.arange(50).repeat(n), best.ravel()), liked.nonzero(), n, 40)

    judged = liked.any(axis=1)
    assert not judged.all()
    listed = np.zeros_like(liked)
    np.put_along_axis(listed, best, True, axis=1)
    assert found.ndcg == pytest.approx(metrics.ndcg_score(liked[judged], scores[judged], k=n))
    recall = metrics.recall_score(liked[judged], listed[judged], average="samples")
    assert found.list_recall == pytest.approx(recall)


def test_lists_worked_by_hand():
    # User 0 finds one of two liked items, in second place. User 1 has no list.
    listed = np.array([0, 0, 2]), np.array([7, 3, 7])
    relevant = np.array([0, 0, 1]), np.array([3, 4, 3])
    second = 1 / math.log2(3)
    ndcg = second / (1 + second) / 2
    expected = (ndcg, 1 / 2, 0.5 / 2, 0.5 / 2, 2 / 8, ndcg)
    assert list_quality(listed, relevant, 2, 8) == pytest.approx(expected)


def test_lists_have_no_score_where_nothing_is_relevant():
    nothing = np.zeros(0, int)
    assert math.isnan(list_quality((np.array([0]), np.array([1])), (nothing, nothing), 5, 9).ndcg)


def test_decisions_agree_with_scikit_learn_where_the_list_is_not_cut():
    rng = np.random.default_rng(0)
    users, thresholds = rng.integers(30, size=200), rng.normal(size=30)
    actual, predicted = rng.normal(size=(2, 200))
    good, accepted = actual >= thresholds[users], predicted >= thresholds[users]
    per_user = [
        metrics.precision_recall_fscore_support(
            good[users == user], accepted[users == user], average="binary", zero_division=0
        )[:3]
        for user in set(users[good])
    ]
    precision, recall, f1 = np.mean(per_user, axis=0)
    found = decision_metrics(users, actual, predicted, thresholds, top=200)
    assert found == pytest.approx((recall, precision, recall, f1))


def test_decisions_worked_by_hand():
    # Four good items, three of them accepted; the top two predictions hold one.
    actual, predicted = np.array([3.0, 5, 1, 4, 4]), np.array([3.0, 4.5, 4.9, 3.5, 2])
    found = decision_metrics(np.zeros(5, int), actual, predicted, np.array([3.0]), top=2)
    assert found == pytest.approx((3 / 4, 1 / 2, 1 / 4, 1 / 3))
