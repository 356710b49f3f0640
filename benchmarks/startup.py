"""Whole processes, and reading a file."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.contenders.job import Split, timed
from benchmarks.contenders.ours import frame
from benchmarks.interfaces import command_seconds
from benchmarks.processes import peer_python, peer_variables
from benchmarks.report import Tables, duration
from benchmarks.running import SIZES, TINY, Row, run_job, synthetic
from foldin.io.tables.datasets import locate

_SURPRISE = """
import sys
from surprise import SVD, Dataset, Reader
from surprise.model_selection import cross_validate
cross_validate(SVD(), Dataset.load_from_file(sys.argv[1], Reader("ml-100k")), ["mae", "rmse"], 5)
"""


def tables(tiny: bool) -> Tables:
    def median(*arguments: object) -> float:
        return statistics.median(command_seconds(*arguments) for _ in range(1 if tiny else 3))

    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder, "ratings.csv"), Path(folder, "model.foldin")
        frame(synthetic(TINY)).write_csv(table)
        command_seconds("fit", table if tiny else "ml-1m", "-o", model)
        times = {
            "`foldin --help`": median("--help"),
            "`foldin recommend`, MovieLens 1M": median("recommend", model, 1),
        }
        if not tiny:
            times |= _first_run(Path(folder)) | _cross_validation()
    processes = [{"Work": work, "Time": f"{each:.1f} s"} for work, each in times.items()]
    return {"processes": processes, "reading": _reading(tiny)}


def _reading(tiny: bool) -> list[Row]:
    whole, lines = synthetic(TINY if tiny else SIZES["1M"]), []
    for threads in (1,) if tiny else (1, 2):
        ours, bare = run_job("ours.reading", Split(whole, whole.take(slice(0))), threads)
        times = {row["work"]: duration(row["seconds"]) for row in (ours, bare)}
        ratio = f"{ours['seconds'] / bare['seconds']:.1f}×"
        lines.append({"Threads": threads, **times, "Times as long": ratio})
    return lines


def _first_run(folder: Path) -> dict[str, float]:
    unused = {"NUMBA_CACHE_DIR": str(folder / "cache")}
    label = "`foldin demo`, the first run after an install"
    return {
        label: command_seconds("demo", **unused),
        "The same again": command_seconds("demo", **unused),
    }


def _cross_validation() -> dict[str, float]:
    path = locate("ml-100k").ratings
    ours, theirs = (
        ("evaluate", path, "--metrics", "mae,rmse"),
        [peer_python(), "-c", _SURPRISE, path],
    )
    command_seconds(*ours)  # compiles
    return {
        "`foldin evaluate --metrics mae,rmse`, MovieLens 100K, five folds": timed(
            lambda _: command_seconds(*ours)
        )[0],
        "Surprise's `cross_validate(SVD())`, the same": timed(
            lambda _: subprocess.run(theirs, env=peer_variables(1), check=True)
        )[0],
    }
