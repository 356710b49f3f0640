"""What /metrics tells Prometheus, summed over the workers.

Each worker counts in its own record of a shared array. That needs no lock for a killed worker to
leave held, and a worker that replaces another carries its counts on.
"""

import math
import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from prometheus_client import Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from foldin.errors import ModelFileError
from foldin.recommender import Recommender
from foldin.server.learning import Outcome
from foldin.server.live import ERROR_WINDOW, HIT_WINDOW, SERIES, LiveSeries
from foldin.server.responses import AccuracyJson

_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_ROUTES = 64  # room for each method and path of the API
_STATUSES = 600
_COUNTERS = {
    "ratings_learned": "Ratings that were new or changed.",
    "events_recorded": "Events stored through POST /events.",
    "rating_commits": "Groups of ratings and events written with one sync.",
}
_RECORD = np.dtype(
    [
        ("pid", "i8"),
        ("requests", "i8", (_ROUTES, _STATUSES)),
        ("buckets", "i8", (_ROUTES, len(_SECONDS) + 1)),
        ("seconds", "f8", _ROUTES),
        *((name, "i8") for name in _COUNTERS),
        ("errors", SERIES),
        ("hits", SERIES),
    ]
)
BYTES_PER_WORKER = _RECORD.itemsize


class Metrics(Collector):
    """`memory` is a buffer of `BYTES_PER_WORKER` for each worker, which they all share."""

    def __init__(self, recommender: Recommender, memory: Any = None, worker: int = 0) -> None:
        self._recommender = recommender
        self._all = np.frombuffer(memory or bytearray(BYTES_PER_WORKER), _RECORD)
        self._own = own = self._all[worker]
        own["pid"] = os.getpid()
        # Counting through a memoryview takes a third of the time that NumPy's indexing does.
        self._requests, self._buckets, self._seconds = (
            own[name].data for name in ("requests", "buckets", "seconds")
        )
        self._routes = {("other", "other"): 0}
        self._errors = LiveSeries(self._all["errors"], worker, ERROR_WINDOW)
        self._hits = LiveSeries(self._all["hits"], worker, HIT_WINDOW)

    def name_routes(self, routes: Iterable[tuple[str, str]]) -> None:
        """Only these methods and paths become labels, or a scanner could make any number."""
        self._routes |= {route: row for row, route in enumerate(sorted(routes), 1)}
        assert len(self._routes) <= _ROUTES

    def answered(self, method: str, path: str, status: int, seconds: float) -> None:
        row = self._routes.get((method, path), 0)
        self._requests[row, status] += 1
        self._buckets[row, bisect_left(_SECONDS, seconds)] += 1
        self._seconds[row] += seconds

    def committed(self, outcome: Outcome) -> None:
        self._own["rating_commits"] += 1
        self._own["ratings_learned"] += outcome.ratings_learned
        self._own["events_recorded"] += outcome.events_recorded
        self._errors.add(outcome.errors)
        self._hits.add(outcome.hits)

    def accuracy(self) -> AccuracyJson:
        errors, hits = self._errors.history(), self._hits.history()
        return {
            "predictions": self._errors.count,
            "mae": self._errors.mean,
            "rmse": self._errors.root_mean_square,
            "recent_mae": errors[-1] if errors else None,
            "history": errors,
            "lists": self._hits.count,
            "hit_rate": self._hits.mean,
            "recent_hit_rate": hits[-1] if hits else None,
            "hit_history": hits,
        }

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._of_requests()
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"foldin_{name}", meaning, self._all[name].sum())
        yield from self._of_accuracy()
        yield from self._of_processes()
        yield from self._of_model()

    def _of_requests(self) -> Iterator[Metric]:
        labels = ["method", "route"]
        counts = CounterMetricFamily(
            "foldin_requests", "Requests answered.", labels=[*labels, "status"]
        )
        times = HistogramMetricFamily(
            "foldin_request_duration_seconds",
            "Time from a request's headers to the end of its response.",
            labels=labels,
        )
        requests, buckets, seconds = (
            self._all[name].sum(0) for name in ("requests", "buckets", "seconds")
        )
        bounds = [floatToGoString(bound) for bound in (*_SECONDS, math.inf)]  # type: ignore[no-untyped-call]
        for route, row in self._routes.items():
            # An alert on a rise would miss the first 503 of a series that began with it.
            for status in sorted({503, *np.flatnonzero(requests[row]).tolist()}):
                counts.add_metric([*route, str(status)], requests[row, status])
            if buckets[row].any():
                below = zip(bounds, buckets[row].cumsum(), strict=True)
                times.add_metric(route, list(below), seconds[row])
        yield from (counts, times)

    def _of_accuracy(self) -> Iterator[Metric]:
        live: dict[str, Any] = {**self.accuracy()}
        for name, meaning in (
            ("predictions", "New ratings predicted, then learned."),
            ("lists", "Liked events looked for in the user's top 10, then learned."),
        ):
            yield CounterMetricFamily(f"foldin_live_{name}", meaning, live[name])
        for name, meaning in (
            ("mae", "Mean absolute error since the start."),
            ("rmse", "Root mean squared error since the start."),
            ("recent_mae", f"Mean absolute error of the last {ERROR_WINDOW}."),
            ("hit_rate", "Share found in the top 10 since the start."),
            ("recent_hit_rate", f"Share found in the top 10, of the last {HIT_WINDOW}."),
        ):
            value = math.nan if live[name] is None else live[name]
            yield GaugeMetricFamily(f"foldin_live_{name}", meaning, value)

    def _of_processes(self) -> Iterator[Metric]:
        by_name: dict[str, list[Metric]] = {}
        for pid in self._all["pid"].tolist():
            for family in ProcessCollector(pid=pid.__int__, registry=None).collect():
                by_name.setdefault(family.name, []).append(family)
        for name, families in by_name.items():
            values = [family.samples[0].value for family in families]
            value = min(values) if name == "process_start_time_seconds" else sum(values)
            families[0].samples = [families[0].samples[0]._replace(value=value)]
            yield families[0]

    def _of_model(self) -> Iterator[Metric]:
        try:
            info = self._recommender.info()
        except ModelFileError:  # the counts of failures are needed most when the database is lost
            return
        yield CounterMetricFamily("foldin_refreshes", "Refreshes finished.", info["refreshes"])
        for name, meaning, value in (
            ("refreshing", "1 while a refresh runs.", info["refreshing"]),
            ("stored_ratings", "Ratings in the model.", info["ratings"]),
            ("stored_events", "Events in the model, ratings included.", info["events"]),
            ("users", "Users in the model.", info["users"]),
            ("items", "Items in the model.", info["items"]),
        ):
            yield GaugeMetricFamily(f"foldin_{name}", meaning, value)
