"""Whether two items were rated alike by those who rated both. With sides exchanged, two users.

    agreement(i, j) = (1 − mean (r_ui − r_uj)² / 2 variance) · n / (n + 3),  over n shared raters

Before the shrinking it is 1 for equal ratings, 0 for unrelated ones, and at least −1. The raters
are those of the overlap's bounded walk, and the variance is that of all the ratings it meets.
"""

import numpy as np

from foldin.data.store import Index
from foldin.numerics.arrays import F32, F64, I32
from foldin.numerics.jit import as_index, kernel
from foldin.ranking.neighbours import rater_stride, sampled_items

_SHRINK = 3


def agreements(by_item: Index, by_user: Index, values: F64, item: int, size: int) -> F32:
    """A rated item's agreement with each of `size` items. All are 0 where ratings don't vary."""
    gaps, shared, out = np.zeros(size), np.zeros(size, np.int32), np.zeros(size, np.float32)
    variance = _compare(by_item, by_user, values, item, gaps, shared)
    if variance > 0:
        met = np.flatnonzero(shared)
        count = shared[met]
        out[met] = np.maximum(count - gaps[met] / (2 * variance), -count) / (count + _SHRINK)
    return out


@kernel()
def _compare(
    by_item: Index, by_user: Index, values: F64, item: int, gaps: F64, shared: I32
) -> float:
    """Add up squared differences and shared raters by item. Returns the ratings' variance."""
    first, raters = by_item.start[item], by_item.count[item]
    origin = values[by_item.slot[first]]  # so that equal ratings have a variance of exactly 0
    met, total, squares = 0, 0.0, 0.0
    for at in range(first, first + raters, rater_stride(raters)):
        user, own = by_item.other[at], values[by_item.slot[at]]
        start, size = sampled_items(item, user, by_user.start[user], as_index(by_user.count[user]))
        for step in range(start, start + size):
            other, value = by_user.other[step], values[by_user.slot[step]]
            gaps[other] += (value - own) ** 2
            shared[other] += 1
            total += value - origin
            squares += (value - origin) ** 2
        met += size
    return squares / met - (total / met) ** 2
