"""The folding-in model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from foldin.data.saved import checked
from foldin.data.store import Index
from foldin.models.factors import Factors
from foldin.models.holdout import Holdout, doubt
from foldin.models.levels import Levels
from foldin.models.protocol import Model, State, Training, Visitor
from foldin.models.settings import Span, setting
from foldin.models.svd.basis import Basis, fit_bases, fold
from foldin.numerics.arrays import F32, F64, I32, Array, Arrays, prefixed, under

_RANKS = Span(1, 1024)
_MOST_RANK = 30  # with the two columns for the levels, that fills two vectors


@dataclass(frozen=True, kw_only=True)
class FoldInSVD(Model):
    """r ≈ levels + weight · (U S Vᵀ)_ui, from the largest singular vectors of the filled matrix.

    A user's row t folds in as t V S⁻¹, and an item's column c as cᵀ U S⁻¹.
    """

    name: ClassVar[str] = "svd"

    rank: int | None = setting(None, _RANKS, search=Span(2, 64, log=True))
    centre: str = setting("biases", ("biases", "means"))
    weight: float | None = setting(None, Span(0.0, 10.0))

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The published method: fill with item means, subtract user means, and keep 14 vectors."""
        return replace(cls(rank=14, centre="means", weight=1.0), **settings)

    def fit(self, training: Training) -> "FoldInState":
        return self._fit(training, *self._tune(Holdout.of(training)))

    def restore(self, training: Training, arrays: Mapping[str, Array]) -> "FoldInState":
        levels = Levels.restore(training.store, under("levels", arrays), self.centre == "means")
        rank = int(checked(arrays, "rank", np.int64, 1, within=(1, _RANKS.high + 1))[0])
        weight, noise = checked(arrays, "tuned", np.float64, 2).tolist()
        bases = (
            Basis.restore(under("user_basis", arrays), rank),
            Basis.restore(under("item_basis", arrays), rank),
        )
        state = FoldInState(training, levels, bases, rank, weight, noise)
        for name, rows in zip(("users", "items"), training.store.shape, strict=True):
            table = getattr(state.factors, name)
            table[:rows] = checked(arrays, name, np.float32, rows, table.shape[1])
        return state

    def _fit(self, training: Training, rank: int, weight: float, noise: float) -> "FoldInState":
        levels = Levels.fit(training.store, self.centre == "means")
        state = FoldInState(
            training, levels, fit_bases(training, levels, rank), rank, weight, noise
        )
        state.fold_in(*(np.arange(rows, dtype=np.int32) for rows in training.store.shape))
        return state

    def _tune(self, held: Holdout) -> tuple[int, float, float]:
        """The rank, weight and noise. One SVD serves for all ranks: each is a prefix of it."""
        most = self.rank or _MOST_RANK
        trial = self._fit(held.rest, most, 1.0, 1.0)
        terms = trial.factors.users[held.users].astype(np.float64) * trial.factors.items[held.items]
        terms /= trial.levels.deviation
        residuals = trial.levels.standardised(held.values) - terms[:, most:].sum(axis=1)
        fitted = np.cumsum(terms[:, :most], axis=1)
        weights = (residuals @ fitted / ((fitted**2).sum(axis=0) + 1)).clip(0, 2)
        if self.weight is not None:
            weights[:] = self.weight
        errors = residuals[:, None] - fitted * weights
        rank = self.rank or int(np.argmin((errors**2).sum(axis=0))) + 1
        return rank, float(weights[rank - 1]), held.noise(errors[:, rank - 1])


class FoldInState(State):
    """A user's factors are (weight · U S, level, 1), and an item's are (V, 1, level)."""

    factors: Factors

    def __init__(
        self,
        training: Training,
        levels: Levels,
        bases: tuple[Basis, Basis],
        rank: int,
        weight: float,
        noise: float,
    ) -> None:
        self._training, self.levels, (self._user_basis, self._item_basis) = training, levels, bases
        self.rank, self.weight, self._noise = rank, weight, noise
        self.mean, self.noise = levels.mean, noise * levels.deviation
        self.factors = Factors.blank(0, 0, rank + 2, self.mean)
        self.grow()

    def grow(self) -> None:
        users, items, _ = self._training.store.capacity
        self.levels = self.levels.grown(self._training.store)
        stranger = self._user_factors(self._item_basis.fill[:1], np.zeros(1))
        novelty = self._item_factors(self._user_basis.fill[:1], np.zeros(1))
        self.factors = self.factors.grown(users, items, stranger, novelty)

    def learn(self) -> None:
        store = self._training.store
        users, items = np.unique(store.changes["user"]), np.unique(store.changes["item"])
        self.levels.learn(store.arrays, users, items)
        self.fold_in(users, items)

    def fold_in(self, users: I32, items: I32) -> None:
        """Project these rows' stored ratings onto the basis."""
        ratings, levels = self._training.store.arrays, self.levels
        folded = self._folded(self._item_basis, ratings.by_user, levels.users, users)
        self.factors.users[users] = self._user_factors(folded, levels.users[users])
        folded = self._folded(self._user_basis, ratings.by_item, levels.items, items)
        self.factors.items[items] = self._item_factors(folded, levels.items[items])

    def erase(self, users: I32, items: I32) -> None:
        for basis, rows in ((self._user_basis, users), (self._item_basis, items)):
            rows = rows[rows < len(basis.level)]
            basis.vectors[rows] = basis.level[rows] = 0

    def predict(self, users: I32, items: I32) -> F64:
        return self.factors.predict(users, items, self._training.workers)

    def variance(self, users: I32, items: I32) -> F64:
        return self.noise**2 * doubt(self._training.store, users, items)

    def visit(self, items: I32, values: F64) -> Visitor:
        level = self.levels.of_visitor(items, values)
        folded = self._item_basis.fold_given(items, self.levels.standardised(values), level)
        vector = self._user_factors(folded[None], np.array([level]))[0].astype(np.float64)
        return lambda targets: self.mean + self.factors.items[targets] @ vector

    def arrays(self) -> Arrays:
        store = self._training.store
        return {
            **prefixed("levels", self.levels.arrays(store)),
            **prefixed("user_basis", self._user_basis.arrays()),
            **prefixed("item_basis", self._item_basis.arrays()),
            "users": self.factors.users[: store.shape[0]],
            "items": self.factors.items[: store.shape[1]],
            "rank": np.array([self.rank], np.int64),
            "tuned": np.array([self.weight, self._noise]),
        }

    def _folded(self, basis: Basis, lists: Index, own: F64, rows: I32) -> F32:
        out = np.empty((len(rows), basis.vectors.shape[1]), np.float32)
        fold(basis, lists, self._training.store.arrays.value, self.levels, own, rows, out)
        return out

    def _user_factors(self, folded: Array, level: F64) -> F32:
        return self._factors(folded * self.weight, level, 1.0) * np.float32(self.levels.deviation)

    def _item_factors(self, folded: F32, level: F64) -> F32:
        # By means, an item's level is part of the matrix, and so already in its vector.
        return self._factors(folded, 1.0, 0.0 if self.levels.plain else level)

    def _factors(self, folded: Array, *last: F64 | float) -> F32:
        rows = np.zeros((len(folded), self.factors.users.shape[1]), np.float32)
        rows[:, : self.rank] = folded[:, : self.rank]
        rows[:, self.rank], rows[:, self.rank + 1] = last
        return rows
