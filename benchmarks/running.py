"""The data, the peers' environment, and running a job in a process of its own."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import venv
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contenders.job import LIST_LENGTH, Part, Result, Split
from foldin.data.liked import liked_from
from foldin.data.metrics import list_quality, mae, rmse
from foldin.data.splits import time_order, user_folds
from foldin.data.synthetic import long_tailed_ratings
from foldin.evaluation.contender import ids_of
from foldin.evaluation.splitting import without_repeats
from foldin.io.tables import rating_table

CHECKOUT = Path(__file__).parent.parent
WORK = Path(os.environ.get("FOLDIN_BENCH_WORK") or CHECKOUT / "benchmarks" / ".work")
TUNED = CHECKOUT / "benchmarks" / "tuned"

Row = dict[str, Any]
Shape = tuple[int, int, int]  # ratings, users, items

TINY: Shape = 6_000, 200, 150
SIZES: dict[str, Shape] = {
    "1M": (1_000_000, 4_800, 3_700),
    "10M": (10_000_000, 48_000, 10_000),
    "100M": (100_000_000, 480_000, 17_770),
}


@cache
def peers_python(peer: str = "") -> Path:
    """RecTools needs an older NumPy than the other peers, and so an environment of its own."""
    name = "sasrec" if peer == "sasrec" else "peers"
    python = WORK / name / "bin" / "python"
    if not python.exists():
        venv.create(WORK / name, with_pip=True)
    wanted = CHECKOUT / "benchmarks" / f"{name}.txt"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", wanted], check=True)
    return python


def tuned(peer: str) -> dict[str, Row]:
    """What the search found on each data set: its settings, its trials, and its result."""
    path = TUNED / f"{peer}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def synthetic(shape: Shape) -> Part:
    columns = map(np.concatenate, zip(*long_tailed_ratings(*shape), strict=True))
    return Part(*columns)


def real(name: str) -> Part:
    table = without_repeats(rating_table(name))
    assert table.values is not None
    return Part(ids_of(table.users), ids_of(table.items), table.values, table.times)


def first_fold(whole: Part) -> Split:
    """With no times: a random fold is not what comes next, and no peer here could read them."""
    users, items = (np.unique(ids, return_inverse=True)[1] for ids in (whole.users, whole.items))
    return split_at(replace(whole, times=None), user_folds(users, items) == 0)


def from_empty(whole: Part) -> Split:
    """Nothing to fit, and every rating to stream in time order."""
    assert whole.times is not None
    return Split(whole.take(slice(0)), whole.take(time_order(whole.times)))


def split_at(whole: Part, held: Any) -> Split:
    order = np.random.default_rng(0).permutation(len(whole))
    return Split(whole.take(order[~held[order]]), whole.take(order[held[order]]))


def in_time_order(whole: Part) -> Split:
    """The first 80% and the rest."""
    ordered, first = from_empty(whole).test, len(whole) * 4 // 5
    return Split(ordered.take(slice(first)), ordered.take(slice(first, None)))


def run_peer(peer: str, data: str, split: Split, threads: int = 1) -> list[Row]:
    """With the settings found on `data` or, where it was not searched, on MovieLens 100K."""
    found = tuned(peer)
    settings = found.get(data, found["ml-100k"])["settings"]
    if peer == "implicit":  # more factors gain it little, and would flatter foldin's speed
        settings["factors"] = min(settings["factors"], 64)
    return run_job(f"peers.{peer}", split, threads, **settings)


def environment(threads: int) -> dict[str, str]:
    limits = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"
    settings = dict.fromkeys(limits, str(threads)) | {"TQDM_DISABLE": "1"}
    return {**os.environ, **settings, "PYTHONPATH": str(CHECKOUT / "src")}


def run_job(job: str, split: Split, threads: int, **settings: Any) -> list[Row]:
    """A job's results, with their accuracy."""
    print(
        f"  {job}, {len(split.train):,} + {len(split.test):,} ratings, {threads} thread(s)",
        flush=True,
    )
    python = sys.executable if job.startswith("ours.") else peers_python()
    variables = environment(threads)
    if job == "peers.implicit":
        variables["OPENBLAS_NUM_THREADS"] = "1"  # as its own warning advises
    with tempfile.TemporaryDirectory() as folder:
        given, taken = Path(folder, "split"), Path(folder, "results")
        given.write_bytes(pickle.dumps(split))
        arguments = job, str(threads), json.dumps(settings), given, taken
        command = [python, "-m", "benchmarks.contenders", *arguments]
        subprocess.run(command, cwd=CHECKOUT, env=variables, check=True)
        results: list[Result] = pickle.loads(taken.read_bytes())
    return [
        {"job": job, "threads": threads, "work": each.work, "seconds": each.seconds}
        | accuracy(each, split)
        for each in results
    ]


def accuracy(result: Result, split: Split) -> Row:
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
