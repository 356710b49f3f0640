"""foldin beside MLlib's ALS, in one cluster of two single-core executors on this machine.

    python -m benchmarks.spark [--tiny] [--tune] [--data FOLDER]

ALS's settings are the best of `GRID` on a tenth of the training ratings: of MovieLens 1M itself,
and for the synthetic ratings of a set a twentieth of the size. The search used a NumPy copy of
ALS's equations, which is quicker; `--tune` repeats it with MLlib. On the synthetic ratings, 15
iterations gained under 0.004, so ALS keeps its default of 10 and is not slowed.
"""

import argparse
import os
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from pyspark.ml.recommendation import ALS
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

import foldin.spark
from benchmarks.report import markdown
from benchmarks.running import Row
from foldin import BayesianSVD
from foldin.data.synthetic import long_tailed_ratings
from foldin.evaluation.splitting import Split, fold_numbers
from foldin.io.tables import rating_table
from foldin.io.tables.export import ratings_frame

Parts = Sequence[pl.DataFrame]  # to train on, and to test on

DATA = os.environ.get("FOLDIN_DATA")
CORES = 2
SYNTHETIC = 20_000_000, 140_000, 27_000  # ratings, users, items: the shape of MovieLens 20M
TINY = 40_000, 400, 300

# (rank, regParam, maxIter)
TUNED = {"MovieLens 1M": (20, 0.07, 20), "synthetic": (10, 0.03, 10)}
GRID = {
    "MovieLens 1M": [
        (10, 0.06, 15),
        (20, 0.07, 20),
        (30, 0.06, 15),
        (30, 0.08, 20),
        (30, 0.1, 15),
        (60, 0.08, 20),
    ],
    "synthetic": [
        *((10, penalty, 10) for penalty in (0.01, 0.02, 0.03, 0.05, 0.1)),
        (10, 0.03, 5),
        (20, 0.05, 10),
    ],
}
SWEEPS = (2, 4, None)  # tried in turn until foldin reaches ALS's RMSE; None is its default
_COLUMNS = {
    "data": ("Ratings", "{}"),
    "library": ("Library", "{}"),
    "settings": ("Settings", "{}"),
    "rmse": ("RMSE", "{:.4f}"),
    "fit_seconds": ("Fit", "{:.1f} s"),
    "driver_python_peak_mb": ("Driver's Python, peak", "{:.0f} MB"),
    "driver_jvm_kept_mb": ("Driver's JVM, afterwards", "{:.0f} MB"),
}


@contextmanager
def cluster(megabytes: int) -> Iterator[SparkSession]:
    """Executors in processes of their own. Everything listens on loopback only."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = {
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "localhost",
            "PYSPARK_PYTHON": sys.executable,
        }
        settings = {
            "spark.master": f"local-cluster[{CORES},1,{megabytes}]",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": f"{megabytes}m",
            # A driver that runs out of memory would otherwise hang.
            "spark.driver.extraJavaOptions": "-XX:+ExitOnOutOfMemoryError",
            # Below this, a frame's rows are Java objects in the driver: a million fill its heap.
            "spark.sql.execution.arrow.localRelationThreshold": "1m",
            "spark.executor.memory": f"{megabytes}m",
            "spark.ui.enabled": False,
            "spark.ui.showConsoleProgress": False,
            "spark.sql.shuffle.partitions": CORES,
            "spark.sql.warehouse.dir": scratch,
        }
        with (
            patch.dict(os.environ, environment),
            SparkSession.builder.config(map=settings).getOrCreate() as spark,
        ):
            spark.sparkContext.setLogLevel("OFF")
            yield spark


def measure(tiny: bool = False, data: str | None = DATA) -> list[Row]:
    """The table's rows, as text."""
    return [
        {title: form.format(row[key]) for key, (title, form) in _COLUMNS.items() if key in row}
        for row in run(tiny, data)
    ]


def run(tiny: bool = False, data: str | None = DATA) -> list[Row]:
    """`data` is the folder that holds ml-1m; without it, foldin fetches that."""
    shape = TINY if tiny else SYNTHETIC
    with cluster(1024 if tiny else 4096) as spark, _workspace(spark) as folder:
        warm_up = _as_parquet(spark, Path(folder) / "warm-up", _synthetic(*TINY))
        _als("", *warm_up, (10, 0.1, 2))
        _foldin("", *warm_up, sweeps=1)  # compiles the loops, and starts Python on the executors
        rows = []
        if not tiny:
            split = _as_parquet(spark, Path(folder) / "movielens", _movielens(data))
            rows += [_als("MovieLens 1M", *split, TUNED["MovieLens 1M"])]
            rows += [_foldin("MovieLens 1M", *split, sweeps=None)]
        name = f"{shape[0]:,} synthetic"
        split = _as_parquet(spark, Path(folder) / "large", _synthetic(*shape))
        rows.append(als := _als(name, *split, TUNED["synthetic"]))
        for sweeps in SWEEPS:
            rows.append(_foldin(name, *split, sweeps))
            if rows[-1]["rmse"] <= als["rmse"]:
                break
        quarter = _synthetic(shape[0] // 4, shape[1] // 4, shape[2])
        split = _as_parquet(spark, Path(folder) / "quarter", quarter)
        return [*rows, _foldin(f"{shape[0] // 4:,} synthetic", *split, SWEEPS[0])]


def tune(data: str | None = DATA) -> Iterator[Row]:
    """ALS's validation RMSE for each setting in `GRID`."""
    sets = {
        "MovieLens 1M": _movielens(data),
        "synthetic": _synthetic(*(n // 20 for n in SYNTHETIC)),
    }
    with cluster(2048) as spark, _workspace(spark) as folder:
        for name, (train, _) in sets.items():
            split = _as_parquet(spark, Path(folder) / name, _tenth_apart(train))
            yield from (_als(name, *split, settings) for settings in GRID[name])


@contextmanager
def _workspace(spark: SparkSession) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        spark.sparkContext.setCheckpointDir(folder)  # without one, a long ALS overflows the stack
        yield folder


def _movielens(data: str | None) -> Parts:
    table = rating_table(next(Path(data, "ml-1m").glob("ratings.dat*")) if data else "ml-1m")
    return [ratings_frame(part) for part in Split.of(table, fold_numbers(table) == 0)]


def _synthetic(ratings: int, users: int, items: int) -> Parts:
    columns = "user", "item", "rating", "timestamp"
    chunks = long_tailed_ratings(ratings, users, items)
    return _tenth_apart(pl.concat(pl.DataFrame(dict(zip(columns, c, strict=True))) for c in chunks))


def _tenth_apart(ratings: pl.DataFrame) -> Parts:
    apart = np.random.default_rng(0).random(len(ratings)) < 0.1
    return ratings.filter(~apart), ratings.filter(apart)


def _as_parquet(spark: SparkSession, folder: Path, split: Parts) -> list[DataFrame]:
    for name, ratings in zip(("train", "test"), split, strict=True):
        (folder / name).mkdir(parents=True)
        for number, part in enumerate(ratings.iter_slices(len(ratings) // CORES + 1)):
            part.write_parquet(folder / name / f"{number}.parquet")
    return [spark.read.parquet(str(folder / name)) for name in ("train", "test")]


def _rmse(predicted: DataFrame) -> float:
    return (
        predicted.select(sql.avg((sql.col("prediction") - sql.col("rating")) ** 2)).first()[0]
        ** 0.5
    )


def _als(name: str, train: DataFrame, test: DataFrame, settings: tuple[int, float, int]) -> Row:
    chosen = dict(zip(("rank", "regParam", "maxIter"), settings, strict=True))
    began = time.perf_counter()
    model = ALS(**chosen, numUserBlocks=CORES, numItemBlocks=CORES, seed=0).fit(train)
    seconds = time.perf_counter() - began
    # ALS has no answer for an unknown user or item, so it gets the mean.
    predicted = model.transform(test).fillna(
        train.select(sql.avg("rating")).first()[0], "prediction"
    )
    low, high = train.select(sql.min("rating"), sql.max("rating")).first()
    clipped = sql.least(sql.greatest("prediction", sql.lit(low)), sql.lit(high))
    return {
        "data": name,
        "library": "MLlib ALS",
        "settings": ", ".join(f"{key}={value}" for key, value in chosen.items()),
        "rmse": _rmse(predicted.withColumn("prediction", clipped)),
        "fit_seconds": seconds,
    }


def _foldin(name: str, train: DataFrame, test: DataFrame, sweeps: int | None) -> Row:
    tracemalloc.start()
    began = time.perf_counter()
    model = foldin.spark.fit(train, BayesianSVD(sweeps=sweeps), partitions=CORES)
    fitted, peak = time.perf_counter(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    java = train.sparkSession.sparkContext._jvm.java.lang
    java.System.gc()
    runtime = java.Runtime.getRuntime()
    row = {
        "data": name,
        "library": "foldin",
        "settings": f"sweeps={sweeps}" if sweeps else "defaults",
        "fit_seconds": fitted - began,
        "driver_python_peak_mb": peak / 1e6,
        "driver_jvm_kept_mb": (runtime.totalMemory() - runtime.freeMemory()) / 1e6,
        "rmse": _rmse(model.predict(test)),
    }
    model.unpersist()
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    parser.add_argument("--tune", action="store_true", help="search ALS's settings")
    parser.add_argument("--data", default=DATA, help="folder with ml-1m")
    options = parser.parse_args()
    if options.tune:
        for row in tune(options.data):
            print(row, flush=True)
        return
    print(markdown(measure(options.tiny, options.data)))


if __name__ == "__main__":
    main()
