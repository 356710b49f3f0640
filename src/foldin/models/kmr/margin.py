"""KMR: the weights that maximise the margin, and Algorithm 1, which updates them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from foldin.models.kmr import solvers
from foldin.models.kmr.dual import Dual, MarginWeights, keep_solution, mark_changes, pose
from foldin.models.kmr.kernels import KernelScratch
from foldin.models.kmr.state import KernelModel, KernelParts, KernelState, column, published
from foldin.models.matrix import RowSet, bound
from foldin.models.settings import Span, setting
from foldin.numerics.arrays import F64, I32, Array, Arrays, grown

# Three sweeps all but reach the optimum on MovieLens. The paper takes 400 steps.
_ITERATIONS = {"block": 3, "conditional-gradient": 400}


@dataclass(frozen=True, kw_only=True)
class KMR(KernelModel):
    """Kernel mapping: a user's residual for an item is the likeliest among those of items near it.

        r_ui ≈ mean + b_u + b_i + argmax over e of Σ_j α_ju K(i, j) R(e, e_ju)

    The sum is over the items j that u rated, with residuals e_ju. K is a Gaussian kernel between
    items, and R one between residuals. α maximises Σα − ½ Σ α_iu α_ju K(i, j) R(e_iu, e_ju), with
    α ≥ 0 and Σ_u α_iu ≤ budget. A later rating solves again only the α that it touches.

    Parameters
    ----------
    basis
        Whether K compares items or users.
    prediction
        "mode" as above, or "mean" for the α·K-weighted mean of the residuals.
    gamma
        The higher, the more only close items count. None chooses it on held-out ratings.
    sigma
        The width of R, in standard deviations of the ratings.
    shrinkage
        An estimate that rests on n ratings is scaled by n / (n + shrinkage). None chooses it.
    descriptions
        The share of K that comes from details rather than ratings. None chooses it.
    centre
        "biases" uses regularised biases, and adds each user's drift. "means" is as published.
    neighbours
        The most neighbours that an item keeps.
    solver
        "block" coordinate ascent, or the paper's "conditional-gradient".
    iterations, update_iterations
        The solver's sweeps or steps, at a fit and at an update.
    update_start
        A new α starts at its "target" share of the budget, or at the "mean" that the paper prints.
    budget
        The paper's C.

    Examples
    --------
    >>> from foldin import KMR, Recommender
    >>> ratings = [(u, i, 5 if u % 2 == i % 2 else 1) for u in range(20) for i in range(10)]
    >>> rec = Recommender(KMR()).fit(ratings)
    >>> rec.rate("ann", 0, 5)
    >>> rec.predict("ann", 2) > rec.predict("ann", 1)
    True

    References
    ----------
    Ghazanfar, Szedmak and Prügel-Bennett. Incremental Kernel Mapping Algorithms for Scalable
    Recommender Systems. Algorithm 1.
    """

    name: ClassVar[str] = "kmr"

    solver: str = setting("block", tuple(_ITERATIONS))
    iterations: int | None = setting(None, Span(1, 1_000_000))
    update_iterations: int = setting(5, Span(1, 1_000_000))
    update_start: str = setting("target", ("target", "mean"))
    budget: float = setting(20.0, Span(1e-3, 1e6), search=Span(2.0, 500.0, log=True))

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The published method: plain means, the mode, and 400 conditional-gradient steps."""
        settings.setdefault("solver", "conditional-gradient")
        return cls(**published(settings))

    def _for_tuning(self) -> Self:
        return replace(self, solver="block", iterations=1)

    def _state(self, parts: KernelParts, arrays: Mapping[str, Array]) -> MarginState:
        return MarginState(self, parts, arrays)


class MarginState(KernelState):
    _model: KMR

    def __init__(self, model: KMR, parts: KernelParts, arrays: Mapping[str, Array]) -> None:
        target = column(arrays, "target", np.float32, parts.training.store.slots)
        self.weights = MarginWeights(target, column(arrays, "totals", np.float64, 3), model.budget)
        super().__init__(model, parts, arrays)

    def grow(self) -> None:
        super().grow()
        self.weights = self.weights._replace(target=grown(self.weights.target, len(self.alpha)))

    def arrays(self) -> Arrays:
        target = self.weights.target[: self.training.store.slots]
        return super().arrays() | {"target": target, "totals": self.weights.totals}

    def solve(self) -> None:
        shape, model = self.training.store.shape, self._model
        users, items = shape[::-1] if self.transposed else shape
        self.weights.totals[:] = 0, users, items
        dual = Dual.of(self.neighbours.ratings)._replace(items=RowSet.between(0, items))
        iterations = model.iterations or _ITERATIONS[model.solver]
        for step in self._steps(self.scratch.work, dual, dual.items, False, iterations):
            step()

    def sketch(self) -> None:
        log, slots = self.training.store.arrays, self.training.store.rating_slots()
        items = (log.user if self.transposed else log.item)[slots]
        self.alpha[slots] = self._even_share(self.neighbours.ratings.by_item.count)[items]

    def _visitor_weights(self, items: I32) -> F64:
        return self._even_share(self.neighbours.ratings.by_item.count[items] + 1)

    def _even_share(self, counts: Array) -> F64:
        return self._model.budget / np.maximum(counts, self._model.budget)

    def _weight_learners(self, work: KernelScratch) -> list[Callable[[], object]]:
        model, ratings, remade = self._model, self.neighbours.ratings, self.neighbours.update.stale
        dual = Dual.of(ratings)
        mark = bound(mark_changes, ratings, self.alpha, self.weights, remade, dual.items)
        at_targets = model.update_start == "target"
        return [mark, *self._steps(work, dual, remade, at_targets, model.update_iterations)]

    def _steps(
        self, work: KernelScratch, dual: Dual, remade: RowSet, at_targets: bool, iterations: int
    ) -> list[Callable[[], object]]:
        """The calls that solve for `dual.items`."""
        start = dual.target if at_targets else dual.alpha
        given = self.mapping.kernels, work, dual, start, iterations
        if self._model.solver == "block":
            solve = bound(solvers.block_ascent, *given)
        else:
            spare = np.empty((3, len(dual.alpha)), np.float32)
            solve = bound(solvers.conditional_gradient, *given, spare)
        return [
            bound(pose, self.mapping, work, self.weights, remade, dual),
            solve,
            bound(keep_solution, dual, self.alpha, self.weights),
        ]
