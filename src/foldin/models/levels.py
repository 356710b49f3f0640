"""How far each user and item lies from the mean: what a model's residuals are measured from."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foldin.data.saved import checked
from foldin.data.store import Events, Index, Store
from foldin.models.baseline import Baseline
from foldin.models.baseline.biases import best_biases, fit_biases, mean_and_deviation
from foldin.numerics.arrays import F64, I32, Array, Arrays, grown
from foldin.numerics.jit import kernel

_PENALTIES = Baseline().penalties
_FIT_SWEEPS, _LEARN_SWEEPS = 10, 2


class Levels(NamedTuple):
    """rating ≈ mean + deviation · (users[u] + items[i]).

    They are the baseline's regularised biases or, if `plain`, each row's own mean rating.
    """

    users: F64
    items: F64
    mean: float
    deviation: float
    plain: bool

    @classmethod
    def fit(cls, store: Store, plain: bool) -> "Levels":
        mean, deviation = mean_and_deviation(store)
        by_user = store.by_user(store.arrays.value, mean, 1 / deviation)
        by_item = store.by_item(store.arrays.value, mean, 1 / deviation)
        if plain:
            users = best_biases(by_user, np.zeros(store.shape[1]), 0.0)
            items = best_biases(by_item, np.zeros(store.shape[0]), 0.0)
        else:
            users, items = fit_biases(by_user, by_item, _PENALTIES, _FIT_SWEEPS)
        return cls(users, items, mean, deviation, plain).grown(store)

    @classmethod
    def restore(cls, store: Store, arrays: Mapping[str, Array], plain: bool) -> "Levels":
        users = checked(arrays, "users", np.float64, store.shape[0])
        items = checked(arrays, "items", np.float64, store.shape[1])
        mean, deviation = checked(arrays, "moments", np.float64, 2).tolist()
        return cls(users, items, mean, deviation, plain)

    def arrays(self, store: Store) -> Arrays:
        return {
            "users": self.users[: store.shape[0]],
            "items": self.items[: store.shape[1]],
            "moments": np.array([self.mean, self.deviation]),
        }

    def grown(self, store: Store) -> "Levels":
        users, items, _ = store.capacity
        return self._replace(users=grown(self.users, users), items=grown(self.items, items))

    def standardised(self, values: F64) -> F64:
        return (values - self.mean) / self.deviation

    def learn(self, ratings: Events, users: I32, items: I32) -> None:
        """Solve these rows again from their stored ratings."""
        for _ in range(1 if self.plain else _LEARN_SWEEPS):
            for lists, rows, own, others, penalty in (
                (ratings.by_item, items, self.items, self.users, _PENALTIES.item),
                (ratings.by_user, users, self.users, self.items, _PENALTIES.user),
            ):
                _solve(self, lists, ratings.value, rows, own, others, penalty)

    def of_visitor(self, items: I32, values: F64) -> float:
        offsets = self.standardised(values)
        if self.plain:
            return float(offsets.sum() / max(len(items), 1))
        return float((offsets - self.items[items]).sum() / (len(items) + _PENALTIES.user))


@kernel()
def _solve(
    levels: Levels, lists: Index, value: F64, rows: I32, own: F64, others: F64, penalty: float
) -> None:
    for row in rows:
        offsets = explained = 0.0
        for at in range(lists.start[row], lists.start[row] + lists.count[row]):
            offsets += value[lists.slot[at]] - levels.mean
            explained += others[np.uint32(lists.other[at])]
        if levels.plain:
            own[row] = offsets / levels.deviation / max(lists.count[row], 1)
        else:
            own[row] = (offsets / levels.deviation - explained) / (lists.count[row] + penalty)
