"""What goes into a job, what comes out, and how it is timed."""

import gc
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Event = tuple[Any, ...]  # user, item, rating and, if asked for, time

LIST_LENGTH = 10
NEWCOMERS = 500
_RUNS, _LEAST_SECONDS, _ENOUGH_SECONDS = 7, 0.5, 3.0

_once = False


@dataclass(frozen=True)
class Part:
    users: Array  # the data's own ids
    items: Array
    ratings: Array
    times: Array | None = None
    amounts: bool = False  # the "ratings" are counts of plays, each of which speaks for its item

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: Array | slice) -> Self:
        times = None if self.times is None else self.times[rows]
        users, items, ratings = self.users[rows], self.items[rows], self.ratings[rows]
        return replace(self, users=users, items=items, ratings=ratings, times=times)

    def events(self, timed: bool = False) -> list[Event]:
        times = [self.times] if timed and self.times is not None else []
        columns = self.users, self.items, self.ratings, *times
        return list(zip(*(column.tolist() for column in columns), strict=True))


@dataclass(frozen=True)
class Split:
    train: Part
    test: Part

    def newcomers(self) -> list[Event]:
        """First ratings by users whom no model has seen."""
        first = int(max(self.train.users.max(), self.test.users.max())) + 1
        return [
            (first + k, i, r)
            for k, (_, i, r) in enumerate(self.train.take(slice(NEWCOMERS)).events())
        ]


@dataclass(frozen=True)
class Result:
    work: str
    seconds: float  # for each unit: a fit, an event, a user or a pair
    predicted: Array | None = None  # for the test part
    lists: tuple[Array, Array] | None = None  # (users, items), each user's best first


def run(
    job: str, split: Split, threads: int, settings: dict[str, Any], once: bool, most: int | None
) -> list[Result]:
    """The results of "MODULE.JOB". With `once`, no work is repeated, and times are CPU seconds."""
    global _once
    _once = once
    return list(islice(resolve_name(f"{__package__}.{job}")(split, threads, **settings), most))


def timed(
    work: Callable[[Any], Any], prepare: Callable[[], Any] = lambda: None
) -> tuple[float, Any]:
    """The median seconds of seven runs, more if short and fewer if long, and the last answer."""
    if _once:
        subject, start = prepare(), time.process_time()
        answer = work(subject)
        return time.process_time() - start, answer
    seconds: list[float] = []
    began = time.perf_counter()
    while time.perf_counter() - began < (
        _ENOUGH_SECONDS if len(seconds) < _RUNS else _LEAST_SECONDS
    ):
        subject = prepare()
        if not seconds or seconds[-1] > 0.01:  # it empties the caches, which short work would feel
            gc.collect()
        start = time.perf_counter()
        answer = work(subject)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), answer


def predict_then_learn(
    predict: Callable[..., float], learn: Callable[..., object], events: Iterable[tuple[Any, ...]]
) -> list[float]:
    predicted = []
    for event in events:
        predicted.append(predict(event[0], event[1]))
        learn(*event)
    return predicted


def with_whole_fold(fit: Result, each_pair: Result) -> Iterator[Result]:
    assert fit.predicted is not None
    yield from (fit, each_pair)
    yield Result("fold", fit.seconds + each_pair.seconds * len(fit.predicted), fit.predicted)


def flat_lists(users: Array, items: Array) -> tuple[Array, Array]:
    return np.repeat(users, items.shape[1]), items.ravel()
