"""The engine: a dataset and what was learned from it, and the steps by which both change."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from foldin.data.changes import NOW, Change, Event, Forget, Hide, Merge, Rescale, Reweigh, Update
from foldin.data.dataset import Dataset
from foldin.data.kinds import RATING
from foldin.data.store.loops import RANGE_MOVED
from foldin.data.tables import EventTable, IdColumn
from foldin.data.writes import NO_ROWS, Deletion, Write, inheritance
from foldin.engine import admission, schedule
from foldin.engine.estimators import Estimators, Learner
from foldin.engine.setup import Config
from foldin.errors import InputError
from foldin.interrupts import uninterrupted
from foldin.models.protocol import State
from foldin.numerics.arrays import Array, Arrays
from foldin.numerics.threads import Workers
from foldin.ranking import Ranker

Commit = Callable[[], int]
"""Applies a prepared change, and returns how many events it deleted or moved."""

_log = logging.getLogger("foldin")
_NOT_LEARNING: tuple[Learner, Learner] = int, int


class Engine:
    """Every change takes the same steps: `admit`, `prepare`, then the commit that this gives.

    All that can be refused is refused in the first two, which have no visible effect. A commit
    that raises has changed nothing. Once the data has changed the write stands, and if learning
    it then fails, for lack of memory say, everything is learned again from the data.

    An engine takes no locks: its owner lets in one write, or any number of reads.
    """

    def __init__(
        self,
        config: Config,
        data: Dataset,
        workers: Workers,
        learned: Mapping[str, Array] | None = None,
        *,
        lazy: bool = False,
    ) -> None:
        """Fit `data`, or restore what `learned()` gave for it.

        A `lazy` engine keeps only its data up to date, until it is asked what it learned.
        """
        self.config, self.data, self.workers, self._lazy = config, data, workers, lazy
        self._users, self._items = data.users.ids.rows, data.items.ids.rows
        self._kinds = data.kinds.codes
        self._estimators: Estimators | None = None
        self._predictor: Callable[[int, int], float] | None = None
        self._variance: Callable[[int, int], float] | None = None
        self._grown_for: object = None  # the store's arrays, as of the last growth
        self._bound_for: object = None  # and as of the last binding of the write's calls
        if learned is not None:
            self._adopt(Estimators.restore(config, data, workers, learned))
        elif not lazy:
            self._adopt(Estimators.fit(config, data, workers))
        self._take_stock()

    @property
    def estimators(self) -> Estimators:
        if self._estimators is None:
            self._adopt(self._fitted())
            self._lazy = False
            self._take_stock()
        elif self._grown_for is not self.data.store.arrays:
            self._adopt(self._estimators)
        return self._estimators  # type: ignore[return-value]

    @property
    def state(self) -> State | None:
        return self.estimators.state

    @property
    def ranker(self) -> Ranker:
        return self.estimators.ranker

    def learned(self) -> Arrays:
        """Everything but the dataset, as named arrays. Most are views: copy them to keep them."""
        return self.estimators.arrays()

    def rating_state(self) -> State | None:
        """None for a model that is empty, which predicts `bounds`."""
        state = self.state
        if state is None and self.data.store.size:
            raise InputError(
                "This model holds clicks or purchases, not ratings, so it predicts no rating. "
                "Ask it for recommendations."
            )
        return state

    def predict(self, user: object, item: object) -> float:
        data, (low, high) = self.data, self.bounds
        if self._predictor is None:
            state = self.rating_state()
            if state is None:
                return low
            self._predictor = state.predictor()
        rating = self._predictor(data.users.ids.find(user), data.items.ids.find(item))
        return low if rating < low else high if rating > high else rating

    def variance(self, user: object, item: object) -> float:
        """Of a rating around its prediction. The model must hold ratings."""
        if (by_rows := self._variance) is None:
            by_rows = self._variance = self.state.pair_variance()  # type: ignore[union-attr]
        return by_rows(self.data.users.ids.find(user), self.data.items.ids.find(item))

    def admit(self, change: Change) -> Change:
        """Check new input, and stamp it. Returns the change as it is to be stored."""
        if type(change) is Event:
            user, item, kind, value, time = change
            known = user in self._users and item in self._items and kind in self._kinds
            if known and time != NOW and (kind != RATING or self._lowest <= value <= self._highest):
                return change
            return admission.admitted_event(self.data, change, self._lowest, self._highest)
        if type(change) is Reweigh and self.config.shard:
            raise InputError("A shard cannot be fitted again, so its weights cannot change.")
        return admission.admitted(self.data, change)

    def prepare(self, change: Change) -> Commit:
        """Give a change its rows and its memory."""
        if type(change) is Event:
            if self._bound_for is not self.data.store.arrays:
                self._bind()
            user, item, kind, value, time = change
            with_rows = user in self._users and item in self._items and kind in self._kinds
            if with_rows and self._stage(
                self._users[user], self._items[item], self._kinds[kind], value, time
            ):
                return self._write
            return self._prepare_newcomer(change)
        with uninterrupted():  # the store may grow, and what was learned must then grow with it
            commit = self._prepare(change)

        def commit_whole() -> int:
            with uninterrupted():
                count = commit()
                self._review()
                return count

        return commit_whole

    def replay(self, change: Change) -> None:
        """Apply a change that was admitted before."""
        self.prepare(change)()

    def _prepare(self, change: Change) -> Commit:
        match change:
            case Update():
                return self._prepare_update(Write(self.data, change))
            case Forget():
                deletion = Deletion(self.data, change)
                self.data.reserve(self.data.store.shape, NO_ROWS, NO_ROWS, len(deletion.slots))
                return self._prepare_deletion(deletion)
            case Merge():
                return self._prepare_merge(change)
            case Hide() | Rescale() | Reweigh():
                return lambda: self._set(change)
        raise TypeError(change)

    def _prepare_newcomer(self, event: Event) -> Commit:
        data = self.data
        user, item, kind, value, time = event
        users, items, code = data.users.ids, data.items.ids, data.kinds.codes.get(kind)
        row, column = users.find(user), items.find(item)
        if code is None or not self._stage(row, column, code, value, time):
            ids = IdColumn.of([user]), IdColumn.of([item])
            table = EventTable(
                ids[0], ids[1], np.array([value]), np.array([time]), kinds=IdColumn.of([kind])
            )
            return self.prepare(Update(table))  # which can make more room, or a new kind

        def commit() -> int:
            try:
                if row == len(users):
                    users.add(user)
                if column == len(items):
                    items.add(item)
            finally:
                data.store.shape = len(users.given), len(items.given)
            return self._write()

        return commit

    def _prepare_update(self, write: Write) -> Commit:
        store = self.data.store
        census = self._estimators.census if self._estimators else None
        afresh = schedule.dwarfs(len(write.events.user), census) and not self.config.shard
        self._bind(learners=len(write.events.user) > 0 and not afresh)

        def put() -> int:
            store.stage(write.events)
            edits = self._put()
            with self._learning():
                store.sort_edits(self.config.seed)
            return edits

        def commit() -> int:
            write.commit_names()
            if afresh:
                self._drop_estimators()
            with self._learning():
                if self._estimators and len(write.users.differing) + len(write.items.differing):
                    self._estimators.describe(write.users.differing, write.items.differing)
            return self._write(put) if len(write.events.user) else 0

        return commit

    def _prepare_deletion(self, deletion: Deletion) -> Commit:
        data = self.data
        self._bind(learners=len(deletion.slots) > 0)
        remove = data.store.remover(deletion.slots)

        def commit() -> int:
            if len(deletion.slots):
                self._write(remove, review=False)
            data.users.erase(deletion.users)
            data.items.erase(deletion.items)
            with self._learning():
                if self._estimators:
                    self._estimators.erase(deletion.users, deletion.items)
            data.store.wipe_edits()
            return len(deletion.slots)

        return commit

    def _prepare_merge(self, merge: Merge) -> Commit:
        data, users = self.data, self.data.users.ids
        visitor = users.find(merge.visitor)
        if visitor in (len(users), users.find(merge.into)):
            return int
        deletion = Deletion(data, Forget(users=(merge.visitor,)))
        write = Write(data, inheritance(data, merge), edits=len(deletion.slots))
        delete, add = self._prepare_deletion(deletion), self._prepare_update(write)

        def commit() -> int:
            write.commit_names()  # the one step that may fail comes first
            moved = delete()
            add()
            return moved

        return commit

    def _set(self, change: Hide | Rescale | Reweigh) -> int:
        data = self.data
        if isinstance(change, Rescale):
            data.declared = change.scale
        elif isinstance(change, Reweigh):
            data.kinds.choose(change.weights)
            data.store.reweigh()
        elif (row := data.items.ids.find(change.item)) < len(data.items.ids):
            data.items.hidden[row] = change.hidden
        return 0

    def _write(self, write: Callable[[], int] | None = None, review: bool = True) -> int:
        """Change the store, by default with what was staged, and learn the change."""
        edits = RANGE_MOVED
        # Python handles Ctrl-C only after a call returns, so all three calls run, or none does.
        try:
            edits = write() if write else self._put()
        finally:
            learn_model, learn_ranking = self._learners
            try:
                try:
                    learn_model()
                finally:
                    learn_ranking()
            except Exception as error:
                self._drop_estimators(error)
            finally:
                if review and not 0 <= edits < self._review_at:
                    with uninterrupted():
                        self._review()
        return 0

    def _bind(self, learners: bool = True) -> None:
        """Get the calls of a write ready. This may compile them, or grow what was learned."""
        store = self.data.store
        if self._estimators or not self._lazy:
            estimators = self.estimators
        if self._bound_for is not store.arrays:
            self._stage, self._put, self._learners = store.stager(), store.putter(), _NOT_LEARNING
            if learners:
                self._learners = estimators.learners() if self._estimators else _NOT_LEARNING
                self._bound_for = store.arrays

    def _review(self) -> None:
        """Fit again where the last fit is too small to build on."""
        if not (self._lazy or self.config.shard):
            with self._learning():
                old, store = self._estimators, self.data.store
                due = schedule.first_fit(store, old.census) if old else "all"
                if old and due == "model":
                    self._adopt(old.with_new_state(self.config))
                elif due:
                    self._adopt(self._fitted())
                    store.edits = 0
        self._take_stock()

    def _take_stock(self) -> None:
        """Work out the scale, whether a refresh is due, and when to look again."""
        data, estimators = self.data, self._estimators
        scale = data.scale
        self._lowest, self._highest = self.bounds = scale.low, scale.high
        if not len(data.store) and not self.config.shard:
            self.bounds = ((scale.low + scale.high) / 2 if scale.known else 0.0,) * 2
        self.refresh_due, self._review_at = False, math.inf
        if estimators and not self.config.shard:
            census, automatic = estimators.census, self.config.auto_refresh
            room = schedule.edits_to_refresh(data.store, census, estimators.details_changed)
            self.refresh_due = automatic and room <= 0
            if schedule.is_small(census):
                self._review_at = 0
            elif automatic and room > 0:
                self._review_at = data.store.edits + room

    def _fitted(self) -> Estimators:
        if self.config.shard:
            raise InputError("A shard cannot be fitted again. Load it anew.")
        return Estimators.fit(self.config, self.data, self.workers)

    def _adopt(self, estimators: Estimators) -> None:
        self._predictor = self._variance = self._bound_for = None
        estimators.grow()
        self._estimators, self._grown_for = estimators, self.data.store.arrays

    def _drop_estimators(self, error: Exception | None = None) -> None:
        self._estimators = self._predictor = self._variance = self._bound_for = None
        self._learners, self._review_at = _NOT_LEARNING, 0.0
        if error:
            _log.warning("Learning a change failed (%r), so all is learned again.", error)

    @contextmanager
    def _learning(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._drop_estimators(error)
