"""The loops that predict from a kernel mapping, and that follow its biases and drift."""

import math
from typing import NamedTuple

import numpy as np

from foldin.data.store import CHANGES
from foldin.models.centring import (
    Centring,
    begin_write,
    residual_of,
    solve_due_biases,
    step_biases,
)
from foldin.models.drift import Drift, follow_change, mood_offset
from foldin.models.kmr.estimates import estimate, estimate_spread, index_old_ratings
from foldin.models.kmr.kernels import Kernels, KernelScratch, normalise
from foldin.models.kmr.neighbour_loops import NOBODY, add_products, clear, entry, within_reach
from foldin.models.matrix import RatingLists, change_at, span
from foldin.numerics.arrays import F32, F64, I32, I64
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.packing import Packed, unpacked


class KernelMapping(NamedTuple):
    """All that a prediction reads. For the user basis, all but `drift` is transposed."""

    kernels: Kernels
    centring: Centring
    alpha: F32  # by slot
    drift: Drift
    shrinkage: float
    cap: float  # on the size of a stored rating's residual
    mood_reach: int  # ratings from which the error that feeds a mood is worked out


@kernel()
def lay_history(
    mapping: KernelMapping, work: KernelScratch, user: int, first: int, last: int
) -> int:
    """Lay out a stretch of a user's list, but for ratings of no weight. Returns how many."""
    lists, size = mapping.kernels.ratings.by_user, np.uint64(0)
    for at in range(np.uint64(first), np.uint64(last)):
        alpha = mapping.alpha[lists.slot[at]]
        work.item[size], work.slot[size], work.alpha[size] = lists.other[at], lists.slot[at], alpha
        size += np.uint64(alpha > 0)
    lay_residuals(mapping, work, user, as_index(size))
    index_old_ratings(work, as_index(size))
    return as_index(size)


@kernel(inline=True)
def lay_residuals(mapping: KernelMapping, work: KernelScratch, user: int, size: int) -> None:
    value = mapping.kernels.ratings.value
    for k in range(size):
        item = as_index(np.uint32(work.item[k]))
        work.residual[k] = capped_residual(mapping, user, item, value[work.slot[k]])


@kernel(inline=True)
def capped_residual(mapping: KernelMapping, user: int, item: int, value: float) -> float:
    centring = mapping.centring
    biases = centring.users.bias[user] + centring.items.bias[item]
    residual: float = (value - centring.mean) * (1 / centring.deviation) - biases
    return min(max(residual, -mapping.cap), mapping.cap)


@kernel(inline=True)
def _shrunk(mapping: KernelMapping, found: tuple[float, float, float]) -> float:
    residual, _, support = found
    return residual * support / (support + mapping.shrinkage) if support else 0.0


@kernel(inline=True)
def _rating(mapping: KernelMapping, user: int, item: int, residual: float) -> float:
    centring = mapping.centring
    mood = mood_offset(mapping.drift, item if mapping.kernels.ratings.transposed else user)
    biases: float = centring.users.bias[user] + centring.items.bias[item]
    return centring.mean + centring.deviation * (biases + residual + mood)


@kernel()
def predict_pairs(
    mapping: KernelMapping, work: KernelScratch, users: I32, items: I32, order: I64, out: F64
) -> None:
    """Fill the columns `order` of `out`, whose rows are those of `Estimates`."""
    laid, size = NOBODY, 0
    for pair in order:
        user, item = as_index(users[pair]), as_index(items[pair])
        if user != laid:
            first, last = span(mapping.kernels.ratings.by_user, user)
            laid, size = user, lay_history(mapping, work, user, first, last)
        found = estimate(mapping.kernels, work, size, item, NOBODY)
        out[0, pair], out[1, pair], out[2, pair] = found
        out[3, pair] = _rating(mapping, user, item, _shrunk(mapping, found))


@kernel(brief=True)  # it keeps the GIL, so threads can share its scratch
def predict_one(packed: Packed, user: int, item: int) -> float:
    mapping, work = unpacked(packed)
    if mapping.kernels.ratings.transposed:
        user, item = item, user
    first, last = span(mapping.kernels.ratings.by_user, user)
    size = lay_history(mapping, work, user, first, last)
    found = estimate(mapping.kernels, work, size, item, NOBODY)
    return _rating(mapping, user, item, _shrunk(mapping, found))


@kernel()
def predict_outsider(
    mapping: KernelMapping,
    work: KernelScratch,
    raters: RatingLists,
    values: F64,
    users: I32,
    out: F64,
) -> None:
    """Each user's shrunk residual for an item that has these ratings and is not stored."""
    kernels, cosines, nobody = mapping.kernels, work.cosines, NOBODY
    table, ratings, squares = kernels.table, kernels.ratings, 0.0
    for value in values:
        squares += np.float64(entry(table, value)) ** 2
    only, not_laid = 0, cosines.by_item[:0]
    found = add_products(table, ratings, not_laid, raters, values, only, nobody, cosines)
    normalise(table, np.float32(1 / np.sqrt(squares)), cosines, found)
    for k in range(len(users)):
        first, last = span(ratings.by_user, as_index(users[k]))
        size = lay_history(mapping, work, as_index(users[k]), first, last)
        estimated = estimate_spread(kernels, work, size, nobody, found)
        out[k] = _shrunk(mapping, estimated)
    clear(cosines, found)


@kernel()
def learn_biases_and_drift(packed: Packed) -> None:
    """The first step of a write. The weights and lists have yet to learn it, so errors are true."""
    mapping, work, log = unpacked(packed)
    kernels, centring = mapping.kernels, mapping.centring
    begin_write(centring)
    for number in range(log.tally[CHANGES]):
        user, item, slot, old, new = change_at(kernels.ratings, number)
        if not centring.plain:
            error = residual_of(centring, user, item, new)
            if math.isnan(old):
                first, last = within_reach(kernels.ratings.by_user, user, slot, mapping.mood_reach)
                size = lay_history(mapping, work, user, first, last)
                error -= _shrunk(mapping, estimate(kernels, work, size, item, user))
            follow_change(mapping.drift, log, number, error)
        step_biases(centring, user, item, old, new)
    solve_due_biases(centring, kernels.ratings)
