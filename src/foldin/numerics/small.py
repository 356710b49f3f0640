"""Small dense float32 matrices whose width is a multiple of `LANES`."""

import math

from foldin.numerics.arrays import F32
from foldin.numerics.jit import kernel
from foldin.numerics.lanes import LANES, lane_starts, load, splat, store, total

_TILE = 8  # rows summed at once: enough to keep the multipliers busy, few enough for registers


@kernel()
def add_gram(vectors: F32, count: int, gram: F32) -> None:
    """Add Σ v vᵀ over the first `count` vectors, in the blocks on and below the diagonal."""
    for top in range(0, vectors.shape[1], _TILE):
        for lane in lane_starts(top + 1):
            a = b = c = d = e = f = g = h = splat(0.0)
            for k in range(count):
                vector = load(vectors, (k, lane))
                a += vector * splat(vectors[k, top])
                b += vector * splat(vectors[k, top + 1])
                c += vector * splat(vectors[k, top + 2])
                d += vector * splat(vectors[k, top + 3])
                e += vector * splat(vectors[k, top + 4])
                f += vector * splat(vectors[k, top + 5])
                g += vector * splat(vectors[k, top + 6])
                h += vector * splat(vectors[k, top + 7])
            store(gram, (top, lane), load(gram, (top, lane)) + a)
            store(gram, (top + 1, lane), load(gram, (top + 1, lane)) + b)
            store(gram, (top + 2, lane), load(gram, (top + 2, lane)) + c)
            store(gram, (top + 3, lane), load(gram, (top + 3, lane)) + d)
            store(gram, (top + 4, lane), load(gram, (top + 4, lane)) + e)
            store(gram, (top + 5, lane), load(gram, (top + 5, lane)) + f)
            store(gram, (top + 6, lane), load(gram, (top + 6, lane)) + g)
            store(gram, (top + 7, lane), load(gram, (top + 7, lane)) + h)


@kernel()
def mirror(gram: F32) -> None:
    """Fill the blocks above the diagonal from those below."""
    for row in range(LANES, gram.shape[1]):
        for column in range(row - row % LANES):
            gram[column, row] = gram[row, column]


@kernel()
def invert(matrix: F32, size: int, identity: F32, column: F32) -> None:
    """Invert a positive definite matrix in place, by the sweep operator; it stays symmetric.

    Rows from `size` on, and any whose diagonal is zero, are left out.
    """
    width = matrix.shape[1]
    for pivot in range(size):
        if matrix[pivot, pivot] <= 0:
            continue
        scale = splat(1 / math.sqrt(matrix[pivot, pivot]))
        for lane in lane_starts(width):
            own = load(identity, (pivot, lane))
            store(column, (lane,), (load(matrix, (pivot, lane)) * (splat(1.0) - own) - own) * scale)
            store(matrix, (pivot, lane), splat(0.0))
        for lane in lane_starts(width):
            kept, across = splat(1.0) - load(identity, (pivot, lane)), load(column, (lane,))
            for row in range(size):
                swept = load(matrix, (row, lane)) * kept - splat(column[row]) * across
                store(matrix, (row, lane), swept)
    for row in range(size):
        for lane in lane_starts(width):
            store(matrix, (row, lane), splat(0.0) - load(matrix, (row, lane)))


@kernel()
def times(matrix: F32, vector: F32, out: F32) -> None:
    """out = vector @ the matrix's first rows. The vector's length is a multiple of four."""
    for lane in lane_starts(len(out)):
        a = b = c = d = splat(0.0)
        for k in range(0, len(vector), 4):
            a += load(matrix, (k, lane)) * splat(vector[k])
            b += load(matrix, (k + 1, lane)) * splat(vector[k + 1])
            c += load(matrix, (k + 2, lane)) * splat(vector[k + 2])
            d += load(matrix, (k + 3, lane)) * splat(vector[k + 3])
        store(out, (lane,), (a + b) + (c + d))


@kernel(inline=True)
def inner(left: F32, right: F32) -> float:
    sums = splat(0.0)
    for lane in lane_starts(len(left)):
        sums += load(left, (lane,)) * load(right, (lane,))
    return float(total(sums))


@kernel(inline=True)
def add_scaled(source: F32, factor: float, target: F32) -> None:
    """target += factor · source."""
    for lane in lane_starts(len(target)):
        store(target, (lane,), load(target, (lane,)) + splat(factor) * load(source, (lane,)))


@kernel(inline=True)
def set_scaled(source: F32, factor: float, target: F32) -> None:
    """target = factor · source."""
    for lane in lane_starts(len(target)):
        store(target, (lane,), splat(factor) * load(source, (lane,)))
