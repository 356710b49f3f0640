"""`fit`, `load`, and the model that they return."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession

from foldin.data.ids import Id, clean_id, id_key
from foldin.data.kinds import RATING, clean_weights
from foldin.data.scale import RATINGS_TO_TRUST_THE_RANGE, Scale, clean_scale, refusal
from foldin.data.values import clean_count
from foldin.engine.writer import Writer
from foldin.errors import InputError, shown
from foldin.io.tables import ReadOptions, names
from foldin.models.bayesian import BayesianSVD
from foldin.numerics.threads import Workers
from foldin.recommender import Recommender
from foldin.recommender.arguments import as_model, clean_seed, id_values, list_length
from foldin.spark import intake, outputs, sweeps
from foldin.spark.cluster import each, kept, total
from foldin.spark.fitted import ClusterSetup, ItemModel
from foldin.spark.intake import Faults
from foldin.spark.local import engine_of
from foldin.spark.partitions import LogSummary, Partition
from foldin.spark.ranking import ItemRanking
from foldin.spark.storage import Folder

Users = DataFrame | Iterable[Any] | None

# Events in a partition. Each partition adds item-sized sums to a sweep, so large ones are best.
_FEWEST, _MOST = 100_000, 10_000_000
_MOST_PARTITIONS = 100_000
_LONGEST_LINEAGE = 20  # updates; Spark's stack would overflow on a much longer one


def fit(
    ratings: DataFrame,
    model: BayesianSVD | None = None,
    *,
    user: str | None = None,
    item: str | None = None,
    rating: str | None = None,
    timestamp: str | None = None,
    event: str | None = None,
    amount: str | None = None,
    events: Mapping[str, float] | None = None,
    scale: tuple[float, float] | None = None,
    seed: int = 0,
    partitions: int | None = None,
) -> SparkRecommender:
    """Fit the default model, or a `BayesianSVD` with other settings, in the cluster.

    `ratings` may hold events of any kind. Columns with usual names are found; name any others.
    `events`, the kinds' weights, and `scale` are as for `Recommender`.
    """
    chosen, seed = as_model(model), clean_seed(seed)
    if not isinstance(chosen, BayesianSVD):
        raise InputError(f"Only BayesianSVD runs on Spark, not {type(chosen).__name__}.")
    declared, weights = _declared(scale), clean_weights({} if events is None else events)
    columns = {"user": user, "item": item, "rating": rating, "timestamp": timestamp}
    roles = intake.roles_of(ratings, ReadOptions.of(columns | {"event": event, "amount": amount}))
    if partitions is None:
        size, cores = ratings.count(), ratings.sparkSession.sparkContext.defaultParallelism
        partitions = max(min(cores, size // _FEWEST), math.ceil(size / _MOST), 1)
    partitions = clean_count(partitions, "partitions", _MOST_PARTITIONS, 1)
    text = intake.is_text(ratings, roles["user"]), intake.is_text(ratings, roles["item"])
    setup = ClusterSetup(chosen, seed, partitions, weights, [], [], declared or Scale(), *text)
    parts = kept(intake.event_pieces(ratings, roles, partitions), Partition.of)
    with _summarised(parts) as log:
        if not log.events:
            raise InputError("fit needs ratings or other events, and this DataFrame has none.")
        _check_scale(parts, log, declared or log.plausible)
        return SparkRecommender(parts, log, *_learned(parts, log, setup, None))


def load(path: str | os.PathLike[str], spark: SparkSession | None = None) -> SparkRecommender:
    """Read what `save` wrote, into `spark` or else the active session."""
    folder = Folder(spark or SparkSession.active(), os.fspath(path))
    setup, items, ranking = folder.model()
    return SparkRecommender(*_saved(folder, setup, items), setup, items, ranking, folder.path)


class SparkRecommender:
    """A model whose events stay in the cluster. `fit` and `load` make one."""

    load = staticmethod(load)

    def __init__(
        self,
        parts: RDD[Any],
        log: LogSummary,
        setup: ClusterSetup,
        items: ItemModel | None,
        ranking: ItemRanking | None = None,
        source: str = "",
    ) -> None:
        self._parts, self._log, self._setup, self._items = parts, log, setup, items
        self._fitted_ranking, self._source = ranking, source
        self._vectors: DataFrame | None = None
        self._lineage = 0

    @property
    def model(self) -> BayesianSVD:
        return self._setup.model

    @property
    def scale(self) -> tuple[float, float]:
        """The declared scale, or else the range seen so far."""
        return self._setup.scale.low, self._setup.scale.high

    def predict(
        self, pairs: DataFrame, *, user: str | None = None, item: str | None = None
    ) -> DataFrame:
        """`pairs` with a column "prediction", which unknown users and items get too."""
        roles = intake.roles_of(pairs, ReadOptions(user=user, item=item, clicks=True))
        if self._items is None:
            raise InputError("This model holds no ratings, so it predicts none. Ask it for lists.")
        users, items = (intake.key_column(pairs, roles[side], side) for side in ("user", "item"))
        if self._vectors is None:
            self._vectors = outputs.user_vectors(self._parts, self._setup, self._items).persist()
        return outputs.predictions(pairs, (users, items), self._vectors, self._setup, self._items)

    def recommend_many(
        self,
        users: Users = None,
        n: int = 10,
        *,
        among: Iterable[Any] | None = None,
        exclude: Iterable[Any] | None = None,
        include_rated: bool = False,
    ) -> DataFrame:
        """Lists for `users`, or for all: user, rank, item, score, rating."""
        n, parts, text = list_length(n), self._parts, self._setup.text_users
        filters = {
            name: None if items is None else _keys(items, "item")
            for name, items in (("among", among), ("exclude", exclude))
        }
        if users is not None:
            parts, has_text = self._with_users(users)
            text |= has_text
        request = {"n": n, "include_rated": bool(include_rated), **filters}
        return outputs.lists(parts, self._setup, self._items, self._ranking(), text, **request)

    def ratings(self) -> DataFrame:
        """The stored ratings: user, item, rating, timestamp (epoch seconds)."""
        rated = self.events().where(f"event = '{RATING}'")
        return rated.drop("event").withColumnRenamed("value", "rating")

    def events(self) -> DataFrame:
        """The stored events of every kind: user, item, event, value, timestamp."""
        return outputs.events(self._parts, self._setup).drop("turn")

    def update(
        self,
        ratings: DataFrame,
        *,
        user: str | None = None,
        item: str | None = None,
        rating: str | None = None,
        timestamp: str | None = None,
        event: str | None = None,
        amount: str | None = None,
        scale: tuple[float, float] | None = None,
    ) -> Self:
        """Learn a batch, all of it or none, at about the cost of one sweep. Returns self.

        `scale` declares a new scale as part of the same change.
        """
        old, declared, turn = self._log, _declared(scale), self._log.turn + 1
        setup = replace(self._setup, scale=declared or self._setup.scale)
        columns = {"user": user, "item": item, "rating": rating, "timestamp": timestamp}
        options = ReadOptions.of(columns | {"event": event, "amount": amount})
        pieces = intake.event_pieces(ratings, intake.roles_of(ratings, options), setup.partitions)
        both = self._parts.union(pieces)
        merged = kept(both, lambda part, new: part.merged(Partition.of(new, turn)))
        if cut := self._lineage >= _LONGEST_LINEAGE:
            (merged.checkpoint if merged.context.getCheckpointDir() else merged.localCheckpoint)()
        with _summarised(merged) as log:
            usual = (old if old.ratings >= RATINGS_TO_TRUST_THE_RANGE else log).plausible
            usual = usual.including(old.held.low, old.held.high)
            _check_scale(merged, log, setup.scale if setup.scale.declared else usual)
            setup, items = _learned(merged, log, setup, self._items)
        if log.turn > old.turn:  # the batch brought something new
            self._fitted_ranking = None
        self.unpersist()
        self._parts, self._log, self._setup, self._items = merged, log, setup, items
        self._lineage = 0 if cut else self._lineage + 1
        return self

    def to_local(self, users: Users = None) -> Recommender:
        """An ordinary `Recommender` of all users, or a shard with only `users`.

        Their events come to the driver. A shard learns, but never refreshes.
        """
        if users is None:
            frames = each(self._parts, lambda part: [part.frame()])
        else:
            frames = each(self._with_users(users)[0], lambda part, keys: [part.only(keys).frame()])
        whole = Partition.joined(frames.collect())
        if not whole.user_ids:
            raise InputError("None of these users has an event, so the shard would be empty.")
        learned = self._setup, self._items, self._ranking()
        engine = engine_of(whole, *learned, Workers(), shard=users is not None, learns=True)
        return Recommender.around(Writer(engine))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the events and the model as Parquet, all of it or none."""
        events = outputs.events(self._parts, self._setup)
        folder = Folder(events.sparkSession, os.fspath(path))
        folder.check_writable(overwrite)
        folder.write(events, self._setup, self._items, self._ranking())
        if folder.path == self._source:  # a lost partition would be sought in the files just gone
            parts, _ = _saved(folder, self._setup, self._items)
            self.unpersist()
            self._parts, self._lineage = parts, 0

    def unpersist(self) -> None:
        """Free the cluster's memory. The model still answers, but slowly."""
        if not self._parts.isLocallyCheckpointed():  # then the cache is the only copy
            self._parts.unpersist()
        if self._vectors is not None:
            self._vectors.unpersist()
            self._vectors = None

    def __repr__(self) -> str:
        log, items = self._log, len(self._setup.catalogue)
        held = "ratings" if log.events == log.ratings else "events"
        counts = f"{log.events:,} {held}, {log.users:,} users, {items:,} items"
        return f"<SparkRecommender {self.model.name}: {counts}>"

    def _ranking(self) -> ItemRanking:
        """Fitted on first use, since predictions do not need it."""
        if self._fitted_ranking is None:
            self._fitted_ranking = ItemRanking.fit(self._parts, self._setup, self._log.events)
        return self._fitted_ranking

    def _with_users(self, users: Users) -> tuple[RDD[Any], bool]:
        """Each partition followed by its share of `users`, and whether any of their ids is text."""
        if not isinstance(users, DataFrame):
            keys = pa.array([str(key) for key in _keys(users, "user")], pa.string())
            users = SparkSession.active().createDataFrame(pa.table({"user": keys}))
        found = names.best(tuple(intake.classic(users).columns), "user")
        if len(users.columns) > 1 and len(found) != 1:
            raise InputError("Give the users as a DataFrame of one column.")
        column = intake.key_column(users, found[0] if found else 0, "user")
        pieces = intake.user_pieces(users.select(column).distinct(), self._setup.partitions)
        text = each(pieces, lambda asked: [str in set(map(type, asked))]).collect()
        return self._parts.union(pieces), any(text)


def _keys(ids: Any, side: str) -> list[Id]:
    return [id_key(clean_id(value, side)) for value in id_values(ids)]


def _declared(scale: object) -> Scale | None:
    ends = clean_scale(scale)
    return None if ends is None else Scale(*ends, declared=True)


def _learned(
    parts: RDD[Any], log: LogSummary, setup: ClusterSetup, items: ItemModel | None
) -> tuple[ClusterSetup, ItemModel | None]:
    """What a fit or an update makes of the log as it now is."""
    catalogue, count, changed = log.catalogue(setup.catalogue)
    setup = replace(
        setup,
        kinds=sorted(log.kinds),
        catalogue=catalogue,
        scale=setup.scale if setup.scale.declared else log.held,
        text_users=setup.text_users or log.text_users,
        text_items=setup.text_items or str in set(map(type, catalogue)),
    )
    if items:
        rows = np.flatnonzero(changed).astype(np.int32)
        return setup, sweeps.move_items(parts, setup, items, count, rows)
    return setup, sweeps.fit_items(parts, setup, log, count) if log.ratings else None


def _saved(
    folder: Folder, setup: ClusterSetup, items: ItemModel | None
) -> tuple[RDD[Any], LogSummary]:
    parts = kept(intake.stored_pieces(folder.events(), setup.partitions), Partition.of)
    with _summarised(parts) as log:
        catalogue, count, _ = log.catalogue(setup.catalogue)
        same = len(log.items) == len(catalogue) == len(setup.catalogue)
        if not (same and (count == (items.count if items else 0)).all()):
            raise folder.damaged()
    return parts, log


@contextmanager
def _summarised(parts: RDD[Any]) -> Iterator[LogSummary]:
    """Fill the partitions' cache and refuse bad rows. If anything fails, the cache is freed."""
    try:
        log = total(parts, _summary)["log"]
        log.faults.refuse()
        yield log
    except BaseException:
        parts.unpersist()
        raise


def _summary(part: Partition) -> dict[str, LogSummary]:
    return {"log": LogSummary.of(part)}


def _check_scale(parts: RDD[Any], log: LogSummary, accepted: Scale) -> None:
    if accepted.including(log.held.low, log.held.high) != accepted:
        usual = log.sample[(log.sample >= accepted.low) & (log.sample <= accepted.high)]
        named = accepted if accepted.declared else Scale(usual.min(), usual.max())
        total(parts, partial(_off_scale, accepted, named))["faults"].refuse()


def _off_scale(accepted: Scale, named: Scale, part: Partition) -> dict[str, Faults]:
    user, item, value = part.events[:3]
    off = np.flatnonzero(part.rated & ((value < accepted.low) | (value > accepted.high)))
    if not len(off):
        return {"faults": Faults()}
    row = part.user_ids[user[off[0]]], part.item_ids[item[off[0]]], float(value[off[0]])
    why = refusal(row[2], named.low, named.high, named.declared)
    return {"faults": Faults(len(off), f"({', '.join(map(shown, row))}): {why}")}
