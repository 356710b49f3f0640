"""Predictions and lists, made where the users' ratings are."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from foldin.data.ids import Id, Ids
from foldin.data.tables import IdColumn
from foldin.models.factors import Factors
from foldin.numerics.arrays import F32
from foldin.ranking.catalogue import Tables
from foldin.recommender.arguments import rules_for
from foldin.recommender.results import lists_frame
from foldin.spark.blocks import Block
from foldin.spark.cluster import data_frame, each
from foldin.spark.fitted import Facts, Fitted, as_given, matrix_of
from foldin.spark.local import engine_of
from foldin.spark.matrix import ONE_THREAD

_KEY, _VECTOR = "foldin_user", "foldin_vector"


def id_type(text: bool) -> str:
    return "string" if text else "long"


def ratings_of(blocks: RDD[Any], facts: Facts) -> DataFrame:
    ids = f"user {id_type(facts.text_users)}, item {id_type(facts.text_items)}"
    frames = each(blocks, lambda block: [block.frame()])
    return data_frame(frames, f"{ids}, rating double, timestamp double")


def user_vectors(blocks: RDD[Any], fitted: Fitted) -> DataFrame:
    """Each user's key and mean."""
    frames = each(blocks, partial(_vectors, fitted.light()))
    return data_frame(frames, f"{_KEY} string, {_VECTOR} binary")


def predictions(
    pairs: DataFrame, user: Column, item: Column, vectors: DataFrame, fitted: Fitted
) -> DataFrame:
    """`user` and `item` are the keys of `pairs`."""
    arrays, facts, scale = fitted.arrays, fitted.facts, fitted.scale
    ids, stranger = Ids("item", fitted.catalogue), arrays["users.stranger"].tobytes()
    items = np.vstack([arrays["items.mean"], arrays["items.stranger"]])
    blank = Factors.blank(0, 0, 1, facts.mean)

    def predict(means: pa.Array, keys: pa.Array) -> pa.Array:
        joined = b"".join(means.fill_null(stranger).to_pylist())
        users: F32 = np.frombuffer(joined, np.float32).reshape(-1, items.shape[1])
        factors = blank._replace(users=users * np.float32(facts.deviation), items=items)
        coded = keys.dictionary_encode()
        rows = ids.find_many(coded.dictionary.to_pylist())[coded.indices.to_numpy()]
        ratings = factors.predict(np.arange(len(rows), dtype=np.int32), rows, ONE_THREAD)
        return pa.array(ratings.clip(scale.low, scale.high))

    keyed = pairs.withColumns({_KEY: user, f"{_KEY}_item": item}).join(vectors, _KEY, "left")
    prediction = sql.arrow_udf(predict, "double")(_VECTOR, f"{_KEY}_item")  # type: ignore[attr-defined]
    return keyed.withColumn("prediction", prediction).drop(_KEY, f"{_KEY}_item", _VECTOR)


def lists(
    parts: RDD[Any], fitted: Fitted, tables: Tables, text_users: bool, **request: Any
) -> DataFrame:
    """Each of `parts` is a block, and then the users to rank for unless those are all."""
    frames = each(parts, partial(_lists, fitted.light(), tables, **request))
    user, item = id_type(text_users), id_type(fitted.facts.text_items)
    return data_frame(frames, f"user {user}, rank long, item {item}, score double, rating double")


def _vectors(fitted: Fitted, block: Block) -> Iterator[pl.DataFrame]:
    users, _ = fitted.given().solve(matrix_of(fitted.catalogue, fitted.facts, block).by_user)
    means = pl.Series([mean.tobytes() for mean in users.beliefs.mean], dtype=pl.Binary)
    yield pl.DataFrame(
        {_KEY: pl.Series(as_given(block.user_ids, True), dtype=pl.String), _VECTOR: means}
    )


def _lists(
    fitted: Fitted,
    tables: Tables,
    block: Block,
    asked: list[Id] | None = None,
    *,
    n: int,
    among: list[Id] | None,
    exclude: list[Id] | None,
    include_rated: bool,
) -> Iterator[pl.DataFrame]:
    keys, block = (block.user_ids, block) if asked is None else (asked, block.only(asked))
    if not keys:
        return
    engine = engine_of(block, fitted, tables, ONE_THREAD, shard=True, learns=False)
    engine.bounds = fitted.scale.low, fitted.scale.high  # even if these users are all strangers
    rows = engine.data.users.ids.find_many(keys)
    allowed = rules_for(engine.data, among=among, exclude=exclude).allowed
    found = engine.ranker.recommend_many(engine.state, rows, n, allowed, include_rated)
    yield lists_frame(engine, IdColumn(np.arange(len(keys), dtype=np.int32), keys), found)
