"""A user's residual for an item, from the residuals of that user's other ratings."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from foldin.models.kmr.kernels import (
    Kernels,
    KernelScratch,
    ThreadScratch,
    decay,
    nearness,
    spread,
    weighted_sum,
)
from foldin.models.kmr.neighbour_loops import NOBODY, REACH, clear
from foldin.numerics.arrays import F32, F64, I32
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.threads import Workers, even_spans

LARGEST_RESIDUAL = 3.0
"""In deviations. Stars hardly reach it, but one value of a long tail would sway its neighbours."""

_RECENT = 2 * REACH  # an older rating counts only for the items that have it as a neighbour
_PAIRS_A_PIECE = 4096  # some milliseconds, which pays for handing them to a thread
_WHOLE = np.float32(1 << 24)  # a maximum is vectorised only over whole numbers
_ONE_PEAK = 0.75  # of a possible height of 1: above it, the weight is too near for a second peak
_MOST_GRID_POINTS, _MOST_CLIMBS = 256, 30  # bound the work where residuals lie far apart
_CLOSE_ENOUGH = 1e-3  # of a bump's width


class Estimates(NamedTuple):
    """For each pair, with weights w = α · K. The first three are zero for an empty history."""

    residual: F64  # the mode or the mean
    weight: F64  # Σw
    support: F64  # (Σw)² / Σw²: about how many ratings the estimate rests on
    rating: F64  # the prediction, where the user is stored


def estimate_pairs(
    loop: Callable[..., None],
    model: Any,
    scratch: ThreadScratch,
    workers: Workers,
    users: I32,
    items: I32,
) -> Estimates:
    """Run a model's `loop` over pairs, in an order that lets it lay out each user only once."""
    users, items = np.array(users, np.int32), np.array(items, np.int32)
    order, out = users.argsort(kind="stable"), np.empty((4, len(users)))
    workers.over(
        lambda first, last: loop(model, scratch.address, users, items, order[first:last], out),
        even_spans(len(users), _PAIRS_A_PIECE),
    )
    return Estimates(out[0], out[1], out[2], out[3])


def estimate_visitor(
    kernels: Kernels,
    scratch: ThreadScratch,
    history: tuple[I32, F64, F64 | float],
    items: I32,
) -> Estimates:
    """For a history that is not stored: its items, residuals and α."""
    work, size, out = scratch.work, len(history[0]), np.zeros((4, len(items)))
    work.item[:size], work.residual[:size], work.alpha[:size] = history
    _estimate_each(kernels, scratch.address, size, np.array(items, np.int32), out)
    return Estimates(out[0], out[1], out[2], out[3])


@kernel()
def _estimate_each(kernels: Kernels, work: KernelScratch, size: int, items: I32, out: F64) -> None:
    index_old_ratings(work, size)
    for k in range(len(items)):
        found = estimate(kernels, work, size, as_index(items[k]), NOBODY)
        out[0, k], out[1, k], out[2, k] = found


@kernel(inline=True)
def index_old_ratings(work: KernelScratch, size: int) -> None:
    """Call this after laying out a history of `size` ratings."""
    for at in range(size - _RECENT):
        work.place[work.item[at]] = at


@kernel()
def estimate(
    kernels: Kernels, work: KernelScratch, size: int, item: int, without: int
) -> tuple[float, float, float]:
    """The residual, weight and support for a stored item, from the history in `work`."""
    if not size:
        return 0.0, 0.0, 0.0
    found = spread(kernels, item, without, work.cosines)
    result = estimate_spread(kernels, work, size, item, found)
    clear(work.cosines, found)
    return result


@kernel(inline=True)
def estimate_spread(
    kernels: Kernels, work: KernelScratch, size: int, item: int, found: int
) -> tuple[float, float, float]:
    """The same, for an item whose `found` cosines are in `work`."""
    first, last = max(size - _RECENT, 0), size
    if first:
        for k in range(found + (item >= 0)):  # the item itself comes last: she may have rated it
            other = work.cosines.found[k] if k < found else item
            at = work.place[other]
            if at < first and work.item[at] == other and (other != item or k == found):
                work.item[last], work.residual[last] = other, work.residual[at]
                work.alpha[last] = work.alpha[at]
                last += 1
    alpha, residuals = work.alpha[first:last], work.residual[first:last]
    weights = work.weight[first:last]
    nearness(kernels, work.cosines.by_item, item, work.item[first:last], weights)
    most = np.int32(-_WHOLE)
    for k in range(len(weights)):
        most = max(most, np.int32(weights[k] * _WHOLE))
    gamma, nearest = np.float32(kernels.gamma), np.float32(most / _WHOLE)
    total = squares = np.float32(0)
    for k in range(len(weights)):
        weights[k] = alpha[k] * decay(gamma * (nearest - weights[k]))
        total += weights[k]
    # By centred cosines, items that are unrelated or opposed are no guide, however they compare.
    if not total > 0 or (nearest <= 0 and kernels.table.step < 0):
        return 0.0, 0.0, 0.0
    for k in range(len(weights)):
        weights[k] = max(weights[k] / total, np.float32(1e-15))  # whose square is not denormal
        squares += weights[k] * weights[k]
    residual = np.float64(weighted_sum(weights, residuals))
    if kernels.mode:
        residual = peak(weights, residuals, kernels.sharpness, residual)  # type: ignore[assignment]
    return residual, total * np.exp(kernels.gamma * (nearest - 1.0)), 1 / np.float64(squares)


@kernel()
def peak(weights: F32, residuals: F32, sharpness: float, mean: float) -> float:
    """argmax over e of Σ weight · R(e, residual): from the best point of a coarse grid, climb."""
    width = np.sqrt(0.5 / sharpness)
    at, best = mean, _moments(weights, residuals, sharpness, mean)
    if best[0] < _ONE_PEAK:
        low = high = residuals[0]
        for k in range(len(weights)):
            low, high = min(low, residuals[k]), max(high, residuals[k])
        steps = min(int(2 * (high - low) / width) + 1, _MOST_GRID_POINTS)
        for step in range(steps + 1):
            point = low + (high - low) * step / steps
            moments = _moments(weights, residuals, sharpness, point)
            if moments[0] > best[0]:
                at, best = point, moments
    for _ in range(_MOST_CLIMBS):
        height, pull, spread = best
        if height <= 0:
            break
        # Newton's step, which is the mean shift lengthened: here by no more than four times.
        move = pull / height / max(1 - (spread / height - (pull / height) ** 2) / width**2, 0.25)
        at += move
        if abs(move) < _CLOSE_ENOUGH * width:
            break
        best = _moments(weights, residuals, sharpness, at)
    return at


@kernel()
def _moments(
    weights: F32, residuals: F32, sharpness: float, at: float
) -> tuple[float, float, float]:
    height = pull = spread = np.float32(0)
    for k in range(len(weights)):
        gap = residuals[k] - np.float32(at)
        # Not below e⁻¹⁸: times a small weight, the product would be denormal.
        term = weights[k] * decay(min(np.float32(sharpness) * gap * gap, np.float32(18)))
        height += term
        pull += term * gap
        spread += term * gap * gap
    return np.float64(height), np.float64(pull), np.float64(spread)
