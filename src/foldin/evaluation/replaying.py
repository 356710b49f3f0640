"""Predict, then learn, in time order: what learning at once is worth on some data."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

from foldin import progress
from foldin.data.groups import places
from foldin.data.ids import Id, id_key
from foldin.data.metrics import mae, rmse
from foldin.data.tables import EventTable
from foldin.data.values import clean_count
from foldin.evaluation.comparison import RIVALS
from foldin.evaluation.contender import Contender, event_rows, ids_of
from foldin.evaluation.experiment import Experiment, as_subject, clean_share
from foldin.evaluation.protocols import TEST_SHARE, TESTS, cut, has_repeats
from foldin.evaluation.scoring import ERROR_METRICS, Scores, chosen_metrics, list_scores
from foldin.evaluation.splitting import in_time_order, rated_rows
from foldin.numerics.arrays import Array

_METRICS = (*ERROR_METRICS, "ndcg", "hit_rate", "mrr")
_SPEEDS = ("ratings_per_second", "update_median_us", "update_p99_us", "update_max_us")
_PERIODS = 10
_HISTORY_EDGES = (0, 1, 2, 5, 10, 20, 50, 100)
_MOST_REFITS = 10_000


def replay(
    ratings: Any,
    model: Any = None,
    *,
    start: float = 0.2,
    refits: int = 10,
    metrics: str | Sequence[str] | None = None,
    n: int = 10,
    liked: float | None = None,
    items: Any = None,
    users: Any = None,
    events: Mapping[str, float] | None = None,
    scale: tuple[float, float] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """Fit on the earliest `start` of the events, and foretell each later one before it is seen.

    A rating is predicted, and a liked event is sought on its user's list of `n`. `method` is
    "live" (each event is learned at once), "refit" (fitted from scratch `refits` times, at even
    steps), "frozen", "popularity" or "trending". `by` is "all", "time", "history" (how many events
    the user had so far) or "test" (the three of `evaluate`), and `group` names the part. The
    "all" rows also have the speed of learning. `model` may be any object that `evaluate` takes.
    """
    experiment = Experiment.of(
        ratings,
        items=items,
        users=users,
        n=n,
        liked=liked,
        events=events,
        scale=scale,
        seed=seed,
        threads=threads,
    ).for_streaming()
    subject = as_subject(model)
    first = len(cut(experiment, 1 - clean_share(start, "starting share")).train)
    refits = clean_count(refits, "The number of refits", _MOST_REFITS, 1)
    chosen = chosen_metrics(metrics, bool(rated_rows(experiment.table).any()), _METRICS)
    stream = _Stream(experiment, first, chosen)

    experiment.warm_up(subject, stream.judges_lists)
    rivals = RIVALS if stream.judges_lists else {}
    runs = {
        "live": stream.live(subject),
        "refit": stream.refitted(subject, refits),
        "frozen": stream.refitted(subject, 0),
    } | {name: stream.live(rival) for name, rival in rivals.items()}
    rows: list[dict[str, Any]] = [
        {"by": by, "group": group, "method": method, "ratings": len(part)}
        | stream.quality(run, part)
        | (run.speed() if by == "all" and method not in rivals else {})
        for by, group, part in stream.groups()
        for method, run in runs.items()
    ]
    rows += [
        {"by": "test", "group": name, "method": method} | test(experiment, each, TEST_SHARE)
        for name, test in TESTS.items()
        for method, each in ({"live": subject} | rivals if rivals else {}).items()
    ]
    columns = {"by": str, "group": str, "method": str, "ratings": int}
    return pl.DataFrame(rows, columns | dict.fromkeys([*chosen, *_SPEEDS], float)).fill_nan(None)


class _Forecasts:
    """What one method said before each streamed event, and how long it took to learn."""

    def __init__(self, events: int) -> None:
        self.ratings = np.full(events, np.nan)
        self.lists: dict[int, list[Id]] = {}
        self.seconds: list[float] = []

    def speed(self) -> Scores:
        if not self.seconds:
            return {}
        pauses = np.quantile(self.seconds, [0.5, 0.99, 1]) * 1e6
        return dict(zip(_SPEEDS, [len(self.ratings) / sum(self.seconds), *pauses], strict=True))


class _Stream:
    """The events in time order from `first` on. Rows are counted from there."""

    def __init__(self, experiment: Experiment, first: int, metrics: Sequence[str]) -> None:
        self.experiment, self.first = experiment, first
        self.whole = in_time_order(experiment.table, experiment.seed)
        self.table = self.whole.take(slice(first, None))
        self.judges_lists = bool(set(metrics) - set(ERROR_METRICS))
        self.rated = rated_rows(self.table) & bool(set(metrics) & set(ERROR_METRICS))
        self.liked = experiment.is_liked(self.table) & self.judges_lists
        self.items = list(map(id_key, ids_of(self.table.items).tolist()))
        self.repeats = has_repeats(experiment)
        # A model can predict no rating until it has been given one.
        self.rated[: max(int(rated_rows(self.whole).argmax()) + 1 - first, 0)] = False

    def live(self, subject: Any) -> _Forecasts:
        contender, run = self._fitted(subject, 0), _Forecasts(len(self.table))
        for row, event in enumerate(event_rows(self.table)):
            if self.rated[row] and contender.predicts:
                run.ratings[row] = contender.subject.predict(*event[:2])
            self._ask(contender, run, row, event[0])
            started = perf_counter()
            contender.learn(event)
            if contender.learns:
                run.seconds.append(perf_counter() - started)
        return run

    def refitted(self, subject: Any, refits: int) -> _Forecasts:
        """Learns only by fitting again. The last refit comes after the last event."""
        contender, run = self._fitted(subject, 0), _Forecasts(len(self.table))
        for first, end in self._steps(max(refits, 1)):
            rated = first + np.flatnonzero(self.rated[first:end])
            if contender.predicts and rated_rows(self._before(first)).any() and len(rated):
                run.ratings[rated] = contender.predict(self.table.take(rated))
            if self.judges_lists:
                for row, event in enumerate(event_rows(self.table.take(slice(first, end))), first):
                    self._ask(contender, run, row, event[0])
                    contender.pass_over(event)
            if refits:
                progress.report("Refitting", end, len(self.table))
                contender = self._fitted(subject, end)
                run.seconds.append(contender.fit_seconds)
        return run

    def groups(self) -> Iterator[tuple[str, str, Array]]:
        """Each part that gets a score: its kind, its name and its rows."""
        yield "all", "all", np.arange(len(self.table))
        periods = self._steps(_PERIODS)
        for name, (first, end) in zip(self._period_names(periods), periods, strict=True):
            yield "time", name, np.arange(first, end)
        history = places(self.whole.users.codes)[self.first :]
        for low, high in pairwise([*_HISTORY_EDGES, np.inf]):
            rows = np.flatnonzero((history >= low) & (history < high))
            span = "+" if high == np.inf else f"–{high - 1}" if high > low + 1 else ""
            if len(rows):
                yield "history", f"{low}{span}", rows

    def quality(self, run: _Forecasts, rows: Array) -> Scores:
        liked = rows[self.liked[rows]].tolist()
        lists, wanted = [run.lists[row] for row in liked], [[self.items[row]] for row in liked]
        scores = list_scores(lists, wanted, self.experiment.n, len(self.whole.items.distinct))
        rated = rows[~np.isnan(run.ratings[rows])]
        if self.table.values is not None and len(rated):
            pair = self.table.values[rated], run.ratings[rated]
            scores |= {"mae": mae(*pair), "rmse": rmse(*pair)}
        return scores

    def _ask(self, contender: Contender, run: _Forecasts, row: int, user: Id) -> None:
        if self.liked[row]:
            run.lists[row] = contender.recommend(user, self.experiment.n, self.repeats)

    def _before(self, row: int) -> EventTable:
        return self.whole.take(slice(self.first + row))

    def _fitted(self, subject: Any, row: int) -> Contender:
        return self.experiment.fit(subject, self._before(row), self.judges_lists)

    def _steps(self, count: int) -> list[tuple[int, int]]:
        edges = np.linspace(0, len(self.table), count + 1).round().astype(int)
        return list(pairwise(np.unique(edges).tolist()))

    def _period_names(self, periods: list[tuple[int, int]]) -> list[str]:
        """Each period's first day or, where days do not tell them apart, its first event."""
        firsts = [first for first, _ in periods]
        if self.table.times is not None and np.isfinite(times := self.table.times[firsts]).all():
            days = list(map(str, times.astype("datetime64[s]").astype("datetime64[D]")))
            if len(set(days)) == len(days):
                return days
        return [f"no. {self.first + first + 1}" for first in firsts]
