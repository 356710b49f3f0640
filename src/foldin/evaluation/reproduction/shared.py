"""What several experiments need: who came first, plain means, and running side by side."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from foldin import progress
from foldin.data.dataset import Contents, Dataset
from foldin.data.tables import EventTable
from foldin.data.validation.groups import group_means
from foldin.evaluation.predictor import Predictor
from foldin.evaluation.reproduction.published import METRICS
from foldin.evaluation.scoring import Answers, Scores, scores_of
from foldin.evaluation.splitting import Split, in_time_order
from foldin.models.protocol import Model
from foldin.numerics.threads import Workers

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


def fitted(model: Model, train: EventTable) -> Predictor:
    return Predictor.fit(model, Contents(train), threads=1)


def scored(predictor: Predictor, test: EventTable) -> Scores:
    return scores_of(Answers(predictor.data, predictor.predict(test)), test, METRICS)


def plain_means(split: Split) -> Scores:
    """The scores of predicting the user's mean + the item's mean − the overall mean."""
    train, test = split
    data = Dataset.of(Contents(train))
    users, items, values, _ = data.store.columns()
    predicted = np.full(len(test), -values.mean())
    for side, rows, asked in ((data.users, users, test.users), (data.items, items, test.items)):
        means = group_means(rows, values, len(side.ids) + 1)
        predicted += means[side.ids.find_many(asked.distinct)[asked.codes]]
    return scores_of(Answers(data, predicted.clip(data.scale.low, data.scale.high)), test, METRICS)
