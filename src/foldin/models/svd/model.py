"""The folding-in model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from foldin.data.saved import checked
from foldin.models.centring import Centring
from foldin.models.factors import Factors
from foldin.models.holdout import HeldOutState, Holdout
from foldin.models.matrix import RatingLists, RatingMatrix, bound
from foldin.models.protocol import Model, Training, Visitor, contiguous
from foldin.models.settings import Span, setting
from foldin.models.svd import basis
from foldin.models.svd.basis import BIAS_COLUMNS, Projection
from foldin.numerics.arrays import F64, I32, Array, Arrays, prefixed, under
from foldin.numerics.jit import bind
from foldin.numerics.packing import pack

_MOST_RANK = 30  # with the two columns for the biases, that fills two vectors
_MOST_WEIGHT = 2.0  # a larger one that fits the held ratings is more often chance than not


@dataclass(frozen=True, kw_only=True)
class FoldInSVD(Model):
    """A truncated SVD of the filled rating matrix, with new users and items folded in.

        r_ui ≈ mean + b_u + b_i + weight · (U S Vᵀ)_ui

    A user's row t folds in as t V S⁻¹, and an item's column c as cᵀ U S⁻¹. The singular vectors
    stay as they are until the next fit.

    Parameters
    ----------
    rank
        How many singular vectors to keep. None chooses up to 30 on held-out ratings.
    centre
        "biases" decomposes the baseline's errors. "means" fills empty cells with the item's mean
        and subtracts the user's, as published.
    weight
        Scales the reconstruction, which empty cells pull towards zero. None chooses it.

    Examples
    --------
    >>> from foldin import FoldInSVD, Recommender
    >>> ratings = [(u, i, 5 if u % 2 == i % 2 else 1) for u in range(20) for i in range(10)]
    >>> rec = Recommender(FoldInSVD(rank=2)).fit(ratings)
    >>> rec.rate("ann", 0, 5)
    >>> rec.predict("ann", 2) > rec.predict("ann", 1)
    True

    References
    ----------
    Sarwar, Karypis, Konstan and Riedl. Incremental Singular Value Decomposition Algorithms for
    Highly Scalable Recommender Systems.
    """

    name: ClassVar[str] = "svd"
    layout: ClassVar[int] = 2

    rank: int | None = setting(None, Span(1, 1024), search=Span(2, 64, log=True))
    centre: str = setting("biases", ("biases", "means"))
    weight: float | None = setting(None, Span(0.0, 10.0))

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The published method: fill with item means, subtract user means, and keep 14 vectors."""
        return replace(cls(rank=14, centre="means", weight=1.0), **settings)

    def fit(self, training: Training) -> FoldInState:
        return self._fit(training, *self._tune(Holdout.of(training)))

    def restore(self, training: Training, arrays: Mapping[str, Array]) -> FoldInState:
        store = training.store
        centring = Centring.restore(store, under("centring", arrays), self.centre == "means")
        for_users = Projection.restore(under("for_users", arrays))
        width = for_users.fill.shape[1]
        for_items = Projection.restore(under("for_items", arrays), width)
        noise = float(checked(arrays, "noise", np.float64, 1)[0])
        state = FoldInState(training, centring, (for_users, for_items), noise)
        for name, rows in zip(("users", "items"), store.shape, strict=True):
            getattr(state.factors, name)[:rows] = checked(arrays, name, np.float32, rows, width)
        return state

    def _fit(self, training: Training, rank: int, weight: float, noise: float) -> FoldInState:
        centring = Centring.fit(training.store, self.centre == "means")
        projections = basis.fit_projections(training, centring, rank, weight)
        state = FoldInState(training, centring, projections, noise * centring.deviation)
        sides = state.centring.users, state.centring.items
        for rows, size in zip(sides, training.store.shape, strict=True):
            rows.due.rows[:size], rows.due.size[0] = np.arange(size), size
        bound(basis.fold_due, *state.parts())()
        return state

    def _tune(self, held: Holdout) -> tuple[int, float, float]:
        """The rank, weight and noise. One SVD serves for all ranks: each is a prefix of it."""
        most = self.rank or _MOST_RANK
        trial = self._fit(held.rest, most, 1.0, 1.0)
        terms = trial.factors.users[held.users].astype(np.float64) * trial.factors.items[held.items]
        residuals = trial.centring.standardised(held.values) - terms[:, :BIAS_COLUMNS].sum(axis=1)
        fitted = np.cumsum(terms[:, BIAS_COLUMNS : BIAS_COLUMNS + most], axis=1)
        weights = (residuals @ fitted / ((fitted**2).sum(axis=0) + 1)).clip(0, _MOST_WEIGHT)
        if self.weight is not None:
            weights[:] = self.weight
        errors = residuals[:, None] - fitted * weights
        rank = self.rank or int(np.argmin((errors**2).sum(axis=0))) + 1
        return rank, float(weights[rank - 1]), held.noise(errors[:, rank - 1])


class FoldInState(HeldOutState):
    factors: Factors

    def __init__(
        self,
        training: Training,
        centring: Centring,
        projections: tuple[Projection, Projection],
        noise: float,
    ) -> None:
        self.training, self.centring, self._projections = training, centring, projections
        self.mean, self.noise = centring.mean, noise
        blank = Factors.blank(0, 0, projections[0].fill.shape[1], self.mean)
        self.factors = blank._replace(scale=centring.deviation)
        self.grow()

    def grow(self) -> None:
        store, (for_users, for_items) = self.training.store, self._projections
        self.centring = self.centring.grown(store)
        self.factors = self.factors.grown(*store.capacity[:2], for_users.fill[0], for_items.fill[0])
        self.__dict__.pop("_fold_visitor", None)

    def learner(self) -> Callable[[], object]:
        return bound(basis.learn, *self.parts())

    def parts(self) -> tuple[Any, ...]:
        """What `basis.learn` and `basis.fold_due` unpack."""
        factors = self.factors.users, self.factors.items
        return self.centring, RatingMatrix.of(self.training.store), self._projections, factors

    def erase(self, users: I32, items: I32) -> None:
        for onto, rows in zip(self._projections, (items, users), strict=True):
            rows = rows[rows < len(onto.bias)]
            onto.vectors[rows] = onto.bias[rows] = 0

    def predict(self, users: I32, items: I32) -> F64:
        return self.factors.predict(users, items, self.training.workers)

    def visit(self, items: I32, values: F64) -> Visitor:
        vectors, mean = self.factors.items, np.float64(self.mean)
        vector = np.empty(vectors.shape[1], np.float32)
        self._fold_visitor(*contiguous(items, values), vector)
        return lambda targets: vectors.take(targets, 0).dot(vector) + mean

    @cached_property
    def _fold_visitor(self) -> Callable[..., None]:
        hers = RatingLists.single(np.zeros(len(self.factors.items), np.int32))
        packed = pack(self._projections[0], self.centring, hers)
        return bind(basis.fold_visitor, packed, then=(*contiguous(), np.zeros(0, np.float32)))

    def arrays(self) -> Arrays:
        store = self.training.store
        return {
            **prefixed("centring", self.centring.arrays(store)),
            **prefixed("for_users", self._projections[0].arrays()),
            **prefixed("for_items", self._projections[1].arrays()),
            "users": self.factors.users[: store.shape[0]],
            "items": self.factors.items[: store.shape[1]],
            "noise": np.array([self.noise]),
        }
