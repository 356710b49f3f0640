"""Two lists that are the same for everyone. A recommender that loses to them adds nothing."""

import math
from bisect import bisect_left, insort
from collections.abc import Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
import polars as pl

from foldin.data.ids import Id

_HALF_LIVES = (1 / 15, 1 / 120, 1 / 1000)  # as shares of the log: a season, a week, a day or so
_TRIAL_EVENTS = 2_000  # enough to tell such different half-lives apart
_TRIAL_LENGTH = 10


class Trending:
    """The items with the most events, where an event counts half once `half_life` others follow.

    With no `half_life`, a fit takes the one that best foresees the end of its own data.
    """

    def __init__(self, half_life: float | None = None) -> None:
        self.half_life = half_life

    def fit(self, events: pl.DataFrame) -> Self:
        items = events["item"]
        self._half_life = self.half_life or max(
            (share * len(items) for share in _HALF_LIVES), key=lambda each: _hits(events, each)
        )
        # A later event weighs more, so no count needs decaying. They are kept as −log₂, which
        # cannot overflow, and sorts the best first.
        distinct = items.unique(maintain_order=True).to_list()
        codes = items.replace_strict(distinct, range(len(distinct)), return_dtype=pl.Int64)
        logs = np.full(len(distinct), -np.inf)
        np.logaddexp2.at(logs, codes.to_numpy(), np.arange(len(items)) / self._half_life)
        self._entries = {
            item: (-log, code, item)
            for code, (item, log) in enumerate(zip(distinct, logs.tolist(), strict=True))
        }
        self._ranked = sorted(self._entries.values())
        self._events = len(items)
        return self

    def record(self, user: Id, item: Id, *_: Any) -> None:
        negated, code, _item = self._entries.get(item, (math.inf, len(self._ranked), item))
        if item in self._entries:
            del self._ranked[bisect_left(self._ranked, self._entries[item])]
        log = float(np.logaddexp2(-negated, self._events / self._half_life))
        self._entries[item] = -log, code, item
        insort(self._ranked, self._entries[item])
        self._events += 1

    def recommend(self, user: Id, n: int = 10) -> Iterator[Id]:
        return (item for _, _, item in islice(self._ranked, n))


class Popularity(Trending):
    """The items with the most events."""

    def __init__(self) -> None:
        super().__init__(math.inf)


def _hits(events: pl.DataFrame, half_life: float) -> int:
    first = len(events) - min(_TRIAL_EVENTS, len(events) // 5)
    trending, hits = Trending(half_life).fit(events[:first]), 0
    for user, item in events[first:].select("user", "item").iter_rows():
        hits += item in trending.recommend(user, _TRIAL_LENGTH)
        trending.record(user, item)
    return hits
