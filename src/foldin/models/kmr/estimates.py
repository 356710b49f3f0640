"""A user's residual for an item, from the residuals of that user's other ratings."""

from typing import NamedTuple

import numpy as np

from foldin.models.kmr.histories import Histories
from foldin.models.kmr.kernels import Kernels, decay, mix_in, weighted_sum
from foldin.models.kmr.sides import REACH
from foldin.numerics.arrays import F32, F64, I32, I64
from foldin.numerics.jit import kernel
from foldin.numerics.threads import Workers, even_spans

_RECENT = 2 * REACH  # an older rating counts only for the items that have it as a neighbour
_PAIRS_A_PIECE = 4096
_MOST_CLIMBS, _CLOSE_ENOUGH = 30, 1e-3


class Estimates(NamedTuple):
    """For each pair, with weights w = α · K. All are zero for an empty history."""

    residual: F64  # the mode or the mean
    weight: F64  # Σw
    support: F64  # (Σw)² / Σw²: about how many ratings the estimate rests on

    def shrunk(self, shrinkage: float) -> F64:
        if not shrinkage:
            return self.residual
        return self.residual * self.support / (self.support + shrinkage)


class _Terms(NamedTuple):
    """Scratch: the ratings that count for one pair."""

    item: I32
    residual: F32
    alpha: F32
    weight: F32
    place: I32  # by item: its place in the history, from 1; zero between histories


def estimate(
    kernels: Kernels,
    past: Histories,
    histories: I64,
    items: I32,
    mode: bool,
    workers: Workers,
    outsider: Kernels | None = None,
) -> Estimates:
    """For pairs of a history's number and an item. With `outsider`, the items are its rows."""
    order = np.argsort(histories, kind="stable")
    out = Estimates(*np.zeros((3, len(items))))
    size, asked = _RECENT + kernels.table.other.shape[1] + 1, outsider or kernels

    def piece(first: int, last: int) -> None:
        place = np.zeros(len(kernels.table.length), np.int32)
        terms = _Terms(np.empty(size, np.int32), *np.empty((3, size), np.float32), place)  # type: ignore[call-arg]
        pairs = order[first:last]
        _estimate(kernels, asked, outsider is None, past, histories, items, pairs, mode, terms, out)

    workers.over(piece, even_spans(len(items), _PAIRS_A_PIECE))
    return out


@kernel()
def _estimate(
    kernels: Kernels,
    asked: Kernels,
    stored: bool,
    past: Histories,
    histories: I64,
    items: I32,
    pairs: I64,
    mode: bool,
    terms: _Terms,
    out: Estimates,
) -> None:
    done = 0
    while done < len(pairs):
        history = histories[pairs[done]]
        start, end = past.edges[history], past.edges[history + 1]
        recent = max(start, end - _RECENT)
        for at in range(start, end):
            terms.place[past.item[at]] = at - start + 1
        for at in range(recent, end):
            _take(past, at, terms, at - recent)
        while done < len(pairs) and histories[pairs[done]] == history:
            pair = pairs[done]
            if end > start:
                item = np.int64(items[pair])
                count = _nearness(kernels, asked, stored, item, past, start, recent, end, terms)  # type: ignore[arg-type]
                _summarise(kernels, terms, count, mode, out, pair)
            done += 1
        for at in range(start, end):
            terms.place[past.item[at]] = 0


@kernel(inline=True)
def _take(past: Histories, at: int, terms: _Terms, k: int) -> None:
    terms.item[k], terms.residual[k] = past.item[at], past.residual[at]
    terms.alpha[k] = past.weight[at]


@kernel()
def _nearness(
    kernels: Kernels,
    asked: Kernels,
    stored: bool,
    item: int,
    past: Histories,
    start: int,
    recent: int,
    end: int,
    terms: _Terms,
) -> int:
    """Put each term's nearness to the item in `terms.weight`, and return how many there are."""
    table, count, own = asked.table, end - recent, -1
    for k in range(count):
        terms.weight[k] = 0
    listed = table.length[item]
    for k in range(listed + stored):  # the item itself comes last: the user may have rated it
        other = np.uint32(table.other[item, k] if k < listed else item)
        if terms.place[other]:
            at = start + terms.place[other] - 1
            term = at - recent
            if term < 0:
                term, count = count, count + 1
                _take(past, at, terms, term)
            if k < listed:
                scale = table.scale[item] * kernels.table.scale[other]
                terms.weight[term] = min(table.dot[item, k] * scale, np.float32(1))
            else:
                own = term
    mix_in(kernels, asked.descriptions, item, terms.item[:count], terms.weight)
    if own >= 0:
        terms.weight[own] = 1
    return count


@kernel()
def _summarise(
    kernels: Kernels, terms: _Terms, count: int, mode: bool, out: Estimates, pair: int
) -> None:
    weights, gamma, nearest = terms.weight[:count], np.float32(kernels.gamma), np.float32(-1)
    for k in range(count):
        nearest = max(nearest, weights[k])
    total = squares = 0.0
    for k in range(count):
        weights[k] = terms.alpha[k] * decay(gamma * (nearest - weights[k]))
        total += weights[k]
        squares += np.float64(weights[k]) ** 2
    # By centred cosines, items that are unrelated or opposed are no guide, however they compare.
    if squares > 0 and (nearest > 0 or kernels.table.step >= 0):
        for k in range(count):
            weights[k] *= np.float32(1 / total)
        mean = float(weighted_sum(weights, terms.residual))
        out.residual[pair] = (
            peak(weights, terms.residual, kernels.sharpness, mean) if mode else mean
        )
        out.weight[pair] = total * np.exp(kernels.gamma * (nearest - 1.0))
        out.support[pair] = total * total / squares


@kernel()
def peak(weights: F32, residuals: F32, sharpness: float, mean: float) -> float:
    """argmax over e of Σ weight · R(e, residual): from the best point of a coarse grid, climb."""
    width = np.sqrt(0.5 / sharpness)
    at, best = mean, _moments(weights, residuals, sharpness, mean)
    if best[0] < 0.75:  # of a possible 1: above that, the weight is too near for a second peak
        low = high = residuals[0]
        for k in range(len(weights)):
            low, high = min(low, residuals[k]), max(high, residuals[k])
        steps = min(int(2 * (high - low) / width) + 1, 256)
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
