"""From an engine to a stored model, and back: the checkpoint, then the log."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from foldin import limits, progress
from foldin.data.dataset import Dataset, Side
from foldin.data.values import clean_count
from foldin.engine.core import Engine
from foldin.engine.estimators import Estimators
from foldin.engine.setup import Census, Config, layouts, training_for
from foldin.errors import DamagedFileError, InputError, ModelFileError
from foldin.io.modelfile import log
from foldin.io.modelfile.checkpoints import Stored
from foldin.io.modelfile.database import FORMAT, Connection, Database, damage_in
from foldin.io.modelfile.entries import Entry, Refresh, events_in
from foldin.io.modelfile.image import Image, Manifest
from foldin.io.modelfile.log import Tip
from foldin.io.modelfile.migrations import read_stored
from foldin.io.modelfile.plain import stored_number, typed
from foldin.io.modelfile.replacing import write_model
from foldin.models import model_named
from foldin.models.protocol import Model
from foldin.numerics.arrays import Arrays, under
from foldin.numerics.threads import Workers
from foldin.ranking import Ranker

LEARNED_PART = "learned arrays"


class FitRecord(NamedTuple):
    refreshes: int  # since the model was stored
    time: float  # of the last one, or of the storing

    @classmethod
    def now(cls, refreshes: int = 0) -> FitRecord:
        return cls(refreshes, time.time())


@dataclass(frozen=True)
class Loaded:
    engine: Engine
    tip: Tip
    fit: FitRecord
    outdated: bool  # stored in an older format, or with learned arrays that were not used


def image_of(engine: Engine, fit: FitRecord | None = None) -> Image:
    config = engine.config
    _require_built_in(config.model)
    settings = {
        "model": config.model.name,
        "settings": config.model.settings(),
        "seed": config.seed,
        "auto_refresh": config.auto_refresh,
        "shard": config.shard,
        "tune_lists": config.tune_lists,
        "layouts": layouts(config.model),
        "fit": fit or FitRecord.now(),
    }
    return Image.of(engine.data, engine.learned(), settings)


def load(db: Database, workers: Workers, learned: bool = True) -> Loaded:
    """Without `learned` it reads only the data, and the engine fits that if it is ever asked."""
    progress.report("Loading")

    def read(sql: Connection) -> tuple[Stored, Config, FitRecord, Dataset, Arrays | None]:
        # What cannot be rebuilt comes first, so that a later error can say that it is intact.
        stored = read_stored(db, sql)
        with damage_in("settings", db.name):
            manifest, arrays = stored.image.manifest, None
            config, (refreshes, when) = _config_from(manifest), manifest.get("fit", (0, 0))
            fit = FitRecord(typed(refreshes, int), stored_number(when))
            usable = config.shard or manifest["layouts"] == layouts(config.model)
        with damage_in("ratings", db.name):
            data = stored.image.dataset()
        if learned and usable:
            with damage_in(LEARNED_PART, db.name, repairable=not config.shard):
                arrays = stored.image.learned(workers)
        return stored, config, fit, data, arrays

    stored, config, fit, data, arrays = db.read(read)
    versions = stored.image.manifest["layouts"]
    if arrays is None:
        engine = Engine(config, data, workers, lazy=True)
    else:
        with damage_in(LEARNED_PART, db.name, repairable=not config.shard):
            if versions != layouts(config.model):
                arrays = _upgraded_shard(config, data, versions, arrays, workers)
            engine = _restored(config, data, workers, arrays)
    with damage_in("log", db.name):
        replay(engine, stored.entries)
    if learned and arrays is None:
        engine, fit = refitted(engine), FitRecord.now(fit.refreshes)
    outdated = stored.format != FORMAT or versions != layouts(config.model)
    return Loaded(engine, stored.tip, fit, outdated)


def replay(engine: Engine, entries: list[Entry]) -> None:
    for entry in entries:
        if not isinstance(entry, Refresh):
            engine.replay(entry)


def refitted(engine: Engine) -> Engine:
    return Engine(engine.config, Dataset.of(engine.data.contents()), engine.workers)


def overwrite(db: Database, image: Image, entries: list[Entry]) -> tuple[Tip, int]:
    """Replace whatever is there. Returns the new end, and how many events went."""
    counted, events = None, 0
    if db.holds_model():
        with suppress(ModelFileError):  # what cannot be read is replaced all the same
            counted, events = _events_held(db)

    def count_latecomers(sql: Connection, end: Tip) -> None:
        nonlocal events
        if counted:
            with suppress(ValueError, DamagedFileError):
                events += sum(events_in(entry) for entry, _ in log.between(sql, counted, end))

    return write_model(db, image, entries, count_latecomers, force=True), events


def _events_held(db: Database) -> tuple[Tip, int]:
    stored = db.read(lambda sql: read_stored(db, sql))
    events = stored.image.manifest.get("events")
    if type(events) is int and all(type(entry) is Refresh for entry in stored.entries):
        return stored.tip, events
    loaded = load(db, Workers(), learned=False)
    return loaded.tip, loaded.engine.data.store.size


def _config_from(manifest: Manifest) -> Config:
    return Config(
        model_named(manifest["model"], typed(manifest["settings"], dict)),
        clean_count(manifest["seed"], "The seed", 2**63 - 1),
        typed(manifest["auto_refresh"], bool),
        typed(manifest["shard"], bool),
        typed(manifest["tune_lists"], bool),
    )


def _require_built_in(model: Model) -> None:
    with suppress(InputError):
        if model_named(model.name, model.settings()) == model:
            return
    raise ModelFileError(
        f"A model file holds only foldin's own models, not {type(model).__name__}."
    )


def _upgraded_shard(
    config: Config, data: Dataset, versions: dict[str, int], learned: Arrays, workers: Workers
) -> Arrays:
    """A shard cannot be fitted again, so each part migrates what it learned."""
    # Its fit, in the cluster, saw no details.
    bare = replace(data, users=Side(data.users.ids), items=Side(data.items.ids))
    training, model, state = training_for(bare, config.seed, workers), config.model, None
    if arrays := under("model", learned):
        state = model.restore(training, model.migrate(versions["model"], training, arrays))
    restore = Ranker.restore if versions["ranking"] == Ranker.layout else Ranker.migrate
    ranker = restore(data, training, under("ranking", learned))
    return Estimators(data, training, state, ranker, Census.of(data)).arrays()


def _restored(config: Config, data: Dataset, workers: Workers, learned: Arrays) -> Engine:
    def forms(arrays: Arrays) -> dict[str, object]:
        return {name: (array.dtype, array.shape) for name, array in arrays.items()}

    engine = Engine(config, data, workers, learned)
    wild = engine.state is not None and abs(engine.state.noise) > limits.RATING_SIZE**2
    if wild or forms(engine.learned()) != forms(learned):
        raise ValueError("they do not fit the ratings")
    return engine
