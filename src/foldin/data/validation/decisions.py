"""The kernel-mapping paper's metrics: does a prediction tell a good item from a bad one?"""

from typing import NamedTuple

import numpy as np

from foldin.data.validation.groups import mean_ratio, places
from foldin.numerics.arrays import F64, Array, Mask


class Decisions(NamedTuple):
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
        sensitivity=mean_ratio(per_user(good & accepted), goods),
        precision=mean_ratio(hits, np.maximum(length, 1) * judged),
        recall=mean_ratio(hits, goods),
        f1=mean_ratio(2 * hits, (length + goods) * judged),
    )
