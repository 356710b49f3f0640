"""Some users' ratings, packed end to end as residuals with weights."""

from typing import NamedTuple

import numpy as np

from foldin.data.store import Events
from foldin.models.levels import Levels
from foldin.numerics.arrays import F32, I32, I64, Array
from foldin.numerics.jit import kernel


class Histories(NamedTuple):
    """History h lies at `edges[h] : edges[h + 1]`, oldest first."""

    edges: I64
    item: I32
    residual: F32
    weight: F32

    @classmethod
    def of(cls, ratings: Events, levels: Levels, alpha: F32, users: I32) -> "Histories":
        """The stored ratings of `users`, but for those of no weight."""
        size = ratings.by_user.count[users].sum()
        packed = cls(
            np.zeros(len(users) + 1, np.int64),
            np.empty(size, np.int32),
            np.empty(size, np.float32),
            np.empty(size, np.float32),
        )
        _pack(ratings, levels, alpha, users, packed)
        return packed

    @classmethod
    def given(cls, counts: Array, items: I32, residuals: Array, weights: Array) -> "Histories":
        edges = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
        return cls(edges, items.copy(), residuals.astype(np.float32), weights.astype(np.float32))


def residuals_of(ratings: Events, levels: Levels, slots: I64) -> F32:
    out = np.empty(len(slots), np.float32)
    _residuals(ratings, levels, slots, out)
    return out


@kernel(inline=True)
def _residual(levels: Levels, user: np.int32, item: np.int32, value: float) -> float:
    return (value - levels.mean) / levels.deviation - levels.users[user] - levels.items[item]  # type: ignore[no-any-return]


@kernel()
def _residuals(ratings: Events, levels: Levels, slots: I64, out: F32) -> None:
    for k, slot in enumerate(slots):
        out[k] = _residual(levels, ratings.user[slot], ratings.item[slot], ratings.value[slot])


@kernel()
def _pack(ratings: Events, levels: Levels, alpha: F32, users: I32, out: Histories) -> None:
    lists, filled = ratings.by_user, 0
    for number, user in enumerate(users):
        for at in range(lists.start[user], lists.start[user] + lists.count[user]):
            slot, item = lists.slot[at], lists.other[at]
            if alpha[slot] > 0:
                out.item[filled], out.weight[filled] = item, alpha[slot]
                out.residual[filled] = _residual(levels, user, item, ratings.value[slot])
                filled += 1
        out.edges[number + 1] = filled
