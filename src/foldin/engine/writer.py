"""The one way into an engine: any number of reads or one write, and refreshes beside them."""

import logging
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from threading import get_ident
from typing import Any

from foldin import forks, progress
from foldin.data.changes import Change
from foldin.data.dataset import Dataset
from foldin.data.search import index_alike
from foldin.engine import storing
from foldin.engine.core import Commit, Engine
from foldin.engine.jobs import Job
from foldin.errors import InputError
from foldin.interrupts import uninterrupted
from foldin.io.modelfile.database import Connection, Database
from foldin.io.modelfile.image import Image
from foldin.io.modelfile.log import Tip
from foldin.io.modelfile.replacing import refusal, write_model
from foldin.models.protocol import Model
from foldin.numerics.threads import Workers

_CATCH_UP_ROUNDS = 10  # each is shorter than the last, so that writes wait only for a few changes

_log = logging.getLogger("foldin")


class Writer:
    """Keeps a model in memory. `Replica` adds a stored log to the same steps.

    Locks are taken in the order `_refitting`, `_writing`, `_lock`. The engine changes only under
    `_lock`, once all readers have left; slow work on a write is done outside it.
    """

    position = 0  # in the stored log
    _has_log = False
    _backlog: deque[Change] | None  # what a running refresh has yet to learn

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.refreshes = 0
        self._source: str | None = None
        self._tips: dict[str, Tip] = {}  # the models that a save may replace, as we left them
        self._readers: set[int] = set()  # by thread
        self._start_unlocked()
        forks.guard(self)

    @staticmethod
    def load(db: Database, workers: Workers, learned: bool) -> Writer:
        with db:
            loaded = storing.load(db, workers, learned)
        writer = Writer(loaded.engine)
        writer._source, writer._tips[db.name] = db.name, loaded.tip
        return writer

    @staticmethod
    def unpickled(state: bytes, model: Model | None = None) -> Writer:
        config, workers, manifest, arrays = pickle.loads(state)
        config = replace(config, model=model or config.model)
        image = Image.holding(manifest, arrays)
        return Writer(Engine(config, image.dataset(), workers, image.learned()))

    def pickled(self) -> bytes:
        """What a checkpoint would hold, and so nothing that was forgotten."""
        with self.reading() as engine:
            image = Image.of(engine.data, engine.learned(), {})
            parts = engine.config, engine.workers, image.manifest, dict(image.arrays())
            return pickle.dumps(parts, protocol=4)

    @contextmanager
    def reading(self) -> Iterator[Engine]:
        """Hold writes back, but no other read. Reads inside it all see one state."""
        me = get_ident()
        if me in self._readers:
            yield self.engine
            return
        try:
            with self.glance():
                while self._waiting:
                    self._changed.wait()
                self._readers.add(me)
            yield self.engine
        finally:
            self._readers.discard(me)
            if self._waiting:
                with self._lock:
                    self._changed.notify_all()

    def glance(self) -> AbstractContextManager[Any]:
        """The lock alone, for a read of `engine` that is shorter than `reading` takes to begin."""
        return self._lock

    def apply(self, change: Change) -> int:
        """Admit, prepare, append and commit. Returns how many events were deleted or moved."""
        if self._readers:
            self._require_not_reading()
        with self._writing, self._lock:
            if self._readers:
                self._await_readers()
            engine = self.engine
            change = engine.admit(change)
            commit = engine.prepare(change)
            unrecorded = self._backlog is None and not self._has_log
            count = commit() if unrecorded else self._commit(change, commit)
        if engine.refresh_due:
            self._keep_up()
        return count

    def group_commit(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def check_writable(self) -> None:
        pass

    def fit(self, data: Dataset, overwrite: bool = False) -> None:
        """Start again from `data`."""
        self._require_not_reading()
        with self._refitting, self._writing:
            self._swap(self._fitted(data))

    @property
    def refreshing(self) -> bool:
        return self._refresh_job.running or self._backlog is not None

    def refresh(self, due: Callable[[], bool] | None = None) -> None:
        """Fit a copy of the data while reads and writes go on; with `due`, only if it still is."""
        self._require_refreshable()
        with self._refitting:
            try:
                with self._writing, self.reading() as engine:
                    if due and not due():
                        return
                    contents, self._backlog = engine.data.snapshot(), deque()
                del engine
                data = Dataset.of(contents())
                del contents  # the fit needs the memory
                fitted = self._fitted(data)
                index_alike(self.engine.data, data)
                self._catch_up(fitted)
                self._adopt(fitted)
            finally:
                self._backlog = None

    def start_refresh(self) -> None:
        self._require_refreshable()
        self._refresh_job.start(self.refresh, background=True)

    def save(self, db: Database, overwrite: bool) -> int:
        """Returns how many events the model that it replaced had, unless that was this one."""

        def require_unchanged(_: Connection, end: Tip) -> None:
            if end != left:
                raise refusal(
                    db, "has changed since this model read or wrote it, and saving would lose that"
                )

        self._require_not_reading()
        progress.report("Saving")
        with db, self._writing, self.reading() as engine:
            image, left, discarded = storing.image_of(engine), self._tips.get(db.name), 0
            if overwrite:
                tip, discarded = storing.overwrite(db, image, [])
                _log.info("Replaced %s, which held %d events.", db.name, discarded)
            else:
                tip = write_model(db, image, inspect=require_unchanged if left else None)
            self._tips = {k: v for k, v in self._tips.items() if k == self._source} | {db.name: tip}
        return discarded

    def checkpoint(self) -> None:
        raise InputError("Only a model from Recommender.open has a checkpoint. Use save(path).")

    def close(self) -> None:
        self._require_not_reading()
        self._refresh_job.wait()

    def before_fork(self) -> None:
        self._lock.acquire()

    def after_fork(self, in_child: bool) -> None:
        self._lock.release()
        if in_child:
            self._readers &= {get_ident()}
            self._start_unlocked()

    def _start_unlocked(self) -> None:
        self._refitting, self._writing, self._lock = (threading.RLock() for _ in range(3))
        self._changed = threading.Condition(self._lock)
        self._waiting = 0  # writes that wait for readers to leave, and let no new one in
        self._refresh_job = Job("refresh")
        self._backlog = None

    def _commit(self, change: Change, commit: Commit) -> int:
        return self._learn(change, commit)

    def _learn(self, change: Change, commit: Commit) -> int:
        """Commit a change, and pass it on to a running refresh."""
        with uninterrupted():
            count = commit()
            if (backlog := self._backlog) is not None:
                backlog.append(change)
        return count

    def _keep_up(self) -> None:
        if self._refresh_job.ready and not self.refreshing:
            self._refresh_job.start(lambda: self.refresh(lambda: self.engine.refresh_due), False)

    def _catch_up(self, fitted: Engine) -> None:
        for _ in range(_CATCH_UP_ROUNDS):
            backlog = self._pending()
            for _ in range(len(backlog)):
                fitted.replay(backlog.popleft())

    def _pending(self) -> deque[Change]:
        assert self._backlog is not None
        return self._backlog

    def _adopt(self, fitted: Engine) -> None:
        """Let a refreshed engine answer."""
        with self._writing:
            self._catch_up(fitted)
            old = self._swap(fitted)
            self.refreshes += 1
        del old  # freed only now, with nobody waiting

    def _swap(self, engine: Engine) -> Engine:
        with self._lock:
            self._await_readers()
            old, self.engine, self._backlog = self.engine, engine, None
        return old

    def _fitted(self, data: Dataset) -> Engine:
        return Engine(self.engine.config, data, self.engine.workers)

    def _await_readers(self) -> None:
        self._waiting += 1
        try:
            self._changed.wait_for(lambda: not self._readers)
        finally:
            self._waiting -= 1
            self._changed.notify_all()

    def _require_not_reading(self) -> None:
        if get_ident() in self._readers:
            raise InputError("A `consistent` block is only for reads. Do this before or after it.")

    def _require_refreshable(self) -> None:
        self._require_not_reading()
        if self.engine.config.shard:
            raise InputError(
                "This model is a shard of a larger one, and a refresh would fit it to its "
                "own users alone. Fit the whole again, and take a new shard."
            )
