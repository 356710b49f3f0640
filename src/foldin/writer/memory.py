"""Writing to a model that lives in memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from foldin import forks
from foldin.data.changes import Change
from foldin.data.dataset import Dataset
from foldin.engine import Engine
from foldin.errors import InputError
from foldin.io import modelfile
from foldin.numerics.threads import Workers
from foldin.writer.jobs import Job


class Writer:
    """Readers hold `lock` while they use `engine`. Slow work on a write is done outside it.

    The engine changes only under both `_writing` and `lock`, taken in that order.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.refreshes = 0
        self.lock = threading.RLock()
        self._source: Path | None = None
        self._stamps: dict[Path, str] = {}  # the files that a save may replace, as we left them
        self._start_unlocked()
        forks.guard(self)

    @staticmethod
    def load(path: Path, workers: Workers) -> "Writer":
        loaded = modelfile.load(path, workers)
        writer = Writer(loaded.engine)
        writer._source, writer._stamps[path] = path, loaded.tip.stamp
        return writer

    @property
    def refreshing(self) -> bool:
        return self._refresh_job.running or self._refitting

    def apply(self, change: Change) -> int:
        """Returns how many ratings changed."""
        with self._writing:
            with self.lock:
                commit = self.engine.prepare(self.engine.admit(change))
            with self.lock:
                changed = commit()
            if self.engine.refresh_due:
                self.refresh()
            return changed

    @contextmanager
    def reading(self) -> Iterator[Engine]:
        with self.lock:
            yield self.engine

    def glance(self) -> Any:
        return self.lock

    def fit(self, data: Dataset, overwrite: bool = False) -> None:
        """Start again from `data`."""
        with self._writing:
            self._swap(self._fitted(data))

    def refresh(self) -> None:
        self._require_refreshable()
        with self._writing:
            try:
                self._refitting = True
                self._swap(self._fitted(Dataset.of(self.engine.data.contents())))
                self.refreshes += 1
            finally:
                self._refitting = False

    def start_refresh(self) -> None:
        self._require_refreshable()
        self._refresh_job.start(self.refresh, background=True)

    def save(self, path: Path, overwrite: bool) -> None:
        with self._writing:
            modelfile.save(self.engine, path, overwrite, self._stamps)
            self._stamps = {p: s for p, s in self._stamps.items() if p in (path, self._source)}

    def checkpoint(self) -> None:
        raise InputError("Only a model from Recommender.open has a checkpoint. Use save(path).")

    def close(self) -> None:
        self._refresh_job.wait()

    def before_fork(self) -> None:
        self.lock.acquire()

    def after_fork(self, in_child: bool) -> None:
        self.lock.release()
        if in_child:
            self._start_unlocked()

    def _start_unlocked(self) -> None:
        self._writing = threading.RLock()
        self._refresh_job = Job("refresh")
        self._refitting = False

    def _require_refreshable(self) -> None:
        if self.engine.config.shard:
            raise InputError(
                "This model is a shard of a larger one, and a refresh would fit it to its "
                "own users alone. Fit the whole again, and take a new shard."
            )

    def _fitted(self, data: Dataset) -> Engine:
        return Engine(self.engine.config, data, self.engine.workers)

    def _swap(self, engine: Engine) -> Engine:
        """Returns the old engine, so that it is freed outside the lock."""
        with self.lock:
            old, self.engine = self.engine, engine
        return old
