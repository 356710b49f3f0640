"""The loops behind regularised biases."""

from typing import NamedTuple

import numpy as np

from foldin.data.store import CHANGES, Events
from foldin.models.factors import Factors
from foldin.numerics.arrays import F64
from foldin.numerics.jit import kernel
from foldin.numerics.sparse import Rows

# A user's vector is (bias, 1) and an item's is (1, bias).
USER_BIAS, ITEM_BIAS = range(2)


class Penalties(NamedTuple):
    user: float
    item: float


@kernel()
def residual_sums(rows: Rows, other_bias: F64, out: F64) -> None:
    """Σ (value − the other side's bias), for each row."""
    for row in range(len(rows.count)):
        total = 0.0
        for at in range(rows.start[row], rows.start[row] + rows.count[row]):
            total += rows.value[at] - other_bias[np.uint32(rows.other[at])]
        out[row] = total


@kernel()
def subtract_biases(rows: Rows, bias: F64, other_bias: F64) -> float:
    """Turn the values into residuals, and return their sum of squares."""
    squares = 0.0
    for row in range(len(rows.count)):
        for at in range(rows.start[row], rows.start[row] + rows.count[row]):
            residual = rows.value[at] - bias[row] - other_bias[np.uint32(rows.other[at])]
            rows.value[at] = residual
            squares += residual * residual
    return squares


@kernel(brief=True)
def learn(
    ratings: Events, factors: Factors, weights: tuple[F64, F64], penalties: Penalties
) -> None:
    """Move both biases as running means of their residuals. `weights` counts what each holds."""
    users, items = factors.users, factors.items
    for k in range(ratings.tally[CHANGES]):
        change = ratings.changes[k]
        user, item = change.user, change.item
        predicted = factors.mean + users[user, USER_BIAS] + items[item, ITEM_BIAS]
        gained, error = 0, 0.0
        if not np.isnan(change.new):
            gained, error = 1, change.new - predicted
        if not np.isnan(change.old):
            gained, error = gained - 1, error - (change.old - predicted)
        weights[0][user] += gained
        weights[1][item] += gained
        # The two steps together must not overshoot, however small the penalties are.
        user_step = 1 / max(weights[0][user] + penalties.user, 1.0)
        item_step = 1 / max(weights[1][item] + penalties.item, 1.0)
        error /= max(user_step + item_step, 1.0)
        users[user, USER_BIAS] += error * user_step
        items[item, ITEM_BIAS] += error * item_step
        if weights[0][user] == 0:
            users[user, USER_BIAS] = 0
        if weights[1][item] == 0:
            items[item, ITEM_BIAS] = 0
