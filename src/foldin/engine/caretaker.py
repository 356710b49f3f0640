"""The upkeep of a stored model: checkpoints, erasure and refreshes, by one process at a time."""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from threading import get_ident

from foldin.data.changes import Change, Event
from foldin.engine import storing
from foldin.engine.core import Commit, Engine
from foldin.engine.follower import TICK_SECONDS
from foldin.engine.jobs import Job, Ticker
from foldin.engine.replica import Replica
from foldin.engine.storing import FitRecord
from foldin.errors import ModelFileError
from foldin.io.modelfile import checkpoints, log
from foldin.io.modelfile.checkpoints import Draft
from foldin.io.modelfile.database import Database, damage_in
from foldin.io.modelfile.entries import Refresh, events_in
from foldin.io.modelfile.image import Manifest
from foldin.io.modelfile.leases import Lease, LeaseLostError
from foldin.io.modelfile.log import Tip
from foldin.numerics.threads import Workers

# Replaying is counted in the events of a batch. A checkpoint is due when that reaches a share of
# the model's size, so checkpoints cost a constant amount for each event.
_COST_OF_ONE_EVENT = 3  # as an entry of its own: decoding it takes twice as long as learning it
_COST_OF_AN_ENTRY = 10  # of any other kind, besides its events
_BYTES_OF_AN_EVENT = 24  # in a batch; alone it takes about three times that
_FREE_REPLAY = 20_000  # about a tenth of a second
_REPLAY_SHARE = 1 / 20

_ERASE_SECONDS = 20  # between looks for deleted bytes, so that even a second try is within a minute
_RETRY_SECONDS = 1.0  # between looks at a job that another process has, in case that one dies


class Caretaker(Replica):
    """Two leases share the work out: "refresh" for the long fit, "checkpoint" for the writing.

    So an erasure, which needs a checkpoint, never waits for a fit.
    """

    def __init__(
        self, db: Database, workers: Workers, background: bool, refresh_every: float | None
    ) -> None:
        db.require_writable()
        self._refresh_every, self._erase_period = refresh_every or math.inf, -1.0
        self._replay_cost = math.inf  # a guess that errs high, as others may have made a checkpoint
        super().__init__(db, workers, background)
        self._tidy()  # the last writer may have died at any step of a save or an erasure
        if not background:
            self._checkpoint_job.start(self._erase, background=False)

    def checkpoint(self) -> None:
        self._require_idle()
        self._upgrade()
        self._checkpoint(self.position)

    def refresh(self, due: Callable[[], bool] | None = None) -> None:
        self._require_idle()
        self._require_refreshable()
        self._upgrade()
        with Lease(self._db, "refresh").holding(wait=due is None) as held:
            if not held:
                self._refresh_job.rest(_RETRY_SECONDS)
                return None
            ticker = Ticker(self._follow_quietly, TICK_SECONDS)  # the backlog must miss nothing
            try:
                while True:
                    self._be_current()
                    with suppress(LeaseLostError):
                        return super().refresh(due)
            finally:
                ticker.stop()

    def _start_unlocked(self) -> None:
        super()._start_unlocked()
        self._checkpoint_job = Job("checkpoint")

    def _learn(self, change: Change, commit: Commit) -> int:
        alone = type(change) is Event
        self._replay_cost += _COST_OF_ONE_EVENT if alone else _COST_OF_AN_ENTRY + events_in(change)
        return super()._learn(change, commit)

    def _after_write(self, erases_users: bool) -> None:
        if erases_users:
            try:
                self._upgrade()
                self._erase()
            except ModelFileError as error:
                raise type(error)(
                    f"{error} The user is gone from the model, but not yet erased from the disk: "
                    "forget them again."
                ) from error
        self._keep_up()

    def _tick(self) -> None:
        self._follow_quietly()
        # All processes look at the same moment, so that one checkpoint serves them all.
        period = time.time() // _ERASE_SECONDS
        if period != self._erase_period and self._checkpoint_job.ready:
            self._erase_period = period
            self._checkpoint_job.start(lambda: self._erase(wait=False), background=True)
        self._keep_up()

    def _keep_up(self) -> None:
        if self._closing or self._transacting == get_ident() or self._backlog is not None:
            return
        if self._refresh_is_due() and self._refresh_job.ready:
            self._refresh_job.start(lambda: self.refresh(self._refresh_is_due), self._background)
        elif self._replay_cost >= self._allowed_cost and self._checkpoint_job.ready:
            self._checkpoint_job.start(self._checkpoint_if_due, self._background)

    def _finish(self) -> None:
        super()._finish()
        self._refresh_job.wait()
        self._checkpoint_job.wait()
        if self._outdated:
            return
        self._checkpoint_job.start(self._erase, background=False)
        if self._background:  # so that the next start has nothing to replay
            self._checkpoint_job.start(lambda: self._checkpoint(self.position, wait=False), False)
        self._tidy()  # so that the file is whole without its side files

    def _tidy(self) -> None:
        with suppress(ModelFileError):
            self._db.scrub(wait=False)

    def _refresh_is_due(self) -> bool:
        if self._superseded or self.engine.config.shard:
            return False
        return self.engine.refresh_due or time.time() >= self._fit.time + self._refresh_every

    @property
    def _allowed_cost(self) -> float:
        return _FREE_REPLAY + _REPLAY_SHARE * self.engine.data.store.size

    def _checkpoint_if_due(self) -> None:
        if self._outdated:
            self._replay_cost = 0
            return
        size, others = log.extent(self._db.query)
        self._replay_cost = _COST_OF_AN_ENTRY * others + size / _BYTES_OF_AN_EVENT
        if self._replay_cost >= self._allowed_cost:
            if not Lease(self._db, "refresh").is_taken():  # which ends in a checkpoint
                self._checkpoint(self.position, wait=False)
            if self._replay_cost >= self._allowed_cost:
                self._checkpoint_job.rest(_RETRY_SECONDS)

    def _erase(self, wait: bool = True) -> None:
        """Rid the disk of all that has been removed so far."""
        position = self.position
        if not self._outdated and log.holds_removed(self._db.query, position):
            [(removed,)] = self._db.query("SELECT removed FROM tip")
            self._checkpoint(min(removed, position), wait)

    def _checkpoint(self, covering: int, wait: bool = True) -> None:
        """See that the checkpoint has reached a position, and that nothing older is left."""
        while True:
            with suppress(LeaseLostError), (lease := self._writing_lease()).holding(wait) as held:
                if not held:
                    return
                manifest = self._manifest()
                if manifest["tip"][0] < covering:
                    self._be_current()
                    with self._writing, self.reading() as engine:
                        draft = self._draft(engine, self._tip, self._fit, manifest)
                        draft.detach()
                        self._replay_cost = 0
                    draft.stage(lease)
                    if Lease(self._db, "refresh").is_taken():
                        time.sleep(3 * TICK_SECONDS)  # for its holder to read what is to be trimmed
                    with lease.writing() as sql:
                        draft.switch(self._db, sql)
                    manifest = draft.manifest
                checkpoints.sweep(lease, manifest)
                break
        checkpoints.erase_up_to(self._db, manifest["tip"][0])

    def _adopt(self, fitted: Engine) -> None:
        """Store a refreshed engine as the checkpoint, say so in the log, and let it answer."""
        fit = FitRecord.now(self._fit.refreshes + 1)
        with (lease := self._writing_lease()).holding(wait=True):
            self.follow()  # if the model has been replaced, nothing of this fit may be written
            self._catch_up(fitted)
            with self._writing, self.reading():
                self._catch_up(fitted)  # now past every erasure, and no other can be finished
                tip = self._tip
            draft = self._draft(fitted, tip, fit, self._manifest())
            draft.stage(lease)
            self._catch_up(fitted)
            with self._transaction() as sql:
                lease.require(sql)
                self._catch_up(fitted)
                draft.switch(self._db, sql)
                old = self._switch(sql, log.append(sql, self._tip, [Refresh()]), fitted, fit)
                self.refreshes += 1
            del old  # freed only now, with no write waiting
            with suppress(ModelFileError):  # the next checkpoint clears what is left
                checkpoints.sweep(lease, draft.manifest)
                checkpoints.erase_up_to(self._db, tip.position)

    def _pending(self) -> deque[Change]:
        if (backlog := self._backlog) is None:
            raise LeaseLostError("The model was loaded anew during a refresh.")
        return backlog

    def _be_current(self) -> None:
        """Only the latest fit may be written as a checkpoint, or judge if a refresh is due."""
        self.follow()
        self._load_refresh()

    def _writing_lease(self) -> Lease:
        return Lease(self._db, "checkpoint")

    def _manifest(self) -> Manifest:
        with damage_in("settings", self._db.name):
            return checkpoints.read_manifest(self._db.query)

    @staticmethod
    def _draft(engine: Engine, tip: Tip, fit: FitRecord, last: Manifest) -> Draft:
        return Draft(storing.image_of(engine, fit), tip, checkpoints.hashes_in(last))
