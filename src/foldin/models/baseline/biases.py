"""Fitting regularised biases, and the mean and spread that models standardise by."""

import numpy as np

from foldin.data.store import Store
from foldin.models.baseline.loops import Penalties, residual_sums
from foldin.numerics.arrays import F64, I32
from foldin.numerics.sparse import Rows

_CHUNK = 1 << 20


def mean_and_deviation(store: Store) -> tuple[float, float]:
    """Of the stored ratings. The deviation is 1 where they have no spread."""
    values = store.columns()[2]
    if not len(values) or values.min() == values.max():
        return float(values[0]) if len(values) else 0.0, 1.0
    mean = float(values.mean())
    chunks = (values[first : first + _CHUNK] - mean for first in range(0, len(values), _CHUNK))
    return mean, (sum(float(chunk @ chunk) for chunk in chunks) / len(values)) ** 0.5 or 1.0


def fit_biases(by_user: Rows, by_item: Rows, penalties: Penalties, sweeps: int) -> tuple[F64, F64]:
    """Minimise Σ (value − b_u − b_i)² + Σ penalty · b² by turns. The values are centred."""
    user_bias, item_bias = np.zeros(len(by_user.count)), np.zeros(len(by_item.count))
    for _ in range(sweeps):
        item_bias = best_biases(by_item, user_bias, penalties.item)
        user_bias = best_biases(by_user, item_bias, penalties.user)
    return user_bias, item_bias


def best_biases(rows: Rows, other_bias: F64, penalty: float) -> F64:
    sums = np.empty(len(rows.count))
    residual_sums(rows, other_bias, sums)
    return shrunk(sums, rows.count, penalty)


def shrunk(sums: F64, count: I32, penalty: float) -> F64:
    """Each row's bias, from the sum of its residuals."""
    biases: F64 = sums / np.maximum(count + penalty, 1)
    return biases
