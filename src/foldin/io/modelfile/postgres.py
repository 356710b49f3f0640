"""A model in one schema of a PostgreSQL database, for replicas on several machines."""

import re
import time
import zlib
from collections.abc import Callable
from typing import Any, ClassVar
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from foldin.errors import InputError, ModelFileError, ReadOnlyError, UnavailableError
from foldin.io.modelfile import database
from foldin.io.modelfile.database import FORMAT, Connection, Database, Lane, MissingModelError, Rows

_DEFAULT_SCHEMA = "foldin"
_QUICK_SECONDS = 4  # a read waits this long for a silent server, and as long to connect again
_REST_SECONDS = 1.0  # after such a wait, the calls that queued behind it fail at once
_LOCK_CLASS = int.from_bytes(b"fold")  # sets our advisory locks apart from an application's


class _Impatient(psycopg.Connection[tuple[Any, ...]]):
    """TCP would wait for ever on a server that is there but has stopped answering."""

    patience: float

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        return super().wait(gen, interval, timeout or self.patience)


class _PostgresConnection:
    def __init__(self, name: str, settings: dict[str, Any], patience: float) -> None:
        self._name, self._password = name, settings.get("password")
        try:
            self._raw = _Impatient.connect(autocommit=True, **settings)
        except psycopg.Error as error:
            raise UnavailableError(f"Cannot reach {name}: {self._cause(error)}.") from None
        self._raw.patience = patience

    def __call__(self, statement: str, *values: object) -> Rows:
        try:
            cursor = self._raw.execute(
                statement.replace("?", "%s"), values or None, binary=bool(values)
            )
            return cursor.fetchall() if cursor.description else []
        except psycopg.Error as error:
            raise self._failure(error) from None

    def commit(self) -> None:
        status = self._raw.info.transaction_status
        if status == TransactionStatus.INERROR:  # where COMMIT would roll back without a word
            raise ModelFileError(f"Cannot write {self._name}: an earlier statement failed.")
        if status != TransactionStatus.IDLE:
            self("COMMIT")

    def close(self) -> None:
        self._raw.close()

    def _failure(self, error: psycopg.Error) -> ModelFileError:
        name, errors = self._name, psycopg.errors
        if self._raw.closed or self._raw.info.transaction_status == TransactionStatus.ACTIVE:
            self.close()
            return UnavailableError(f"The connection to {name} was lost: {self._cause(error)}.")
        if isinstance(error, errors.UndefinedTable):
            return MissingModelError(
                f"There is no model at {name}. `foldin fit` or `save` makes one."
            )
        if isinstance(error, errors.LockNotAvailable):
            return database.busy(name)
        refused = isinstance(error, errors.ReadOnlySqlTransaction | errors.InsufficientPrivilege)
        kind = ReadOnlyError if refused else ModelFileError
        return kind(f"Cannot use {name}: {self._cause(error)}.")

    def _cause(self, error: psycopg.Error) -> str:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        return cause.replace(self._password, "…") if self._password else cause


class Postgres(Database):
    TYPES: ClassVar = {"key": "BIGINT", "bytes": "BYTEA"}
    NOW = "extract(epoch FROM clock_timestamp())::float8"
    BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, url: str, name: str) -> None:
        super().__init__(url, name)
        self._silent_until = 0.0
        address, _, query = url.partition("?")
        options = [each for each in query.split("&") if each]
        named = [each for each in options if each.startswith("schema=")]
        self._schema = unquote(named[-1].partition("=")[2]) if named else _DEFAULT_SCHEMA
        if not re.fullmatch("[a-z_][a-z0-9_]{0,62}", self._schema):
            raise InputError(f"The schema of {name} must be of lower-case letters, digits and _.")
        try:
            rest = "&".join(each for each in options if each not in named)
            given = conninfo_to_dict(f"{address}?{rest}")
        except psycopg.Error, UnicodeError:  # whose message would quote the password
            raise InputError(f"{name} is not a valid PostgreSQL URL.") from None
        self._settings = {"connect_timeout": _QUICK_SECONDS, "application_name": "foldin", **given}
        # Each later statement must see what the lock's last holder committed.
        self.begin_write = (
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SELECT pg_advisory_xact_lock({_LOCK_CLASS}, {zlib.crc32(self._schema.encode()) >> 1})"
        )

    def exists(self) -> bool:
        return self.holds_model()

    def holds_model(self) -> bool:
        return bool(self.query(_HAS_TABLES, self._schema))

    def format_of(self, sql: Connection) -> int:
        return int(sql("SELECT version FROM foldin_format")[0][0])

    def make_tables(self, sql: Connection) -> None:
        for name in self.tables():
            sql(f"DELETE FROM {name}")  # TRUNCATE would empty the snapshots of readers too

    def create(self, fill: Callable[[Connection], object], replace: bool = False) -> bool:
        with self.writing() as sql:
            if sql(_HAS_TABLES, self._schema):
                if not replace:
                    return False
                sql(f"DROP TABLE IF EXISTS foldin_format, {', '.join(self.tables())}")
            if not sql("SELECT 1 FROM pg_namespace WHERE nspname = ?", self._schema):
                sql(f'CREATE SCHEMA "{self._schema}"')
            sql(f"CREATE TABLE foldin_format AS SELECT {FORMAT} AS version")
            for statement in self.tables().values():
                sql(statement)
            sql("ALTER TABLE chunks ALTER bytes SET STORAGE EXTERNAL")  # floats do not compress
            fill(sql)
        return True

    def _connect(self, lane: Lane) -> Connection:
        patience = _QUICK_SECONDS if lane is self._quick else 2 * database.BUSY_SECONDS
        if (started := time.monotonic()) < self._silent_until:
            raise UnavailableError(f"Cannot reach {self.name}: it does not answer.")
        try:
            sql = _PostgresConnection(self.name, self._settings, patience)
        except UnavailableError:
            if time.monotonic() > started + _REST_SECONDS:
                self._silent_until = time.monotonic() + _REST_SECONDS
            raise
        busy = round(1000 * database.BUSY_SECONDS)
        sql(
            f'SET search_path = "{self._schema}"; SET lock_timeout = {busy};'
            # A machine that is cut off while it has the lock must not keep it.
            f"SET idle_in_transaction_session_timeout = {busy if lane is self._write else 0};"
            "SELECT set_config('synchronous_commit', 'on', false) "
            "WHERE current_setting('synchronous_commit') = 'off'"
        )
        return sql


_HAS_TABLES = "SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'foldin_format'"
