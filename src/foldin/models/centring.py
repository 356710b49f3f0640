"""The user and item biases that the papers' models measure their residuals from."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foldin.data.saved import checked
from foldin.data.store import Store
from foldin.models.baseline import Baseline
from foldin.models.baseline.biases import best_biases, fit_biases, mean_and_deviation
from foldin.models.matrix import RatingMatrix, RowSet, include, span
from foldin.numerics.arrays import F64, I32, Array, Arrays, Mask, grown
from foldin.numerics.jit import as_index, kernel

FARTHEST = 1e6  # deviations at which a rating is capped, so that float32 can hold its square
_PENALTIES = Baseline().penalties
_FIT_SWEEPS = 10  # as many as `Baseline` takes
_LEARN_SWEEPS = 2  # a deleted rating's user and item pull on each other, but only weakly
# A row is solved again each time it has grown by 1/64 to 1/32: about 50 reads for each rating.
_SOLVES_A_DOUBLING = 64


class RowBiases(NamedTuple):
    """One side's biases, in deviations of the ratings."""

    bias: F64
    seen: I32  # the ratings learned; the store is ahead of it in the middle of a batch
    due: RowSet  # the rows that the last write solved again, or changed a rating of
    stale: Mask  # those of them that are still to be solved
    penalty: float

    @classmethod
    def of(cls, bias: F64, count: I32, penalty: float) -> RowBiases:
        rows = len(count)
        return cls(
            grown(bias, rows), count.copy(), RowSet.empty(rows), np.zeros(rows, bool), penalty
        )

    def grown(self, rows: int) -> RowBiases:
        return self.of(self.bias, grown(self.seen, rows), self.penalty)


class Centring(NamedTuple):
    """rating ≈ mean + deviation · (users.bias[u] + items.bias[i]).

    The biases are the baseline's regularised ones or, if `plain`, each row's own mean rating.
    """

    users: RowBiases
    items: RowBiases
    mean: float
    deviation: float
    plain: int  # 0 or 1, since `pack` takes no bool

    @classmethod
    def fit(cls, store: Store, plain: bool) -> Centring:
        mean, deviation = mean_and_deviation(store)
        by_user = store.by_user(store.arrays.value, mean, 1 / deviation)
        by_item = store.by_item(store.arrays.value, mean, 1 / deviation)
        if plain:
            users = best_biases(by_user, np.zeros(store.shape[1]), 0.0)
            items = best_biases(by_item, np.zeros(store.shape[0]), 0.0)
        else:
            users, items = fit_biases(by_user, by_item, _PENALTIES, _FIT_SWEEPS)
        arrays = {"users": users, "items": items, "moments": np.array([mean, deviation])}
        return cls.restore(store, arrays, plain)

    @classmethod
    def restore(cls, store: Store, arrays: Mapping[str, Array], plain: bool) -> Centring:
        counts = store.arrays.by_user.count, store.arrays.by_item.count
        users, items = (
            RowBiases.of(checked(arrays, name, np.float64, rows), count, 0.0 if plain else penalty)
            for name, rows, count, penalty in zip(
                ("users", "items"), store.shape, counts, _PENALTIES, strict=True
            )
        )
        mean, deviation = checked(arrays, "moments", np.float64, 2).tolist()
        return cls(users, items, mean, deviation, int(plain))

    def arrays(self, store: Store) -> Arrays:
        return {
            "users": self.users.bias[: store.shape[0]],
            "items": self.items.bias[: store.shape[1]],
            "moments": np.array([self.mean, self.deviation]),
        }

    def grown(self, store: Store) -> Centring:
        users, items, _ = store.capacity
        return self._replace(users=self.users.grown(users), items=self.items.grown(items))

    def transposed(self) -> Centring:
        return self._replace(users=self.items, items=self.users)

    def standardised(self, values: F64) -> F64:
        return np.minimum(np.maximum((values - self.mean) / self.deviation, -FARTHEST), FARTHEST)

    def residuals(self, users: I32, items: I32, values: F64) -> F64:
        return self.standardised(values) - self.users.bias[users] - self.items.bias[items]


@kernel(inline=True)
def standardised(centring: Centring, value: float) -> float:
    return min(max((value - centring.mean) * (1 / centring.deviation), -FARTHEST), FARTHEST)


@kernel(inline=True)
def residual_of(centring: Centring, user: int, item: int, value: float) -> float:
    biases: float = centring.users.bias[user] + centring.items.bias[item]
    return standardised(centring, value) - biases


@kernel()
def visitor_bias(centring: Centring, items: I32, values: F64) -> float:
    total = 0.0
    for k in range(len(items)):
        total += standardised(centring, values[k])
        total -= 0.0 if centring.plain else centring.items.bias[items[k]]
    return total / max(len(items) + centring.users.penalty, 1.0)


@kernel(inline=True)
def begin_write(centring: Centring) -> None:
    """Call this, then `step_biases` for each change, and then `solve_due_biases`."""
    centring.users.due.size[0] = centring.items.due.size[0] = 0


@kernel(inline=True)
def step_biases(centring: Centring, user: int, item: int, old: float, new: float) -> None:
    """A new rating moves two running means. So does a change, which changing back thus undoes.

    A deletion makes its rows due for solving.
    """
    error = residual_of(centring, user, item, new)
    for side, row in ((centring.users, user), (centring.items, item)):
        if math.isnan(old):
            side.seen[row] = count = side.seen[row] + 1
            gap = standardised(centring, new) - side.bias[row] if centring.plain else error
            side.bias[row] += gap / (count + side.penalty)
            if count >= _SOLVES_A_DOUBLING * (count & -count):
                continue
            side.stale[row] = True
        elif math.isnan(new):
            side.seen[row] -= 1
            side.stale[row] = True
        else:
            change = standardised(centring, new) - standardised(centring, old)
            side.bias[row] += change / (side.seen[row] + side.penalty)
        include(side.due, row)


@kernel()
def solve_due_biases(centring: Centring, ratings: RatingMatrix) -> None:
    """Solve the stale rows from their stored ratings, which makes a deletion an exact undo."""
    for left in range(0 if centring.plain else _LEARN_SWEEPS - 1, -1, -1):
        for side, lists, partners in (
            (centring.items, ratings.by_item, centring.users.bias),
            (centring.users, ratings.by_user, centring.items.bias),
        ):
            for row in side.due.rows[: side.due.size[0]]:
                if not side.stale[row]:
                    continue
                side.stale[row] = left > 0
                first, last = span(lists, as_index(row))
                total = explained = 0.0
                for at in range(first, last):
                    total += standardised(centring, ratings.value[lists.slot[at]])
                    explained += partners[np.uint32(lists.other[at])]
                total -= 0.0 if centring.plain else explained
                side.bias[row] = total / max(last - first + side.penalty, 1.0)
