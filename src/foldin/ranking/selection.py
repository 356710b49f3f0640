"""The best few of many, with almost no branch that a processor could mispredict.

A key holds a positive float32 score above its item, so that a tie goes to the lower item.
"""

import numpy as np

from foldin.numerics.arrays import I64
from foldin.numerics.jit import as_index, kernel

_ITEM_BITS = 0x7FFF_FFFF
# Scores are kept between these, whose bits sort as they do.
_LEAST, _MOST = np.array([1e-35, 1e35], np.float32).view(np.int32).tolist()


@kernel(inline=True)
def key_of(score: float, item: int) -> int:
    bits = as_index(np.float32(score).view(np.int32))
    return min(max(bits, _LEAST), _MOST) << 32 | (_ITEM_BITS - item)


@kernel(inline=True)
def item_of(key: int) -> int:
    return _ITEM_BITS - (key & _ITEM_BITS)


@kernel(inline=True)
def score_of(key: int) -> float:
    return np.int32(key >> 32).view(np.float32)  # type: ignore[return-value]


@kernel()
def keep_best(keys: I64, least: int, most: int) -> tuple[int, int]:
    """Move the largest of distinct keys to the front: any number from `least` to `most`, or all
    there are. Returns that number, and a lower bound of them."""
    low, high = (_MOST + 1) << 32, 0
    for k in range(len(keys)):
        low, high = min(low, keys[np.uint64(k)]), max(high, keys[np.uint64(k)] + 1)
    while len(keys) > most and high - low > 1:
        middle, above = low + (high - low) // 2, 0
        for k in range(len(keys)):
            above += keys[np.uint64(k)] >= middle
        low, high = middle if above >= least else low, middle if above <= most else high
    kept = 0
    for key in keys:
        keys[np.uint64(kept)] = key
        kept += key >= low
    return min(kept, most), low


@kernel()
def sort_best(keys: I64, n: int) -> int:
    """Put the n largest first, falling, by Shell's method. Returns how many there are."""
    gap = size = keep_best(keys, n, n)[0]
    while gap > 1:
        gap = gap // 4 + 1 if gap > 16 else 1
        for last in range(gap, size):
            key, at = keys[last], last
            while at >= gap and keys[at - gap] < key:
                keys[at] = keys[at - gap]
                at -= gap
            keys[at] = key
    return size
