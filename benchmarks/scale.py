"""Synthetic ratings up to Netflix's size. Each measurement has its own process, for its peak."""

import re
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.interfaces import served
from benchmarks.processes import WORK, our_process
from benchmarks.report import Tables, duration, shown
from benchmarks.running import SIZES, TINY, Row, Shape
from foldin import BayesianSVD, Recommender
from foldin.data.synthetic import long_tailed_ratings

_RANK, _SWEEPS = 30, 16  # what the default is at most, at these sizes
_FEW_SWEEPS = 2  # further sweeps take time, but no more memory
_EVENTS = 100_000
_FIT_PEAK = "Peak memory, to read, fit and save"
_WARM_UP: Shape = 50_000, 500, 1_000  # enough for a fit to reach every compiled loop


def tables(tiny: bool) -> Tables:
    lines = []
    for size, shape in ({"tiny": TINY} if tiny else {k: SIZES[k] for k in ("1M", "10M")}).items():
        with _files(shape) as (table, model):
            line = {"Ratings": size} | _apart(_timed_fit, shape, table, model)
            start = time.perf_counter()
            with served(model) as request:
                request("GET", "/recommendations?user=1")
                line["Serve, to the first list"] = duration(time.perf_counter() - start)
            lines.append(line | _apart(_refresh, shape, model))
    return {"scale": lines}


def largest_table(tiny: bool) -> Tables:
    """Peaks alone, which other work on the machine does not change."""
    shape = TINY if tiny else SIZES["100M"]
    with _files(shape) as (table, model):
        line = {"Ratings": "100M"} | _apart(_brief_fit, shape, table, model)
        print(f"  {line}", flush=True)  # in case the refresh runs out of memory
        return {"scale-100m": [line | _apart(_refresh, shape, model)]}


@contextmanager
def _files(shape: Shape) -> Iterator[tuple[Path, Path]]:
    """A CSV file of ratings, and a place for their model. The temporary folder may be in memory."""
    print(f"  {shape[0]:,} ratings", flush=True)
    with tempfile.TemporaryDirectory(dir=None if shape == TINY else WORK) as folder:
        with Path(folder, "ratings.csv").open("wb") as file:
            for number, chunk in enumerate(long_tailed_ratings(*shape)):
                columns = dict(zip(("user", "item", "rating", "timestamp"), chunk, strict=True))
                pl.DataFrame(columns).write_csv(file, include_header=number == 0)
        yield Path(file.name), Path(folder, "model.foldin")


def _apart(work: Callable[..., Any], *arguments: object) -> Any:
    with our_process() as call:
        return call(work, *arguments)


def peak_bytes() -> int:
    """Of this process alone. Linux's `ru_maxrss` starts from the size of the process's parent."""
    if (status := Path("/proc/self/status")).exists():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # in bytes on macOS


def _peak(shape: Shape) -> str:
    return f"{peak_bytes() / 1e9:.2f} GB, {peak_bytes() / shape[0]:.0f} B a rating"


def _fit(
    shape: Shape, table: Path, path: Path, sweeps: int, threads: int | None
) -> tuple[Recommender, float]:
    model = BayesianSVD(rank=_RANK, sweeps=sweeps)
    rec = Recommender(model, threads=threads, auto_refresh=False)
    rec.fit(np.column_stack(next(long_tailed_ratings(*min(_WARM_UP, shape))))).rate(0, 0, 3)
    start = time.perf_counter()
    rec.fit(table)
    seconds = time.perf_counter() - start
    rec.save(path)
    return rec, seconds


def _brief_fit(shape: Shape, table: Path, path: Path) -> Row:
    _, seconds = _fit(shape, table, path, _FEW_SWEEPS, None)
    return {"Read and fit": duration(seconds), _FIT_PEAK: _peak(shape)}


def _timed_fit(shape: Shape, table: Path, path: Path) -> Row:
    rec, seconds = _fit(shape, table, path, _SWEEPS, 1)
    line = {"Read and fit": shown(seconds), _FIT_PEAK: _peak(shape)}
    # Users and items as often as in the data, in pairs that are mostly new.
    users, items, values, _ = next(long_tailed_ratings(*shape))
    rows = np.random.default_rng(0).integers(len(users), size=(2, min(_EVENTS, shape[0] // 10)))
    columns = users[rows[0]], items[rows[1]], values[rows[1]]
    events = list(zip(*(column.tolist() for column in columns), strict=True))
    start = time.perf_counter()
    for event in events:
        rec.rate(*event)
    return line | {"`rate`": shown((time.perf_counter() - start) / len(events))}


def _refresh(shape: Shape, path: Path) -> Row:
    start = time.perf_counter()
    with Recommender.open(path, background=True) as rec:
        opened = time.perf_counter() - start
        rec.refresh()
    return {"Open": duration(opened), "Peak in a background refresh": _peak(shape)}
