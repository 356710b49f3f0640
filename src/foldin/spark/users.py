"""The users' half of a sweep, on an executor.

Given the items, a user's belief follows from her own ratings. So nothing is kept between passes,
a retried task gives the same answer, and no belief is ever out of date.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from foldin.models.bayesian.beliefs import USERS, Beliefs, Terms
from foldin.models.bayesian.fit import SideFit
from foldin.models.bayesian.pattern import fold_pattern
from foldin.models.bayesian.prior import Moments, Prior
from foldin.models.bayesian.solve import SolveScratch, sum_rows, sum_rows_needed
from foldin.numerics.arrays import F32, I32, I64, Array, zeros
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import LANES
from foldin.numerics.sparse import Rows, product
from foldin.numerics.svd import widened
from foldin.numerics.threads import even_spans
from foldin.spark.matrix import ONE_THREAD, PartitionMatrix

ITEMS_AT_ONCE = 512  # their sums stay in the cache


class UserSolver(NamedTuple):
    """All that solving users needs, besides their ratings."""

    items: Beliefs
    pattern_vectors: F32  # the items'
    prior: Prior

    @classmethod
    def of(cls, items: Beliefs, pattern_vectors: F32, prior: Prior) -> UserSolver:
        if items.mean.shape[1] > LANES:  # only narrow solves read whole covariances
            items = items.with_covariances(0)
        return cls(items, pattern_vectors, prior)

    def solve(self, by_user: Rows, covariances: bool = False) -> tuple[SideFit, Moments | None]:
        """The users, and their moments unless there are none."""
        sums = product(by_user.pattern(), widened(self.pattern_vectors), ONE_THREAD)
        beliefs = Beliefs.blank(len(sums), self.items.mean.shape[1], USERS)
        users = SideFit(by_user, sums, no_details(len(sums)), beliefs)
        if covariances:
            users.beliefs = users.beliefs.with_covariances(len(sums))
        if not users.pieces:
            return users, None
        items = self.items._replace(
            mean=widened(self.items.mean), variances=widened(self.items.variances)
        )
        if self.prior.weigh_noise:  # a first solve finds how noisy each user is
            users.solve(items, self.prior, ONE_THREAD)
        return users, users.solve(items, self.prior, ONE_THREAD)


def sweep_users(
    solver: UserSolver, item_terms: Terms, rated: Array, sample_step: int, matrix: PartitionMatrix
) -> dict[str, Any]:
    """The users' moments and the `rated` items' sums; with a `sample_step`, some users too."""
    users, moments = solver.solve(matrix.by_user)
    if moments is None:
        return {}
    totals = {
        "moments": moments,
        "sums": item_sums(matrix.by_item, rated, users.beliefs, item_terms),
    }
    if sample_step:
        columns = users.beliefs.mean, users.pattern_sums, users.rows.count
        totals["sample"] = [
            [column[np.flatnonzero(users.rows.count)[::sample_step]] for column in columns]
        ]
    return totals


def revisit_items(
    solver: UserSolver, item_terms: Terms, inverse_values: F32, chosen: I32, matrix: PartitionMatrix
) -> dict[str, F32]:
    """The sums and the pattern sums of the `chosen` items. Only their raters are solved."""
    by_user, by_item = matrix
    marks = zeros((len(matrix.by_item.count), LANES), np.float32)
    marks[chosen] = 1
    raters = product(by_user.pattern(), marks, ONE_THREAD)[:, 0] > 0
    users, _ = solver.solve(by_user._replace(count=by_user.count * raters))
    vectors = folded(users.pattern_sums, users.rows.count, inverse_values)
    return {
        "sums": item_sums(by_item, chosen, users.beliefs, item_terms),
        "pattern_sums": product(_some(by_item, chosen).pattern(), vectors, ONE_THREAD),
    }


def item_sums(by_item: Rows, chosen: Array, users: Beliefs, terms: Terms) -> F32:
    """A row for each `chosen` item, laid out by `triangles`."""
    width = users.mean.shape[1]
    kept, scratch = triangles(width)[0], SolveScratch.of(width)
    sums = np.empty((len(chosen), len(kept)), np.float32)
    whole = zeros((ITEMS_AT_ONCE, *scratch.sums.shape), np.float32)
    for first, last in even_spans(len(sums), ITEMS_AT_ONCE):
        sum_rows(_some(by_item, chosen[first:last]), users, terms, scratch, whole)
        whole[: last - first].reshape(last - first, -1).take(kept, 1, sums[first:last], "clip")
    return sums


def _some(rows: Rows, chosen: Array) -> Rows:
    return rows._replace(start=rows.start[chosen], count=rows.count[chosen])


@functools.cache
def triangles(width: int) -> tuple[I64, I64]:
    """The cells of a row's sums that travel, and how to spread them out again.

    Its square blocks are symmetric, so half of each is enough.
    """
    cells = np.arange(sum_rows_needed(width) * width).reshape(-1, width)
    for square in cells[: len(cells) // width * width].reshape(-1, width, width):
        square[:] = np.minimum(square, square.T)
    return np.unique(cells, return_inverse=True)


def no_details(rows: int) -> F32:
    return np.zeros((rows, 0), np.float32)


def folded(sums: F32, count: I32, inverse_values: F32) -> F32:
    """Pattern vectors from pattern sums."""
    vectors = zeros(sums.shape, np.float32)
    _fold(sums, count, inverse_values, vectors)
    return vectors


@kernel()
def _fold(sums: F32, count: I32, inverse_values: F32, vectors: F32) -> None:
    for row in range(len(count)):
        fold_pattern(sums[row], as_index(count[row]), inverse_values, vectors[row])
