"""The experiments of Sarwar et al., as the slides give them."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from time import perf_counter

import polars as pl

from foldin import progress
from foldin.data.metrics import mae
from foldin.data.tables import EventTable
from foldin.evaluation.comparison import summarised
from foldin.evaluation.reproduction.plan import Plan
from foldin.evaluation.reproduction.published import SVD_BASIS, SVD_RANK
from foldin.evaluation.reproduction.shared import (
    Row,
    first_and_rest,
    fitted,
    predicted,
    run_all,
    scored,
)
from foldin.evaluation.splitting import Split, by_folds
from foldin.models.svd import FoldInSVD
from foldin.numerics.threads import Workers

_RANKS = (2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 25, 50, 100)
_BASIS_STEP = 100
_TIMINGS = 5  # the quickest counts: other work on the machine only ever adds time


def by_rank(table: EventTable, plan: Plan, workers: Workers) -> pl.DataFrame:
    def job(split: Split) -> Iterator[Row]:
        for rank in plan.thinned(_RANKS, SVD_RANK):
            recommender = fitted(FoldInSVD.paper(rank=rank), split.train)
            yield {"rank": rank} | scored(recommender, split)

    jobs = [partial(job, split) for split in islice(by_folds(table), plan.folds)]
    return summarised(run_all("SVD by rank", jobs, workers), "rank")


def by_basis_size(table: EventTable, plan: Plan) -> pl.DataFrame:
    """MAE and throughput with some users in the basis and the rest folded in. Timed, so serial."""
    users = len(table.users.distinct)
    sizes = sorted({*plan.thinned(range(_BASIS_STEP, users, _BASIS_STEP), SVD_BASIS), users})
    rows = []
    for fold, split in enumerate(islice(by_folds(table), plan.folds)):
        progress.report("SVD by basis size", fold, plan.folds)
        rows += [_timed(split, size) for size in sizes]
    return summarised(pl.DataFrame(rows), "size")


def _timed(split: Split, size: int) -> Row:
    first, rest = first_and_rest(split.train, "users", size)
    seconds = []
    for _ in range(_TIMINGS):
        started = perf_counter()
        recommender = fitted(FoldInSVD.paper(rank=SVD_RANK), first)
        if len(rest):
            recommender.update(rest)
        ratings = predicted(recommender, split.test)
        seconds.append(perf_counter() - started)
    assert split.test.values is not None
    error = mae(split.test.values, ratings)
    return {"size": size, "mae": error, "throughput": len(split.test) / min(seconds)}
