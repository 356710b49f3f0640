"""Synthetic ratings up to Netflix's size. Each measurement has its own process, for its peak."""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.interfaces import served
from benchmarks.report import Tables, duration
from benchmarks.running import SIZES, TINY, WORK, Row, Shape
from foldin import BayesianSVD, Recommender
from foldin.data.synthetic import long_tailed_ratings

_SAME_SETTINGS = BayesianSVD(rank=30, sweeps=16)  # what the default is at most, at these sizes
_EVENTS = 100_000


def tables(tiny: bool, sizes: Sequence[str] = ("1M", "10M")) -> Tables:
    lines = []
    for size, shape in ({"tiny": TINY} if tiny else {k: SIZES[k] for k in sizes}).items():
        print(f"  {size}", flush=True)
        with tempfile.TemporaryDirectory(dir=None if tiny else WORK) as folder:
            table, model = Path(folder, "ratings.csv"), Path(folder, "model.foldin")
            _apart(_write, shape, table)
            line = {"Ratings": size} | _apart(_fit_and_save, shape, table, model)
            start = time.perf_counter()
            with served(model) as request:
                request("GET", "/recommendations?user=1")
                line["Serve, to the first list"] = duration(time.perf_counter() - start)
            lines.append(line | _apart(_refresh, shape, model))
    return {"scale": lines}


def _apart(work: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _write(shape: Shape, path: Path) -> None:
    with path.open("wb") as file:
        for number, chunk in enumerate(long_tailed_ratings(*shape)):
            columns = dict(zip(("user", "item", "rating", "timestamp"), chunk, strict=True))
            pl.DataFrame(columns).write_csv(file, include_header=number == 0)


def _peak(ratings: int) -> str:
    size = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return f"{size / 1e9:.2f} GB, {size / ratings:.0f} B a rating"


def _fit_and_save(shape: Shape, table: Path, path: Path) -> Row:
    ratings = shape[0]
    warm = next(long_tailed_ratings(*TINY))
    rec = Recommender(_SAME_SETTINGS, threads=1, auto_refresh=False).fit(np.column_stack(warm))
    rec.rate(0, 0, 3)
    moments = [time.perf_counter()]
    rec.fit(table)
    moments.append(time.perf_counter())
    rec.save(path, overwrite=True)
    moments.append(time.perf_counter())
    line = {
        "Read and fit": duration(moments[1] - moments[0]),
        "For each rating": duration((moments[1] - moments[0]) / ratings),
        "Save": duration(moments[2] - moments[1]),
        "Peak memory, to read, fit and save": _peak(ratings),
    }
    # Users and items as often as in the data, in pairs that are mostly new.
    users, items, values, _ = next(long_tailed_ratings(*shape))
    rows = np.random.default_rng(0).integers(len(users), size=(2, min(_EVENTS, ratings // 10)))
    columns = users[rows[0]], items[rows[1]], values[rows[1]]
    events = list(zip(*(column.tolist() for column in columns), strict=True))
    start = time.perf_counter()
    for event in events:
        rec.rate(*event)
    return line | {"`rate`": duration((time.perf_counter() - start) / len(events))}


def _refresh(shape: Shape, path: Path) -> Row:
    start = time.perf_counter()
    with Recommender.open(path, background=True) as rec:
        opened = time.perf_counter() - start
        rec.refresh()
    return {"Open": duration(opened), "Peak in a background refresh": _peak(shape[0])}
