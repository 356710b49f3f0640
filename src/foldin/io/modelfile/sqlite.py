"""A model in one SQLite file, for any number of processes on one machine."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import ClassVar
from urllib.parse import quote

from foldin.errors import DamagedFileError, FileInUseError, ModelFileError, ReadOnlyError
from foldin.io.modelfile import database, files
from foldin.io.modelfile.database import (
    FORMAT,
    Connection,
    Database,
    Lane,
    MalformedError,
    MissingModelError,
    Rows,
)

APPLICATION_ID = int.from_bytes(b"fold")
_PAGE = 4096
_WAL_BYTES = 8 << 20  # what the write-ahead log shrinks back to after a large write
_RETRY_SECONDS = 0.001  # SQLite's own waits grow to 0.1 s, which would starve a writer
_DRAIN_MILLISECONDS = 20  # how long a scrub holds writes back for short reads to end
_READ_ATTEMPTS = 5
_SYSTEM_CODES = {
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}


def uri_of(path: PurePath) -> str:
    """SQLite takes no host, so a Windows share's name goes in the path: file:////nas/models."""
    quoted = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file://{quoted}" if quoted.startswith("/") else f"file:///{quoted}"


class _SqliteConnection:
    def __init__(self, name: str, path: Path, options: str, verb: str) -> None:
        self._name, self._verb = name, verb
        try:
            self._raw = sqlite3.connect(
                f"{uri_of(path)}?{options}",
                uri=True,
                timeout=0,
                isolation_level=None,
                check_same_thread=False,
            )
        except sqlite3.Error as error:
            raise _failure(verb, name, error) from error

    def __call__(self, statement: str, *values: object) -> Rows:
        deadline = 0.0
        while True:
            try:
                return self._raw.execute(statement, values).fetchall()
            except (sqlite3.Error, UnicodeDecodeError) as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code in _SYSTEM_CODES:
                    raise _failure(self._verb, self._name, error) from error
                if code != sqlite3.SQLITE_BUSY:
                    raise MalformedError(
                        f"{self._name} is damaged in its structure. Restore it from a backup."
                    ) from error
            deadline = deadline or time.monotonic() + database.BUSY_SECONDS
            if time.monotonic() > deadline:
                raise database.busy(self._name)
            time.sleep(_RETRY_SECONDS)

    def commit(self) -> None:
        if self._raw.in_transaction:
            self("COMMIT")

    def close(self) -> None:
        self._raw.close()


class Sqlite(Database):
    TYPES: ClassVar = {"key": "INTEGER", "bytes": "BLOB"}
    NOW = "((julianday('now') - 2440587.5) * 86400)"
    BEGIN_READ = "BEGIN"
    begin_write = "BEGIN IMMEDIATE"

    def __init__(self, path: Path) -> None:
        super().__init__(str(path), str(path))
        self._path, self._shared_memory = path, str(files.beside(path, "shm"))
        self._seen: tuple[int, ...] | None = None  # the signature that the connections belong to
        self._inode = 0
        self._frozen = self._try_frozen = False  # of the bulk connection

    def exists(self) -> bool:
        return os.path.exists(self._path)

    def holds_model(self) -> bool:
        # Through SQLite, because closing any other handle would drop this process's locks on it.
        with suppress(ModelFileError):
            if os.path.isfile(self._path):
                sql = _SqliteConnection(self.name, self._path, "immutable=1", "read")
                with closing(sql):
                    sql("PRAGMA writable_schema = ON")  # lets a file that is cut short answer
                    return sql("PRAGMA application_id") == [(APPLICATION_ID,)]
        return False

    def require_writable(self) -> None:
        if self.exists() and not os.access(self._path, os.W_OK):
            raise ReadOnlyError(f"Cannot write {self.name}: the file is read-only.")

    def format_of(self, sql: Connection) -> int:
        return int(sql("PRAGMA user_version")[0][0])

    def require_tables(self, sql: Connection, statements: Sequence[str]) -> None:
        if {each for (each,) in sql("SELECT sql FROM sqlite_master")} != set(statements):
            raise ValueError("its tables are not those of a model file")
        with self._failing("read"):
            if self._path.stat().st_size % sql("PRAGMA page_size")[0][0] and not self._wal_size():
                raise ValueError("it is cut short")

    def check_pages(self, sql: Connection) -> None:
        if (verdict := sql("PRAGMA integrity_check(1)")[0][0]) != "ok":
            raise ValueError(verdict.splitlines()[-1])

    def make_tables(self, sql: Connection) -> None:
        if self.format_of(sql) == FORMAT:
            for name in self.tables():
                sql(f"DELETE FROM {name}")
            return
        for (name,) in sql("SELECT name FROM sqlite_master WHERE type = 'table'"):
            sql(f"DROP TABLE {name}")
        for statement in self.tables().values():
            sql(statement)
        sql(f"PRAGMA user_version = {FORMAT}")

    def create(self, fill: Callable[[Connection], object], replace: bool = False) -> bool:
        if self.exists() and not self._path.is_file():
            raise ModelFileError(f"Cannot write {self.name}: it is a folder or a device.")
        self.disconnect()
        try:
            with self._failing("write"), files.draft_of(self._path) as draft:
                with closing(_SqliteConnection(self.name, draft, "mode=rw", "write")) as sql:
                    for setting in (
                        f"page_size = {_PAGE}",
                        "journal_mode = OFF",
                        "synchronous = OFF",
                        "auto_vacuum = FULL",
                        f"application_id = {APPLICATION_ID}",
                    ):
                        sql(f"PRAGMA {setting}")
                    sql("BEGIN")
                    self.make_tables(sql)
                    fill(sql)
                    sql.commit()
                    sql("PRAGMA journal_mode = WAL")
                if replace and self.holds_model():
                    files.copy_permissions(self._path, draft)
                files.publish(draft, self._path, replace)
        except ModelFileError:
            if replace or not self.exists():
                raise
            return False  # another process was quicker, and may have removed our draft
        return True

    def read[Result](self, reader: Callable[[Connection], Result]) -> Result:
        """A file at rest is read without side files, so that a full disk is no obstacle.

        If a writer comes meanwhile, checksums fail, and it is read again.
        """
        with self._bulk.lock:
            attempt = 0
            while True:
                before, self._try_frozen = self._file_state(), not attempt
                try:
                    return super().read(reader)
                except DamagedFileError:
                    changed = self._wal_size() or self._file_state() != before
                    if not (self._frozen and changed) or attempt == _READ_ATTEMPTS:
                        raise
                    attempt += 1
                finally:
                    if self._frozen:
                        self._bulk.close()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with super().writing() as sql:
            try:
                in_place = self._path.stat().st_ino == self._inode and self._wal_size() is not None
            except OSError:
                in_place = False
            if not in_place:
                raise ModelFileError(
                    f"{self.name} was moved, replaced or deleted while open, so changes to it "
                    "would be lost. Save this model under another name."
                )
            yield sql

    def padding(self, size: int) -> bytes:
        """Zeros for the part of a row that stays in a B-tree page, where SQLite may leave copies.

        The rest lies in overflow pages, which `secure_delete` zeroes. By the file format's rule,
        the least that stays is 489 bytes, for a row that nearly fills its last overflow page.
        """
        least, overflow, nearly_full = 489, _PAGE - 4, _PAGE - 64
        return bytes(least + (nearly_full - size) % overflow)

    def scrub(self, wait: bool = True) -> None:
        """Move the write-ahead log into the file and empty it, once no reader needs old pages."""
        deadline = time.monotonic() + (database.BUSY_SECONDS if wait else 0)
        files.remove_drafts(self._path)
        while True:
            with self._using(self._write):
                self._first(self._write, "PRAGMA wal_checkpoint(PASSIVE)")  # lets writes go on
                sql = self._write.connection
                assert sql is not None
                sql(f"PRAGMA busy_timeout = {_DRAIN_MILLISECONDS}")
                try:
                    if not sql("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                        return
                finally:
                    sql("PRAGMA busy_timeout = 0")
            if time.monotonic() >= deadline:
                raise FileInUseError(f"Another program keeps reading {self.name}.")
            time.sleep(_DRAIN_MILLISECONDS / 1000)

    def disconnect(self) -> None:
        with self._bulk.lock, self._write.lock, self._quick.lock:
            super().disconnect()
            self._seen = None

    def _notice_changes(self) -> None:
        if self._seen is not None and self._signature() != self._seen:
            self.disconnect()

    def _signature(self) -> tuple[int, ...]:
        """Which shared-memory file the connections meet in; or, with none, the file's state.

        The last connection removes it. A process that has read the model as a plain file has lost
        its locks, so another may take itself for the last.
        """
        try:
            return (os.stat(self._shared_memory).st_ino,)
        except OSError:
            return self._file_state()

    def _file_state(self) -> tuple[int, ...]:
        with suppress(OSError):
            status = self._path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        return ()

    def _connect(self, lane: Lane) -> Connection:
        if not self.exists():
            raise MissingModelError(
                f"There is no model file at {self.name}. `foldin fit` or `save` makes one."
            )
        if not os.access(self._path, os.R_OK):
            raise ModelFileError(f"Cannot read {self.name}: Permission denied.")
        if not self.holds_model():
            raise ModelFileError(
                f"{self.name} is not a foldin model file, or its first bytes are damaged."
            )
        writes, is_bulk = lane is self._write, lane is self._bulk
        if writes:
            self.require_writable()
        # Readers need side files too. Who may not make them reads a file at rest as unchanging.
        may_write = all(os.access(each, os.W_OK) for each in (self._path, self._path.parent))
        frozen = not (writes or self._wal_size()) and (
            (is_bulk and self._try_frozen and self._quick.connection is None)
            or not (may_write or os.path.exists(self._shared_memory))
        )
        if is_bulk:
            self._frozen = frozen
        options = "immutable=1" if frozen else "mode=rw"
        sql = _SqliteConnection(self.name, self._path, options, "write" if writes else "read")
        try:
            for setting in (
                "synchronous = FULL",
                "fullfsync = ON",
                "secure_delete = ON",
                f"journal_size_limit = {_WAL_BYTES}",
                *(["journal_mode = WAL"] if writes else []),
                "user_version",  # the first read opens the side files
            ):
                sql(f"PRAGMA {setting}")
            if self._seen is None or not any(each.connection for each in self._lanes):
                with self._failing("read"):
                    self._seen, self._inode = self._signature(), self._path.stat().st_ino
        except BaseException:
            sql.close()
            raise
        return sql

    def _wal_size(self) -> int | None:
        try:
            return os.stat(f"{self.name}-wal").st_size
        except FileNotFoundError:
            return None

    @contextmanager
    def _failing(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise _failure(verb, self.name, error) from error


def _failure(verb: str, name: str, error: Exception) -> ModelFileError:
    cause = getattr(error, "strerror", None) or error
    hint = " Is the disk full?" if verb == "write" and "I/O" in str(cause) else ""
    return ModelFileError(f"Cannot {verb} {name}: {cause}.{hint}")
