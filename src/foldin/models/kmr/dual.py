"""The part of the dual problem that a fit or a write has to solve, and how it is set up.

Maximise linear·α − ½ αᵀMα, with α ≥ 0 and a budget for the Σα of each block (an item's ratings).
M is K · R between two variables of one group (a user's ratings), and the identity elsewhere.
"""

import math
from typing import NamedTuple

import numpy as np

from foldin.data.store import CHANGES
from foldin.models.kmr.kernels import KernelScratch, couple, spread_mutual, weighted_sum
from foldin.models.kmr.mapping import KernelMapping, capped_residual, lay_history
from foldin.models.kmr.neighbour_loops import REACH, clear, within_reach
from foldin.models.matrix import RatingMatrix, RowSet, change_at, holds, include, span
from foldin.numerics.arrays import F32, F64, I32, I64, U32
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.packing import Packed, unpacked

TOTAL, USERS, ITEMS = range(3)
"""Places in `MarginWeights.totals`: Σα, and the counts of rows that the printed start needs."""

HELD = -1
"""The group of a variable that keeps its last target, and only shares its item's budget."""

# Until its item is due to be solved whole, a new rating takes its weight from this many of the
# latest. That keeps its cost the same however many ratings the item has.
_SHARERS = 64


class MarginWeights(NamedTuple):
    """What KMR keeps beside α."""

    target: F32  # by slot: α + the gradient, as last computed; NaN while a rating waits for one
    totals: F64
    budget: float


class Dual(NamedTuple):
    """Scratch. Variables lie group after group, and the held ones last."""

    items: RowSet  # the blocks
    bounds: I64  # block b is `members[bounds[b] : bounds[b + 1]]`
    budget: F64
    members: U32
    users: RowSet  # the groups
    edges: I64  # group g is the variables `edges[g] : edges[g + 1]`
    slot: U32
    item: I32
    group: I32
    residual: F32
    alpha: F32
    linear: F32
    target: F32  # the best α for each variable, were it free of the constraints

    @classmethod
    def of(cls, ratings: RatingMatrix) -> Dual:
        """Room for every rating. What is never written takes no memory."""
        users, items = len(ratings.by_user.count), len(ratings.by_item.count)
        kinds = np.uint32, np.uint32, np.int32, np.int32, *[np.float32] * 4
        members, *columns = (np.empty(len(ratings.value), kind) for kind in kinds)
        blocks = RowSet.empty(items), np.zeros(items + 1, np.int64), np.empty(items), members
        return cls(*blocks, RowSet.empty(users), np.zeros(users + 2, np.int64), *columns)


@kernel()
def mark_changes(packed: Packed) -> None:
    """Start the weights of a write's ratings, and gather the items to solve for."""
    ratings, alpha, weights, remade, items = unpacked(packed)
    totals, items.size[0] = weights.totals, 0
    for number in range(ratings.tally[CHANGES]):
        user, item, slot, _, new = change_at(ratings, number)
        totals[USERS], totals[ITEMS] = max(totals[USERS], user + 1), max(totals[ITEMS], item + 1)
        weights.target[slot] = 0 if math.isnan(new) else np.nan
        if math.isnan(new):
            totals[TOTAL] -= alpha[slot]
            alpha[slot] = 0
        include(items, item)
    start = np.float32(max(totals[TOTAL], 0.0) / max(totals[USERS] * totals[ITEMS], 1.0))
    for number in range(ratings.tally[CHANGES]):
        _, _, slot, old, _ = change_at(ratings, number)
        if math.isnan(old):
            alpha[slot] = start
            totals[TOTAL] += start
    for item in remade.rows[: remade.size[0]]:
        include(items, as_index(item))


@kernel()
def pose(packed: Packed) -> None:
    """Set up the problem of `dual.items`, while all other α stay as they are.

    Gradients are computed for the ratings that wait for a target, and all of the `remade` items.
    """
    mapping, work, weights, remade, dual = unpacked(packed)
    raters, value = mapping.kernels.ratings.by_item, mapping.kernels.ratings.value
    groups, edges, bounds = dual.users, dual.edges, dual.bounds
    groups.size[0] = edges[1] = 0
    for block in range(dual.items.size[0]):
        item = as_index(dual.items.rows[block])
        whole = holds(remade, item)
        first, last = _members(mapping, weights, dual, block, whole)
        bounds[block + 1] = bounds[block] + last - first
        for at in range(first, last):
            if whole or math.isnan(weights.target[raters.slot[at]]):
                if include(groups, as_index(raters.other[at])):
                    edges[groups.size[0] + 1] = 0
                edges[groups.place[raters.other[at]] + 2] += 1
    for group in range(groups.size[0]):  # edges[g + 1] is now g's start, and ends as its end
        edges[group + 2] += edges[group + 1]
    held = edges[groups.size[0] + 1]
    for block in range(dual.items.size[0]):
        item = as_index(dual.items.rows[block])
        whole, shift = holds(remade, item), span(raters, item)[1] - bounds[block + 1]
        for member in range(bounds[block], bounds[block + 1]):
            user, slot = as_index(raters.other[member + shift]), raters.slot[member + shift]
            alpha, target = mapping.alpha[slot], weights.target[slot]
            if whole or math.isnan(target):
                group = groups.place[user]
                variable, edges[group + 1] = edges[group + 1], edges[group + 1] + 1
                dual.residual[variable] = capped_residual(mapping, user, item, value[slot])
                dual.linear[variable], mapping.alpha[slot] = 1, 0  # which leaves the fixed α
            else:
                variable, group, held = held, HELD, held + 1
                dual.linear[variable] = target
            dual.members[member], dual.slot[variable], dual.alpha[variable] = variable, slot, alpha
            dual.item[variable], dual.group[variable] = item, group
            # A target of 1 is that of a user who has rated nothing alike.
            dual.target[variable] = 1 if math.isnan(target) else target
            weights.totals[TOTAL] -= alpha
    for block in range(dual.items.size[0]):
        _subtract_fixed(mapping, work, dual, block)


@kernel(inline=True)
def _members(
    mapping: KernelMapping, weights: MarginWeights, dual: Dual, block: int, remade: bool
) -> tuple[int, int]:
    """Choose the stretch of an item's ratings that form its block, and their budget."""
    raters, item = mapping.kernels.ratings.by_item, as_index(dual.items.rows[block])
    (first, last), target = span(raters, item), weights.target
    dual.budget[block] = weights.budget
    if remade:
        waiting = 0
        for at in range(first, last):
            waiting += math.isnan(target[raters.slot[at]])
        if 2 * waiting > last - first:  # the old targets are then no guide to their share
            for at in range(first, last):
                target[raters.slot[at]] = np.nan
    elif not holds(mapping.centring.items.due, item):  # so it has only gained ratings, at its end
        old = last
        while old > first and math.isnan(target[raters.slot[old - 1]]):
            old -= 1
        if old - _SHARERS > first:
            first, dual.budget[block] = old - _SHARERS, 0
            for at in range(first, old):
                dual.budget[block] += mapping.alpha[raters.slot[at]]
    return first, last


@kernel(inline=True)
def _subtract_fixed(mapping: KernelMapping, work: KernelScratch, dual: Dual, block: int) -> None:
    """Take from `linear` what the α that stay fixed contribute."""
    kernels, lists, found = mapping.kernels, mapping.kernels.ratings.by_user, -1
    item, cosines = as_index(dual.items.rows[block]), work.cosines.by_item
    for variable in dual.members[dual.bounds[block] : dual.bounds[block + 1]]:
        group = dual.group[variable]
        if group == HELD:
            continue
        user = as_index(dual.users.rows[group])
        if lists.count[user] > dual.edges[group + 1] - dual.edges[group]:
            if found < 0:
                found = spread_mutual(kernels, item, work.cosines)
            first, last = within_reach(lists, user, as_index(dual.slot[variable]), REACH)
            size = lay_history(mapping, work, user, first, last)
            residual, others = dual.residual[variable], work.item[:size]
            couple(kernels, cosines, item, residual, others, work.residual, work.row)
            dual.linear[variable] -= weighted_sum(work.alpha[:size], work.row)
    clear(work.cosines, found)


@kernel()
def keep_solution(packed: Packed) -> None:
    dual, alpha, weights = unpacked(packed)
    for variable in range(dual.bounds[dual.items.size[0]]):
        slot = dual.slot[variable]
        alpha[slot], weights.target[slot] = dual.alpha[variable], dual.target[variable]
        weights.totals[TOTAL] += dual.alpha[variable]
