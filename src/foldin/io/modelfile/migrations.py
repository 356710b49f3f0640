"""Every format that foldin has written, and how each is read in today's terms.

An old file is rewritten in the current format by its first write.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple

from foldin.errors import ModelFileError
from foldin.io.modelfile import checkpoints, format1
from foldin.io.modelfile.checkpoints import Stored
from foldin.io.modelfile.database import FORMAT, Connection, Database, Rows, damage_in
from foldin.io.modelfile.log import Query


class Migration(NamedTuple):
    tables: Callable[[Database], list[str]]
    read: Callable[[Database, Query], Stored]


MIGRATIONS = {
    1: Migration(lambda _: format1.TABLES, format1.read_stored),
    FORMAT: Migration(lambda db: list(db.tables().values()), checkpoints.read_stored),
}


def migration_for(db: Database, sql: Connection) -> Migration:
    """A ValueError unless the database has the tables of a known format."""
    if (migration := MIGRATIONS.get(db.format_of(sql))) is None:
        raise ValueError("it is of no known format")
    db.require_tables(sql, migration.tables(db))
    return migration


def read_stored(db: Database, sql: Connection) -> Stored:
    with damage_in("structure", db.name):
        if (version := db.format_of(sql)) > FORMAT:
            raise ModelFileError(
                f"{db.name} has the newer format {version}, and this foldin reads formats up to "
                f"{FORMAT}. Upgrade foldin."
            )
        migration = migration_for(db, sql)
    lock = threading.Lock()

    def query(statement: str, *values: object) -> Rows:
        with lock:  # arrays are read on several threads
            return sql(statement, *values)

    return migration.read(db, query)
