"""PerceptronKMR: Algorithm 2, which finds the weights one rating at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from foldin.data.store import RATING_KIND
from foldin.models.kmr.kernels import KernelScratch
from foldin.models.kmr.perceptron_loops import FORGOTTEN, Backlog, Perceptron, note_changes, take
from foldin.models.kmr.state import KernelModel, KernelParts, KernelState, column, published
from foldin.models.matrix import RowSet, bound
from foldin.models.settings import Span, setting
from foldin.numerics.arrays import I32, I64, Array, Arrays, grown
from foldin.numerics.threads import spans

_RATINGS_A_PIECE = 10_000  # some milliseconds, which pays for handing them to a thread


@dataclass(frozen=True, kw_only=True)
class PerceptronKMR(KernelModel):
    """Predicts as `KMR` does, with weights that follow each user's latest ratings.

    With g_j = K(i, j) R(e_iu, e_ju), a new rating of item i for which Σ_j α_ju g_j < 1 sets

        α_ju ← (β c_u α_ju + step · g_j) / (1 + β c_u)        c_u ← 1 + β c_u

    A changed or deleted rating takes its user through these steps again from the start.

    Parameters
    ----------
    beta
        About the last 1 / (1 − beta) ratings count, so a smaller one follows a new taste faster.
    step
        The size of an update.
    basis, prediction, gamma, sigma, shrinkage, descriptions, centre, neighbours
        As in `KMR`.

    Examples
    --------
    >>> from foldin import PerceptronKMR, Recommender
    >>> ratings = [(u, i, 5 if u % 2 == i % 2 else 1) for u in range(20) for i in range(10)]
    >>> rec = Recommender(PerceptronKMR(beta=0.9)).fit(ratings)
    >>> rec.rate("ann", 0, 5)
    >>> rec.predict("ann", 2) > rec.predict("ann", 1)
    True

    References
    ----------
    Ghazanfar, Szedmak and Prügel-Bennett. Incremental Kernel Mapping Algorithms for Scalable
    Recommender Systems. Algorithm 2.
    """

    name: ClassVar[str] = "perceptron"

    beta: float = setting(0.99, Span(0.0, 1.0), search=Span(0.8, 1.0))
    step: float = setting(1.0, Span(1e-3, 1e3))

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The published method: plain means, the mode, and no shrinkage. It leaves β open."""
        settings.setdefault("beta", 0.999)
        return cls(**published(settings))

    def _state(self, parts: KernelParts, arrays: Mapping[str, Array]) -> PerceptronState:
        return PerceptronState(self, parts, arrays)


class PerceptronState(KernelState):
    _mood_reach = 192  # older weights have mostly faded, and this halves the time of that step

    def __init__(
        self, model: PerceptronKMR, parts: KernelParts, arrays: Mapping[str, Array]
    ) -> None:
        store = parts.training.store
        self._side = int(model.basis == "user")
        counter = column(arrays, "counter", np.float64, store.shape[self._side])
        arrival = column(arrays, "arrival", np.uint32, store.slots)
        self.perceptron = Perceptron(counter, arrival, model.beta, model.step)
        super().__init__(model, parts, arrays)

    def grow(self) -> None:
        super().grow()
        counter = grown(self.perceptron.counter, self.training.store.capacity[self._side], 1.0)
        arrival = grown(self.perceptron.arrival, len(self.alpha))
        self.perceptron = self.perceptron._replace(counter=counter, arrival=arrival)

    def arrays(self) -> Arrays:
        store = self.training.store
        return super().arrays() | {
            "counter": self.perceptron.counter[: store.shape[self._side]],
            "arrival": self.perceptron.arrival[: store.slots],
        }

    def solve(self) -> None:
        slots, ratings = self._in_order(), self.neighbours.ratings
        self.perceptron.arrival[slots] = np.arange(len(slots))
        counts = ratings.by_user.count[: self.training.store.shape[self._side]]

        def piece(first: int, last: int) -> None:
            backlog = Backlog.of(ratings, RowSet.between(first, last))
            bound(take, self.mapping, self.scratch.work, self.perceptron, backlog)()

        self.training.workers.over(piece, spans(counts, _RATINGS_A_PIECE))

    def sketch(self) -> None:
        slots, log = self._in_order(), self.training.store.arrays
        slots = slots[(log.item if self.transposed else log.user)[slots].argsort(kind="stable")]
        counts = self.neighbours.ratings.by_user.count
        ages = np.repeat(np.cumsum(counts) - 1, counts) - np.arange(len(slots))
        weights = self.perceptron.beta**ages
        self.alpha[slots] = np.where(weights < FORGOTTEN, 0, weights)

    def _visitor_weights(self, items: I32) -> float:
        return 1.0  # a visitor's ratings are all of one moment

    def _in_order(self) -> I64:
        """The ratings' slots in the order of the log, where ties keep the order given."""
        slots = self.training.store.order(seed=None)
        return slots.compress(self.training.store.arrays.kind[slots] == RATING_KIND)

    def _weight_learners(self, work: KernelScratch) -> list[Callable[[], object]]:
        ratings = self.neighbours.ratings
        backlog = Backlog.of(ratings, RowSet.empty(len(ratings.by_user.count)))
        return [
            bound(note_changes, ratings, self.alpha, self.perceptron, backlog),
            bound(take, self.mapping, work, self.perceptron, backlog),
        ]
