"""PerceptronKMR: Algorithm 2, which finds the weights one rating at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from foldin.models.kmr.histories import Histories, residuals_of
from foldin.models.kmr.kernels import Kernels, clear, couple, spread, weighted_sum
from foldin.models.kmr.sides import REACH, Changes, slots_of
from foldin.models.kmr.solvers import Scratch
from foldin.models.kmr.state import Ground, KernelModel, KernelState, column, published
from foldin.models.kmr.tuning import Tuned
from foldin.models.settings import Span, setting
from foldin.numerics.arrays import F32, F64, I32, I64, Array, Arrays, grown
from foldin.numerics.jit import kernel
from foldin.numerics.threads import spans

_RATINGS_A_PIECE = 10_000
_FORGOTTEN = 1e-9  # a weight that fades below this is zero, before it becomes a slow denormal


@dataclass(frozen=True, kw_only=True)
class PerceptronKMR(KernelModel):
    """Predicts as `KMR` does. With g_j = K(i, j) R(e_iu, e_ju), a rating with Σ α_ju g_j < 1 sets

    α_ju ← (β b_u α_ju + step · g_j) / (1 + β b_u), and then b_u ← 1 + β b_u.
    """

    name: ClassVar[str] = "perceptron"

    beta: float = setting(0.99, Span(0.0, 1.0), search=Span(0.8, 1.0))
    step: float = setting(1.0, Span(1e-3, 1e3))

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The published method: plain means, the mode, and no shrinkage. It leaves β open."""
        settings.setdefault("beta", 0.999)
        return cls(**published(settings))

    def _state(
        self, ground: Ground, tuned: Tuned, arrays: Mapping[str, Array]
    ) -> "PerceptronState":
        return PerceptronState(self, ground, tuned, arrays)


class PerceptronState(KernelState):
    def __init__(
        self, model: PerceptronKMR, ground: Ground, tuned: Tuned, arrays: Mapping[str, Array]
    ) -> None:
        self._model = model
        self.counter: F64 = column(arrays, "counter", np.float64, ground.sides.shape[0])  # b_u
        super().__init__(model, ground, tuned, arrays)

    def grow(self) -> None:
        super().grow()
        self.counter = grown(self.counter, self.sides.capacity[0], 1.0)

    def arrays(self) -> Arrays:
        return super().arrays() | {"counter": self.counter[: self.sides.shape[0]]}

    def solve(self) -> None:
        users = np.arange(self.sides.shape[0], dtype=np.int32)
        self.alpha[:], self.counter[:] = 0, 1
        self._take(users, self._in_time_order(), np.zeros(len(users), np.int64))

    def sketch(self) -> None:
        counts = self.sides.ratings.by_user.count
        ages = np.repeat(np.cumsum(counts) - 1, counts) - np.arange(len(self._store))
        self.alpha[self._in_time_order()] = self._faded(ages)

    def _visitor_weights(self, items: I32) -> Array:
        return np.ones(len(items))  # a visitor's ratings are all of one moment

    def _faded(self, ages: Array) -> Array:
        weights = self._model.beta**ages
        return np.where(weights < _FORGOTTEN, 0, weights)

    def _in_time_order(self) -> I64:
        """All slots, by user. Ties and ratings with no time, which come last, keep their order."""
        ratings, slots = self.sides.ratings, self._store.slots
        return np.lexsort((ratings.time[:slots], ratings.user[:slots]))

    def _learn_weights(self, changes: Changes, items: I32, remade: I32) -> None:
        lists, users = self.sides.ratings.by_user, np.unique(changes.user)
        self.alpha[changes.slot] = 0
        self.counter[users[lists.count[users] == 0]] = 1
        rated = ~np.isnan(changes.new)
        users, arriving = np.unique(changes.user[rated], return_counts=True)
        slots, counts = slots_of(lists, users), lists.count[users]
        # A changed rating arrives anew, so it moves behind those that stay.
        place = 2 * np.repeat(np.arange(len(users)), counts) + np.isin(slots, changes.slot[rated])
        self._take(users, slots[np.argsort(place, kind="stable")], counts - arriving)

    def _take(self, users: I32, slots: I64, learned: I64) -> None:
        """Learn each user's `slots` in order, but for the first `learned` of them."""
        ratings, kernels, model = self.sides.ratings, self.kernels, self._model
        counts, counter = ratings.by_user.count[users], self.counter[users]
        residuals = residuals_of(ratings, self.sides.levels(self.levels), slots)
        past = Histories.given(counts, ratings.item[slots], residuals, self.alpha[slots])
        kept = np.ones(len(slots), np.float32)

        def piece(first: int, last: int) -> None:
            scratch = Scratch.of(self.sides.shape[1])
            rates = model.beta, model.step
            take_in_turn(kernels, past, learned, counter, first, last, rates, kept, scratch)

        self.sides.training.workers.over(piece, spans(counts - learned, _RATINGS_A_PIECE))
        self.alpha[slots], self.counter[users] = past.weight, counter


@kernel()
def take_in_turn(
    kernels: Kernels,
    past: Histories,
    learned: I64,
    counter: F64,
    first: int,
    last: int,
    rates: tuple[float, float],
    kept: F32,
    scratch: Scratch,
) -> None:
    """Run the perceptron over histories first to last. `kept`, by rating, is scratch of ones."""
    (beta, step), row = rates, scratch.row
    for history in range(first, last):
        start, end = past.edges[history], past.edges[history + 1]
        for at in range(start + learned[history], end):
            item, oldest = np.int64(past.item[at]), max(start, at - REACH)
            others, residuals = past.item[oldest:at], past.residual[oldest:at]
            spread(kernels.table, item, scratch.cosines)  # type: ignore[arg-type]
            couple(kernels, scratch.cosines, item, past.residual[at], others, residuals, row)  # type: ignore[arg-type]
            clear(kernels.table, item, scratch.cosines)  # type: ignore[arg-type]
            row[at - oldest] = 1
            alpha = past.weight[oldest : at + 1]
            if weighted_sum(alpha, row) < 1:
                counter[history] = 1 + beta * counter[history]
                keep = kept[at] = np.float32(1 - 1 / counter[history])
                gain = np.float32(step / counter[history])
                for k in range(len(alpha)):
                    alpha[k] = _unless_forgotten(keep * alpha[k] + gain * row[k])
        # Ratings out of reach only fade, so all of their fading is done here at once.
        fade = 1.0
        for at in range(end - REACH - 2, start - 1, -1):
            fade = _unless_forgotten(np.float32(fade * kept[at + REACH + 1]))  # type: ignore[assignment]
            past.weight[at] = _unless_forgotten(np.float32(past.weight[at] * fade))


@kernel(inline=True)
def _unless_forgotten(weight: np.float32) -> np.float32:
    return weight if weight >= np.float32(_FORGOTTEN) else np.float32(0)
