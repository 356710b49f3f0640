"""foldin, through the public `Recommender` with the data's own ids."""

import copy
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from itertools import starmap
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.contenders.job import (
    LIST_LENGTH,
    Part,
    Result,
    Split,
    predict_then_learn,
    timed,
    with_whole_fold,
)
from foldin import BayesianSVD, Recommender
from foldin.io.tables import rating_table
from foldin.models.protocol import Model


def frame(part: Part) -> pl.DataFrame:
    times = {} if part.times is None else {"timestamp": part.times}
    values = {"plays" if part.amounts else "rating": part.ratings}
    return pl.DataFrame({"user": part.users, "item": part.items, **values, **times})


def default(split: Split, threads: int) -> Iterator[Result]:
    train, test = split.train, split.test
    rec, fit, predict_many = _fitted(split, threads, None, first_list=True)
    seconds, lists = timed(lambda _: rec.recommend_many(n=LIST_LENGTH))
    users = np.unique(train.users).tolist()
    listed = lists["user"].to_numpy(), lists["item"].to_numpy()
    yield Result("fit", fit.seconds, fit.predicted, listed)
    yield predict_many
    yield Result("recommend_many", seconds / len(users), lists=listed)
    seconds, _ = timed(lambda _: [rec.recommend(user, LIST_LENGTH)[:1] for user in users])
    yield Result("recommend", seconds / len(users), lists=listed)

    asked = np.unique(train.items)[:: max(len(np.unique(train.items)) // 500, 1)].tolist()
    seconds, _ = timed(lambda _: [rec.similar_items(item, LIST_LENGTH) for item in asked])
    yield Result("similar_items", seconds / len(asked))

    def fresh() -> Recommender:
        return copy.deepcopy(rec)

    events, batch, firsts = test.events(timed=True), frame(test), split.newcomers()
    seconds, predicted = timed(lambda r: predict_then_learn(r.predict, r.rate, events), fresh)
    yield Result("stream", seconds / len(events), np.array(predicted))
    yield Result("update", timed(lambda r: r.update(batch), fresh)[0] / len(batch))

    def welcome(subject: Recommender) -> None:
        for user, item, rating in firsts:
            subject.rate(user, item, rating)
            subject.recommend(user, LIST_LENGTH)

    yield Result("newcomer", timed(welcome, fresh)[0] / len(firsts))


def quick(split: Split, threads: int) -> Iterator[Result]:
    """Fewer factors and sweeps, for about tuned cmfrec's RMSE."""
    yield _fitted(split, threads, BayesianSVD(rank=14, sweeps=2), tune_lists=False)[1]


def blend(split: Split, threads: int) -> Iterator[Result]:
    yield from _fitted(split, threads, "blend")[1:]


def kmr(split: Split, threads: int) -> Iterator[Result]:
    return with_whole_fold(*_fitted(split, threads, "kmr")[1:])


def reading(split: Split, threads: int) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ratings.csv")
        frame(split.train).write_csv(path)
        yield Result("Reading it into ids", timed(lambda _: rating_table(path))[0])
        yield Result("A bare `polars.read_csv`", timed(lambda _: pl.read_csv(path))[0])


def _fitted(
    split: Split,
    threads: int,
    model: Model | str | None,
    first_list: bool = False,
    tune_lists: bool = True,
) -> tuple[Recommender, Result, Result]:
    ratings, someone = frame(split.train), split.train.users[0].item()

    def fit(_: None) -> Recommender:
        rec = Recommender(model, threads=threads, auto_refresh=False, tune_lists=tune_lists).fit(
            ratings
        )
        if first_list:
            rec.recommend(someone)
        return rec

    seconds, rec = timed(fit)
    each, predicted = timed(lambda _: rec.predict_many(split.test.users, split.test.items))
    return (
        rec,
        Result("fit", seconds, predicted),
        Result("predict_many", each / len(predicted), predicted),
    )


def calls(split: Split, threads: int, model: str) -> Iterator[Result]:
    """One model's single calls, after a fit."""
    rec = Recommender(model, threads=threads, auto_refresh=False).fit(frame(split.train))
    events = split.test.events(timed=True)
    some = events[:: max(len(events) // 500, 1)]
    visitors = [{item: rating for _, item, rating, *_ in events[k : k + 5]} for k in range(500)]
    work = {
        "predict": (rec.predict, [event[:2] for event in some]),
        "predict_interval": (rec.predict_interval, [event[:2] for event in some]),
        "recommend": (rec.recommend, [event[:1] for event in some]),
        "recommend_for": (rec.recommend_for, [(visitor,) for visitor in visitors]),
    }
    for name, (call, arguments) in work.items():
        seconds, _ = timed(lambda _, c=call, a=arguments: deque(starmap(c, a), 0))
        yield Result(name, seconds / len(arguments))
    seconds, _ = timed(
        lambda r: predict_then_learn(r.predict, r.rate, events), lambda: copy.deepcopy(rec)
    )
    yield Result("stream", seconds / len(events))


def online(split: Split, threads: int, model: str) -> Iterator[Result]:
    """Predict then learn, with refreshes on and paid for."""
    events = split.test.events(timed=True)
    rec = Recommender(model, threads=threads)
    predicted, moments = [], [time.perf_counter()]
    for event in events:
        predicted.append(rec.predict(event[0], event[1]))
        rec.rate(*event)
        moments.append(time.perf_counter())
    yield Result("stream", (moments[-1] - moments[0]) / len(events), np.array(predicted))
    yield Result("longest pause", float(np.diff(moments).max()))
