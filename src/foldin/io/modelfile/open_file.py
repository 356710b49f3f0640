"""A model file held by its one writer: appends to the journal, and checkpoints in place."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foldin.data.changes import Change
from foldin.engine import Engine
from foldin.errors import ModelFileError
from foldin.interrupts import uninterrupted
from foldin.io.modelfile import chunks, journal
from foldin.io.modelfile.chunks import Manifest
from foldin.io.modelfile.database import (
    SHELVES,
    Tip,
    beside,
    connect_to_write,
    damage_in,
    failing_as,
    require_model_file,
)
from foldin.io.modelfile.image import Image
from foldin.io.modelfile.loading import Loaded, load
from foldin.io.modelfile.locking import WriterLock
from foldin.io.modelfile.saving import remove_draft, write_whole
from foldin.numerics.threads import Workers

READER_WAIT_SECONDS = 60.0
_POLL_SECONDS = 0.02


class OpenFile:
    """Every transaction is short, so that an append never waits long for a checkpoint.

    One thread may append while another goes through `stage`, `switch` and `clear_spare`.
    """

    def __init__(self, path: Path, lock: WriterLock, loaded: Loaded) -> None:
        self.path, self.tip, self._shelf = path, loaded.tip, loaded.shelf
        self._lock = lock
        self._db: sqlite3.Connection | None = None
        self._turn = threading.Lock()
        self._refusal: str | None = None
        self._identity = path.stat()

    @classmethod
    def open(
        cls, path: Path, workers: Workers, blank: Callable[[], Engine] | None
    ) -> tuple["OpenFile", Loaded]:
        """`blank` makes the model for a path that does not exist yet."""
        if blank is None or os.path.exists(path):
            require_model_file(path)
        lock = WriterLock(path)
        try:
            with failing_as("write", path):
                remove_draft(path)
                if blank is not None and not path.exists():
                    write_whole(blank(), path)
                loaded = load(path, workers)
                file = cls(path, lock, loaded)
            with file._connection():
                return file, loaded
        except BaseException:
            lock.release()
            raise

    @property
    def closed(self) -> bool:
        return self._refusal is not None

    def require_open(self) -> None:
        if self._refusal is not None:
            raise ModelFileError(self._refusal)

    def append(self, change: Change) -> None:
        """When this returns, the change is on disk."""
        rows = journal.rows_for(change, self.tip.position)
        tip = Tip.fresh(rows[-1][0])
        with self._transaction() as db:
            journal.insert(db, rows)
            tip.write(db)
        self.tip = tip

    def retract(self, tip: Tip) -> None:
        """Take back what was appended after `tip`."""
        with self._transaction() as db:
            db.execute("DELETE FROM journal WHERE position > ?", (tip.position,))
            tip.write(db)
        self.tip = tip

    def stage(self, image: Image, position: int) -> Manifest:
        """Write a checkpoint of the changes up to `position` beside the one in use."""

        def put(number: int, chunk: bytes) -> None:
            with self._transaction() as db:
                chunks.insert(db, self._spare, number, chunk)

        self.clear_spare()
        try:
            return image.manifest(chunks.write_arrays(image.arrays, put), self._spare, position)
        except BaseException:
            with suppress(ModelFileError):
                self.clear_spare()
            raise

    def switch(self, manifest: Manifest, refitted: bool) -> None:
        """Put a staged checkpoint to use. Nothing may be appended meanwhile."""
        tip = Tip.fresh(self.tip.position) if refitted else self.tip
        with self._transaction() as db:
            with damage_in("journal", self.path):
                later = journal.read_rows(db, manifest["position"], tip.position)
            # Only emptying a table is sure to zero every byte that its pages ever held.
            db.execute("DELETE FROM journal")
            journal.insert(db, later)
            chunks.write_manifest(db, manifest)
            tip.write(db)
        self.tip, self._shelf = tip, manifest["shelf"]

    def clear_spare(self) -> None:
        spare = self._spare
        with self._connection() as db:
            numbers = db.execute(f"SELECT number FROM {spare} ORDER BY number DESC").fetchall()
        for number in numbers:
            with self._transaction() as db:
                db.execute(f"DELETE FROM {spare} WHERE number = ?", number)
                if number is numbers[-1]:
                    db.execute(f"DELETE FROM {spare}")
            time.sleep(0)  # a waiting append goes first

    def empty_log(self, wait: bool) -> None:
        """Drop the old pages that SQLite's log still holds, once no reader needs them."""
        deadline = time.monotonic() + (READER_WAIT_SECONDS if wait else 0)
        while True:
            with self._connection() as db:
                patience = db.execute("PRAGMA busy_timeout").fetchone()[0]
                db.execute("PRAGMA busy_timeout = 0")  # waiting in there would hold appends back
                try:
                    if not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                        return
                finally:
                    db.execute(f"PRAGMA busy_timeout = {patience}")
            if time.monotonic() >= deadline:
                raise ModelFileError(f"Another program keeps reading {self.path}.")
            time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        with uninterrupted(), self._turn:
            if self._db is not None:
                # Closing alone would leave the newest changes in the log if a reader is there.
                with suppress(sqlite3.Error):
                    self._db.execute("PRAGMA wal_checkpoint(FULL)").fetchall()
            self._refusal = self._refusal or (
                f"{self.path} has been closed, so this change could not be kept. Open it again."
            )
            self._disconnect()
            self._lock.release()

    def before_fork(self) -> None:
        """A connection that crosses a fork can corrupt the file, so the next use makes another."""
        self._turn.acquire()
        self._disconnect()

    def after_fork(self, in_child: bool) -> None:
        if in_child:
            self._lock.disown()
            self._refusal = (
                f"{self.path} was opened before this process was forked, and only the process "
                "that opened it can change it. Use one writing process, with threads."
            )
        self._turn.release()

    @property
    def _spare(self) -> str:
        return SHELVES[1 - SHELVES.index(self._shelf)]

    def _disconnect(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with uninterrupted(), self._turn, failing_as("write", self.path):
            self.require_open()
            if not _is_still(self.path, self._identity) or (
                self._db is not None and not beside(self.path, "wal").exists()
            ):
                raise ModelFileError(
                    f"{self.path} was moved, replaced or deleted while open, so changes to it "
                    "would be lost. Save this model under another name."
                )
            if self._db is None:
                self._db = connect_to_write(self.path)
            yield self._db

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as db:
            try:
                db.execute("BEGIN IMMEDIATE")
                yield db
                db.execute("COMMIT")
            finally:
                db.rollback()


def _is_still(path: Path, identity: os.stat_result) -> bool:
    try:
        return os.path.samestat(path.stat(), identity)
    except FileNotFoundError:
        return False
