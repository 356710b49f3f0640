"""Predictions that are dot products: the form in which most models serve."""

from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F32, F64, I32, grown, zeros
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import lane_starts, load, padded, splat, total
from foldin.numerics.threads import Workers, even_spans

# Places in `Factors.terms`, and the columns of `Factors.mood`.
MEAN, MOOD_WEIGHT = range(2)
LEVEL, SINCE = range(2)

MOOD_SECONDS = 3600.0  # a mood counts half after this long
_PAIRS_A_PIECE = 100_000


class Factors(NamedTuple):
    """prediction = mean + users[u] · items[i] + weight · the user's fading mood."""

    users: F32
    items: F32
    mood: F64  # for each user, a running mean of recent errors and its time; or no rows at all
    terms: F64
    clock: F64  # the store's

    @classmethod
    def blank(cls, users: int, items: int, width: int, mean: float) -> "Factors":
        """Zero vectors of at least `width` values, and no moods."""
        return cls(
            zeros((users, padded(width)), np.float32),
            zeros((items, padded(width)), np.float32),
            np.zeros((0, 2)),
            np.array([mean, 0.0]),
            np.zeros(1),
        )

    def grown(self, users: int, items: int, stranger: F32, novelty: F32) -> "Factors":
        """With more rows, which hold the vector of an unknown user or of an unknown item."""
        return self._replace(
            users=grown(self.users, users, stranger), items=grown(self.items, items, novelty)
        )

    def predict(self, users: I32, items: I32, workers: Workers) -> F64:
        out = np.empty(len(users))
        workers.over(
            lambda a, b: _predict_pairs(self, users[a:b], items[a:b], out[a:b]),
            even_spans(len(users), _PAIRS_A_PIECE),
        )
        return out


@kernel(inline=True)
def dot(left: F32, row: int, right: F32, other: int) -> float:
    sums = splat(0.0)
    for lane in lane_starts(left.shape[1]):
        sums += load(left, (row, lane)) * load(right, (other, lane))
    return total(sums)  # type: ignore[no-any-return]


@kernel(inline=True)
def faded(level: float, elapsed: float) -> float:
    return level * MOOD_SECONDS / (MOOD_SECONDS + abs(elapsed))


@kernel(inline=True)
def user_offset(factors: Factors, user: int) -> float:
    """All of a prediction but the dot product."""
    offset: float = factors.terms[MEAN]
    if factors.terms[MOOD_WEIGHT] != 0:  # asking who has a mood would cost more than it saves
        elapsed = factors.clock[0] - factors.mood[user, SINCE]
        offset += factors.terms[MOOD_WEIGHT] * faded(factors.mood[user, LEVEL], elapsed)
    return offset


@kernel(brief=True, inline=True)
def predict_pair(factors: Factors, user: int, item: int) -> float:
    return user_offset(factors, user) + dot(factors.users, user, factors.items, item)


@kernel()
def _predict_pairs(factors: Factors, users: I32, items: I32, out: F64) -> None:
    for k in range(len(users)):
        out[k] = predict_pair(factors, as_index(np.uint32(users[k])), as_index(np.uint32(items[k])))
