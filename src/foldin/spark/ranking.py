"""The ranking's item side. It is the local fit, made on one executor from a sample of the users.

Trends are then counted again from all events, so that items outside the sample have theirs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pyspark import RDD

from foldin.data.dataset import Dataset
from foldin.data.store import RATING_KIND, Store
from foldin.engine import training_for
from foldin.models.protocol import Training
from foldin.numerics.arrays import F64, I64, Arrays
from foldin.ranking import Ranker
from foldin.ranking.state.lowrank import PAIRS, SWEPT_PAIRS
from foldin.ranking.state.trends import (
    FIRST,
    GAIN,
    GROWTH,
    LAST,
    OVERALL,
    RATES,
    TOTAL,
    trend_weight,
)
from foldin.spark.cluster import each, routed, total
from foldin.spark.fitted import ClusterSetup
from foldin.spark.intake import homes
from foldin.spark.matrix import ONE_THREAD
from foldin.spark.partitions import Partition

_SAMPLE = 10_000_000  # events: as many as the largest partition, which one task must hold anyway
_LOTS = 1_000_003  # a prime, so that the draw has nothing to do with the partitions
_MARKS = 1 << 16  # far finer than the quickest trend, which spans a thousandth of the log


@dataclass(frozen=True)
class ItemTrends:
    """Adds across partitions."""

    rates: F64
    first: F64  # the place of each item's first event, or inf
    last: F64

    def __add__(self, other: ItemTrends) -> ItemTrends:
        ends = np.minimum(self.first, other.first), np.maximum(self.last, other.last)
        return ItemTrends(self.rates + other.rates, *ends)


class ItemRanking(NamedTuple):
    shared: Arrays
    marks: F64  # two rows: some times, and the share of the log that lies before each

    @classmethod
    def fit(cls, partitions: RDD[Any], setup: ClusterSetup, events: int) -> ItemRanking:
        ranking = on_sample(partitions, setup, events, cls._fit_sample)
        if events <= _SAMPLE:
            return ranking
        clock = {name: ranking.shared[name] for name in ("now", "decay", "ordered")}
        counter = partial(cls(clock, ranking.marks)._trends, setup)
        trends, shared = total(partitions, counter)["trends"], ranking.shared
        # At the sample's scale, to which the ranking's weights were fitted.
        shared["rates"][:] = trends.rates * (_SAMPLE / events)
        shared["decay"][TOTAL] = shared["rates"].sum(axis=0, dtype=np.float64)
        shared["seen"][:, FIRST] = np.minimum(trends.first, trends.last)
        shared["seen"][:, LAST] = trends.last
        shared["count"].clip(
            min=1, out=shared["count"]
        )  # or no partition but its own would list it
        return ranking

    @classmethod
    def _fit_sample(cls, data: Dataset, training: Training) -> ItemRanking:
        times = data.store.arrays.time[: data.store.slots]
        moments, counts = np.unique(times[~np.isnan(times)], return_counts=True)
        marks = np.array([moments, (counts.cumsum() - (counts - 1) / 2) / len(times)])
        kept = np.linspace(0, len(moments) - 1, min(len(moments), _MARKS)).astype(np.int64)
        return cls(Ranker.fit(data, training, tune=True).shared(), marks[:, kept])

    def ranker(self, data: Dataset, training: Training) -> Ranker:
        store, places = data.store, self._places(data.store) if self.marks.size else None
        # The sample may lack these users, and forgetting them must not take a count below zero.
        count = np.maximum(self.shared["count"], store.pairs_by_item().count)
        sweep = self.shared["sweep"].copy()
        sweep[[PAIRS, SWEPT_PAIRS]] = count.sum()
        return Ranker.of(data, training, self.shared | {"count": count, "sweep": sweep}, places)

    def _places(self, store: Store) -> I64:
        """Where each event stands in the sample's log. An untimed one is last, or has no place."""
        times, untimed = store.arrays.time[: store.slots], self.shared["ordered"][0]
        shares = np.interp(times, *self.marks) if self.marks.size else times * np.nan
        places: F64 = np.ceil(np.nan_to_num(shares, nan=untimed) * self.shared["now"][0])
        return places.astype(np.int64)

    def _trends(self, setup: ClusterSetup, partition: Partition) -> dict[str, ItemTrends]:
        store, decay = setup.dataset(partition).store, self.shared["decay"]
        log, size, places = store.arrays, store.shape[1], self._places(store)
        held = slice(store.slots)
        items, kinds, amounts = log.item[held], log.kind[held], log.value[held]
        by_sign = np.array([[trend_weight(w, sign) for sign in (1.0, -1.0)] for w in log.weights])
        by_sign[RATING_KIND] = 1
        weights, ages = by_sign[kinds, (amounts < 0).astype(int)], self.shared["now"][0] - places
        trends = ItemTrends(np.zeros((size, RATES)), np.full(size, np.inf), np.zeros(size))
        for rate in range(RATES):
            counted = (places > 0) | (rate == OVERALL)
            added = counted * weights * decay[GAIN, rate] * decay[GROWTH, rate] ** -ages
            trends.rates[:, rate] = np.bincount(items, added, size)
        np.minimum.at(trends.first, items, np.where(places, places, np.inf))
        np.maximum.at(trends.last, items, places)
        return {"trends": trends}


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
