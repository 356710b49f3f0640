"""What an engine is made from, and what it remembers of its last fit."""

from dataclasses import dataclass
from typing import NamedTuple

from foldin.data.dataset import Dataset
from foldin.data.features import Features
from foldin.models.protocol import Model, Training
from foldin.numerics.threads import Workers
from foldin.ranking import Ranker


@dataclass(frozen=True)
class Config:
    model: Model
    seed: int = 0
    auto_refresh: bool = True
    shard: bool = False  # holds only some users of a larger fit, so it must never refit
    tune_lists: bool = True


class Census(NamedTuple):
    """What the last fit saw."""

    ratings: int
    spread: int  # 1 if they were not all equal
    others: int  # events that are no ratings
    described: int

    @classmethod
    def of(cls, data: Dataset) -> Census:
        store, (low, high) = data.store, data.store.range
        described = sum(int(side.details.described.sum()) for side in (data.users, data.items))
        return cls(len(store), int(low < high), store.size - len(store), described)


def training_for(data: Dataset, seed: int, workers: Workers) -> Training:
    features = (Features.fit(side.details, seed, workers) for side in (data.users, data.items))
    return Training(data.store, next(features), next(features), seed, workers)


def layouts(model: Model) -> dict[str, int]:
    """The versions of the parts of `Engine.learned`. A file with others is fitted again."""
    return {
        "model": model.layout,
        "ranking": Ranker.layout,
        "features": Features.layout,
    }
