"""A model that follows a stored log: each read first applies what other processes have added."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from threading import get_ident
from time import monotonic
from typing import Any

from foldin.data.changes import Change
from foldin.data.dataset import Dataset
from foldin.data.search import index_alike
from foldin.engine import storing
from foldin.engine.jobs import Job, Ticker
from foldin.engine.storing import Loaded
from foldin.engine.writer import Writer
from foldin.errors import ModelFileError, ReadOnlyError, UnavailableError
from foldin.interrupts import uninterrupted
from foldin.io.modelfile import log
from foldin.io.modelfile.database import Database, MalformedError, MissingModelError, damage_in
from foldin.io.modelfile.entries import Entry, Refresh
from foldin.io.modelfile.leases import Lease
from foldin.io.modelfile.log import Query, Tip
from foldin.numerics.threads import Workers

News = list[tuple[Entry, Tip]]

TICK_SECONDS = 0.1  # how often a background model looks at the log when nobody asks it anything
NOWHERE = Tip(-1, "0")  # the place of a model that no longer matches the log, and must reload
_QUICK_LOAD = 100_000  # events and rows: so small a model loads in the time of a slow request
_PATIENCE_SECONDS = 1.0  # for which a background model's reads wait while its replacement loads


class Follower(Writer):
    """`_tip` is the place in the log that the engine has reached.

    It moves under `_following`, which comes between `_writing` and `_lock`. No thread asks for a
    connection while it holds that.
    """

    def __init__(self, db: Database, workers: Workers, background: bool) -> None:
        self._db, self._background = db.__enter__(), background
        self._closing = self._closed = False
        try:
            loaded = storing.load(db, workers)
        except BaseException:
            db.__exit__()
            raise
        self._tip, self._fit, self._outdated = loaded.tip, loaded.fit, loaded.outdated
        self._superseded = False  # by a refresh of another process, which is yet to be loaded
        super().__init__(loaded.engine)
        self._watch()

    @property
    def position(self) -> int:  # type: ignore[override]
        self.follow()
        return self._tip.position

    @property
    def refreshing(self) -> bool:
        if super().refreshing or self._closed or self._outdated:
            return super().refreshing
        with suppress(ModelFileError):
            return self._superseded or Lease(self._db, "refresh").is_taken()
        return False

    @property
    def opening(self) -> dict[str, Any] | None:
        """The arguments of `Recommender.open` that give another like this, unless it is closed."""
        if self._closed:
            return None
        return {
            "path": self._db.location,
            "read_only": not self._has_log,
            "background": self._background,
            "threads": self.engine.workers.threads,
        }

    def glance(self) -> AbstractContextManager[Any]:
        me = get_ident()
        return self._lock if me in self._readers or me == self._transacting else self._followed()

    def follow(self, to_read: bool = False) -> bool:
        """Catch up with the log. False if there is none to follow just now."""
        me = get_ident()
        if self._closed or me == self._transacting or me in self._readers:
            return False
        if self._background and self._ticker is None:  # in a forked child
            self._watch()
        try:
            while not self._advance(to_read):
                pass
        except MissingModelError:
            return False  # nobody can write to it, so the memory is up to date
        if self._superseded and self._adoption_job.ready:
            # Meanwhile the old fit answers, and goes on learning every change.
            store = self.engine.data.store
            is_large = store.size + sum(store.shape) > _QUICK_LOAD
            self._adoption_job.start(self._load_refresh, background=is_large)
        return True

    def apply(self, change: Change) -> int:
        self._require_writable()
        return super().apply(change)

    def fit(self, data: Dataset, overwrite: bool = False) -> None:
        self._require_writable()

    def checkpoint(self) -> None:
        self._require_writable()

    def check_writable(self) -> None:
        self._require_writable()

    def save(self, db: Database, overwrite: bool) -> int:
        if db is self._db and not self._closed:
            self.checkpoint()
            return 0
        return super().save(db, overwrite)

    def close(self) -> None:
        self._require_not_reading()
        if self._closed:
            return
        try:
            self._closing = True
            if self._ticker:
                self._ticker.stop()
            self._finish()
        finally:
            with uninterrupted(), self._writing:
                if not self._closed:
                    self._closed, self._source = True, self._db.name
                    self._tips[self._db.name] = self._tip
                    self._db.__exit__()

    def _start_unlocked(self) -> None:
        super()._start_unlocked()
        self._following = threading.Lock()
        self._transacting: int | None = None  # the thread that holds the database's write lock
        self._adoption_job = Job("load of a new checkpoint")
        self._patient_until = 0.0
        self._ticker: Ticker | None = None

    @contextmanager
    def _followed(self) -> Iterator[None]:
        while True:
            followed = self.follow(to_read=True)
            with self._lock:
                while self._waiting:
                    self._changed.wait()
                # The write that this waited for may have changed the memory, and then failed.
                if not (followed and self._tip is NOWHERE):
                    yield
                    return

    def _watch(self) -> None:
        with self._lock:
            if self._background and self._ticker is None and not self._closing:
                self._ticker = Ticker(self._tick, TICK_SECONDS)

    def _tick(self) -> None:
        self._follow_quietly()

    def _follow_quietly(self) -> None:
        with suppress(UnavailableError):  # the next call that needs the database will say so
            self.follow()

    def _finish(self) -> None:
        self._adoption_job.wait()

    def _require_writable(self) -> None:
        raise ReadOnlyError(f"{self._db.name} was opened read-only, so it takes no change.")

    def _require_refreshable(self) -> None:
        self._require_writable()
        super()._require_refreshable()

    @staticmethod
    def _news(query: Query, start: Tip, end: Tip) -> News | None:
        """None if the log no longer leads from `start`. A load will tell if that is damage."""
        try:
            return [] if start == end else log.between(query, start, end)
        except MalformedError, ValueError, LookupError, TypeError:
            return None

    def _advance(self, to_read: bool) -> bool:
        """Whether the engine now holds all that was stored before this call."""
        start, found = self._tip, self._db.query(log.TIP)
        if found in ([start], [self._tip]):
            return True
        with damage_in("log", self._db.name):
            end = log.tip_of(lambda _: found)
        if (news := self._news(self._db.query, start, end)) is None:
            if to_read and self._stands_in(start):
                return True
            self._reload(start)
            return False
        with self._following:
            self._replay(start, news)
        return self._tip.position >= end.position

    def _stands_in(self, tip: Tip) -> bool:
        """Whether a replaced model goes on answering, because its replacement is slow to load.

        It may only while it misses no change: neither its own last ones, nor any to the new model.
        """
        job = self._adoption_job
        if not self._background or self._outdated or not log.has_just_replaced(self._db.query, tip):
            return False
        if job.ready:
            self._patient_until = monotonic() + _PATIENCE_SECONDS
            job.start(lambda: self._reload(tip), background=True)
        job.wait(self._patient_until - monotonic())
        return job.running

    def _replay(self, start: Tip, news: News) -> None:
        """Apply what another thread has not applied since `news` was read."""
        with uninterrupted():
            for entry, tip in news:
                with self._lock:
                    self._await_readers()
                    if self._tip == start:
                        if isinstance(entry, Refresh):
                            self._superseded = True
                        else:
                            self._learn(entry, self.engine.prepare(entry))
                        self._tip = tip
                start = tip

    def _reload(self, stuck: Tip) -> None:
        """Load the model anew, because the log no longer leads on from where it is."""
        with self._writing:
            if self._tip == stuck:
                while not self._take(storing.load(self._db, self.engine.workers)):
                    pass

    def _load_refresh(self) -> None:
        while self._superseded:
            loaded = storing.load(self._db, self.engine.workers)
            index_alike(self.engine.data, loaded.engine.data)
            with self._writing:
                if self._superseded:
                    self._take(loaded)

    def _take(self, loaded: Loaded) -> bool:
        """Bring a loaded engine up to date, and let it answer. False if it is too far behind."""
        tip, superseded = loaded.tip, False
        while True:
            ours, end = self._tip, log.tip_of(self._db.query)
            if (news := self._news(self._db.query, tip, end)) is None:
                return False
            storing.replay(loaded.engine, [entry for entry, _ in news])
            tip, superseded = end, superseded or any(type(each) is Refresh for each, _ in news)
            with uninterrupted(), self._following, self._lock:
                if self._tip == ours or self._tip.position <= tip.position:  # never a step back
                    old = self._swap(loaded.engine)
                    self.refreshes += max(loaded.fit.refreshes - self._fit.refreshes, 0)
                    self._tip, self._fit, self._outdated = tip, loaded.fit, loaded.outdated
                    self._superseded = superseded
                    break
        del old  # freed only now, with no read waiting
        return True
