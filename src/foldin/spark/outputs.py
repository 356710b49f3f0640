"""Events, predictions and lists as DataFrames, made where the users' events are."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from pyspark import RDD
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from foldin.data.ids import Id, Ids
from foldin.data.tables import IdColumn
from foldin.models.factors import Factors
from foldin.recommender.arguments import rules_for
from foldin.recommender.results import lists_frame
from foldin.spark.cluster import data_frame, each
from foldin.spark.fitted import ClusterSetup, ItemModel, as_given
from foldin.spark.local import engine_of
from foldin.spark.matrix import ONE_THREAD
from foldin.spark.partitions import Partition
from foldin.spark.ranking import ItemRanking

_KEY, _VECTOR = "foldin_user", "foldin_vector"


def events(partitions: RDD[Any], setup: ClusterSetup) -> DataFrame:
    ids = f"user {_id_type(setup.text_users)}, item {_id_type(setup.text_items)}"
    frames = each(partitions, lambda partition: [partition.frame()])
    return data_frame(frames, f"{ids}, event string, value double, timestamp double, turn long")


def user_vectors(partitions: RDD[Any], setup: ClusterSetup, items: ItemModel) -> DataFrame:
    """Each user's key and mean."""
    frames = each(partitions, partial(_vectors, setup, items.light()))
    return data_frame(frames, f"{_KEY} string, {_VECTOR} binary")


def predictions(
    pairs: DataFrame,
    keys: tuple[Column, Column],
    vectors: DataFrame,
    setup: ClusterSetup,
    model: ItemModel,
) -> DataFrame:
    """`keys` are those of the users and the items of `pairs`."""
    ids, stranger = Ids("item", setup.catalogue), model.user_population["stranger"].tobytes()
    items = np.vstack([model.beliefs.mean, model.item_population["stranger"]])
    (mean, deviation), scale = model.standardiser, setup.scale

    def predict(means: pd.Series, item_keys: pd.Series) -> pd.Series:
        joined = b"".join(each or stranger for each in means)
        users = np.frombuffer(joined, np.float32).reshape(-1, items.shape[1]).copy()
        factors = Factors.blank(0, 0, 1, mean)._replace(users=users, items=items, scale=deviation)
        codes, distinct = item_keys.factorize()
        rows = ids.find_many(distinct.tolist())[codes]
        ratings = factors.predict(np.arange(len(rows), dtype=np.int32), rows, ONE_THREAD)
        return pd.Series(ratings.clip(scale.low, scale.high))

    keyed = pairs.withColumns({_KEY: keys[0], f"{_KEY}_item": keys[1]}).join(vectors, _KEY, "left")
    prediction = sql.pandas_udf(predict, "double")(_VECTOR, f"{_KEY}_item")  # type: ignore[attr-defined]
    return keyed.withColumn("prediction", prediction).drop(_KEY, f"{_KEY}_item", _VECTOR)


def lists(
    parts: RDD[Any],
    setup: ClusterSetup,
    items: ItemModel | None,
    ranking: ItemRanking,
    text_users: bool,
    **request: Any,
) -> DataFrame:
    """Each of `parts` is a partition, and then the users to rank for unless those are all."""
    frames = each(parts, partial(_lists, setup, items and items.light(), ranking, **request))
    user, item = _id_type(text_users), _id_type(setup.text_items)
    return data_frame(frames, f"user {user}, rank long, item {item}, score double, rating double")


def _id_type(text: bool) -> str:
    return "string" if text else "long"


def _vectors(setup: ClusterSetup, items: ItemModel, partition: Partition) -> Iterator[pl.DataFrame]:
    means = items.users(setup.matrix(items.standardiser, partition)).beliefs.mean
    keys = pl.Series(_KEY, as_given(partition.user_ids, True), pl.String)
    yield pl.DataFrame([keys, pl.Series(_VECTOR, [mean.tobytes() for mean in means], pl.Binary)])


def _lists(
    setup: ClusterSetup,
    items: ItemModel | None,
    ranking: ItemRanking,
    partition: Partition,
    asked: list[Id] | None = None,
    *,
    n: int,
    include_rated: bool,
    **filters: list[Id] | None,
) -> Iterator[pl.DataFrame]:
    if keys := partition.user_ids if asked is None else asked:
        partition = partition if asked is None else partition.only(asked)
        engine = engine_of(partition, setup, items, ranking, ONE_THREAD, shard=True, learns=False)
        engine.bounds = setup.scale.low, setup.scale.high  # even where all ratings are equal
        rows, allowed = (
            engine.data.users.ids.find_many(keys),
            rules_for(engine.data, **filters).allowed,
        )
        found = engine.ranker.recommend_many(engine.state, rows, n, allowed, include_rated)
        yield lists_frame(engine, IdColumn(np.arange(len(keys), dtype=np.int32), keys), found)
