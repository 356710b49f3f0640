"""What several experiments need: who came first, plain means, and running side by side."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from foldin import progress
from foldin.data.groups import group_means
from foldin.data.tables import EventTable
from foldin.evaluation.contender import ids_of
from foldin.evaluation.reproduction.published import METRICS
from foldin.evaluation.scoring import Scores, rating_scores
from foldin.evaluation.splitting import Split, codes_in, in_time_order
from foldin.models.protocol import Model
from foldin.numerics.arrays import F64
from foldin.numerics.threads import Workers
from foldin.recommender import Recommender

Row = dict[str, Any]
Job = Callable[[], Iterable[Row]]


def run_all(stage: str, jobs: Sequence[Job], workers: Workers) -> pl.DataFrame:
    """The rows of all the jobs, each run on one thread."""
    started = count()

    def run(job: Job) -> list[Row]:
        progress.report(stage, next(started), len(jobs))
        return list(job())

    rows = [row for rows in workers.map(run, jobs) for row in rows]
    return pl.DataFrame(rows, infer_schema_length=None)


def first_and_rest(train: EventTable, side: str, size: int) -> tuple[EventTable, EventTable]:
    """The ratings of the first `size` "users" or "items" to appear, and all the others."""
    ordered = in_time_order(train)
    later = getattr(ordered, side).codes >= size  # ids are numbered as they first appear
    return ordered.take(~later), ordered.take(later)


def fitted(model: Model, train: EventTable) -> Recommender:
    return Recommender(model, threads=1, auto_refresh=False, tune_lists=False).fit(train)


def predicted(recommender: Recommender, pairs: EventTable) -> F64:
    return recommender.predict_many(ids_of(pairs.users), ids_of(pairs.items))


def scored(recommender: Recommender, split: Split) -> Scores:
    return _tabled(split, predicted(recommender, split.test))


def plain_means(split: Split) -> Scores:
    """The scores of predicting the user's mean + the item's mean − the overall mean."""
    train, test = split
    assert train.values is not None
    means = np.full(len(test), -train.values.mean())
    for side, asked in ((train.users, test.users), (train.items, test.items)):
        means += group_means(side.codes, train.values, len(side.distinct) + 1)[
            codes_in(asked, side)
        ]
    return _tabled(split, means.clip(train.values.min(), train.values.max()))


def _tabled(split: Split, predictions: F64) -> Scores:
    scores = rating_scores(split.test, predictions, split.train)
    return {name: scores[name] for name in METRICS}
