"""The two kernels: K between items, and R between residuals."""

from typing import NamedTuple

import numpy as np

from foldin.models.factors import dot
from foldin.models.kmr.neighbour_loops import Table
from foldin.numerics.arrays import F32, I32
from foldin.numerics.jit import kernel

_DEEPEST = 60.0  # e⁻⁶⁰ times any weight is still far from the slow, denormal numbers


class Kernels(NamedTuple):
    """K(i, j) = exp(γ (nearness − 1)), and R(e, e') = exp(−sharpness (e − e')²).

    nearness = (1 − mix) · the ratings' cosine + mix · the descriptions' cosine.
    """

    table: Table
    descriptions: F32
    gamma: float
    mix: float
    sharpness: float  # 1 / 4σ²


@kernel(inline=True)
def decay(x: np.float32) -> np.float32:
    """exp(−x) for x ≥ 0, to five digits. Unlike a call to `exp`, it lets a loop be vectorised."""
    y = min(x, np.float32(_DEEPEST)) * np.float32(-1 / 64)
    power = np.float32(1 / 5040) + y * (np.float32(1 / 40320) + y * np.float32(1 / 362880))
    power = np.float32(1 / 120) + y * (np.float32(1 / 720) + y * power)
    power = np.float32(1 / 6) + y * (np.float32(1 / 24) + y * power)
    power = np.float32(1) + y * (np.float32(1) + y * (np.float32(1 / 2) + y * power))
    for _ in range(6):
        power *= power
    return power


@kernel()
def spread(table: Table, item: int, cosines: F32) -> None:
    """Write the item's cosines into scratch that is by item and otherwise zero.

    A pair counts only if it is on both items' lists, which keeps the dual's matrix symmetric.
    """
    own, cutoff = table.scale[item], table.cutoff[item]
    for k in range(table.length[item]):
        other = np.uint32(table.other[item, k])
        cosine = table.dot[item, k] * (own * table.scale[other])
        cosines[other] = cosine * np.float32(cosine >= max(cutoff, table.cutoff[other]))


@kernel()
def clear(table: Table, item: int, cosines: F32) -> None:
    """Undo `spread`."""
    for k in range(table.length[item]):
        cosines[np.uint32(table.other[item, k])] = 0


@kernel(inline=True)
def mix_in(kernels: Kernels, descriptions: F32, row: int, others: I32, nearness: F32) -> None:
    """Turn cosines of ratings into nearness. `descriptions[row]` is the one item's."""
    if kernels.mix > 0:
        mix, rest = np.float32(kernels.mix), np.float32(1 - kernels.mix)
        for k in range(len(others)):
            alike = dot(descriptions, row, kernels.descriptions, np.int64(others[k]))  # type: ignore[arg-type]
            nearness[k] = rest * nearness[k] + mix * alike


@kernel(inline=True)
def couple(
    kernels: Kernels,
    cosines: F32,
    item: int,
    residual: np.float32,
    others: I32,
    residuals: F32,
    out: F32,
) -> None:
    """K · R between one rating, whose item is `spread`, and some of its user's other ratings."""
    for k in range(len(others)):
        out[k] = cosines[np.uint32(others[k])]
    mix_in(kernels, kernels.descriptions, item, others, out)
    gamma, sharpness = np.float32(kernels.gamma), np.float32(kernels.sharpness)
    for k in range(len(others)):
        gap, distance = residuals[k] - residual, max(np.float32(1) - out[k], np.float32(0))
        out[k] = decay(gamma * distance + sharpness * gap * gap)


@kernel(inline=True)
def weighted_sum(weights: F32, values: F32) -> np.float32:
    """Over the length of `weights`."""
    total = np.float32(0)
    for k in range(len(weights)):
        total += weights[k] * values[k]
    return total
