"""Where a model is kept: at a path, or at a PostgreSQL URL."""

import os
import re
import weakref
from pathlib import Path

from foldin.errors import InputError, require, shown
from foldin.io.modelfile.database import Database
from foldin.io.modelfile.sqlite import Sqlite
lazy from foldin.io.modelfile.postgres import Postgres

Location = str | os.PathLike[str]

_URL = re.compile(r"postgres(ql)?(\+\w+)?:/", re.IGNORECASE)  # a Path keeps only one slash

# SQLite shares a file's locks and memory within a process, so its users share one Database too.
_in_use: weakref.WeakValueDictionary[str, Database] = weakref.WeakValueDictionary()


def is_url(location: Location) -> bool:
    return bool(_URL.match(str(location)))


def display_name(location: Location) -> str:
    """A location as a message may show it: a URL without its password."""
    if not is_url(location):
        return str(location)
    rest = str(location).partition(":")[2].lstrip("/")
    if re.search(r"\?.*=.*@", rest):  # the @ may lie in a password on either side of the ?
        return "postgresql://…"
    address, _, query = rest.rpartition("@")[2].partition("?")
    schema = re.search(r"(?:^|&)(schema=\w+)", query)
    return f"postgresql://{address}" + (f"?{schema[1]}" if schema else "")


def database_at(location: Location) -> Database:
    """Use it in a `with` block: the last user to leave disconnects."""
    if is_url(location):
        url, name = _checked_url(location), display_name(location)
        require("psycopg", "postgres")

        return _in_use.get(url) or _in_use.setdefault(url, Postgres(url, name))
    if other := re.match(r"\s*([a-z][\w+]+)://", str(location), re.IGNORECASE):
        # As a path, its password would show in the message that there is no such file.
        raise InputError(f"A model is kept at a path or a postgresql:// URL, not at {other[0]}….")
    try:
        path = os.path.realpath(Path(location).expanduser())
    except TypeError, ValueError, RuntimeError:
        raise InputError(f"A model file is named by a path, not by {shown(location)}.") from None
    return _in_use.get(path) or _in_use.setdefault(path, Sqlite(Path(path)))


def is_model_file(location: Location) -> bool:
    """Whether a file or a database says that it holds a model. That may still be damaged."""
    with database_at(location) as db:
        return db.holds_model()


def _checked_url(location: Location) -> str:
    if not isinstance(location, str) or "://" not in location:
        raise InputError("A PostgreSQL URL is given as a string that starts with postgresql://.")
    rest = location.partition("://")[2]
    # libpq would take part of such a password for the host, and quote it in its error.
    if re.search("[@/?]", rest.rpartition("@")[0]):
        raise InputError(
            "In a PostgreSQL URL only one @ may stand, before the host. Inside a name or a "
            "password, write @ as %40, / as %2F and ? as %3F."
        )
    return f"postgresql://{rest}"
