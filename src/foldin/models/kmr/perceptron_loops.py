"""The loops of the perceptron."""

import math
from typing import NamedTuple

import numpy as np

from foldin.data.store import CHANGES
from foldin.models.kmr.kernels import KernelScratch, couple, spread_mutual, weighted_sum
from foldin.models.kmr.mapping import KernelMapping, lay_residuals
from foldin.models.kmr.neighbour_loops import REACH, clear, sort
from foldin.models.matrix import RatingMatrix, RowSet, change_at, include, span
from foldin.numerics.arrays import F64, I32, I64, U32
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.packing import Packed, unpacked

FORGOTTEN = 1e-9
"""A weight that fades below this is zero, before it becomes a slow denormal."""


class Perceptron(NamedTuple):
    counter: F64  # by user
    arrival: U32  # by slot: the rating's place in the order of learning, which a change keeps
    beta: float
    step: float


class Backlog(NamedTuple):
    """Scratch: the users who have ratings to learn."""

    users: RowSet
    learned: I32  # by place in `users`: how many of her first ratings need no step
    keys: I64  # two rows, for `sort`
    counts: I32

    @classmethod
    def of(cls, ratings: RatingMatrix, users: RowSet) -> Backlog:
        keys = np.empty((2, len(ratings.by_item.count)), np.int64)
        return cls(users, np.zeros(len(users.rows), np.int32), keys, np.empty(257, np.int32))


@kernel()
def note_changes(packed: Packed) -> None:
    """A step cannot be taken back, so any change but a new rating starts its user afresh."""
    ratings, alpha, perceptron, backlog = unpacked(packed)
    backlog.users.size[0] = 0
    for number in range(ratings.tally[CHANGES]):
        user, _, slot, old, new = change_at(ratings, number)
        if include(backlog.users, user):
            backlog.learned[backlog.users.place[user]] = ratings.by_user.count[user]
        place = backlog.users.place[user]
        if math.isnan(old):
            backlog.learned[place] = max(backlog.learned[place] - 1, 0)
            perceptron.arrival[slot] = slot
        else:
            backlog.learned[place] = alpha[slot] = 0
            if math.isnan(new):
                perceptron.arrival[slot] = 0


@kernel()
def take(packed: Packed) -> None:
    mapping, work, perceptron, backlog = unpacked(packed)
    lists = mapping.kernels.ratings.by_user
    for place in range(backlog.users.size[0]):
        user, learned = as_index(backlog.users.rows[place]), as_index(backlog.learned[place])
        first, last = span(lists, user)
        size, order = last - first, backlog.keys[0, : last - first]
        for k in range(size):
            order[k] = k
        if not learned:
            perceptron.counter[user] = 1
            for k in range(size):
                order[k] += size * as_index(perceptron.arrival[lists.slot[first + k]])
            sort(order, backlog.keys[1], backlog.counts)
            for k in range(size):
                order[k] %= size
        for k in range(size):
            at = np.uint64(first + order[k])
            work.item[k], work.slot[k] = lists.other[at], lists.slot[at]
            work.alpha[k] = mapping.alpha[lists.slot[at]] if k < learned else 0
        lay_residuals(mapping, work, user, size)
        _take_steps(mapping, work, perceptron, user, learned, size)
        for k in range(size):
            mapping.alpha[work.slot[k]] = work.alpha[k]


@kernel(inline=True)
def _take_steps(
    mapping: KernelMapping,
    work: KernelScratch,
    perceptron: Perceptron,
    user: int,
    learned: int,
    size: int,
) -> None:
    """Take the steps of the ratings from `learned` on, in the history that is laid out."""
    kernels, counter, kept, row = mapping.kernels, perceptron.counter, work.weight, work.row
    for at in range(learned, size):
        item, oldest = as_index(work.item[at]), max(at - REACH, 0)
        others, residuals = work.item[oldest:at], work.residual[oldest:at]
        if at:
            found = spread_mutual(kernels, item, work.cosines)
            couple(kernels, work.cosines.by_item, item, work.residual[at], others, residuals, row)
            clear(work.cosines, found)
        row[at - oldest] = kept[at] = 1
        alpha = work.alpha[oldest : at + 1]
        if weighted_sum(alpha, row) < 1:
            counter[user] = 1 + perceptron.beta * counter[user]
            keep = kept[at] = np.float32(1 - 1 / counter[user])
            gain = np.float32(perceptron.step / counter[user])
            for k in range(len(alpha)):
                alpha[k] = _unless_forgotten(keep * alpha[k] + gain * row[k])
    # Ratings out of reach only fade, so all of their fading is done here at once.
    fade = np.float32(1)
    for at in range(size - REACH - 2, -1, -1):
        if at + REACH + 1 >= learned:
            fade = _unless_forgotten(fade * kept[at + REACH + 1])
        work.alpha[at] = _unless_forgotten(work.alpha[at] * fade)


@kernel(inline=True)
def _unless_forgotten(weight: np.float32) -> np.float32:
    return weight if weight >= np.float32(FORGOTTEN) else np.float32(0)
