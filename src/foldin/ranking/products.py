"""One vector's dot products with a block of others, which share the summing of their lanes."""

import numpy as np

from foldin.numerics.arrays import F32, I32, zeros
from foldin.numerics.jit import kernel
from foldin.numerics.lanes import LANES, lane_starts, load, paired, splat, store

BLOCK = 2 * LANES


def blank_products() -> F32:
    return zeros((1, 4 * BLOCK), np.float32)


@kernel()
def multiply(table: F32, row: int, vectors: F32, block: I32, out: F32) -> None:
    """out[0, k] = table[row] · vectors[block[k]], to the same bits wherever k stands."""
    last = len(block) - 1
    for at in lane_starts(4 * BLOCK):
        i, j = block[np.uint64(min(at // 4, last))], block[np.uint64(min(at // 4 + 1, last))]
        k, m = block[np.uint64(min(at // 4 + 2, last))], block[np.uint64(min(at // 4 + 3, last))]
        a = b = c = d = splat(0.0)
        for lane in lane_starts(vectors.shape[1]):
            part = load(table, (row, lane))
            a += part * load(vectors, (i, lane))
            b += part * load(vectors, (j, lane))
            c += part * load(vectors, (k, lane))
            d += part * load(vectors, (m, lane))
        store(out, (0, at), paired(paired(a, b), paired(c, d)))
    for at in lane_starts(BLOCK):
        left = paired(load(out, (0, 4 * at)), load(out, (0, 4 * at + LANES)))
        right = paired(load(out, (0, 4 * at + 2 * LANES)), load(out, (0, 4 * at + 3 * LANES)))
        store(out, (0, at), paired(left, right))
