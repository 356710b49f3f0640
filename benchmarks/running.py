"""The data, the peers' environment, and running a job in a process of its own."""

import os
import pickle
import subprocess
import sys
import tempfile
import venv
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contenders.job import LIST_LENGTH, Part, Result, Split
from foldin.data.liked import liked_from
from foldin.data.metrics import list_quality, mae, rmse
from foldin.data.synthetic import long_tailed_ratings
from foldin.evaluation.splitting import fold_numbers, without_repeats
from foldin.io.tables import rating_table

CHECKOUT = Path(__file__).parent.parent
WORK = CHECKOUT / "benchmarks" / ".work"

Row = dict[str, Any]
Shape = tuple[int, int, int]  # ratings, users, items

TINY: Shape = 6_000, 200, 150
SIZES: dict[str, Shape] = {
    "1M": (1_000_000, 4_800, 3_700),
    "10M": (10_000_000, 48_000, 10_000),
    "100M": (100_000_000, 480_000, 17_770),
}


@cache
def peers_python() -> Path:
    python = WORK / "peers" / "bin" / "python"
    if not python.exists():
        venv.create(WORK / "peers", with_pip=True)
    wanted = Path(__file__).with_name("peers.txt")
    subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", wanted], check=True)
    return python


def synthetic(shape: Shape) -> Part:
    columns = map(np.concatenate, zip(*long_tailed_ratings(*shape), strict=True))
    return Part(*columns)


def real(name: str) -> tuple[Part, Split]:
    """A whole data set, and its fold 0 with both parts shuffled."""
    table = without_repeats(rating_table(name))
    assert table.values is not None
    users, items = (np.array(side.distinct)[side.codes] for side in (table.users, table.items))
    whole = Part(users, items, table.values, table.times)
    return whole, split_at(whole, fold_numbers(table) == 0)


def split_at(whole: Part, held: Any) -> Split:
    order = np.random.default_rng(0).permutation(len(whole))
    return Split(whole.take(order[~held[order]]), whole.take(order[held[order]]))


def environment(threads: int) -> dict[str, str]:
    limits = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"
    return {**os.environ, **dict.fromkeys(limits, str(threads)), "TQDM_DISABLE": "1"}


def run_job(job: str, split: Split, threads: int) -> list[Row]:
    """A job's results, with their accuracy."""
    print(
        f"  {job}, {len(split.train):,} + {len(split.test):,} ratings, {threads} thread(s)",
        flush=True,
    )
    python = sys.executable if job.startswith("ours.") else peers_python()
    settings = environment(threads)
    if job == "peers.implicit":
        settings["OPENBLAS_NUM_THREADS"] = "1"  # as its own warning advises
    with tempfile.TemporaryDirectory() as folder:
        given, taken = Path(folder, "split"), Path(folder, "results")
        given.write_bytes(pickle.dumps(split))
        command = [
            str(python),
            "-m",
            "benchmarks.contenders",
            job,
            str(threads),
            str(given),
            str(taken),
        ]
        subprocess.run(command, cwd=CHECKOUT, env=settings, check=True)
        results: list[Result] = pickle.loads(taken.read_bytes())
    return [
        {"job": job, "threads": threads, "work": each.work, "seconds": each.seconds}
        | _accuracy(each, split)
        for each in results
    ]


def _accuracy(result: Result, split: Split) -> Row:
    scores: Row = {}
    actual = split.test.ratings
    if result.predicted is not None:
        predicted = np.nan_to_num(result.predicted, nan=actual.mean()).clip(
            actual.min(), actual.max()
        )
        scores = {"rmse": rmse(actual, predicted), "mae": mae(actual, predicted)}
    if result.lists is not None:
        liked = split.test.take(actual >= liked_from(actual.min(), actual.max()))
        catalogue = len(np.unique(split.train.items))
        scores["ndcg"] = list_quality(
            result.lists, (liked.users, liked.items), LIST_LENGTH, catalogue
        ).ndcg
    return scores
