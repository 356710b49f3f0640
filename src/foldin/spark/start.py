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
from foldin.models.baseline.loops import residual_sums
from foldin.models.bayesian import start
from foldin.models.bayesian.pattern import PATTERN_RANK, damping
from foldin.numerics.arrays import F32, F64, I32, Array
from foldin.numerics.svd import PowerIteration, reciprocal, widened
from foldin.spark.cluster import total
from foldin.spark.matrix import PartitionMatrix

Work = Callable[[PartitionMatrix], Array]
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
    for _ in range(start.PATTERN_PASSES):
        iteration.image = scale * (yield partial(_pattern_gram, scale * iteration.next_basis()))
    values, right = iteration.result()
    vectors = widened(right * scale)
    return values, vectors, (yield partial(_pattern_gram, vectors * reciprocal(values)))


def residual_powers(count: I32) -> Generator[Work, Any, F64]:
    powers: F64 = yield partial(_powers, (yield from _item_biases(count)))
    return powers


def residual_svd(count: I32, rank: int, seed: int) -> Generator[Work, Any, tuple[F32, F32, F64]]:
    """The singular values, the items' vectors, and their biases."""
    bias, iteration = (yield from _item_biases(count)), PowerIteration(len(count), rank, seed)
    for _ in range(start.RESIDUAL_PASSES):
        iteration.image = yield partial(_residual_gram, bias, iteration.next_basis())
    return *iteration.result(), bias


def _item_biases(count: I32) -> Generator[Work, F64, F64]:
    bias = shrunk((yield partial(_bias_sums, None)), count, start.PENALTIES.item)
    for _ in range(start.BIAS_SWEEPS - 1):
        bias = shrunk((yield partial(_bias_sums, bias)), count, start.PENALTIES.item)
    return bias


def _do_all(works: dict[str, Work], matrix: PartitionMatrix) -> dict[str, Array]:
    return {name: work(matrix) for name, work in works.items()}


def _pattern_gram(table: F32, matrix: PartitionMatrix) -> F32:
    return matrix.pattern().gram(table, damping(matrix.by_user.count) ** 2)


def _user_biases(item_bias: F64 | None, matrix: PartitionMatrix) -> F64:
    if item_bias is None:
        return np.zeros(len(matrix.by_user.count))
    return best_biases(matrix.by_user, item_bias, start.PENALTIES.user)


def _bias_sums(item_bias: F64 | None, matrix: PartitionMatrix) -> F64:
    sums = np.empty(len(matrix.by_item.count))
    residual_sums(matrix.by_item, _user_biases(item_bias, matrix), sums)
    return sums


def _powers(item_bias: F64, matrix: PartitionMatrix) -> F64:
    with start.as_residuals(*matrix, _user_biases(item_bias, matrix), item_bias) as powers:
        return powers


def _residual_gram(item_bias: F64, table: F32, matrix: PartitionMatrix) -> F32:
    with start.as_residuals(*matrix, _user_biases(item_bias, matrix), item_bias):
        return matrix.gram(table)
