"""The singular vectors of the filled matrix, and folding a row or a column onto them.

In deviations from the mean, with levels b, a cell of the matrix is

    by means:   (r − b_i if rated, else 0) + b_i − b_u
    by biases:   r − b_i − b_u if rated, else 0

Either is sparse plus low rank, so the matrix is known by its products and never built.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foldin.data.saved import checked
from foldin.data.store import Index
from foldin.models.baseline.loops import subtract_biases
from foldin.models.levels import Levels
from foldin.models.protocol import Training
from foldin.numerics.arrays import F32, F64, I32, Array, Arrays
from foldin.numerics.jit import kernel
from foldin.numerics.lanes import lane_starts, load, padded, splat, store
from foldin.numerics.sparse import product
from foldin.numerics.svd import randomised_svd, widened

_PASSES = 6


class Basis(NamedTuple):
    """One side as it was at the fit, which the other side's rows are folded onto.

    A row of level b folds to fill[0] + b · fill[1] + Σ (r − own · b − level_j) · vectors[j].
    """

    vectors: F32
    level: F64
    fill: F32
    own: float

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], rank: int) -> "Basis":
        vectors = checked(arrays, "vectors", np.float32, None, padded(rank))
        level = checked(arrays, "level", np.float64, len(vectors))
        fill = checked(arrays, "fill", np.float32, 2, padded(rank))
        return cls(vectors, level, fill, float(checked(arrays, "own", np.float64, 1)[0]))

    def arrays(self) -> Arrays:
        return self._asdict() | {"own": np.array([self.own])}

    def fold_given(self, others: I32, ratings: F64, level: float) -> F64:
        known = others < len(self.level)
        cells = ratings[known] - self.own * level - self.level[others[known]]
        folded: F64 = self.fill[0] + level * self.fill[1] + cells @ self.vectors[others[known]]
        return folded


def fit_bases(training: Training, levels: Levels, rank: int) -> tuple[Basis, Basis]:
    """The users' basis U S⁻¹, and the items' V. Folding onto them gives V and U S."""
    ratings, workers = training.store, training.workers
    users, items = levels.users[: ratings.shape[0]].copy(), levels.items[: ratings.shape[1]].copy()
    in_cells = np.zeros_like(users) if levels.plain else users
    scaling = ratings.arrays.value, levels.mean, 1 / levels.deviation
    by_user, by_item = ratings.by_user(*scaling), ratings.by_item(*scaling)
    subtract_biases(by_user, in_cells, items)
    subtract_biases(by_item, items, in_cells)
    # The dense part is left · rightᵀ.
    dense = np.float32(levels.plain)
    left = np.stack([np.ones_like(users), -users], axis=1).astype(np.float32) * dense
    right = np.stack([items, np.ones_like(items)], axis=1).astype(np.float32) * dense
    svd = randomised_svd(
        lambda table: product(by_user, table, workers) + left @ (right.T @ table),
        lambda table: product(by_item, table, workers) + right @ (left.T @ table),
        len(items),
        rank,
        training.seed,
        _PASSES,
    )
    u = widened(np.divide(svd.left, svd.values, out=np.zeros_like(svd.left), where=svd.values > 0))
    v = widened(svd.right)
    return (
        Basis(u, in_cells, (left.T @ u)[::-1].copy(), 1.0),
        Basis(v, items, (right.T @ v) * np.array([[1], [-1]], np.float32), 1.0 - levels.plain),
    )


@kernel()
def fold(
    basis: Basis, lists: Index, value: F64, levels: Levels, own: F64, rows: I32, out: F32
) -> None:
    """Fold the stored ratings of `rows`, whose levels are in `own`, into the rows of `out`."""
    for k, row in enumerate(rows):
        for lane in lane_starts(out.shape[1]):
            sums = load(basis.fill, (0, lane)) + splat(own[row]) * load(basis.fill, (1, lane))
            for at in range(lists.start[row], lists.start[row] + lists.count[row]):
                other = lists.other[at]
                if other < len(basis.level):
                    rating = (value[lists.slot[at]] - levels.mean) / levels.deviation
                    cell = rating - basis.own * own[row] - basis.level[other]
                    sums += splat(cell) * load(basis.vectors, (other, lane))
            store(out, (k, lane), sums)
