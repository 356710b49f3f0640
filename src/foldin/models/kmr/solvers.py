"""Two solvers of a `Dual`. Each starts at the feasible α nearest to `start`."""

import numpy as np

from foldin.models.kmr.dual import HELD, Dual
from foldin.models.kmr.kernels import Kernels, KernelScratch, couple, spread_mutual, weighted_sum
from foldin.models.kmr.neighbour_loops import REACH, clear
from foldin.numerics.arrays import F32
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.packing import Packed, unpacked

_SETTLED = 1e-6  # a move this small is float32's rounding


@kernel()
def block_ascent(packed: Packed) -> None:
    """Within a block M is the identity, so its exact optimum is the projection of its targets."""
    kernels, work, dual, start, sweeps = unpacked(packed)
    blocks, groups = dual.items.size[0], dual.users.size[0]
    if dual.edges[groups] == groups:  # no two variables pull on each other
        sweeps = 1
    else:
        for block in range(blocks):
            _project(dual, block, start)
    for _ in range(sweeps):
        moved = 0.0
        for block in range(blocks):
            _set_targets(kernels, work, dual, block, dual.target)
            moved = max(moved, _project(dual, block, dual.target))
        if moved < _SETTLED:
            break


@kernel()
def conditional_gradient(packed: Packed) -> None:
    """Step towards the corner that gives each item's whole budget to its steepest variable."""
    kernels, work, dual, start, steps, spare = unpacked(packed)
    blocks = dual.items.size[0]
    alpha = dual.alpha[: dual.bounds[blocks]]
    image, corner, corner_image = spare[0], spare[1], spare[2]  # an image is a product with M
    for block in range(blocks):
        _project(dual, block, start)
    for block in range(blocks):
        _set_targets(kernels, work, dual, block, image)
    for k in range(len(alpha)):
        image[k] = dual.linear[k] - image[k] + alpha[k]
    _scale_down(dual, image)
    for _ in range(steps):
        for k in range(len(alpha)):
            corner[k] = corner_image[k] = 0
        for block in range(blocks):
            _add_steepest(kernels, work, dual, block, spare)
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


@kernel(inline=True)
def _scale_down(dual: Dual, image: F32) -> None:
    """Where a group's α start too high, scale them to their best.

    A step could only lower them by moving far towards a corner, which leaves a few huge weights.
    """
    for group in range(dual.users.size[0]):
        first, last = dual.edges[group], dual.edges[group + 1]
        gain = max(weighted_sum(dual.alpha[first:last], dual.linear[first:last]), np.float32(0))
        cost = weighted_sum(dual.alpha[first:last], image[first:last])
        if gain < cost:
            for k in range(first, last):
                dual.alpha[k] *= gain / cost
                image[k] *= gain / cost


@kernel(inline=True)
def _add_steepest(
    kernels: Kernels, work: KernelScratch, dual: Dual, block: int, spare: F32
) -> None:
    """Add a block's part of the corner, and of its image."""
    image, corner, corner_image = spare[0], spare[1], spare[2]
    best, steepest, budget = -1, np.float32(0), np.float32(dual.budget[block])
    for variable in dual.members[dual.bounds[block] : dual.bounds[block + 1]]:
        if dual.linear[variable] - image[variable] > steepest:
            best, steepest = as_index(variable), dual.linear[variable] - image[variable]
    if best < 0:
        return
    corner[best] = budget
    corner_image[best] += budget
    if _has_partners(dual, best):
        found = spread_mutual(kernels, as_index(dual.item[best]), work.cosines)
        first, last = _row(kernels, work, dual, best)
        clear(work.cosines, found)
        sums = corner_image[first:last]
        for k in range(len(sums)):
            sums[k] += budget * work.row[k]


@kernel()
def _set_targets(kernels: Kernels, work: KernelScratch, dual: Dual, block: int, out: F32) -> None:
    """A variable's target is its α + its gradient."""
    found = -1
    for variable in dual.members[dual.bounds[block] : dual.bounds[block + 1]]:
        out[variable] = dual.linear[variable]
        if _has_partners(dual, as_index(variable)):
            if found < 0:
                found = spread_mutual(kernels, as_index(dual.item[variable]), work.cosines)
            first, last = _row(kernels, work, dual, as_index(variable))
            out[variable] -= weighted_sum(dual.alpha[first:last], work.row)
    clear(work.cosines, found)


@kernel(inline=True)
def _has_partners(dual: Dual, variable: int) -> bool:
    group = dual.group[variable]
    return bool(group != HELD and dual.edges[group + 1] - dual.edges[group] > 1)


@kernel(inline=True)
def _row(kernels: Kernels, work: KernelScratch, dual: Dual, variable: int) -> tuple[int, int]:
    """Put a row of M, without its diagonal, in `work.row`, and return the columns it covers."""
    edges, group = dual.edges, dual.group[variable]
    first, last = max(edges[group], variable - REACH), min(edges[group + 1], variable + REACH + 1)
    item, residual = as_index(dual.item[variable]), dual.residual[variable]
    others, residuals = dual.item[first:last], dual.residual[first:last]
    couple(kernels, work.cosines.by_item, item, residual, others, residuals, work.row)
    work.row[variable - first] = 0
    return first, last


@kernel()
def _project(dual: Dual, block: int, point: F32) -> float:
    """Set a block's α to the feasible ones nearest `point` (Michelot). Returns the largest move."""
    members, shift = dual.members[dual.bounds[block] : dual.bounds[block + 1]], 0.0
    while True:
        total, above = 0.0, 0
        for k in range(len(members)):
            counts = point[members[k]] > shift
            total += point[members[k]] * counts
            above += counts
        if not above or (total - dual.budget[block]) / above <= shift:
            break
        shift = (total - dual.budget[block]) / above
    moved = 0.0
    for variable in members:
        nearest = max(point[variable] - shift, 0.0)
        moved = max(moved, abs(nearest - dual.alpha[variable]))
        dual.alpha[variable] = nearest
    return moved
