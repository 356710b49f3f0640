"""The SQLite side of a model file: its tables, its connections and their errors."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple, TypeVar

from foldin.errors import DamagedFileError, InputError, ModelFileError, shown

_Result = TypeVar("_Result")
PathLike = str | os.PathLike[str]

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"fold")
CHUNK_BYTES = 1 << 20
BUSY_SECONDS = 5.0
_READ_ATTEMPTS = 5

# A new checkpoint goes on the shelf that the last one does not use.
SHELVES = ("chunks_a", "chunks_b")
_SCHEMA = [
    "CREATE TABLE head (manifest BLOB, checksum INTEGER)",
    "CREATE TABLE tip (position INTEGER, stamp TEXT)",
    "CREATE TABLE journal (position INTEGER PRIMARY KEY, more INTEGER, checksum INTEGER, "
    "bytes BLOB)",
    *(f"CREATE TABLE {shelf} (number INTEGER PRIMARY KEY, bytes BLOB)" for shelf in SHELVES),
]

# What content that is not as we wrote it can raise, in SQLite or in the code that decodes it.
MALFORMED = (
    sqlite3.DatabaseError,
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)
_SYSTEM_CODES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}


class Tip(NamedTuple):
    """Where the journal ends, and a random stamp that every change to the model renews."""

    position: int
    stamp: str

    @classmethod
    def fresh(cls, position: int = 0) -> "Tip":
        return cls(position, token_hex(8))

    @classmethod
    def read(cls, db: sqlite3.Connection) -> "Tip":
        [(position, stamp)] = db.execute("SELECT position, stamp FROM tip")
        if type(position) is not int or type(stamp) is not str or not 0 <= position < 2**62:
            raise ValueError("its end is not marked")
        return cls(position, stamp)

    def write(self, db: sqlite3.Connection) -> None:
        db.execute("UPDATE tip SET position = ?, stamp = ?", self)


def resolved(path: PathLike) -> Path:
    """One name for a file however it is reached, so that all writers meet at one lock."""
    try:
        return Path(os.path.realpath(Path(path).expanduser()))
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"A model file is named by a path, not by {shown(path)}.") from None


def beside(path: Path, suffix: str) -> Path:
    """One of SQLite's side files."""
    return Path(f"{path}-{suffix}")


def hidden_beside(path: Path, purpose: str) -> Path:
    """One of our own side files, under a name that nobody would give to theirs."""
    return path.parent / f".{path.name}.foldin-{purpose}"


def is_model_file(path: PathLike) -> bool:
    """Whether a file says that it is one of ours. It may still be damaged."""
    # Through SQLite, because closing any other handle would drop this process's locks on it.
    path = resolved(path)
    try:
        if not path.is_file():
            return False
        with closing(connect(path, "immutable=1")) as db:
            db.execute("PRAGMA writable_schema = ON")  # lets a file that is cut short answer
            return bool(db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID)
    except (sqlite3.Error, OSError):
        return False


def require_model_file(path: Path) -> None:
    with failing_as("read", path):
        if not path.exists():
            raise ModelFileError(
                f"There is no model file at {path}. `foldin fit` or `save` makes one."
            )
        if not os.access(path, os.R_OK):
            raise PermissionError(0, "Permission denied")
    if not is_model_file(path):
        raise ModelFileError(f"{path} is not a foldin model file, or its first bytes are damaged.")


def require_writable(path: Path) -> None:
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise ModelFileError(f"Cannot write {path}: the file is read-only.")


def connect(path: Path, options: str) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.as_uri()}?{options}",
        uri=True,
        timeout=BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )


def connect_to_write(path: Path) -> sqlite3.Connection:
    db = connect(path, "mode=rw")
    try:
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            f"PRAGMA secure_delete = ON; PRAGMA journal_size_limit = {8 * CHUNK_BYTES};"
        )
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def creating(path: Path) -> Iterator[sqlite3.Connection]:
    """Fill an empty file that nobody else knows of. The caller syncs it."""
    with closing(connect(path, "mode=rw")) as db:
        db.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA auto_vacuum = FULL; BEGIN;"
            f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
            f"{';'.join(_SCHEMA)}; INSERT INTO tip VALUES (0, '');"
        )
        yield db
        db.commit()
        db.execute("PRAGMA journal_mode = WAL")


def read_snapshot(path: Path, read: Callable[[sqlite3.Connection], _Result]) -> _Result:
    """Call `read` on one state of the file, whatever a writer does meanwhile.

    SQLite's readers need side files. So a file at rest, which has no log, is read without them,
    and read again with them if a writer came. That also works in a read-only folder.
    """
    require_model_file(path)
    with failing_as("read", path):
        for attempt in range(_READ_ATTEMPTS):
            before = _signature(path)
            at_rest = not beside(path, "wal").exists() and (
                attempt == 0 or not os.access(path.parent, os.W_OK)
            )
            try:
                with closing(connect(path, "immutable=1" if at_rest else "mode=ro")) as db:
                    db.execute("BEGIN")
                    _check_format(db, path)
                    result = read(db)
            except (DamagedFileError, sqlite3.Error):
                if _signature(path) == before:
                    raise
            else:
                if not at_rest or _signature(path) == before:
                    return result
    raise ModelFileError(f"Cannot read {path}: it keeps being replaced.")


def size_of(db: sqlite3.Connection) -> int:
    pages, page_size = (db.execute(f"PRAGMA page_{n}").fetchone()[0] for n in ("count", "size"))
    return int(pages * page_size)


@contextmanager
def failing_as(verb: str, path: Path) -> Iterator[None]:
    """Turn the system's errors into ours."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        hint = " Is the disk full?" if verb == "write" and "I/O" in str(cause) else ""
        raise ModelFileError(f"Cannot {verb} {path}: {cause}.{hint}") from error


@contextmanager
def damage_in(part: str, path: Path, repairable: bool = False) -> Iterator[None]:
    """Name the part of the file that could not be decoded, and the way out."""
    try:
        yield
    except MALFORMED as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _SYSTEM_CODES:
            raise
        cause = str(error)[:200]
        cause = cause if cause.isprintable() else shown(cause)
        advice = (
            f"Its ratings are intact: run `foldin repair {path}` to rebuild the rest from them."
            if repairable
            else "Restore it from a backup."
        )
        raise DamagedFileError(f"{path} is damaged in its {part} ({cause}). {advice}") from error


def _check_format(db: sqlite3.Connection, path: Path) -> None:
    with damage_in("structure", path):
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            raise ModelFileError(
                f"{path} has the newer format {version}, and this foldin reads format {FORMAT}. "
                "Upgrade foldin."
            )
        # Exactly our tables, so that no view or trigger of a stranger's is ever run.
        schema = [sql for (sql,) in db.execute("SELECT sql FROM sqlite_master ORDER BY rowid")]
        if version != FORMAT or schema != _SCHEMA:
            raise ValueError("its tables are not those of a model file")
        if path.stat().st_size % db.execute("PRAGMA page_size").fetchone()[0] and not (
            beside(path, "wal").exists()
        ):
            raise ValueError("it is cut short")


def _signature(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
