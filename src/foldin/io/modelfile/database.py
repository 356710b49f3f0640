"""What a stored model needs of a database: snapshots to read, and one write at a time."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice
from typing import Any, ClassVar, Protocol

from foldin import forks
from foldin.errors import DamagedFileError, FileInUseError, ModelFileError, UnavailableError, shown

Rows = list[tuple[Any, ...]]

FORMAT = 2
BUSY_SECONDS = 60.0  # the longest write, replacing a model of 100M ratings, fits in this
_AT_ONCE = 64  # rows in a statement: 4 MB of chunks, so that other writes wait only for moments

_TABLES = {
    "tip": "position BIGINT, stamp TEXT, removed BIGINT, erased BIGINT, replaced TEXT",
    "log": "position {key} PRIMARY KEY, more INTEGER, stamp TEXT, bytes {bytes}",
    "manifest": "checksum TEXT, bytes {bytes}",
    "chunks": "hash {key} PRIMARY KEY, padding {bytes}, bytes {bytes}",
    "leases": "job TEXT, owner TEXT, expires DOUBLE PRECISION",
}


class MalformedError(DamagedFileError):
    """The database found its own content broken."""


class MissingModelError(ModelFileError):
    """There is no model at this place."""


class Connection(Protocol):
    def __call__(self, statement: str, *values: object) -> Rows:
        """Run SQL, with ? for each value. Every failure is a ModelFileError."""

    def commit(self) -> None:
        """Store the transaction, if one is under way."""

    def close(self) -> None: ...


class Lane:
    """A connection for one thread at a time, made when it is needed."""

    def __init__(self, fork_order: int) -> None:
        self.lock = threading.RLock()
        self.connection: Connection | None = None
        forks.guard(self, fork_order)

    def close(self) -> None:
        connection, self.connection = self.connection, None
        if connection is not None:
            connection.close()

    def before_fork(self) -> None:
        """A connection must not cross a fork, so parent and child each make a new one."""
        self.lock.acquire()
        self.close()

    def after_fork(self, in_child: bool) -> None:
        self.lock.release()


class Database(ABC):
    """One model's database, shared by all in this process who use it.

    It has three connections, so that a quick look waits neither for a write's sync nor for a
    load. A thread that needs several takes them in the order bulk, write, quick.
    """

    TYPES: ClassVar[dict[str, str]]  # of the columns {key} and {bytes}
    NOW: ClassVar[str]  # epoch seconds, by a clock that all processes share
    BEGIN_READ: ClassVar[str]
    begin_write: str  # also takes the lock that orders all writes

    def __init__(self, location: str, name: str) -> None:
        self.location = location
        self.name = name  # for messages: never with a password
        self._lanes = self._bulk, self._write, self._quick = Lane(-3), Lane(-2), Lane(-1)
        self._users: list[None] = []  # a count that threads can change without a lock

    def __enter__(self) -> Database:
        self._users.append(None)
        return self

    def __exit__(self, *_: object) -> None:
        self._users.pop()
        if not self._users:
            self.disconnect()

    @classmethod
    def tables(cls) -> dict[str, str]:
        """The statement that makes each table of the current format."""
        return {
            name: f"CREATE TABLE {name} ({columns.format(**cls.TYPES)})"
            for name, columns in _TABLES.items()
        }

    def query(self, statement: str, *values: object) -> Rows:
        """One short read."""
        self._notice_changes()
        with self._quick.lock:
            return self._first(self._quick, statement, *values)

    def read[Result](self, reader: Callable[[Connection], Result]) -> Result:
        """Call `reader` on one state of the database, whatever is written meanwhile."""
        with self._transaction(self._bulk, self.BEGIN_READ) as sql:
            return reader(sql)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Hold the lock that orders all writes, and commit when the block ends."""
        with self._transaction(self._write, self.begin_write) as sql:
            yield sql

    def disconnect(self) -> None:
        with ExitStack() as held:
            for lane in self._lanes:
                held.enter_context(lane.lock)
                lane.close()

    @abstractmethod
    def holds_model(self) -> bool:
        """Whether it says that it is one of ours. It may still be damaged."""

    @abstractmethod
    def exists(self) -> bool:
        """Whether anything is here that a new model would replace."""

    @abstractmethod
    def format_of(self, sql: Connection) -> int: ...

    @abstractmethod
    def make_tables(self, sql: Connection) -> None:
        """Leave the current format's tables, empty, in place of the model that is there."""

    @abstractmethod
    def create(self, fill: Callable[[Connection], object], replace: bool = False) -> bool:
        """Make the tables and fill them, all or nothing. False if something is here already.

        `replace` is for what cannot be written in place: a damaged model, or another kind of file.
        """

    @abstractmethod
    def _connect(self, lane: Lane) -> Connection: ...

    # What only a file needs.

    def require_writable(self) -> None:  # noqa: B027
        pass

    def require_tables(self, sql: Connection, statements: Sequence[str]) -> None:  # noqa: B027
        """A ValueError unless it has exactly these, so that no stranger's trigger is ever run."""

    def check_pages(self, sql: Connection) -> None:  # noqa: B027
        """A ValueError if the database's own structure is damaged."""

    def padding(self, size: int) -> bytes:
        """What to store before a chunk of this size."""
        return b""

    def scrub(self, wait: bool = True) -> None:  # noqa: B027
        """Rid the disk of deleted rows, as far as that is in our reach."""

    def _notice_changes(self) -> None:  # noqa: B027
        """Disconnect if the connections no longer lead to the database of this name."""

    def _first(self, lane: Lane, statement: str, *values: object) -> Rows:
        """Run the first statement of a use. It has changed nothing, so it can be tried again."""
        if lane.connection is not None:
            try:
                return lane.connection(statement, *values)
            except UnavailableError:  # the server may have restarted since the last use
                lane.close()
        lane.connection = self._connect(lane)
        return lane.connection(statement, *values)

    @contextmanager
    def _using(self, lane: Lane) -> Iterator[None]:
        self._notice_changes()
        with lane.lock:
            yield

    @contextmanager
    def _transaction(self, lane: Lane, begin: str) -> Iterator[Connection]:
        with self._using(lane):
            try:
                self._first(lane, begin)
                sql = lane.connection
                assert sql is not None
                yield sql
                sql.commit()
            except BaseException:
                if lane.connection is not None:
                    with suppress(ModelFileError):  # there may be nothing left to roll back
                        lane.connection("ROLLBACK")
                raise


def batches[Each](items: Iterable[Each]) -> Iterator[list[Each]]:
    rest = iter(items)
    while batch := list(islice(rest, _AT_ONCE)):
        yield batch


def insert(sql: Connection, table: str, rows: Iterable[tuple[object, ...]], tail: str = "") -> None:
    for batch in batches(rows):
        marks = ",".join([places(batch[0])] * len(batch))
        sql(f"INSERT INTO {table} VALUES {marks} {tail}", *chain.from_iterable(batch))


def places(values: Sized) -> str:
    return f"({','.join('?' * len(values))})"


def busy(name: str) -> FileInUseError:
    return FileInUseError(
        f"Another program has kept {name} locked for {BUSY_SECONDS:g} seconds. "
        "Try again when it has finished."
    )


# What content that is not as we wrote it can raise, in the code that decodes it.
_MALFORMED = ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError


@contextmanager
def damage_in(part: str, name: str, repairable: bool = False) -> Iterator[None]:
    """Name the part of a model that could not be decoded, and the way out."""
    try:
        yield
    except (MalformedError, *_MALFORMED) as error:
        cause = str(error.__cause__ if isinstance(error, MalformedError) else error)[:200]
        cause = cause if cause.isprintable() else shown(cause)
        advice = (
            f"Its ratings are intact: run `foldin repair {name}` to rebuild the rest from them."
            if repairable
            else "Restore it from a backup."
        )
        raise DamagedFileError(f"{name} is damaged in its {part} ({cause}). {advice}") from error
