"""Maximise linear·α − ½ αᵀMα, with α ≥ 0 and Σα ≤ C for each item.

M is K · R between two variables of one group (a user's ratings), and zero between groups.
"""

from typing import NamedTuple

import numpy as np

from foldin.models.kmr.histories import Histories
from foldin.models.kmr.kernels import Kernels, clear, couple, spread, weighted_sum
from foldin.models.kmr.sides import REACH
from foldin.numerics.arrays import F32, I32, I64
from foldin.numerics.jit import kernel

_SETTLED = 1e-6


class Dual(NamedTuple):
    """Variables lie group after group. Block b is `members[bounds[b] : bounds[b + 1]]`."""

    variables: Histories  # their weights are α
    group: I32
    linear: F32
    target: F32  # the best α for each variable, were it free of the constraints
    items: I32  # each block's
    bounds: I64
    members: I64
    budget: float


class Scratch(NamedTuple):
    cosines: F32  # by item, and zero between calls
    row: F32

    @classmethod
    def of(cls, items: int) -> "Scratch":
        return cls(np.zeros(items, np.float32), np.empty(2 * REACH + 1, np.float32))


@kernel()
def subtract_fixed(kernels: Kernels, dual: Dual, fixed: Histories, scratch: Scratch) -> None:
    """Take from `linear` what the α that stay fixed contribute. History g is for group g."""
    for block, item in enumerate(dual.items):
        spread(kernels.table, np.int64(item), scratch.cosines)  # type: ignore[arg-type]
        for variable in dual.members[dual.bounds[block] : dual.bounds[block + 1]]:
            group = dual.group[variable]
            if group + 1 < len(fixed.edges):
                last = fixed.edges[group + 1]
                first = max(fixed.edges[group], last - 2 * REACH)
                _couple(kernels, dual, variable, fixed, first, last, scratch)
                dual.linear[variable] -= weighted_sum(fixed.weight[first:last], scratch.row)
        clear(kernels.table, np.int64(item), scratch.cosines)  # type: ignore[arg-type]


@kernel()
def start_near(dual: Dual, point: F32) -> None:
    """Set α to the feasible point nearest `point`."""
    for block in range(len(dual.items)):
        _project(dual, block, point)


@kernel()
def block_ascent(kernels: Kernels, dual: Dual, sweeps: int, scratch: Scratch) -> None:
    """Within a block M is the identity, so its exact optimum is the projection of its targets."""
    for _ in range(sweeps):
        moved = 0.0
        for block in range(len(dual.items)):
            _aim(kernels, dual, block, scratch)
            moved = max(moved, _project(dual, block, dual.target))
        if moved < _SETTLED:
            break


@kernel()
def conditional_gradient(
    kernels: Kernels, dual: Dual, steps: int, scratch: Scratch, work: tuple[F32, F32, F32]
) -> None:
    """Step towards the corner that gives each item's whole budget to its steepest variable."""
    alpha, (image, corner, corner_image) = dual.variables.weight, work  # image is Mα
    _multiply(kernels, dual, scratch, image)
    _scale_down(dual, image)
    for _ in range(steps):
        _find_corner(kernels, dual, scratch, work)
        slope = curvature = 0.0
        for k in range(len(alpha)):
            direction = np.float64(corner[k] - alpha[k])
            slope += (dual.linear[k] - image[k]) * direction
            curvature += (corner_image[k] - image[k]) * direction
        if slope <= 0:
            break
        step = np.float32(slope / max(curvature, slope))
        for k in range(len(alpha)):
            alpha[k] += step * (corner[k] - alpha[k])
            image[k] += step * (corner_image[k] - image[k])
    for k in range(len(alpha)):
        dual.target[k] = dual.linear[k] - image[k] + alpha[k]


@kernel()
def _multiply(kernels: Kernels, dual: Dual, scratch: Scratch, out: F32) -> None:
    """Mα, from M's lower triangle."""
    variables, alpha = dual.variables, dual.variables.weight
    for k in range(len(alpha)):
        out[k] = alpha[k]
    for block, item in enumerate(dual.items):
        spread(kernels.table, np.int64(item), scratch.cosines)  # type: ignore[arg-type]
        for variable in dual.members[dual.bounds[block] : dual.bounds[block + 1]]:
            first = max(variables.edges[dual.group[variable]], variable - REACH)
            _couple(kernels, dual, variable, variables, first, variable, scratch)
            out[variable] += weighted_sum(alpha[first:variable], scratch.row)
            _add_scaled(out[first:variable], alpha[variable], scratch.row)
        clear(kernels.table, np.int64(item), scratch.cosines)  # type: ignore[arg-type]


@kernel()
def _scale_down(dual: Dual, image: F32) -> None:
    """Where a group's α start too high, scale them to their best.

    A step could only lower them by moving far towards a corner, which leaves a few huge weights.
    """
    edges, alpha = dual.variables.edges, dual.variables.weight
    for group in range(len(edges) - 1):
        first, last = edges[group], edges[group + 1]
        gain = weighted_sum(alpha[first:last], dual.linear[first:last])
        cost = weighted_sum(alpha[first:last], image[first:last])
        if max(gain, np.float32(0)) < cost:
            factor = max(gain, np.float32(0)) / cost
            for k in range(first, last):
                alpha[k] *= factor
                image[k] *= factor


@kernel(inline=True)
def _add_scaled(sums: F32, factor: np.float32, values: F32) -> None:
    for k in range(len(sums)):
        sums[k] += factor * values[k]


@kernel()
def _find_corner(
    kernels: Kernels, dual: Dual, scratch: Scratch, work: tuple[F32, F32, F32]
) -> None:
    image, corner, corner_image = work
    budget = np.float32(dual.budget)
    for k in range(len(corner)):
        corner[k] = corner_image[k] = 0
    for block, item in enumerate(dual.items):
        best, steepest = -1, np.float32(0)
        for variable in dual.members[dual.bounds[block] : dual.bounds[block + 1]]:
            if dual.linear[variable] - image[variable] > steepest:
                best, steepest = variable, dual.linear[variable] - image[variable]
        if best >= 0:
            spread(kernels.table, np.int64(item), scratch.cosines)  # type: ignore[arg-type]
            first, last = _row(kernels, dual, best, scratch)
            clear(kernels.table, np.int64(item), scratch.cosines)  # type: ignore[arg-type]
            _add_scaled(corner_image[first:last], budget, scratch.row)
            corner[best] = budget
            corner_image[best] += budget


@kernel()
def _aim(kernels: Kernels, dual: Dual, block: int, scratch: Scratch) -> None:
    """Set a block's targets: α + the gradient."""
    item = np.int64(dual.items[block])
    spread(kernels.table, item, scratch.cosines)  # type: ignore[arg-type]
    for variable in dual.members[dual.bounds[block] : dual.bounds[block + 1]]:
        dual.target[variable] = dual.linear[variable]
        group = dual.group[variable]
        if dual.variables.edges[group + 1] - dual.variables.edges[group] > 1:
            first, last = _row(kernels, dual, variable, scratch)
            dual.target[variable] -= weighted_sum(dual.variables.weight[first:last], scratch.row)
    clear(kernels.table, item, scratch.cosines)  # type: ignore[arg-type]


@kernel()
def _row(kernels: Kernels, dual: Dual, variable: int, scratch: Scratch) -> tuple[int, int]:
    """Put a row of M, without its diagonal, in the scratch, and return the columns it covers."""
    edges, group = dual.variables.edges, dual.group[variable]
    first, last = max(edges[group], variable - REACH), min(edges[group + 1], variable + REACH + 1)
    _couple(kernels, dual, variable, dual.variables, first, last, scratch)
    scratch.row[variable - first] = 0
    return first, last


@kernel(inline=True)
def _couple(
    kernels: Kernels, dual: Dual, variable: int, to: Histories, first: int, last: int, out: Scratch
) -> None:
    item, residual = np.int64(dual.variables.item[variable]), dual.variables.residual[variable]
    others, residuals = to.item[first:last], to.residual[first:last]
    couple(kernels, out.cosines, item, residual, others, residuals, out.row)  # type: ignore[arg-type]


@kernel()
def _project(dual: Dual, block: int, point: F32) -> float:
    """Set a block's α to the feasible ones nearest `point` (Michelot). Returns the largest move."""
    members = dual.members[dual.bounds[block] : dual.bounds[block + 1]]
    shift = 0.0
    while True:
        total, above = 0.0, 0
        for variable in members:
            if point[variable] > shift:
                total += point[variable]
                above += 1
        if not above or (total - dual.budget) / above <= shift:
            break
        shift = (total - dual.budget) / above
    alpha, moved = dual.variables.weight, 0.0
    for variable in members:
        nearest = max(point[variable] - shift, 0.0)
        moved = max(moved, abs(nearest - alpha[variable]))
        alpha[variable] = nearest
    return moved
