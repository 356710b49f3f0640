"""The loops behind regularised biases."""

import math
from typing import NamedTuple

import numpy as np

from foldin.data.store import CHANGES, Index
from foldin.numerics.arrays import F32, F64, I32
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.packing import Packed, unpacked
from foldin.numerics.sparse import Rows

# A user's vector is (bias, 1) and an item's is (1, bias).
USER_BIAS, ITEM_BIAS = range(2)


class Penalties(NamedTuple):
    user: float
    item: float


class BiasSide(NamedTuple):
    vectors: F32
    lane: int  # the bias's
    penalty: float
    learned: I32  # how many of each row's ratings; negative for a row that is to be solved again


@kernel()
def residual_sums(rows: Rows, other_bias: F64, out: F64) -> None:
    """Σ (value − the other side's bias), for each row."""
    for row in range(len(rows.count)):
        total = 0.0
        for at in range(rows.start[row], rows.start[row] + rows.count[row]):
            total += rows.value[at] - other_bias[np.uint32(rows.other[at])]
        out[row] = total


@kernel()
def subtract_biases(rows: Rows, bias: F64, other_bias: F64) -> tuple[float, float]:
    """Turn the values into residuals, and return the sums of their squares and fourth powers."""
    squares = fourths = 0.0
    for row in range(len(rows.count)):
        for at in range(rows.start[row], rows.start[row] + rows.count[row]):
            residual = rows.value[at] - bias[row] - other_bias[np.uint32(rows.other[at])]
            rows.value[at] = residual
            squares += residual**2
            fourths += residual**4
    return squares, fourths


@kernel(brief=True)
def learn(packed: Packed) -> None:
    """Move both biases as running means of their residuals.

    Changing a rating back takes the same step back. Deleting one cannot, since its partner has
    taken up part of the error, so both rows are solved again once the steps are taken.
    """
    log, mean, users, items = unpacked(packed)
    changes = log.changes[: log.tally[CHANGES]]
    for change in changes:
        user, item = change.user, change.item
        if math.isnan(change.new):
            continue
        error = change.new - change.old
        if math.isnan(change.old):
            users.learned[user] += 1
            items.learned[item] += 1
            error = change.new - mean - users.vectors[user, USER_BIAS]
            error -= items.vectors[item, ITEM_BIAS]
        # The two steps together must not overshoot, however small the penalties are.
        user_step = 1 / (users.learned[user] + users.penalty)
        item_step = 1 / (items.learned[item] + items.penalty)
        error /= max(user_step + item_step, 1.0)
        users.vectors[user, USER_BIAS] += error * user_step
        items.vectors[item, ITEM_BIAS] += error * item_step
    for change in changes:
        if math.isnan(change.new):
            users.learned[change.user] = items.learned[change.item] = -1
    for change in changes:
        _solve_if_due(users, as_index(change.user), log.by_user, log.value, mean, items)
        _solve_if_due(items, as_index(change.item), log.by_item, log.value, mean, users)


@kernel()
def _solve_if_due(
    side: BiasSide, row: int, index: Index, ratings: F64, mean: float, partner: BiasSide
) -> None:
    if side.learned[row] < 0:
        side.learned[row], total = index.count[row], 0.0
        for at in range(index.start[row], index.start[row] + index.count[row]):
            total += ratings[index.slot[at]] - mean - partner.vectors[index.other[at], partner.lane]
        side.vectors[row, side.lane] = total / max(index.count[row] + side.penalty, 1.0)
