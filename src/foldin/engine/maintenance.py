"""Looking after a stored model, also while others use it: backing up, checking and repairing."""

import os
from dataclasses import replace

import numpy as np

from foldin.engine import storing
from foldin.engine.core import Engine
from foldin.errors import FileInUseError, ModelFileError
from foldin.io.modelfile import log
from foldin.io.modelfile.database import Connection, damage_in
from foldin.io.modelfile.entries import Entry
from foldin.io.modelfile.image import LEARNED
from foldin.io.modelfile.locations import Location, database_at
from foldin.io.modelfile.log import Tip
from foldin.io.modelfile.migrations import read_stored
from foldin.io.modelfile.replacing import write_model
from foldin.numerics.arrays import Array
from foldin.numerics.threads import Workers


def backup(path: Location, copy: Location, *, overwrite: bool = False) -> int:
    """Copy one state of a model, and verify every checksum on the way.

    Either may be a file or a PostgreSQL URL. Returns how many events a replaced `copy` held.
    """

    def write(sql: Connection) -> int:
        stored = read_stored(source, sql)

        def verified(name: str) -> Array:
            learned = name.startswith(LEARNED)
            with damage_in(storing.LEARNED_PART if learned else "ratings", source.name, learned):
                return stored.image.read(name)

        image = replace(stored.image, read=verified)
        if overwrite:
            return storing.overwrite(target, image, stored.entries)[1]
        write_model(target, image, stored.entries)
        return 0

    with database_at(path) as source, database_at(copy) as target:
        files = source.name, target.name
        if source is target or (all(map(os.path.exists, files)) and os.path.samefile(*files)):
            raise ModelFileError(f"The copy would replace {source.name} itself. Name another.")
        return source.read(write)


def check(path: Location) -> None:
    """Read and verify the whole model. Raises a ModelFileError that names any damage."""
    with database_at(path) as db:
        engine = storing.load(db, Workers()).engine
        repairable = not engine.config.shard
        with damage_in("structure", db.name, repairable):
            db.read(db.check_pages)
        with damage_in(storing.LEARNED_PART, db.name, repairable):
            _require_finite(engine)


def repair(path: Location) -> None:
    """Fit a model again from its stored events, and write it anew."""
    latecomers: list[Entry] = []

    def keep_latecomers(sql: Connection, end: Tip) -> None:
        try:
            if end != loaded.tip:
                latecomers.extend(entry for entry, _ in log.between(sql, loaded.tip, end))
        except (ValueError, ModelFileError) as error:
            raise FileInUseError(
                f"Another process wrote a checkpoint of {db.name} during the repair. Try again."
            ) from error

    with database_at(path) as db:
        db.require_writable()
        loaded = storing.load(db, Workers(), learned=False)
        if loaded.engine.config.shard:
            raise ModelFileError(
                f"{db.name} is a shard of a larger model, so it cannot be rebuilt from its own "
                "ratings. Fit the whole again, and take a new shard."
            )
        image = storing.image_of(storing.refitted(loaded.engine))
        write_model(db, image, latecomers, keep_latecomers, force=True)


def _require_finite(engine: Engine) -> None:
    """Every user and every item takes part in one prediction."""
    users, items = engine.data.store.shape
    results: list[Array] = [engine.ranker.item_vectors(), engine.ranker.user_vectors()]
    if engine.state:
        rows = np.arange(max(users, items) + 1, dtype=np.int32)
        results.append(engine.state.predict(rows % (users + 1), rows % (items + 1)))
    if not all(np.isfinite(each).all() for each in results):
        raise ValueError("they hold values that are not finite")
