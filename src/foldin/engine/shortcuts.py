"""One rating in, and one prediction out, in as few Python steps as possible.

Each is a closure over bound kernels. It is valid until the store's arrays or the scale change.
"""

from collections.abc import Callable

import numpy as np

from foldin.data.dataset import Dataset
from foldin.data.ids import Id, clean_id
from foldin.models.factors import predict_pair
from foldin.models.protocol import State
from foldin.numerics.jit import bind

Rate = Callable[[Id, Id, float | None, float], int]
"""Learns a rating and returns the store's count of edits; or declines, with -1."""

Predict = Callable[[object, object], float]


def declining(user: Id, item: Id, value: float | None, time: float) -> int:
    return -1


def rating(
    data: Dataset, learn_model: Callable[[], object], learn_ranking: Callable[[], object]
) -> Rate:
    """It declines what needs a check, more memory, or a wider scale."""
    put, clicks = data.store.one_at_a_time(), data.clicks
    user_row, item_row = data.users.ids.rows.get, data.items.ids.rows.get
    low, high = data.scale.low, data.scale.high

    def rate(user: Id, item: Id, value: float | None, time: float) -> int:
        if value is None:
            if not clicks:
                return -1
            value = 1.0
        elif clicks or not low <= value <= high:
            return -1
        u, i = user_row(user), item_row(item)
        if u is None or i is None:
            u, i = _admit(data, user, item)
            if u < 0:
                return -1
        # Python handles Ctrl-C only after a call returns, so all three run, or none does.
        try:
            return put(u, i, value, time)
        finally:
            try:
                learn_model()
            finally:
                learn_ranking()

    return rate


def _admit(data: Dataset, user: Id, item: Id) -> tuple[int, int]:
    """Rows for ids that may be new, or -1 where that needs more memory."""
    users, items, store = data.users.ids, data.items.ids, data.store
    u, i = users.find(user), items.find(item)
    user_capacity, item_capacity, _ = store.capacity
    if u + 1 >= user_capacity or i + 1 >= item_capacity:
        return -1, -1
    if u == store.shape[0]:
        store.shape = users.add(clean_id(user, "user")) + 1, store.shape[1]
    if i == store.shape[1]:
        store.shape = store.shape[0], items.add(clean_id(item, "item")) + 1
    return u, i


def predicting(data: Dataset, state: State, low: float, high: float) -> Predict:
    def by_arrays(user: int, item: int) -> float:
        return float(state.predict(np.array([user], np.int32), np.array([item], np.int32))[0])

    factors = state.factors
    by_rows = by_arrays if factors is None else bind(predict_pair, factors, then=(0, 0))
    find_user, find_item = data.users.ids.find, data.items.ids.find

    def predict(user: object, item: object) -> float:
        unclipped: float = by_rows(find_user(user), find_item(item))
        return low if unclipped < low else high if unclipped > high else unclipped

    return predict
