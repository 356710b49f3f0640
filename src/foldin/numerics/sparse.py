"""Sparse rows, and their product with a dense table."""

from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F32, I32, I64, Array, zeros
from foldin.numerics.jit import kernel
from foldin.numerics.lanes import lane_starts, load, splat, store
from foldin.numerics.threads import Workers, spans

_ENTRIES_A_PIECE = 20_000
_ROW_COST = 4


class Rows(NamedTuple):
    """Row r has the columns `other[start[r] : start[r] + count[r]]`. Rows need not touch.

    `value` lies beside `other`. Where it is empty, every entry is 1.
    """

    start: I64
    count: I32  # type: ignore[assignment]  # hides tuple.count
    other: I32
    value: F32

    def pattern(self) -> Rows:
        return self._replace(value=np.zeros(0, np.float32))

    @classmethod
    def packed(cls, count: I32, other: I32, value: F32) -> Rows:
        """Rows that lie end to end."""
        return cls(np.cumsum(count, dtype=np.int64) - count, count, other, value)

    @classmethod
    def grouped(cls, rows: Array, columns: Array, size: int, values: Array | None = None) -> Rows:
        """`size` rows, from entries in any order."""
        order = np.argsort(rows, kind="stable")
        return cls.packed(
            np.bincount(rows, minlength=size).astype(np.int32),
            columns[order].astype(np.int32),
            np.zeros(0, np.float32) if values is None else values[order].astype(np.float32),
        )


def product(rows: Rows, dense: F32, workers: Workers) -> F32:
    """rows @ dense, where the width of `dense` is a multiple of `LANES`."""
    out = zeros((len(rows.count), dense.shape[1]), np.float32)
    workers.over(
        lambda first, last: _multiply(rows, dense, first, last, out),
        spans(rows.count + _ROW_COST, _ENTRIES_A_PIECE),
    )
    return out


@kernel()
def _multiply(rows: Rows, dense: F32, first: int, last: int, out: F32) -> None:
    other, value = rows.other, rows.value
    valued = len(value) > 0
    one = splat(1.0)
    for row in range(first, last):
        at = rows.start[row]
        end = at + rows.count[row]
        while at + 4 <= end:  # four entries a step, so that their loads overlap
            a = b = c = d = one
            if valued:
                a, b = splat(value[at]), splat(value[at + 1])
                c, d = splat(value[at + 2]), splat(value[at + 3])
            i, j, k, m = other[at], other[at + 1], other[at + 2], other[at + 3]
            for lane in lane_starts(dense.shape[1]):
                left = a * load(dense, (i, lane)) + b * load(dense, (j, lane))
                right = c * load(dense, (k, lane)) + d * load(dense, (m, lane))
                store(out, (row, lane), load(out, (row, lane)) + (left + right))
            at += 4
        for rest in range(at, end):
            a = splat(value[rest]) if valued else one
            for lane in lane_starts(dense.shape[1]):
                sums = load(out, (row, lane)) + a * load(dense, (other[rest], lane))
                store(out, (row, lane), sums)
