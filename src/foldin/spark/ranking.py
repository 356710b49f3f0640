"""The ranker's item-side tables. The SVD sees all ratings; neighbours and the mix see a sample."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from pyspark import RDD

from foldin.data.ids import Id
from foldin.numerics.arrays import F32
from foldin.numerics.svd import right_vectors
from foldin.ranking.catalogue import Histories, Tables
from foldin.ranking.fitting import fit_tables
from foldin.ranking.lowrank import item_scale, item_vectors, user_scale
from foldin.spark.blocks import Block
from foldin.spark.cluster import each, kept, routed, total
from foldin.spark.fitted import Facts, Fitted, matrix_of
from foldin.spark.intake import homes
from foldin.spark.matrix import ONE_THREAD, Matrix, store_of

_SAMPLE = 4_000_000  # ratings, which meet on one executor
_LOTS = 1_000_003  # a prime, so that the draw has nothing to do with the partitions
_PASSES = 2


def fit_ranking(blocks: RDD[Any], fitted: Fitted) -> Tables:
    sample = routed(each(blocks, partial(_drawn, _SAMPLE / fitted.facts.ratings)), 1)
    [tables] = each(sample, partial(_fit_sample, fitted.catalogue, fitted.facts)).collect()
    count = fitted.arrays["items.seen"]
    rank, scale = min(tables.mix.rank, len(count), fitted.facts.users), item_scale(count)[:, None]
    # The sample's vectors are close, so the SVD carries on from them.
    start = (tables.vectors * scale)[:, : min(rank, int(np.count_nonzero(tables.squares)))]
    matrices = kept(blocks, partial(_pattern_of, fitted.catalogue, fitted.facts))

    def gram(table: F32) -> F32:
        image: F32 = scale * total(matrices, partial(_gram, scale * table))["image"]
        return image

    try:
        values, right = right_vectors(gram, len(count), rank, fitted.facts.seed, _PASSES, start)
    finally:
        matrices.unpersist()
    vectors, squares = item_vectors(values, right, count, rank)
    fitted_tables: Tables = tables._replace(count=count, vectors=vectors, squares=squares)
    return fitted_tables


def _drawn(share: float, block: Block) -> Iterator[tuple[int, pl.DataFrame]]:
    yield 0, block.of_users(homes(block.user_ids, _LOTS) < share * _LOTS).frame()


def _fit_sample(catalogue: list[Id], facts: Facts, frames: list[pl.DataFrame]) -> Iterator[Tables]:
    store = store_of(Block.joined(frames), catalogue)
    rows = Histories.of(store), store.by_user(), store.by_item()
    yield fit_tables(*rows, facts.mean, facts.deviation, facts.seed, ONE_THREAD)


def _pattern_of(catalogue: list[Id], facts: Facts, block: Block) -> Matrix:
    return matrix_of(catalogue, facts, block).pattern()


def _gram(table: F32, matrix: Matrix) -> dict[str, F32]:
    return {"image": matrix.gram(table, user_scale(matrix.by_user.count) ** 2)}
