"""Predictions that are dot products: the form in which most models serve."""

from typing import NamedTuple

import numpy as np

from foldin.models.drift import Drift, mood_offset
from foldin.numerics.arrays import F32, F64, I32, grown, zeros
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import lane_starts, load, padded, splat, total
from foldin.numerics.threads import Workers, even_spans

_PAIRS_A_PIECE = 100_000  # about a millisecond, which pays for handing it to a thread


class Factors(NamedTuple):
    """prediction = mean + scale · users[u] · items[i] + the user's mood."""

    users: F32
    items: F32
    mean: float
    scale: float
    drift: Drift

    @classmethod
    def blank(cls, users: int, items: int, width: int, mean: float) -> Factors:
        """Zero vectors of at least `width` values, and no moods."""
        return cls(
            zeros((users, padded(width)), np.float32),
            zeros((items, padded(width)), np.float32),
            float(mean),
            1.0,
            Drift.blank(),
        )

    def grown(self, users: int, items: int, new_user: F32, new_item: F32) -> Factors:
        """With more rows, which hold the vector of an unknown user or of an unknown item."""
        return self._replace(
            users=grown(self.users, users, new_user), items=grown(self.items, items, new_item)
        )

    def predict(self, users: I32, items: I32, workers: Workers) -> F64:
        out = np.empty(len(users))
        workers.over(
            lambda a, b: predict_pairs(self, users[a:b], items[a:b], out[a:b]),
            even_spans(len(users), _PAIRS_A_PIECE),
        )
        return out


@kernel(inline=True)
def dot(left: F32, row: int, right: F32, other: int) -> float:
    sums = splat(0.0)
    for lane in lane_starts(left.shape[1]):
        sums += load(left, (row, lane)) * load(right, (other, lane))
    return total(sums)  # type: ignore[no-any-return]


@kernel(brief=True, inline=True)
def predict_pair(factors: Factors, user: int, item: int) -> float:
    product = dot(factors.users, user, factors.items, item)
    return factors.mean + factors.scale * product + mood_offset(factors.drift, user)


@kernel()
def predict_pairs(factors: Factors, users: I32, items: I32, out: F64) -> None:
    for k in range(len(users)):
        out[k] = predict_pair(factors, as_index(np.uint32(users[k])), as_index(np.uint32(items[k])))
