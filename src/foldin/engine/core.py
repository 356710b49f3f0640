"""The engine: fitting, restoring, and applying each kind of change."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from foldin.data.changes import Change, Forget, Hide, Rescale, Update
from foldin.data.dataset import Dataset
from foldin.data.features import Features
from foldin.data.saved import checked
from foldin.data.scale import Scale
from foldin.data.writes import NO_ROWS, Write, declared_scale
from foldin.engine import shortcuts
from foldin.engine.setup import Basis, Config, training_for
from foldin.errors import InputError, UnknownIdError, shown
from foldin.interrupts import uninterrupted
from foldin.models.protocol import State, Training
from foldin.numerics.arrays import I32, Array, Arrays, prefixed, under
from foldin.numerics.threads import Workers, serial_blas
from foldin.ranking import Ranker

Commit = Callable[[], int]
"""Applies a prepared change, and cannot fail. Returns how many ratings it changed."""

# A fit on fewer ratings fixes no scale or basis worth keeping, so each doubling fits again,
# as part of the change itself and whether or not refreshes are on.
_SETTLED = 128
_SHORTCUTS = "rate_quickly", "predict", "bounds"


class Engine:
    """Changes only by `prepare` and its commit, or by their shortcut `rate_quickly`.

    It takes no locks: its owner lets one call in at a time.
    """

    def __init__(
        self,
        config: Config,
        data: Dataset,
        workers: Workers,
        learned: Mapping[str, Array] | None = None,
    ) -> None:
        """Fit `data`, which has no blank slots; or restore what `learned()` gave for it."""
        self.config, self.data, self.workers = config, data, workers
        self.state: State | None  # None for clicks
        if learned is None:
            self.basis, self.details_changed = Basis.of(data), 0
            with serial_blas():
                self._fit()
        else:
            counts = checked(learned, "basis", np.int64, 5, within=(0, 2**62))
            *basis, self.details_changed = counts.tolist()
            self.basis = Basis(*basis)
            self._restore(learned)
        self._grown_for: object = None
        self.follow_growth()

    def learned(self) -> Arrays:
        """Everything but the dataset, as named arrays. Most are views: copy them to keep them."""
        users, items = self.data.store.shape
        return {
            "basis": np.array([*self.basis, self.details_changed], np.int64),
            **prefixed("user_features", self.training.user_features.arrays(users)),
            **prefixed("item_features", self.training.item_features.arrays(items)),
            **prefixed("model", self.state.arrays() if self.state else {}),
            **prefixed("ranking", self.ranker.arrays()),
        }

    @property
    def refresh_due(self) -> bool:
        """Refitting at each doubling costs a constant amount for each rating."""
        if not self.config.auto_refresh or self.config.shard:
            return False
        rows = min(self.data.store.shape)
        return self.data.store.edits >= max(self.basis.ratings, _SETTLED) or (
            self.details_changed >= max(self.basis.described, rows / 10, 2)
        )

    def prepare(self, change: Change) -> Commit:
        """Check a change and reserve its memory, with no visible effect."""
        match change:
            case Update():
                return self._prepare_update(change)
            case Forget():
                return self._prepare_forget(change)
            case Hide():
                return self._prepare_hide(change)
            case Rescale():
                return self._prepare_rescale(change)

    def replay(self, change: Change) -> None:
        """Apply a change that was accepted before, perhaps by an engine that had seen more."""
        if isinstance(change, Update):
            self._prepare_update(change, accepted=True)()
        else:
            self.prepare(change)()

    @cached_property
    def rate_quickly(self) -> shortcuts.Rate:
        """An `Update` of one rating in three compiled calls, with the same result."""
        self.follow_growth()
        learn_model = self.state.learner() if self.state else int
        if learn_model is None or not self._settled or not len(self.data.store):
            return shortcuts.declining
        return shortcuts.rating(self.data, learn_model, self.ranker.learner())

    def rating_state(self) -> State:
        if self.state is None:
            raise InputError(
                "This model holds clicks or purchases, not ratings, so it predicts no rating. "
                "Ask it for recommendations."
            )
        return self.state

    @cached_property
    def predict(self) -> shortcuts.Predict:
        """One clipped prediction, by ids."""
        return shortcuts.predicting(self.data, self.rating_state(), *self.bounds)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """What predictions are clipped to. With no rating yet, the middle of the scale."""
        scale = self.data.scale
        if not scale.known:
            return 0.0, 0.0
        if not len(self.data.store):
            return ((scale.low + scale.high) / 2,) * 2
        return scale.low, scale.high

    def known_item(self, item: object) -> int:
        row = self.data.items.ids.find(item)
        if not (self.data.knows_item(row) or self.data.items.hidden[row]):
            raise UnknownIdError(f"The item {shown(item)} is not known.")
        return row

    def _fit(self) -> None:
        data, seed, workers = self.data, self.config.seed, self.workers
        self.training = training_for(data, seed, workers)

        def fit_model() -> None:
            self.state = None if data.clicks else self.config.model.fit(self.training)

        def fit_ranking() -> None:
            self.ranker = Ranker.fit(data, self.training, self.config.tune_lists)

        # Side by side, each fills the other's stretches of serial work.
        workers.map(lambda fit: fit(), [fit_model, fit_ranking])

    def _restore(self, learned: Mapping[str, Array]) -> None:
        users = Features.restore(under("user_features", learned), self.data.store.shape[0])
        items = Features.restore(under("item_features", learned), self.data.store.shape[1])
        users.grow(self.data.store.capacity[0])
        items.grow(self.data.store.capacity[1])
        self.training = Training(self.data.store, users, items, self.config.seed, self.workers)
        model = self.config.model
        self.state = (
            None if self.data.clicks else model.restore(self.training, under("model", learned))
        )
        self.ranker = Ranker.restore(self.data, self.training, under("ranking", learned))

    @contextmanager
    def _growing(self) -> Iterator[None]:
        """The store may grow in this block. What was learned must never be left shorter."""
        with uninterrupted():
            try:
                yield
            finally:
                self.follow_growth()

    def follow_growth(self) -> None:
        """Make every array as long as the store's. They are, unless memory ran out doing so."""
        store = self.data.store
        if self._grown_for is not store.arrays:
            self._forget_cached(*_SHORTCUTS)
            self.data.grow()
            self.training.user_features.grow(store.capacity[0])
            self.training.item_features.grow(store.capacity[1])
            if self.state:
                self.state.grow()
            self.ranker.grow()
            self._grown_for = store.arrays

    def _forget_cached(self, *names: str) -> None:
        for name in names:
            self.__dict__.pop(name, None)

    @property
    def _settled(self) -> bool:
        basis = self.basis
        enough = basis.ratings >= _SETTLED and len(self.data.store) > 0
        return self.config.shard or (enough and bool(basis.spread or basis.clicks))

    @cached_property
    def _flat_range(self) -> Scale:
        """While all ratings are equal: their value, kept so that a write need not scan them."""
        return self.data.range_held()

    def _prepare_update(self, update: Update, accepted: bool = False) -> Commit:
        with self._growing():
            write = Write(self.data, update, accepted)
        if not self._settled and (refit := self._prepare_first_fits(update)):
            return refit

        def commit() -> int:
            scale = self.data.scale
            users, items = write.commit()
            self._describe(users, items)
            if scale is not self.data.scale or self.config.shard:
                self._forget_cached(*_SHORTCUTS)
            changed = self._learn()
            if len(users) or len(items):  # it sums over the stored ratings, so it must know them
                self.ranker.describe(users, items)
            return changed

        return commit

    def _prepare_first_fits(self, update: Update) -> Commit | None:
        """Try the update on a copy, and fit that if it has outgrown the last fit."""

        def outgrown(held: int, scale: Scale) -> bool:
            doubled = self.basis.ratings < _SETTLED and held >= 2 * self.basis.ratings
            spread = not self.basis.spread and scale.low < scale.high
            return doubled or spread or not len(self.data.store)

        if not update.ratings:
            return None
        scale = Scale()
        if not self.basis.spread and (values := update.ratings.values) is not None:
            scale = self._flat_range.including(float(values.min()), float(values.max()))
        if not outgrown(len(self.data.store) + len(update.ratings), scale):
            return None
        self._forget_cached("_flat_range")
        trial = copy.deepcopy(self.data)
        Write(trial, update, accepted=True).commit()
        changed = len(trial.store.changes)
        if not changed or not outgrown(len(trial.store), trial.range_held()):
            return None
        fitted = Engine(self.config, Dataset.of(trial.contents()), self.workers)

        def commit() -> int:
            self.__dict__ = fitted.__dict__
            return changed

        return commit

    def _prepare_forget(self, forget: Forget) -> Commit:
        data, store = self.data, self.data.store
        users = items = NO_ROWS
        if forget.item is None:
            users = np.array([data.users.ids.find(forget.user)], np.int32)
            slots, users = store.slots_of_user(users[0]), users[users < len(data.users.ids)]
        elif forget.user is None:
            items = np.array([data.items.ids.find(forget.item)], np.int32)
            slots, items = store.slots_of_item(items[0]), items[items < len(data.items.ids)]
        else:
            slot = store.find(data.users.ids.find(forget.user), data.items.ids.find(forget.item))
            slots = np.array([slot] if slot >= 0 else [], np.int64)
        with self._growing():
            store.reserve(store.shape, NO_ROWS, NO_ROWS, changes=len(slots))

        def commit() -> int:
            store.remove(slots)
            removed = self._learn()
            for side, rows in ((data.users, users), (data.items, items)):
                for row in rows.tolist():
                    side.erase(row)
            self.training.user_features.matrix[users] = 0
            self.training.item_features.matrix[items] = 0
            if self.state:
                self.state.erase(users, items)
            self.ranker.erase(users, items)
            store.arrays.changes[:] = 0
            self._forget_cached(*_SHORTCUTS)
            return removed

        return commit

    def _prepare_hide(self, hide: Hide) -> Commit:
        row = self.known_item(hide.item)

        def commit() -> int:
            self.data.items.hidden[row] = hide.hidden
            return 0

        return commit

    def _prepare_rescale(self, rescale: Rescale) -> Commit:
        data = self.data
        scale = data.range_held() if rescale.scale is None else declared_scale(data, rescale.scale)

        def commit() -> int:
            self.data.scale = scale
            self._forget_cached(*_SHORTCUTS)
            return 0

        return commit

    def _describe(self, users: I32, items: I32) -> None:
        if len(users) or len(items):
            self.details_changed += len(users) + len(items)
            self.training.user_features.encode(self.data.users.details, users)
            self.training.item_features.encode(self.data.items.details, items)
            if self.state:
                self.state.describe(users, items)

    def _learn(self) -> int:
        changed = len(self.data.store.changes)
        if changed:
            if self.state:
                self.state.learn()
            self.ranker.learn()
        return changed
