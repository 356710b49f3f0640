"""The loops that correct a factor model's predictions by its errors on nearby items."""

from typing import NamedTuple

import numpy as np

from foldin.models.factors import Factors, predict_pair
from foldin.models.kmr.estimates import LARGEST_RESIDUAL, estimate, index_old_ratings
from foldin.models.kmr.kernels import Kernels, KernelScratch
from foldin.models.kmr.neighbour_loops import NOBODY
from foldin.numerics.arrays import F64, I32, I64
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.packing import Packed, unpacked


class CorrectedFactors(NamedTuple):
    """prediction = base + weight · Σ K e / (Σ K + damping), over the base's errors e."""

    base: Factors
    noise: float  # the unit in which the errors are laid out
    kernels: Kernels
    damping: float
    weight: float


@kernel()
def _lay_errors(model: CorrectedFactors, work: KernelScratch, user: int) -> int:
    """They are worked out at each prediction, so they follow all that the base learns."""
    lists, value = model.kernels.ratings.by_user, model.kernels.ratings.value
    first, size = lists.start[user], as_index(lists.count[user])
    for k in range(size):
        at = np.uint64(first + k)
        item = as_index(np.uint32(lists.other[at]))
        error = (value[lists.slot[at]] - predict_pair(model.base, user, item)) / model.noise
        work.item[k], work.alpha[k] = item, 1
        work.residual[k] = min(max(error, -LARGEST_RESIDUAL), LARGEST_RESIDUAL)
    index_old_ratings(work, size)
    return size


@kernel(inline=True)
def _rating(
    model: CorrectedFactors, user: int, item: int, found: tuple[float, float, float]
) -> float:
    correction = model.weight * found[0] * found[1] / (found[1] + model.damping)
    return predict_pair(model.base, user, item) + model.noise * correction


@kernel()
def predict_pairs(
    model: CorrectedFactors, work: KernelScratch, users: I32, items: I32, order: I64, out: F64
) -> None:
    """Fill the columns `order` of `out`, whose rows are those of `Estimates`."""
    laid, size = NOBODY, 0
    for pair in order:
        user, item = as_index(users[pair]), as_index(items[pair])
        if user != laid:
            laid, size = user, _lay_errors(model, work, user)
        found = estimate(model.kernels, work, size, item, NOBODY)
        out[0, pair], out[1, pair], out[2, pair] = found
        out[3, pair] = _rating(model, user, item, found)


@kernel(brief=True)  # it keeps the GIL, so threads can share its scratch
def predict_one(packed: Packed, user: int, item: int) -> float:
    model, work = unpacked(packed)
    size = _lay_errors(model, work, user)
    found = estimate(model.kernels, work, size, item, NOBODY)
    return _rating(model, user, item, found)
