"""The two kernels: K between items, and R between residuals."""

import threading
from typing import NamedTuple

import numpy as np

from foldin.models.factors import dot
from foldin.models.kmr.neighbour_loops import REACH, Cosines, NeighbourTable, add_products
from foldin.models.matrix import RatingMatrix
from foldin.models.protocol import addressed
from foldin.numerics.arrays import F32, I32, U32
from foldin.numerics.jit import as_index, kernel

_DEEPEST = 60.0  # e⁻⁶⁰ times any weight is still far from the slow, denormal numbers


class Kernels(NamedTuple):
    """K(i, j) = exp(γ (nearness − 1)), and R(e, e') = exp(−sharpness (e − e')²).

    nearness = (1 − mix) · the ratings' cosine + mix · the descriptions' cosine.
    """

    table: NeighbourTable
    ratings: RatingMatrix
    descriptions: F32
    gamma: float
    mix: float
    sharpness: float  # 1 / 4σ²
    mode: int  # 1 to estimate by the mode, 0 by the mean


class KernelScratch(NamedTuple):
    """One item's cosines, and one user's ratings laid end to end, oldest first."""

    cosines: Cosines
    item: I32
    slot: U32
    residual: F32
    alpha: F32
    weight: F32
    place: I32  # by item: where an old rating of a very long history lies; anything for others
    row: F32  # of the dual's matrix

    @classmethod
    def of(cls, items: int) -> KernelScratch:
        size = 2 * items  # a history, and behind it copies of its old ratings
        residual, alpha, weight = np.empty((3, size), np.float32)
        return cls(
            Cosines.of(items),
            np.empty(size, np.int32),
            np.empty(size, np.uint32),
            residual,
            alpha,
            weight,
            np.zeros(items, np.int32),
            np.empty(2 * REACH + 1, np.float32),
        )


class ThreadScratch(threading.local):
    """Each thread has its own `work`, since reads run side by side."""

    def __init__(self, items: int) -> None:
        self.work = KernelScratch.of(items)
        self.address = addressed(self.work)


@kernel(inline=True)
def decay(x: np.float32) -> np.float32:
    """exp(−x) for x ≥ 0, to five digits. Unlike a call to `exp`, it lets a loop be vectorised."""
    y = min(x, np.float32(_DEEPEST)) * np.float32(-1 / 64)
    power = np.float32(1 / 5040) + y * (np.float32(1 / 40320) + y * np.float32(1 / 362880))
    power = np.float32(1 / 120) + y * (np.float32(1 / 720) + y * power)
    power = np.float32(1 / 6) + y * (np.float32(1 / 24) + y * power)
    power = np.float32(1) + y * (np.float32(1) + y * (np.float32(1 / 2) + y * power))
    return _fourth(_fourth(_fourth(power)))  # a loop here would keep its caller's scalar


@kernel(inline=True)
def _fourth(x: np.float32) -> np.float32:
    square = x * x
    return square * square


@kernel()
def spread(kernels: Kernels, item: int, without: int, cosines: Cosines) -> int:
    """Write an item's cosines into the scratch, and return how many there are to `clear`.

    Where they are worked out from its ratings, that of the user `without` is left out.
    """
    table, ratings, by_item = kernels.table, kernels.ratings, cosines.by_item
    own, found = table.scale[item], as_index(table.length[item])
    if found:
        others, dots = table.other[table.row[item]], table.dot[table.row[item]]
        for k in range(found):
            cosines.found[k] = other = np.uint32(others[k])
            by_item[other] = dots[k] * own * table.scale[other]
        return found
    raters, value = ratings.by_item, ratings.value
    found = add_products(table, ratings, by_item[:0], raters, value, item, without, cosines)
    normalise(table, own, cosines, found)
    return found


@kernel(inline=True)
def normalise(table: NeighbourTable, own: np.float32, cosines: Cosines, found: int) -> None:
    """Turn dot products into cosines. `own` is the one item's scale."""
    for k in range(found):
        other = np.uint32(cosines.found[k])
        cosines.by_item[other] *= own * table.scale[other]


@kernel()
def spread_mutual(kernels: Kernels, item: int, cosines: Cosines) -> int:
    """`spread`, for the pairs that are on both items' lists: the dual's matrix stays symmetric."""
    cutoff, found = kernels.table.cutoff, spread(kernels, item, -1, cosines)
    for k in range(found):
        other = np.uint32(cosines.found[k])
        cosine = cosines.by_item[other]
        cosines.by_item[other] = cosine * np.float32(cosine >= max(cutoff[item], cutoff[other]))
    return found


@kernel(inline=True)
def nearness(kernels: Kernels, cosines: F32, item: int, others: I32, out: F32) -> None:
    """Of an item that is spread to some others. An item below zero has no description."""
    rest = np.float32(1 - kernels.mix)
    for k in range(len(others)):
        out[k] = rest * cosines[np.uint32(others[k])]
    if kernels.mix > 0 and item >= 0:
        vectors = kernels.descriptions
        for k in range(len(others)):
            out[k] += np.float32(kernels.mix) * dot(vectors, item, vectors, as_index(others[k]))
    for k in range(len(others)):
        out[k] = np.float32(1) if others[k] == item else min(out[k], np.float32(1))


@kernel()
def couple(
    kernels: Kernels,
    cosines: F32,
    item: int,
    residual: np.float32,
    others: I32,
    residuals: F32,
    out: F32,
) -> None:
    """K · R between one rating, whose item is spread, and some of its user's ratings."""
    nearness(kernels, cosines, item, others, out)
    gamma, sharpness = np.float32(kernels.gamma), np.float32(kernels.sharpness)
    for k in range(len(others)):
        gap = residuals[k] - residual
        out[k] = decay(gamma * (np.float32(1) - out[k]) + sharpness * gap * gap)


@kernel(inline=True)
def weighted_sum(weights: F32, values: F32) -> np.float32:
    """Over the length of `weights`."""
    total = np.float32(0)
    for k in range(len(weights)):
        total += weights[k] * values[k]
    return total
