"""Prior features. Which items someone rated says much about their taste, whatever the ratings.

A row's features are [its pattern sum, scaled to about unit length; its level, log(1 + n) / 2;
a constant; its details]. The pattern sum adds one vector for each partner, so it is a running
sum. The vectors come from an SVD of the 0/1 matrix of who rated what.
"""

import math
from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F32, I32, Array, zeros
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import LANES, load, splat, store
from foldin.numerics.small import inner, set_scaled

PATTERN_RANK = 64  # as bytes, a vector fills one cache line
# Places among the features. Two stay empty, since `times` takes four at once.
LEVEL, CONSTANT, DETAILS = PATTERN_RANK, PATTERN_RANK + 1, PATTERN_RANK + 4
CONSTANT_VALUE = 3.0  # large, so that the ridge hardly shrinks the intercept

_SHRINKAGE = 5.0  # ratings, at which a pattern counts for half of its squared length
_STEPS = 127  # the most that a signed byte holds
_EMPTY = 1e-18  # a squared length that is only rounding


class Patterns(NamedTuple):
    """Each row's pattern vector, as `steps` · `unit`: a quarter of the size, and within 0.4%."""

    steps: Array
    unit: F32

    @classmethod
    def of(cls, vectors: F32) -> Patterns:
        patterns = cls(zeros(vectors.shape, np.int8), np.zeros(len(vectors), np.float32))
        _set_patterns(patterns, vectors)
        return patterns


@kernel(inline=True)
def add_pattern(patterns: Patterns, row: int, sums: F32) -> None:
    unit = splat(patterns.unit[row])
    for lane in range(0, PATTERN_RANK, LANES):
        store(sums, (lane,), load(sums, (lane,)) + unit * load(patterns.steps, (row, lane)))


@kernel()
def set_pattern(patterns: Patterns, row: int, vector: F32) -> None:
    largest = np.float32(0)
    for value in vector:
        largest = max(largest, abs(value))
    patterns.unit[row] = largest / _STEPS
    scale = np.float32(_STEPS / largest if largest > _EMPTY else 0)
    for k in range(len(vector)):
        patterns.steps[row, k] = np.rint(vector[k] * scale)


@kernel()
def _set_patterns(patterns: Patterns, vectors: F32) -> None:
    for row in range(len(vectors)):
        set_pattern(patterns, row, vectors[row])


def damping(count: Array) -> F32:
    """What rows and columns of the 0/1 matrix are scaled by, so that the busiest do not rule."""
    scale: F32 = ((count + 1.0) ** -0.5).astype(np.float32)
    return scale


@kernel(inline=True)
def pattern_scale(squared_length: float, count: int) -> float:
    """What a pattern sum is multiplied by. One made of few ratings counts for less."""
    share = count / (count + _SHRINKAGE)
    return math.sqrt(share / squared_length) if squared_length > _EMPTY else 0.0


@kernel()
def fold_pattern(sums: F32, count: int, inverse_values: F32, vector: F32) -> None:
    """The vector of a row that the SVD never saw: plain folding-in."""
    for lane in range(0, PATTERN_RANK, LANES):
        store(vector, (lane,), load(sums, (lane,)) * load(inverse_values, (lane,)))
    # No row of a singular vector is longer than 1. Newcomers feed each other, so hold them to it.
    length = math.sqrt(inner(vector, vector) / (count + 1))
    set_scaled(vector, 1 / ((count + 1) * max(length, 1.0)), vector)


def prior_features(sums: F32, count: I32, details: F32) -> F32:
    features = np.zeros((len(count), DETAILS + details.shape[1]), np.float32)
    _scale_patterns(sums, count, features)
    features[:, LEVEL] = np.log1p(count) / 2
    features[:, CONSTANT] = CONSTANT_VALUE
    features[:, DETAILS:] = details
    return features


@kernel()
def _scale_patterns(sums: F32, count: I32, features: F32) -> None:
    for row in range(len(count)):
        scale = pattern_scale(inner(sums[row], sums[row]), as_index(count[row]))
        set_scaled(sums[row], scale, features[row, :PATTERN_RANK])
