"""The one way into an engine: locks, then the change, then a refresh when one is due."""

import threading

import numpy as np

from foldin.data.changes import Change, Update
from foldin.data.dataset import Contents, Dataset
from foldin.data.ids import Id, clean_id
from foldin.data.tables import IdColumn, RatingTable
from foldin.engine import Engine
from foldin.errors import InputError
from foldin.interrupts import uninterrupted


class Writer:
    """Readers hold `lock` while they use `engine`. Slow work on a write is done outside it."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.lock = threading.RLock()
        self.refreshes = 0
        self._writing = threading.RLock()

    def apply(self, change: Change) -> int:
        """Returns how many ratings changed."""
        with self._writing:
            with self.lock:
                commit = self.engine.prepare(change)
            with uninterrupted(), self.lock:
                changed = commit()
            if self.engine.refresh_due:
                self.refresh()
            return changed

    def rate(self, user: Id, item: Id, value: float | None, time: float) -> None:
        with self._writing:
            with self.lock:
                engine = self.engine
                edits = engine.rate_quickly(user, item, value, time)
            if edits < 0:
                self.apply(Update(_one_rating(user, item, value, time)))
            elif edits >= engine.basis.ratings and engine.refresh_due:
                self.refresh()

    def fit(self, data: Dataset) -> None:
        """Start again from `data`."""
        with self._writing:
            fitted = Engine(self.engine.config, data, self.engine.workers)
            with self.lock:
                self.engine = fitted

    def refresh(self) -> None:
        with self._writing:
            if self.engine.config.shard:
                raise InputError(
                    "This model is a shard of a larger one, and a refresh would fit it to its "
                    "own users alone. Fit the whole again, and take a new shard."
                )
            self.fit(Dataset.of(self._contents()))
            self.refreshes += 1

    def _contents(self) -> Contents:
        with self.lock:
            return self.engine.data.contents()


def _one_rating(user: Id, item: Id, value: float | None, time: float) -> RatingTable:
    return RatingTable(
        IdColumn.of([clean_id(user, "user")]),
        IdColumn.of([clean_id(item, "item")]),
        None if value is None else np.array([value]),
        np.array([time]),
        place=lambda _: f"User {user!r}, item {item!r}",
    )
