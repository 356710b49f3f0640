"""The experiments of both papers, run again, with the published figures beside ours."""

import os
from pathlib import Path

import polars as pl

from foldin.errors import require
from foldin.evaluation.drawing import writing
from foldin.evaluation.reproduction import drift, folding_in, kernel_mapping
from foldin.evaluation.reproduction.figures import draw_all
from foldin.evaluation.reproduction.plan import FULL, QUICK
from foldin.evaluation.reproduction.published import MOVIELENS, TITLES
from foldin.evaluation.reproduction.report import report
from foldin.evaluation.reproduction.results import Results
from foldin.evaluation.splitting import without_repeats
from foldin.io.tables import rating_table
from foldin.numerics.threads import Workers
from foldin.recommender import Recommender

DATA_SETS = tuple(TITLES)
REPORT = "reproduction.md"


def reproduce(
    folder: str | os.PathLike[str] = "reproduction",
    *,
    quick: bool = False,
    threads: int | None = None,
) -> pl.DataFrame:
    """Write reproduction.md and images/ in `folder`. Returns the rows of Tables II to IV."""
    require("matplotlib", "plot")
    Recommender(threads=threads)  # refuses a bad number before any work
    plan, workers = QUICK if quick else FULL, Workers(threads)
    data = {name: without_repeats(rating_table(name)) for name in DATA_SETS}
    target = Path(folder).expanduser()
    with writing(target):
        (target / "images").mkdir(parents=True, exist_ok=True)
    results = Results(
        {name: kernel_mapping.characteristics(table) for name, table in data.items()},
        kernel_mapping.growing(data, plan, workers),
        kernel_mapping.sampling(data, plan, workers),
        folding_in.by_rank(data[MOVIELENS], plan, workers),
        folding_in.by_basis_size(data[MOVIELENS], plan),
        drift.following(plan, workers),
    )
    with writing(target):
        (target / REPORT).write_text(report(results, plan), encoding="utf-8")
    draw_all(results, target / "images")
    return results.tables()
