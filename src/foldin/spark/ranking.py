"""The ranking's item side. It is the local fit, made on one executor from a sample of the users."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pyspark import RDD

from foldin.data.dataset import Dataset
from foldin.engine import training_for
from foldin.models.protocol import Training
from foldin.numerics.arrays import F64, Arrays
from foldin.ranking import Ranker
from foldin.ranking.state.lowrank import PAIRS, SWEPT_PAIRS
from foldin.spark.cluster import each, routed
from foldin.spark.fitted import ClusterSetup
from foldin.spark.intake import homes
from foldin.spark.matrix import ONE_THREAD
from foldin.spark.partitions import Partition

_SAMPLE = 10_000_000  # events: as many as the largest partition, which one task must hold anyway
_LOTS = 1_000_003  # a prime, so that the draw has nothing to do with the partitions
_MARKS = 1 << 16  # far finer than the quickest trend, which spans a thousandth of the log


class ItemRanking(NamedTuple):
    shared: Arrays
    marks: F64  # two rows: some times, and the share of the log that lies before each

    @classmethod
    def fit(cls, data: Dataset, training: Training) -> ItemRanking:
        times = data.store.arrays.time[: data.store.slots]
        moments, counts = np.unique(times[~np.isnan(times)], return_counts=True)
        marks = np.array([moments, (counts.cumsum() - (counts - 1) / 2) / len(times)])
        kept = np.linspace(0, len(moments) - 1, min(len(moments), _MARKS)).astype(np.int64)
        return cls(Ranker.fit(data, training, tune=True).shared(), marks[:, kept])

    def ranker(self, data: Dataset, training: Training) -> Ranker:
        store, places = data.store, None
        if self.marks.size:
            shares = np.interp(store.arrays.time[: store.slots], self.marks[0], self.marks[1])
            places = np.rint(np.nan_to_num(shares, nan=1) * self.shared["now"][0])
        # The sample may lack these users, and forgetting them must not take a count below zero.
        count = np.maximum(self.shared["count"], store.pairs_by_item().count)
        sweep = self.shared["sweep"].copy()
        sweep[[PAIRS, SWEPT_PAIRS]] = count.sum()
        return Ranker.of(data, training, self.shared | {"count": count, "sweep": sweep}, places)


def on_sample[Result](
    partitions: RDD[Any],
    setup: ClusterSetup,
    events: int,
    work: Callable[[Dataset, Training], Result],
) -> Result:
    """What `work` makes of all events of some users, which meet on one executor."""
    sample = routed(each(partitions, partial(_drawn, _SAMPLE / events)), 1)
    result: Result = each(sample, partial(_work_on, setup, work)).collect()[0]
    return result


def _drawn(share: float, partition: Partition) -> Iterator[tuple[int, pl.DataFrame]]:
    yield 0, partition.of_users(homes(partition.user_ids, _LOTS) < share * _LOTS).frame()


def _work_on(
    setup: ClusterSetup, work: Callable[[Dataset, Training], Any], frames: list[pl.DataFrame]
) -> Iterator[Any]:
    data = setup.dataset(Partition.joined(frames))
    yield work(data, training_for(data, setup.seed, ONE_THREAD))
