"""A follower that also writes: it takes the database's lock, catches up, appends and applies."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from threading import get_ident
from typing import Any

from foldin.data.changes import Change, Event, Forget, Merge
from foldin.data.dataset import Dataset
from foldin.data.kinds import RATING
from foldin.engine import storing
from foldin.engine.core import Commit, Engine
from foldin.engine.follower import NOWHERE, Follower
from foldin.engine.storing import FitRecord
from foldin.errors import InputError, ModelFileError, OverwriteError
from foldin.interrupts import uninterrupted
from foldin.io.modelfile import checkpoints, log
from foldin.io.modelfile.database import Connection, damage_in
from foldin.io.modelfile.log import Tip
from foldin.io.modelfile.replacing import erase_replaced

_log = logging.getLogger("foldin")


@dataclass
class _Group:
    """The changes of a group commit. Other threads must see none of them until it is stored."""

    locks: ExitStack  # held to its end
    changes: list[Change] = field(default_factory=list)
    applied: int = 0  # how many of them the engine has had
    erases_users: bool = False


class Replica(Follower):
    """Each change is on disk before any other thread sees it. `Caretaker` adds the upkeep."""

    _has_log = True
    _sql: Connection  # during a transaction
    _group: _Group | None

    def apply(self, change: Change) -> int:
        erases_users = isinstance(change, Forget) and change.erases_users
        if (group := self._group) and self._transacting == get_ident():  # its end does the rest
            self._require_not_reading()
            if self._is_routine(change):
                group.changes.append(self.engine.admit(change))
                return 0
            self._apply_early(group)
            group.erases_users |= erases_users
            return self._apply_known(change)
        with self._transaction():
            count = self._apply_known(change)
        self._after_write(erases_users)
        return count

    def glance(self) -> AbstractContextManager[Any]:
        group = self._group
        if group and self._transacting == get_ident() and group.applied < len(group.changes):
            self._apply_early(group)
        return super().glance()

    @contextmanager
    def group_commit(self) -> Iterator[None]:
        """Routine events are applied after the sync, so that reads do not wait for the disk.

        Any other change, or a read in the block, needs those before it applied first. From then
        on, other threads' reads do wait.
        """
        if self._transacting == get_ident():
            yield
            return
        self._upgrade()
        with self._transaction(), ExitStack() as locks:
            group = self._group = _Group(locks)
            try:
                yield
            finally:
                with uninterrupted():
                    self._group = None
                    if group.changes:
                        self._store_group(group)
        self._after_write(group.erases_users)

    def check_writable(self) -> None:
        self._require_idle()
        with self._db.writing() as sql:
            # SQLite would skip a write that changes nothing.
            sql("UPDATE tip SET position = -1 - position")
            sql("UPDATE tip SET position = -1 - position")

    def fit(self, data: Dataset, overwrite: bool = False) -> None:
        def require_nothing_lost() -> int:
            if (held := self.engine.data.store.size) and not overwrite:
                raise OverwriteError(
                    f"fit would drop the {held:,} events in {self._db.name}. Use update to add "
                    "to them, refresh to learn them again, or fit(..., overwrite=True)."
                )
            return held

        self._require_idle()
        self.follow()
        require_nothing_lost()
        fitted, fit = self._fitted(data), FitRecord.now()
        with self._transaction() as sql:
            discarded, old = require_nothing_lost(), self._tip
            tip = self._rewrite(fitted, fit)
            self._switch(sql, tip, fitted, fit)
        _log.info("Replaced %s, which held %d events.", self._db.name, discarded)
        erase_replaced(self._db, old)

    def _start_unlocked(self) -> None:
        super()._start_unlocked()
        self._group = None

    def _after_write(self, erases_users: bool) -> None:
        raise NotImplementedError

    def _require_writable(self) -> None:
        if self._closed:
            raise ModelFileError(
                f"{self._db.name} has been closed, so this change could not be kept. Open it again."
            )

    def _require_idle(self) -> None:
        self._require_writable()
        self._require_not_reading()
        if self._transacting == get_ident():
            raise InputError("A `group_commit` block takes only changes and reads.")

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        """Hold the lock that orders all processes' writes, with the engine at the log's end."""
        self._require_not_reading()
        with self._writing:
            self._require_writable()
            while True:
                with self._db.writing() as sql:
                    with damage_in("log", self._db.name):
                        start, end = self._tip, log.tip_of(sql)
                    if (news := self._news(sql, start, end)) is not None:
                        with self._following:
                            self._replay(start, news)
                            try:
                                self._sql, self._transacting = sql, get_ident()
                                yield sql
                            finally:
                                self._transacting = None
                        return
                self._reload(start)

    def _apply_known(self, change: Change) -> int:
        """Forgetting must not put an id on disk that was not there."""
        users, items = self.engine.data.users.ids, self.engine.data.items.ids
        if isinstance(change, Merge) and users.find(change.visitor) == len(users):
            return 0
        if isinstance(change, Forget):
            known = change.users and tuple(u for u in change.users if users.find(u) < len(users))
            if known == () or (change.item is not None and items.find(change.item) == len(items)):
                return 0
            change = replace(change, users=known)
        return super().apply(change)

    def _is_routine(self, change: Change) -> bool:
        """Whether it is accepted whatever routine ones come before it, and changes no rule."""
        if type(change) is not Event or change.kind not in self.engine.data.kinds.codes:
            return False
        low, high = self.engine.bounds
        return change.kind != RATING or low <= change.value <= high

    def _apply_early(self, group: _Group) -> None:
        with uninterrupted():
            group.locks.enter_context(self._lock)
            self._await_readers()
            self._apply_rest(group)

    def _apply_rest(self, group: _Group) -> int:
        for change in group.changes[group.applied :]:
            self._learn(change, self.engine.prepare(change))
            group.applied += 1
        return 0

    def _store_group(self, group: _Group) -> None:
        try:
            tip = log.append(self._sql, self._tip, group.changes)
            self._sql.commit()
        except BaseException:
            if group.applied:
                self._tip = NOWHERE
            raise
        with self._lock:
            self._apply_stored(lambda: self._apply_rest(group), tip)

    def _commit(self, change: Change, commit: Commit) -> int:
        with uninterrupted():
            if group := self._group:
                count = self._learn(change, commit)
                group.changes.append(change)
                group.applied += 1
                return count
            self._lock.release()  # reads do not wait for the disk
            try:
                tip = self._rewrite(self.engine, self._fit) if self._outdated else self._tip
                tip = log.append(self._sql, tip, [change])
                self._sql.commit()
            finally:
                self._lock.acquire()
            return self._apply_stored(lambda: self._learn(change, commit), tip)

    def _apply_stored(self, learn: Commit, tip: Tip) -> int:
        self._await_readers()
        count, reached = 0, NOWHERE
        try:
            count, reached = learn(), tip
        except Exception as error:  # others may have seen it already, so it stands
            _log.warning("A stored change failed (%r), so the model is loaded anew.", error)
        finally:
            self._outdated, self._tip = False, reached
        return count

    def _upgrade(self) -> None:
        """Rewrite a model that is stored in an older format, or with other learned arrays."""
        if self._outdated:
            with self._transaction() as sql:
                if self._outdated:
                    self._switch(sql, self._rewrite(self.engine, self._fit), self.engine, self._fit)

    def _rewrite(self, engine: Engine, fit: FitRecord) -> Tip:
        image = storing.image_of(engine, fit)
        self._db.make_tables(self._sql)
        return checkpoints.fill(self._db, self._sql, image, (), self._tip)

    def _switch(self, sql: Connection, tip: Tip, engine: Engine, fit: FitRecord) -> Engine:
        """Commit a new checkpoint, and move the memory to it. Returns the old engine."""
        with uninterrupted():
            sql.commit()
            with self._lock:
                old = self._swap(engine)
                self._tip, self._fit, self._outdated, self._superseded = tip, fit, False, False
        return old
