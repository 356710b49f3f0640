"""KMR: the weights that maximise the margin, and Algorithm 1, which updates them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from foldin.models.kmr import solvers
from foldin.models.kmr.histories import Histories, residuals_of
from foldin.models.kmr.sides import Changes, by_user_then_slot, slots_of
from foldin.models.kmr.solvers import Dual, Scratch
from foldin.models.kmr.state import Ground, KernelModel, KernelState, column, published
from foldin.models.kmr.tuning import Tuned
from foldin.models.settings import Span, setting
from foldin.numerics.arrays import F32, I32, I64, Array, Arrays, Mask, grown

_ITERATIONS = {"block": 3, "conditional-gradient": 400}


@dataclass(frozen=True, kw_only=True)
class KMR(KernelModel):
    """r ≈ levels + argmax over e of Σ α_ju K(i, j) R(e, e_ju), over the items j that u rated.

    α maximises Σα − ½ Σ α_iu α_ju K(i, j) R(e_iu, e_ju), with α ≥ 0 and Σ_u α_iu ≤ budget.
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

    def _state(self, ground: Ground, tuned: Tuned, arrays: Mapping[str, Array]) -> "MarginState":
        return MarginState(self, ground, tuned, arrays)


class MarginState(KernelState):
    def __init__(
        self, model: KMR, ground: Ground, tuned: Tuned, arrays: Mapping[str, Array]
    ) -> None:
        self._model = model
        # α + the gradient, as last computed: it stands in for ratings that a change barely moves.
        self.target: F32 = column(arrays, "target", np.float32, ground.sides.training.store.slots)
        self._total = float(column(arrays, "total", np.float64, 1)[0])  # Σα
        super().__init__(model, ground, tuned, arrays)

    def grow(self) -> None:
        super().grow()
        self.target = grown(self.target, len(self.alpha))

    def arrays(self) -> Arrays:
        own = {"target": self.target[: self._store.slots], "total": np.array([self._total])}
        return super().arrays() | own

    def solve(self) -> None:
        items = np.arange(self.sides.shape[1], dtype=np.int32)
        slots = slots_of(self.sides.ratings.by_item, items)
        iterations = self._model.iterations or _ITERATIONS[self._model.solver]
        self._solve(items, slots, np.ones(len(slots), np.bool_), iterations, aimed=False)

    def sketch(self) -> None:
        ratings, slots = self.sides.ratings, self._store.slots
        self.alpha[:slots] = self._even_share(ratings.by_item.count)[ratings.item[:slots]]

    def _visitor_weights(self, items: I32) -> Array:
        return self._even_share(self.sides.ratings.by_item.count[items] + 1)

    def _even_share(self, counts: Array) -> Array:
        return self._model.budget / np.maximum(counts, self._model.budget)

    def _learn_weights(self, changes: Changes, items: I32, remade: I32) -> None:
        added, deleted = changes.slot[np.isnan(changes.old)], changes.slot[np.isnan(changes.new)]
        self._total -= float(self.alpha[deleted].sum(dtype=np.float64))
        self.alpha[deleted] = self.target[deleted] = 0
        users_known, items_known = self.sides.shape
        self.alpha[added] = max(self._total, 0) / (users_known * items_known)
        self._total += float(self.alpha[added].sum(dtype=np.float64))

        ratings, items = self.sides.ratings, np.union1d(items, remade) if len(remade) else items
        slots = slots_of(ratings.by_item, items)
        rated = changes.slot[~np.isnan(changes.new)]
        self.target[rated] = np.nan  # a mark, to find them among the slots
        fresh = np.isnan(self.target[slots])
        self.target[rated] = 1  # as if the user had rated nothing alike
        if len(remade):
            counts = ratings.by_item.count[items]
            blocks = np.repeat(np.arange(len(items)), counts)
            # Where most of an item's ratings are new, the old targets are no guide to their share.
            self.target[slots[(2 * np.bincount(blocks, fresh, len(items)) > counts)[blocks]]] = 1
            fresh |= np.isin(items, remade)[blocks]
        aimed = self._model.update_start == "target"
        self._solve(items, slots, fresh, self._model.update_iterations, aimed)

    def _solve(self, items: I32, slots: I64, fresh: Mask, iterations: int, aimed: bool) -> None:
        """Solve for `slots`, which are all those of `items`, while other α stay as they are.

        It starts as near as the constraints allow to their targets if `aimed`, else to their α.
        """
        kernels, scratch = self.kernels, Scratch.of(self.sides.shape[1])
        dual, slots, users = self._dual(items, slots, fresh)
        alpha = dual.variables.weight
        self._total -= float(alpha.sum(dtype=np.float64))
        self.alpha[slots[: np.count_nonzero(fresh)]] = 0  # which leaves the fixed ones
        fixed = self.histories(users)
        if fixed.edges[-1]:
            solvers.subtract_fixed(kernels, dual, fixed, scratch)
        solvers.start_near(dual, dual.target if aimed else alpha)
        if self._model.solver == "block":
            solvers.block_ascent(kernels, dual, iterations, scratch)
        else:
            image, corner, corner_image = np.empty((3, len(alpha)), np.float32)
            work = image, corner, corner_image
            solvers.conditional_gradient(kernels, dual, iterations, scratch, work)
        self.alpha[slots], self.target[slots] = alpha, dual.target
        self._total += float(alpha.sum(dtype=np.float64))

    def _dual(self, items: I32, slots: I64, fresh: Mask) -> tuple[Dual, I64, I32]:
        """The problem, its variables' slots, and the users of its first groups.

        Fresh ratings come first, grouped by user. Each of the others only shares its item's
        budget: it is a group of its own, and keeps its last target.
        """
        ratings, levels = self.sides.ratings, self.sides.levels(self.levels)
        first = np.flatnonzero(fresh)
        owners = ratings.user[slots[first]]
        by_user = np.argsort(by_user_then_slot(owners, slots[first]))
        order = np.concatenate([first[by_user], np.flatnonzero(~fresh)])
        slots, owners = slots[order], owners[by_user]
        members = np.empty_like(order)
        members[order] = np.arange(len(order))
        opens = np.ones(len(slots) + 1, np.bool_)
        opens[1 : max(len(owners), 1)] = owners[1:] != owners[:-1]
        linear = self.target[slots]
        linear[: len(owners)] = 1
        residuals = residuals_of(ratings, levels, slots)
        dual = Dual(
            Histories(np.flatnonzero(opens), ratings.item[slots], residuals, self.alpha[slots]),
            group=np.cumsum(opens[:-1], dtype=np.int32) - 1,
            linear=linear,
            target=self.target[slots],
            items=items,
            bounds=np.concatenate([[0], np.cumsum(ratings.by_item.count[items], dtype=np.int64)]),
            members=members,
            budget=self._model.budget,
        )
        return dual, slots, owners[opens[: len(owners)]]
