"""Where a fit starts: the pattern's SVD, biases, and the SVD of what the biases leave.

Each is a routine that yields the work for its next pass and is sent the total. Routines run side
by side, so that they share their passes.
"""

from collections.abc import Callable, Generator
from functools import partial
from typing import Any

import numpy as np
from pyspark import RDD

from foldin.models.baseline.biases import best_biases, shrunk
from foldin.models.baseline.loops import residual_sums, subtract_biases
from foldin.models.bayesian import fit
from foldin.models.bayesian.beliefs import Beliefs
from foldin.models.bayesian.pattern import PATTERN_RANK, damping
from foldin.numerics.arrays import F32, F64, I32, Array
from foldin.numerics.svd import PowerIteration, reciprocal, widened
from foldin.spark.cluster import total
from foldin.spark.matrix import Matrix

Work = Callable[[Matrix], Array]
Routine = Generator[Work, Any, Any]


def together(matrices: RDD[Any], **routines: Routine) -> dict[str, Any]:
    """What each routine returns."""
    results: dict[str, Any] = {}
    totals = dict.fromkeys(routines)
    while True:
        works = {}
        for name, sent in totals.items():
            try:
                works[name] = routines[name].send(sent)
            except StopIteration as end:
                results[name] = end.value
        if not works:
            return results
        totals = total(matrices, partial(_do_all, works))


def pattern(count: I32, seed: int) -> Generator[Work, F32, tuple[F32, F32, F32]]:
    """The singular values, the items' pattern vectors, and their pattern sums."""
    iteration, scale = PowerIteration(len(count), PATTERN_RANK, seed), damping(count)[:, None]
    for _ in range(fit.PATTERN_PASSES):
        iteration.image = scale * (yield partial(_pattern_gram, scale * iteration.next_basis()))
    values, right = iteration.result()
    vectors = widened(right * scale)
    return values, vectors, (yield partial(_pattern_gram, vectors * reciprocal(values)))


def first_beliefs(count: I32, rank: int, seed: int) -> Generator[Work, Any, Beliefs]:
    bias = None
    for _ in range(fit.START_BIAS_SWEEPS):
        bias = shrunk((yield partial(_bias_sums, bias)), count, fit.START_PENALTIES.item)
    assert bias is not None
    iteration = PowerIteration(len(count), rank, seed)
    for _ in range(fit.START_PASSES):
        iteration.image = yield partial(_residual_gram, bias, iteration.next_basis())
    return fit.starting_items(*iteration.result(), bias, count)


def _do_all(works: dict[str, Work], matrix: Matrix) -> dict[str, Array]:
    return {name: work(matrix) for name, work in works.items()}


def _pattern_gram(table: F32, matrix: Matrix) -> F32:
    return matrix.pattern().gram(table, damping(matrix.by_user.count) ** 2)


def _user_biases(item_bias: F64 | None, matrix: Matrix) -> F64:
    if item_bias is None:
        return np.zeros(len(matrix.by_user.count))
    return best_biases(matrix.by_user, item_bias, fit.START_PENALTIES.user)


def _bias_sums(item_bias: F64 | None, matrix: Matrix) -> F64:
    sums = np.empty(len(matrix.by_item.count))
    residual_sums(matrix.by_item, _user_biases(item_bias, matrix), sums)
    return sums


def _residual_gram(item_bias: F64, table: F32, matrix: Matrix) -> F32:
    user_bias = _user_biases(item_bias, matrix)
    left = Matrix(*(rows._replace(value=rows.value.copy()) for rows in matrix))
    subtract_biases(left.by_user, user_bias, item_bias)
    subtract_biases(left.by_item, item_bias, user_bias)
    return left.gram(table)
