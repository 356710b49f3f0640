"""The experiments of Ghazanfar, Szedmak and Prügel-Bennett."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from foldin.data.splits import held_out
from foldin.data.tables import EventTable
from foldin.evaluation.comparison import summarised
from foldin.evaluation.contender import event_rows
from foldin.evaluation.reproduction import published
from foldin.evaluation.reproduction.plan import Plan
from foldin.evaluation.reproduction.published import BASES, Growth
from foldin.evaluation.reproduction.shared import (
    Job,
    Row,
    first_and_rest,
    fitted,
    plain_means,
    run_all,
    scored,
)
from foldin.evaluation.splitting import Split, by_folds, in_time_order
from foldin.models.kmr import KMR, PerceptronKMR
from foldin.numerics.threads import Workers
from foldin.recommender import Recommender

STARTING_RATINGS = 100  # the perceptron is fitted on these, which sets the scale


def characteristics(table: EventTable) -> list[str]:
    """A column of Table I."""
    assert table.values is not None
    users, items = len(table.users.distinct), len(table.items.distinct)
    return [
        f"{users:,}",
        f"{items:,}",
        f"{len(table):,}",
        f"{table.values.min():g}–{table.values.max():g}",
        f"{1 - len(table) / (users * items):.3f}",
        f"{np.bincount(table.users.codes).max():,}",
        f"{np.bincount(table.items.codes).max():,}",
        f"{table.values.mean():.3f}",
    ]


def growing(data: Mapping[str, EventTable], plan: Plan, workers: Workers) -> pl.DataFrame:
    """Tables II and III, Figures 1 to 4: adding users or items, against fitting from scratch."""
    jobs: list[Job] = []
    for dataset, table in data.items():
        for split in islice(by_folds(table), plan.folds):
            jobs.append(partial(_from_scratch, dataset, split, plan))
            jobs += [
                partial(_added, growth, basis, size, split, plan)
                for growth in published.GROWTHS
                if growth.dataset == dataset
                for basis in BASES
                for size in plan.thinned(growth.base_sizes, growth.table_size)
            ]
    runs = run_all("New users and items", jobs, workers)
    return summarised(runs, "dataset", "method", "basis", "iterations", "new", "size")


def sampling(data: Mapping[str, EventTable], plan: Plan, workers: Workers) -> pl.DataFrame:
    """Table IV and Figure 5: the perceptron against the full solver, on the first ratings."""
    jobs = [
        partial(_sampled, dataset, in_time_order(table), size, seed)
        for dataset, table in data.items()
        for size in plan.thinned(published.SAMPLES[dataset], published.TABLE_SAMPLE)
        for seed in range(plan.folds)
    ]
    return summarised(
        run_all("The perceptron", jobs, workers), "dataset", "method", "basis", "size"
    )


def _full(dataset: str, basis: str) -> KMR:
    return KMR.paper(basis=basis, iterations=published.FULL_ITERATIONS[dataset])


def _from_scratch(dataset: str, split: Split, plan: Plan) -> Iterator[Row]:
    yield {"dataset": dataset, "method": "means", **plain_means(split)}
    for basis in BASES:
        for iterations in (*plan.iterations, published.FULL_ITERATIONS[dataset]):
            model = replace(_full(dataset, basis), iterations=iterations)
            keys = {"dataset": dataset, "method": "full", "basis": basis, "iterations": iterations}
            yield keys | scored(fitted(model, split.train), split)


def _added(growth: Growth, basis: str, size: int, split: Split, plan: Plan) -> Iterator[Row]:
    first, rest = first_and_rest(split.train, growth.new, size)
    model = _full(growth.dataset, basis)
    base = fitted(model, first)
    keys = {"dataset": growth.dataset, "basis": basis, "new": growth.new, "size": size}
    tabled = size == growth.table_size  # the figures vary the iterations only there
    for method, start, counts in (
        ("incremental", model, plan.iterations if tabled else plan.iterations[::5]),
        (
            "printed start",
            replace(model, update_start="mean"),
            plan.iterations if tabled else [published.UPDATE_ITERATIONS],
        ),
    ):
        for iterations in counts:
            updated = base.copy_as(replace(start, update_iterations=iterations)).update(rest)
            yield keys | {"method": method, "iterations": iterations} | scored(updated, split)


def _sampled(dataset: str, ordered: EventTable, size: int, seed: int) -> Iterator[Row]:
    sample = ordered.take(np.arange(min(size, len(ordered))))
    split = Split.of(sample, held_out(len(sample), 0.2, seed))
    keys = {"dataset": dataset, "size": size}
    yield keys | {"method": "means"} | plain_means(split)
    for basis in BASES:
        full = fitted(_full(dataset, basis), split.train)
        yield keys | {"method": "full", "basis": basis} | scored(full, split)
        perceptron = _fed(PerceptronKMR.paper(basis=basis), split.train)
        yield keys | {"method": "perceptron", "basis": basis} | scored(perceptron, split)


def _fed(model: PerceptronKMR, train: EventTable) -> Recommender:
    """Each rating meets the means and the kernel as they were when it came, as in Algorithm 2."""
    recommender = fitted(model, train.take(np.arange(STARTING_RATINGS)))
    for user, item, _, rating, time in event_rows(train.take(slice(STARTING_RATINGS, None))):
        recommender.rate(user, item, rating, time)
    return recommender
