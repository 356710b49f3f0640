"""How good predictions and lists are, on arrays. Users and items are numbers from zero."""

import math
from typing import NamedTuple

import numpy as np

from foldin.data.groups import pair_keys, places
from foldin.numerics.arrays import F64, Array, Mask


def mae(actual: Array, predicted: Array) -> float:
    """The mean absolute error."""
    return float(np.mean(np.abs(actual - predicted)))


def rmse(actual: Array, predicted: Array) -> float:
    """The root of the mean squared error."""
    return float(np.sqrt(np.mean(np.square(actual - predicted))))


class ListQuality(NamedTuple):
    """Means over the lists that have a relevant item to find; NaN if none has."""

    ndcg: float  # a relevant item gains 1 / log₂(rank + 1), over the best gain possible
    hit_rate: float  # whether any relevant item is listed
    mrr: float  # 1 / the rank of the first relevant item, or 0
    list_recall: float  # the share of the relevant items that are listed
    coverage: float  # the share of the catalogue that is on any list
    ndcg_se: float  # the standard error of `ndcg`


def list_gains(listed: tuple[Array, Array], relevant: tuple[Array, Array], n: int) -> F64:
    """The NDCG of each list that has a relevant item. The arguments are `list_quality`'s."""
    lists, items = listed
    wanted = np.bincount(relevant[0])
    hit = np.isin(pair_keys(lists, items), pair_keys(*relevant))
    best = np.cumsum(1 / np.log2(np.arange(wanted.max(initial=0)) + 2))
    gain = np.bincount(lists[hit], 1 / np.log2(places(lists)[hit] + 2), len(wanted))
    return gain[wanted > 0] / best[np.minimum(wanted[wanted > 0], n) - 1]  # type: ignore[no-any-return]


def list_quality(
    listed: tuple[Array, Array], relevant: tuple[Array, Array], n: int, catalogue: int
) -> ListQuality:
    """Both arguments are (lists, items), with each pair once. A list is known by a number, such
    as its user's. `listed` has at most `n` items for a list, the best first.
    """
    lists, items = listed
    wanted = np.bincount(relevant[0])
    judged = wanted > 0
    hit = np.isin(pair_keys(lists, items), pair_keys(*relevant))
    found, ranks = lists[hit], places(lists)[hit] + 1

    ndcg = list_gains(listed, relevant, n)
    reciprocal = np.zeros(len(wanted))
    np.maximum.at(reciprocal, found, 1 / ranks)
    return ListQuality(
        ndcg=_mean(ndcg),
        hit_rate=_mean(reciprocal[judged] > 0),
        mrr=_mean(reciprocal[judged]),
        list_recall=_mean_ratio(np.bincount(found, minlength=len(wanted)), wanted),
        coverage=len(np.unique(items)) / catalogue,
        ndcg_se=float(ndcg.std(ddof=1)) / len(ndcg) ** 0.5 if len(ndcg) > 1 else math.nan,
    )


class Decisions(NamedTuple):
    """The kernel-mapping paper's metrics: do predictions tell good items from bad ones?"""

    sensitivity: float
    precision: float
    recall: float
    f1: float


def decision_metrics(
    users: Array, actual: F64, predicted: F64, thresholds: F64, top: int = 20
) -> Decisions:
    """Means over the users who have a good test item: one rated at least `thresholds[user]`.

    An item is accepted if its prediction meets the same threshold, and sensitivity is the share
    of good items accepted. A user's list is the accepted items among their `top` highest
    predictions. Precision is the share of it that is good (zero for an empty list), and recall
    the share of good items that are on it.
    """
    good, accepted = actual >= thresholds[users], predicted >= thresholds[users]
    best_first = np.argsort(-predicted, kind="stable")
    listed = accepted.copy()
    listed[best_first] &= places(users[best_first]) < top

    def per_user(rows: Mask) -> Array:
        return np.bincount(users[rows], minlength=len(thresholds))

    goods, length, hits = per_user(good), per_user(listed), per_user(good & listed)
    judged = goods > 0
    return Decisions(
        sensitivity=_mean_ratio(per_user(good & accepted), goods),
        precision=_mean_ratio(hits, np.maximum(length, 1) * judged),
        recall=_mean_ratio(hits, goods),
        f1=_mean_ratio(2 * hits, (length + goods) * judged),
    )


def _mean(values: Array) -> float:
    return float(values.mean()) if len(values) else math.nan


def _mean_ratio(above: Array, below: Array) -> float:
    return _mean(above[below > 0] / below[below > 0])
