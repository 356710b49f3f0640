"""`fit`, `load`, and the model that they return."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession

from foldin.data.ids import Id, clean_id, id_key
from foldin.data.scale import Scale, clean_scale
from foldin.data.values import clean_count
from foldin.engine.writer import Writer
from foldin.errors import InputError, shown
from foldin.io.tables import ReadOptions, names
from foldin.models.bayesian import BayesianSVD
from foldin.models.bayesian.beliefs import FIRST_FACTOR
from foldin.models.bayesian.fit import chosen_rank
from foldin.numerics.threads import Workers
from foldin.ranking.catalogue import Tables
from foldin.recommender import Recommender
from foldin.recommender.arguments import as_model, clean_seed, id_values, list_length
from foldin.spark import answers, intake, ranking, sweeps
from foldin.spark.blocks import Block, Census
from foldin.spark.cluster import each, kept, total
from foldin.spark.fitted import Facts, Fitted
from foldin.spark.local import engine_of
from foldin.spark.storage import Folder

Users = DataFrame | Iterable[Any] | None

# Ratings in a partition. Each partition adds item-sized sums to a sweep, so large ones are best.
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
    scale: tuple[float, float] | None = None,
    seed: int = 0,
    partitions: int | None = None,
) -> "SparkRecommender":
    """Fit the default model, or a `BayesianSVD` with other settings, in the cluster.

    Columns with usual names are found; name any others. `scale` is as for `Recommender`.
    """
    chosen, seed = as_model(model), clean_seed(seed)
    if not isinstance(chosen, BayesianSVD):
        raise InputError(f"Only BayesianSVD runs on Spark, not {type(chosen).__name__}.")
    declared = _declared(scale) or Scale()
    columns = ReadOptions(user=user, item=item, rating=rating, timestamp=timestamp)
    ratings = intake.rating_columns(ratings, columns)
    if partitions is None:
        size, cores = ratings.count(), ratings.sparkSession.sparkContext.defaultParallelism
        partitions = max(min(cores, size // _FEWEST), math.ceil(size / _MOST), 1)
    partitions = clean_count(partitions, "partitions", _MOST_PARTITIONS, 1)
    with _counted(_blocks(ratings, partitions, declared)) as (blocks, census):
        if not census.ratings:
            raise InputError("fit needs ratings, and this DataFrame has none.")
        catalogue, count, _ = census.catalogue([])
        rows = census.users + len(catalogue)
        facts = Facts(
            seed,
            partitions,
            census.users,
            census.ratings,
            text_users=intake.is_text(ratings, 0) or census.text_users,
            text_items=intake.is_text(ratings, 1) or str in set(map(type, catalogue)),
            mean=census.mean if census.spread else census.held.low,
            deviation=census.spread * math.sqrt(census.squares / census.ratings) or 1.0,
            size=FIRST_FACTOR + (chosen.rank or chosen_rank(census.ratings, rows)),
        )
        learn = census.ratings >= rows and census.spread
        facts, arrays = sweeps.fit_items(blocks, catalogue, count, facts, chosen.sweeps, learn)
    held = declared if declared.declared else census.held
    return SparkRecommender(blocks, Fitted(chosen, facts, held, catalogue, arrays))


def load(path: str | os.PathLike[str], spark: SparkSession | None = None) -> "SparkRecommender":
    """Read what `save` wrote, into `spark` or else the active session."""
    folder = Folder(spark or SparkSession.active(), os.fspath(path))
    fitted, tables = folder.model()
    return SparkRecommender(_saved_blocks(folder, fitted), fitted, tables, folder.path)


class SparkRecommender:
    """A model whose ratings stay in the cluster. `fit` and `load` make one."""

    load = staticmethod(load)

    def __init__(
        self, blocks: RDD[Any], fitted: Fitted, tables: Tables | None = None, source: str = ""
    ) -> None:
        self._blocks, self._fitted, self._tables, self._source = blocks, fitted, tables, source
        self._vectors: DataFrame | None = None
        self._lineage = 0

    @property
    def model(self) -> BayesianSVD:
        return self._fitted.model

    @property
    def scale(self) -> tuple[float, float]:
        """The declared scale, or else the range seen so far."""
        return self._fitted.scale.low, self._fitted.scale.high

    def predict(
        self, pairs: DataFrame, *, user: str | None = None, item: str | None = None
    ) -> DataFrame:
        """`pairs` with a column "prediction", which unknown users and items get too."""
        roles = intake.roles_of(pairs, ReadOptions(user=user, item=item, clicks=True))
        users = intake.key_column(pairs, roles["user"], "user")
        items = intake.key_column(pairs, roles["item"], "item")
        if self._vectors is None:
            self._vectors = answers.user_vectors(self._blocks, self._fitted).persist()
        return answers.predictions(pairs, users, items, self._vectors, self._fitted)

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
        n, parts, text = list_length(n), self._blocks, self._fitted.facts.text_users
        filters = {
            name: None if items is None else _keys(items, "item")
            for name, items in (("among", among), ("exclude", exclude))
        }
        if users is not None:
            parts, has_text = self._with_users(users)
            text |= has_text
        request = {"n": n, "include_rated": bool(include_rated), **filters}
        return answers.lists(parts, self._fitted, self._ranking(), text, **request)

    def ratings(self) -> DataFrame:
        """The stored ratings: user, item, rating, timestamp (epoch seconds)."""
        return answers.ratings_of(self._blocks, self._fitted.facts)

    def update(
        self,
        ratings: DataFrame,
        *,
        user: str | None = None,
        item: str | None = None,
        rating: str | None = None,
        timestamp: str | None = None,
        scale: tuple[float, float] | None = None,
    ) -> Self:
        """Learn a batch, all of it or none, at about the cost of one sweep. Returns self.

        `scale` declares a new scale as part of the same change.
        """
        fitted, facts = self._fitted, self._fitted.facts
        columns = ReadOptions(user=user, item=item, rating=rating, timestamp=timestamp)
        accepted = _declared(scale) or fitted.scale
        ratings = intake.rating_columns(ratings, columns)
        pieces = intake.rating_pieces(ratings, facts.partitions, accepted, facts.ratings)
        merged = kept(self._blocks.union(pieces), lambda block, new: block.merged(Block.of(new)))
        if cut := self._lineage >= _LONGEST_LINEAGE:
            (merged.checkpoint if merged.context.getCheckpointDir() else merged.localCheckpoint)()
        with _counted(merged) as (blocks, census):
            seen = accepted.including(census.held.low, census.held.high)
            if accepted.declared and seen != accepted:
                raise InputError(f"The scale {shown(scale)} does not hold the stored ratings.")
            catalogue, count, changed = census.catalogue(fitted.catalogue)
            facts = replace(
                facts,
                users=census.users,
                ratings=census.ratings,
                text_users=facts.text_users or census.text_users,
                text_items=facts.text_items or str in set(map(type, catalogue)),
            )
            arrays, rows = fitted.arrays, np.flatnonzero(changed).astype(np.int32)
            if len(rows):
                arrays = sweeps.move_items(blocks, fitted, catalogue, count, rows)
            fitted = Fitted(fitted.model, facts, seen, catalogue, arrays)
        if facts.ratings > self._fitted.facts.ratings:  # the tables follow who rated what
            self._tables = None
        self.unpersist()
        self._blocks, self._fitted = blocks, fitted
        self._lineage = 0 if cut else self._lineage + 1
        return self

    def to_local(self, users: Users = None) -> Recommender:
        """An ordinary `Recommender` of all users, or a shard with only `users`.

        Their ratings come to the driver. A shard learns, but never refreshes.
        """
        if users is None:
            frames = each(self._blocks, lambda block: [block.frame()])
        else:
            parts, _ = self._with_users(users)
            frames = each(parts, lambda block, asked: [block.only(asked).frame()])
        block = Block.joined(frames.collect())
        if not block.user_ids:
            raise InputError("None of these users has a rating, so the shard would be empty.")
        parts_of_engine = block, self._fitted, self._ranking(), Workers()
        engine = engine_of(*parts_of_engine, shard=users is not None, learns=True)
        return Recommender.around(Writer(engine))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the ratings and the model as Parquet, all of it or none."""
        ratings = self.ratings()
        folder = Folder(ratings.sparkSession, os.fspath(path))
        folder.check_writable(overwrite)
        folder.write(ratings, self._fitted, self._ranking())
        if folder.path == self._source:  # a lost partition would be sought in the files just gone
            blocks = _saved_blocks(folder, self._fitted)
            self.unpersist()
            self._blocks, self._lineage = blocks, 0

    def unpersist(self) -> None:
        """Free the cluster's memory. The model still answers, but slowly."""
        if not self._blocks.isLocallyCheckpointed():  # then the cache is the only copy
            self._blocks.unpersist()
        if self._vectors is not None:
            self._vectors.unpersist()
            self._vectors = None

    def __repr__(self) -> str:
        facts, items = self._fitted.facts, len(self._fitted.catalogue)
        counts = f"{facts.ratings:,} ratings, {facts.users:,} users, {items:,} items"
        return f"<SparkRecommender {self.model.name}: {counts}>"

    def _ranking(self) -> Tables:
        """Fitted on first use, since predictions do not need it."""
        if self._tables is None:
            self._tables = ranking.fit_ranking(self._blocks, self._fitted)
        return self._tables

    def _with_users(self, users: Users) -> tuple[RDD[Any], bool]:
        """Each block followed by its share of `users`, and whether any of their ids is text."""
        if not isinstance(users, DataFrame):
            keys = pa.array([str(key) for key in _keys(users, "user")], pa.string())
            users = SparkSession.active().createDataFrame(pa.table({"user": keys}))
        found = names.best(tuple(intake.classic(users).columns), "user")
        if len(users.columns) > 1 and len(found) != 1:
            raise InputError("Give the users as a DataFrame of one column.")
        column = intake.key_column(users, found[0] if found else 0, "user")
        pieces = intake.user_pieces(users.select(column).distinct(), self._fitted.facts.partitions)
        text = each(pieces, lambda asked: [str in set(map(type, asked))]).collect()
        return self._blocks.union(pieces), any(text)


def _keys(ids: Any, side: str) -> list[Id]:
    return [id_key(clean_id(value, side)) for value in id_values(ids)]


def _declared(scale: object) -> Scale | None:
    ends = clean_scale(scale)
    return None if ends is None else Scale(*ends, declared=True)


def _blocks(ratings: DataFrame, partitions: int, scale: Scale) -> RDD[Any]:
    return kept(intake.rating_pieces(ratings, partitions, scale, held=0), Block.of)


def _saved_blocks(folder: Folder, fitted: Fitted) -> RDD[Any]:
    with _counted(_blocks(folder.ratings(), fitted.facts.partitions, Scale())) as (blocks, census):
        _, count, _ = census.catalogue(fitted.catalogue)
        if not np.array_equal(count, fitted.arrays["items.seen"]):
            raise folder.damaged()
    return blocks


@contextmanager
def _counted(blocks: RDD[Any]) -> Iterator[tuple[RDD[Any], Census]]:
    """Fill the blocks' cache and refuse bad rows. If anything fails, the cache is freed."""
    try:
        census = total(blocks, _census)["census"]
        census.faults.refuse()
        yield blocks, census
    except BaseException:
        blocks.unpersist()
        raise


def _census(block: Block) -> dict[str, Census]:
    return {"census": Census.of(block)}
