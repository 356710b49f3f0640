"""Predict, then learn, in time order: what learning at once is worth on some data."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foldin import progress
from foldin.data.ids import Id
from foldin.data.tables import EventTable
from foldin.data.validation import mae, rmse
from foldin.data.validation.groups import places
from foldin.data.values import clean_count
from foldin.errors import InputError
from foldin.evaluation.inputs import WARM_UP_RATINGS, Setup, clean_length, clean_share
from foldin.evaluation.predictor import Predictor
from foldin.evaluation.splitting import in_time_order
from foldin.models.protocol import Model
from foldin.numerics.arrays import F64, Array
from foldin.recommender import Recommender
from foldin.recommender.arguments import as_model

METHODS = ("live", "refit", "frozen")
_PERIODS = 10
_HISTORY_EDGES = (0, 1, 2, 5, 10, 20, 50, 100)
_MOST_REFITS = 10_000
_CHUNK = 2_000

_Event = tuple[Id, Id, float | None, float | None]


def replay(
    ratings: Any,
    model: Model | str | None = None,
    *,
    start: float = 0.2,
    refits: int = 10,
    n: int = 10,
    items: Any = None,
    users: Any = None,
    scale: tuple[float, float] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """Fit on the earliest `start` of the ratings, and predict each later one before it is seen.

    `method` is "live" (each rating is learned at once), "refit" (fitted from scratch `refits`
    times, at even steps) or "frozen". `by` is "all", "time" or "history" (how many ratings the
    user had so far), and `group` names the part. The "all" rows also have the speed of learning.
    Clicks get `hit_rate`, the share that were on the user's list of `n`, for `mae` and `rmse`.
    """
    setup = Setup.of(ratings, items, users, scale, seed, threads)
    model = as_model(model)
    share = clean_share(start, "starting share")
    refits = clean_count(refits, "The number of refits", _MOST_REFITS, 1)
    table = in_time_order(setup.read(ratings))
    if len(table) < 2:
        raise InputError("A replay needs at least two ratings.")
    if setup.scale is None and table.values is not None and np.ptp(table.values):
        # Else a rating that `fit` takes could be refused midway as a slip.
        setup = replace(setup, scale=(float(table.values.min()), float(table.values.max())))
    first = min(max(round(share * len(table)), 1), len(table) - 1)
    stream = _Stream(setup, model, table, first, clean_length(n))

    few = min(len(table), WARM_UP_RATINGS)
    replace(stream, table=table.take(np.arange(few)), first=few // 2).live()
    runs = dict(zip(METHODS, (stream.live(), stream.refit(refits), stream.refit(0)), strict=True))
    rows = [
        {"by": by, "group": group, "method": method, "ratings": len(chosen)}
        | stream.quality(run.outcomes, chosen)
        | (_speed(run) if by == "all" else {})
        for by, group, chosen in stream.groups()
        for method, run in runs.items()
    ]
    return pl.DataFrame(rows)


class _Run(NamedTuple):
    outcomes: F64  # for each streamed row: the prediction or, for a click, 1 if it was listed
    seconds: F64  # for each update


@dataclass(frozen=True)
class _Stream:
    """The rows of `table` from `first` on."""

    setup: Setup
    model: Model
    table: EventTable
    first: int
    n: int

    def live(self) -> _Run:
        recommender = self._fitted_before(self.first)
        outcomes, seconds = np.zeros((2, len(self.table) - self.first))
        for row, (user, item, value, time) in enumerate(self._events(self.first, len(self.table))):
            if value is None:
                outcomes[row] = self._listed(recommender, user, item, None)
            else:
                outcomes[row] = recommender.predict(user, item)
            started = perf_counter()
            recommender.rate(user, item, value, time)
            seconds[row] = perf_counter() - started
        return _Run(outcomes, seconds)

    def refit(self, refits: int) -> _Run:
        """Learns only by fitting again. The last refit comes after the last rating."""
        recommender = self._fitted_before(self.first)
        outcomes, seconds = [], []
        for first, end in self._steps(max(refits, 1)):
            outcomes.append(self._unlearned(recommender, first, end))
            if refits:
                progress.report("Refitting", end - self.first, len(self.table) - self.first)
                started = perf_counter()
                recommender = self._fitted_before(end)
                seconds.append(perf_counter() - started)
        return _Run(np.concatenate(outcomes), np.array(seconds))

    def groups(self) -> Iterator[tuple[str, str, Array]]:
        """Each part that gets a score: its kind, its name, and its places in the stream."""
        yield "all", "all", np.arange(len(self.table) - self.first)
        periods = self._steps(_PERIODS)
        for name, (first, end) in zip(self._period_names(periods), periods, strict=True):
            yield "time", name, np.arange(first, end) - self.first
        history = places(self.table.users.codes)[self.first :]
        for low, high in pairwise([*_HISTORY_EDGES, np.inf]):
            chosen = np.flatnonzero((history >= low) & (history < high))
            span = "+" if high == np.inf else f"–{high - 1}" if high > low + 1 else ""
            if len(chosen):
                yield "history", f"{low}{span}", chosen

    def quality(self, outcomes: F64, chosen: Array) -> dict[str, float]:
        if self.table.values is None:
            return {"hit_rate": float(outcomes[chosen].mean())}
        pair = self.table.values[self.first + chosen], outcomes[chosen]
        return {"mae": mae(*pair), "rmse": rmse(*pair)}

    def _fitted_before(self, end: int) -> Recommender:
        return self.setup.recommender(self.model, self.table.take(np.arange(end)))

    def _unlearned(self, recommender: Recommender, first: int, end: int) -> F64:
        if self.table.values is not None:
            with recommender.reading() as engine:
                return Predictor.inside(engine).predict(self.table.take(np.arange(first, end)))
        # Even a model that learns nothing can leave out what the user has taken since its fit.
        taken: dict[Id, list[Id]] = defaultdict(list)
        hits = np.zeros(end - first)
        for row, (user, item, _, _) in enumerate(self._events(first, end)):
            hits[row] = self._listed(recommender, user, item, taken.get(user))
            taken[user].append(item)
        return hits

    def _listed(self, recommender: Recommender, user: Id, item: Id, taken: list[Id] | None) -> bool:
        return any(each.item == item for each in recommender.recommend(user, self.n, exclude=taken))

    def _events(self, first: int, end: int) -> Iterator[_Event]:
        table = self.table
        for row in range(first, end, _CHUNK):
            progress.report("Replaying", row - self.first, len(table) - self.first)
            rows = slice(row, min(row + _CHUNK, end))
            nothing = [None] * (rows.stop - row)
            yield from zip(
                map(table.users.distinct.__getitem__, table.users.codes[rows].tolist()),
                map(table.items.distinct.__getitem__, table.items.codes[rows].tolist()),
                nothing if table.values is None else table.values[rows].tolist(),
                nothing if table.times is None else table.times[rows].tolist(),
                strict=True,
            )

    def _steps(self, count: int) -> list[tuple[int, int]]:
        edges = np.linspace(self.first, len(self.table), count + 1).round().astype(int)
        return list(pairwise(np.unique(edges).tolist()))

    def _period_names(self, periods: list[tuple[int, int]]) -> list[str]:
        """Each period's first day or, where days do not tell them apart, its first rating."""
        firsts = [first for first, _ in periods]
        if self.table.times is not None and np.isfinite(times := self.table.times[firsts]).all():
            days = list(map(str, times.astype("datetime64[s]").astype("datetime64[D]")))
            if len(set(days)) == len(days):
                return days
        return [f"no. {first + 1}" for first in firsts]


def _speed(run: _Run) -> dict[str, float]:
    if not len(run.seconds):
        return {}
    median, p99, worst = np.quantile(run.seconds * 1e6, [0.5, 0.99, 1]).tolist()
    return {
        "ratings_per_second": len(run.outcomes) / float(run.seconds.sum()),
        "update_median_us": median,
        "update_p99_us": p99,
        "update_max_us": worst,
    }
