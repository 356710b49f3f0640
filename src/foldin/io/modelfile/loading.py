"""From a file to an engine: the checkpoint, then the journal."""

import sqlite3
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from foldin import limits, progress
from foldin.data.changes import Change
from foldin.data.dataset import Dataset
from foldin.engine import Config, Engine, layouts
from foldin.errors import ModelFileError
from foldin.io.modelfile import chunks, journal
from foldin.io.modelfile.database import PathLike, Tip, damage_in, read_snapshot, resolved
from foldin.io.modelfile.image import LEARNED, config_from, dataset_from
from foldin.numerics.arrays import Arrays, under
from foldin.numerics.threads import Workers

_LEARNED_PART = "learned arrays"


@dataclass(frozen=True)
class Loaded:
    engine: Engine
    tip: Tip
    shelf: str  # where the checkpoint lies
    replayed: list[Change]
    rebuilt: bool  # fitted anew, since the file's learned arrays could not be used


@dataclass(frozen=True)
class _Stored:
    config: Config
    data: Dataset
    learned: Arrays | None
    changes: list[Change]
    tip: Tip
    shelf: str


def load(path: Path, workers: Workers, rebuild: bool = False) -> Loaded:
    progress.report("Loading")
    stored = read_snapshot(path, partial(_read, path=path, rebuild=rebuild))
    config = stored.config
    if stored.learned is not None:
        with damage_in(_LEARNED_PART, path, repairable=not config.shard):
            engine = _restored(config, stored.data, workers, stored.learned)
    elif config.shard:
        raise ModelFileError(
            f"{path} is a shard of a larger model, so it cannot be rebuilt from its own ratings. "
            "Fit the whole again, and take a new shard."
        )
    else:
        with damage_in("ratings", path):
            engine = Engine(config, Dataset.of(stored.data.contents()), workers)
    with damage_in("journal", path):
        for change in stored.changes:
            engine.replay(change)
    return Loaded(engine, stored.tip, stored.shelf, stored.changes, stored.learned is None)


def check(path: PathLike) -> None:
    """Read and verify the whole file. Raises a ModelFileError that names any damage."""
    file = resolved(path)
    shard = load(file, Workers()).engine.config.shard

    def check_pages(db: sqlite3.Connection) -> None:
        with damage_in("structure", file, repairable=not shard):
            if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise ValueError(verdict.splitlines()[-1])

    read_snapshot(file, check_pages)


def _read(db: sqlite3.Connection, path: Path, rebuild: bool) -> _Stored:
    # What cannot be rebuilt comes first, so that a later error can say that it is intact.
    with damage_in("settings", path):
        manifest = chunks.read_manifest(db)
        config = config_from(manifest)
        rebuild = rebuild or manifest["layouts"] != layouts(config.model)
    read = partial(chunks.read_array, db, manifest)
    with damage_in("ratings", path):
        data = dataset_from(manifest, read)
    with damage_in("journal", path):
        tip = Tip.read(db)
        rows = journal.read_rows(db, manifest["position"], tip.position)
        changes = list(journal.changes_in(rows))
    learned = None
    if not rebuild:
        with damage_in(_LEARNED_PART, path, repairable=not config.shard):
            learned = {n: read(f"{LEARNED}.{n}") for n in under(LEARNED, manifest["arrays"])}
    return _Stored(config, data, learned, changes, tip, manifest["shelf"])


def _restored(config: Config, data: Dataset, workers: Workers, learned: Arrays) -> Engine:
    def forms(arrays: Arrays) -> dict[str, object]:
        return {name: (array.dtype, array.shape) for name, array in arrays.items()}

    engine = Engine(config, data, workers, learned)
    wild = engine.state is not None and abs(engine.state.noise) > limits.RATING_SIZE**2
    if wild or forms(engine.learned()) != forms(learned):
        raise ValueError("they do not fit the ratings")
    return engine
