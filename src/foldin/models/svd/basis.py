"""The singular vectors of the filled matrix, and folding a row or a column onto them.

In deviations from the mean, with biases b, a cell of the matrix is

    by means:   (r − b_i if rated, else 0) + b_i − b_u
    by biases:   r − b_i − b_u if rated, else 0

Either is sparse plus low rank, so the matrix is known by its products and never built.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foldin.data.saved import checked
from foldin.data.store import CHANGES
from foldin.models.baseline.loops import subtract_biases
from foldin.models.centring import (
    Centring,
    begin_write,
    solve_due_biases,
    standardised,
    step_biases,
    visitor_bias,
)
from foldin.models.matrix import RatingLists, change_at, span
from foldin.models.protocol import Training
from foldin.numerics.arrays import F32, F64, I32, Array, Arrays, zeros
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import lane_starts, load, padded, splat, store
from foldin.numerics.packing import Packed, unpacked
from foldin.numerics.small import set_scaled
from foldin.numerics.sparse import product
from foldin.numerics.svd import randomised_svd

BIAS_COLUMNS = 2
"""A user's factors are (b_u, 1, weight · U S), and an item's are (1, b_i, V)."""

_PASSES = 6  # the singular values of residuals fall slowly, so fewer passes leave them mixed


class Projection(NamedTuple):
    """One side as it was at the fit, which the other side's rows are folded onto.

    A row of bias b gets the factors fill[0] + b · fill[1] + Σ (r − own · b − bias[j]) · vectors[j].
    """

    vectors: F32
    bias: F64
    fill: F32
    own: float

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], width: int | None = None) -> Projection:
        fill = checked(arrays, "fill", np.float32, 2, width)
        vectors = checked(arrays, "vectors", np.float32, None, padded(fill.shape[1]))
        checked(arrays, "fill", np.float32, 2, vectors.shape[1])
        bias = checked(arrays, "bias", np.float64, len(vectors))
        return cls(vectors, bias, fill, float(checked(arrays, "own", np.float64, 1)[0]))

    def arrays(self) -> Arrays:
        return self._asdict() | {"own": np.array([self.own])}


def fit_projections(
    training: Training, centring: Centring, rank: int, weight: float
) -> tuple[Projection, Projection]:
    """For users, onto weight · V, which gives weight · U S; and for items, onto U S⁻¹."""
    ratings, workers, plain = training.store, training.workers, centring.plain
    users, items = (centring.arrays(ratings)[side].copy() for side in ("users", "items"))
    in_cells = np.zeros_like(users) if plain else users
    scaling = ratings.arrays.value, centring.mean, 1 / centring.deviation
    by_user, by_item = ratings.by_user(*scaling), ratings.by_item(*scaling)
    subtract_biases(by_user, in_cells, items)
    subtract_biases(by_item, items, in_cells)
    # The dense part is left · rightᵀ.
    left = np.stack([np.ones_like(users), -users], axis=1).astype(np.float32) * np.float32(plain)
    right = np.stack([items, np.ones_like(items)], axis=1).astype(np.float32) * np.float32(plain)
    svd = randomised_svd(
        lambda table: product(by_user, table, workers) + left @ (right.T @ table),
        lambda table: product(by_item, table, workers) + right @ (left.T @ table),
        len(items),
        rank,
        training.seed,
        _PASSES,
    )
    u, v = (zeros((rows, padded(BIAS_COLUMNS + rank)), np.float32) for rows in ratings.shape)
    columns = slice(BIAS_COLUMNS, BIAS_COLUMNS + rank)
    np.divide(svd.left, svd.values, out=u[:, columns], where=svd.values > 0)
    v[:, columns] = weight * svd.right
    user_fill, item_fill = right.T @ v, (left.T @ u)[::-1].copy()
    user_fill[1] *= -1
    user_fill[:, :BIAS_COLUMNS] = [[0, 1], [1, 0]]
    # By means, an item's bias is part of the matrix, and so already in its vector.
    item_fill[:, :BIAS_COLUMNS] = [[1, 0], [0, not plain]]
    return Projection(v, items, user_fill, 1.0 - plain), Projection(u, in_cells, item_fill, 1.0)


@kernel()
def _fold(
    onto: Projection,
    centring: Centring,
    lists: RatingLists,
    value: F64,
    row: int,
    bias: float,
    factors: F32,
) -> None:
    """Set a row's factors from all its ratings."""
    first, last = span(lists, row)
    for lane in lane_starts(len(factors)):
        sums = load(onto.fill, (0, lane)) + splat(bias) * load(onto.fill, (1, lane))
        for at in range(first, last):
            other = lists.other[at]
            if other < len(onto.bias):
                rating = standardised(centring, value[lists.slot[at]])
                cell = rating - onto.own * bias - onto.bias[other]
                sums += splat(cell) * load(onto.vectors, (other, lane))
        store(factors, (lane,), sums)


@kernel(brief=True)  # the GIL keeps other readers out of her list
def fold_visitor(packed: Packed, items: I32, values: F64, out: F32) -> None:
    """`out` gets her vector, in the ratings' own units."""
    onto, centring, hers = unpacked(packed)
    hers.count[0] = len(items)
    for k in range(len(items)):
        hers.other[k] = items[k]
    _fold(onto, centring, hers, values, 0, visitor_bias(centring, items, values), out)
    set_scaled(out, centring.deviation, out)


@kernel()
def fold_due(packed: Packed) -> None:
    """Fold the rows whose biases have just been solved."""
    centring, ratings, projections, factors = unpacked(packed)
    for side in range(2):
        rows = centring.items if side else centring.users
        lists, onto = ratings.by_item if side else ratings.by_user, projections[side]
        for k in range(rows.due.size[0]):
            row = as_index(rows.due.rows[k])
            _fold(onto, centring, lists, ratings.value, row, rows.bias[row], factors[side][row])


@kernel()
def learn(packed: Packed) -> None:
    """A new rating adds its term to two rows. Rows whose biases are solved again are refolded."""
    centring, ratings, projections, factors = unpacked(packed)
    sides = centring.users, centring.items
    begin_write(centring)
    for number in range(ratings.tally[CHANGES]):
        user, item, _, old, new = change_at(ratings, number)
        step_biases(centring, user, item, old, new)
        if math.isnan(old):
            for side, row, other in ((0, user, item), (1, item, user)):
                onto, bias, out = projections[side], sides[side].bias[row], factors[side]
                out[row, side] = bias * onto.fill[1, side]
                if other < len(onto.bias):
                    cell = splat(standardised(centring, new) - onto.own * bias - onto.bias[other])
                    for lane in lane_starts(out.shape[1]):
                        term = cell * load(onto.vectors, (other, lane))
                        store(out, (row, lane), load(out, (row, lane)) + term)
    solve_due_biases(centring, ratings)
    fold_due(packed)
