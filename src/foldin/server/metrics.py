"""What /metrics tells Prometheus."""

import math
from collections.abc import Iterator

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from foldin.recommender import Recommender
from foldin.server.live_error import WINDOW, LiveError

_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self, recommender: Recommender) -> None:
        self._recommender = recommender
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "foldin_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=registry,
        )
        self._latency = Histogram(
            "foldin_request_duration_seconds",
            "Time from a request's headers to the end of its response.",
            ["method", "route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._series: dict[tuple[str, str, int], tuple[Counter, Histogram]] = {}
        self.learned = Counter(
            "foldin_ratings_learned", "Ratings that were new or changed.", registry=registry
        )
        self.commits = Counter(
            "foldin_rating_commits", "Groups of ratings written in one go.", registry=registry
        )
        self.error = LiveError()
        registry.register(self)
        ProcessCollector(registry=registry)

    def answered(self, method: str, route: str, status: int, seconds: float) -> None:
        series = self._series.get((method, route, status))
        if series is None:  # `labels` costs more than the counting does
            series = self._series[method, route, status] = (
                self._requests.labels(method, route, status),
                self._latency.labels(method, route),
            )
        series[0].inc()
        series[1].observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """The figures that are kept elsewhere, read at each scrape."""
        info, error = self._recommender.info(), self.error.summary()
        yield CounterMetricFamily("foldin_refreshes", "Refreshes finished.", info["refreshes"])
        yield CounterMetricFamily(
            "foldin_live_predictions", "New ratings predicted, then learned.", error["predictions"]
        )
        for name, meaning, value in (
            ("refreshing", "1 while a refresh runs.", info["refreshing"]),
            ("stored_ratings", "Ratings in the model.", info["ratings"]),
            ("users", "Users in the model.", info["users"]),
            ("items", "Items in the model.", info["items"]),
            ("live_mae", "Mean absolute error since the start.", error["mae"]),
            ("live_rmse", "Root mean squared error since the start.", error["rmse"]),
            ("live_recent_mae", f"Mean absolute error of the last {WINDOW}.", error["recent_mae"]),
        ):
            yield GaugeMetricFamily(f"foldin_{name}", meaning, math.nan if value is None else value)
