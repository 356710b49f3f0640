"""Writing a whole model, all or nothing, while others may be using the one that it replaces."""

import logging
from collections.abc import Callable, Sequence

from foldin.errors import DamagedFileError, ModelFileError, OverwriteError
from foldin.io.modelfile import checkpoints, log
from foldin.io.modelfile.database import Connection, Database, damage_in
from foldin.io.modelfile.entries import Entry
from foldin.io.modelfile.image import Image
from foldin.io.modelfile.log import Tip
from foldin.io.modelfile.migrations import migration_for

Inspect = Callable[[Connection, Tip], object]
"""Sees the end of the model that is about to go, under the write lock. It may refuse."""

_log = logging.getLogger("foldin")


def refusal(db: Database, cause: str) -> OverwriteError:
    return OverwriteError(f"{db.name} {cause}. To replace it, use overwrite=True or --force.")


def write_model(
    db: Database,
    image: Image,
    entries: Sequence[Entry] = (),
    inspect: Inspect | None = None,
    force: bool = False,
) -> Tip:
    """Without `inspect` it replaces nothing, and without `force` only a sound model."""
    old, written = None, []

    def fill(sql: Connection) -> None:
        written.append(checkpoints.fill(db, sql, image, entries, old))

    db.require_writable()
    if not db.exists() and db.create(fill):
        return written[-1]
    if inspect is not None and db.holds_model():
        # In place, because other processes may have the file open.
        sound = False
        try:
            with db.writing() as sql:
                with damage_in("structure", db.name):
                    migration_for(db, sql)
                    inspect(sql, old := log.tip_of(sql))
                    db.check_pages(sql)
                sound = True
                db.make_tables(sql)
                fill(sql)
        except DamagedFileError:
            if sound or not force:
                raise
        else:
            erase_replaced(db, old)
            return written[-1]
    if not force:
        raise refusal(db, "already exists, and may hold events that are nowhere else")
    db.create(fill, replace=True)
    return written[-1]


def erase_replaced(db: Database, old: Tip) -> None:
    try:
        checkpoints.erase_up_to(db, old.position + 1)
    except ModelFileError as error:
        _log.warning("The model is replaced, but the old one's bytes are not yet erased. %s", error)
