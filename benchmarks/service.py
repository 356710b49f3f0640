"""The service under load from wrk, on loopback, beside an empty route of the same server.

    python -m benchmarks.service [--ratings ml-1m] [--memory-minutes 10]
    python -m benchmarks.service --tiny

The empty route is an ordinary async FastAPI route, first in the routing table, behind the same
middleware. Reads and writes skip FastAPI's router, so a second empty route, which skips it too,
shows what is left for the model and the JSON.

The model file goes in the temporary folder, which must be on a real disk: set TMPDIR.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
from prometheus_client.parser import text_string_to_metric_families

from foldin import Recommender
from foldin.cli.output import show_rows
from foldin.data.synthetic import long_tailed_ratings

CONNECTIONS = 32
_SCRIPT = Path(__file__).with_suffix(".lua")


def measure(
    ratings: str = "ml-1m",
    *,
    seconds: int = 10,
    rounds: int = 3,
    memory_minutes: float = 0,
    tiny: bool = False,
) -> list[dict]:
    """Rows of measure, value and target. `ratings` has integer ids, and stars from 1 to 5."""
    if not shutil.which("wrk"):
        raise SystemExit("This benchmark needs wrk on PATH.")
    if tiny:
        seconds = rounds = 1
    with tempfile.TemporaryDirectory(prefix="foldin-service-") as name:
        folder = Path(name)
        _prepare(folder, _synthetic() if tiny else ratings)
        with _served(folder) as service:
            rows = _during_refreshes(service, seconds)
        with _served(folder) as service:
            rows = _throughput(service, seconds, rounds) + rows
        if memory_minutes:
            with _served(folder) as service:
                rows += _memory(service, memory_minutes)
    return rows


def table(tiny: bool) -> list[dict]:
    """The rows as the docs show them."""
    return [
        {"Measure": row["measure"], "Result": f"{row['value']:,.0f}"} for row in measure(tiny=tiny)
    ]


class _Service:
    def __init__(self, url: str, folder: Path) -> None:
        self.client = httpx.Client(base_url=url, trust_env=False, timeout=60)
        self._url, self._folder, self._runs = url, folder, 0

    def load(self, kind: str, seconds: int) -> dict:
        self._runs += 1
        options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "10s", "-s", _SCRIPT]
        script = [kind, self._folder / "user", self._folder / "item", str(self._runs)]
        output = subprocess.check_output(["wrk", *options, self._url, "--", *script], text=True)
        result = json.loads(output.splitlines()[-1])
        return result | {"rate": result["requests"] / result["seconds"]}

    def metrics(self) -> dict[str, float]:
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        return {sample.name: sample.value for family in families for sample in family.samples}


def _throughput(service: _Service, seconds: int, rounds: int) -> list[dict]:
    """The loads take turns, and each figure is the median of the rounds."""
    kinds = ("empty", "shortcut", "read", "write")
    runs = [{kind: service.load(kind, seconds) for kind in kinds} for _ in range(rounds)]
    empty, shortcut, reads, writes = (statistics.median(r[k]["rate"] for r in runs) for k in kinds)
    shared = sum(run["write"]["requests"] for run in runs)
    shared /= service.metrics()["foldin_rating_commits_total"]
    return [
        _row("Empty route, requests/s", empty),
        _row("Top-10 reads, requests/s", reads),
        _row("Top-10 reads, % of empty", 100 * reads / empty, "≥ 50"),
        _row("Durable writes, requests/s", writes),
        _row("Durable writes, % of empty", 100 * writes / empty, "≥ 30"),
        _row("Empty route that skips the router, requests/s", shortcut),
        _row("Top-10 reads, % of that", 100 * reads / shortcut),
        _row("Durable writes, % of that", 100 * writes / shortcut),
        _row("Writes for each disk sync", shared),
        _row("Failed requests", sum(run[kind]["failed"] for run in runs for kind in kinds), "0"),
    ]


def _during_refreshes(service: _Service, seconds: int) -> list[dict]:
    """Four reads to each write, with a new refresh as soon as the last has ended."""
    with ThreadPoolExecutor(1) as pool:
        service.client.post("/refresh").raise_for_status()
        load = pool.submit(service.load, "mixed", seconds)
        while not load.done():
            service.client.post("/refresh").raise_for_status()
            time.sleep(0.1)
    result = load.result()
    return [
        _row("While refreshing: refreshes ended", service.metrics()["foldin_refreshes_total"]),
        _row("While refreshing: requests/s", result["rate"]),
        _row("While refreshing: 99th percentile, ms", result["p99_ms"], "< 50"),
        _row("While refreshing: slowest, ms", result["max_ms"]),
        _row("While refreshing: failed requests", result["failed"], "0"),
    ]


def _memory(service: _Service, minutes: float) -> list[dict]:
    """Resident memory through a mixed load, and then through reads, which must add none."""
    rows, failed = [], 0
    step = max(1, round(minutes * 6))
    for part, kind in enumerate(["mixed"] * 10 + ["read"], 1):
        failed += service.load(kind, step)["failed"]
        now = service.metrics()
        state = f"{now['foldin_stored_ratings']:,.0f} ratings"
        state += f", {now['foldin_refreshes_total']:.0f} refreshes"
        megabytes = now["process_resident_memory_bytes"] / 1e6
        rows.append(_row(f"Memory at {part * step} s ({kind}; {state}), MB", megabytes))
    return [*rows, _row("Long load: failed requests", failed, "0")]


def _row(measure: str, value: float, target: str | None = None) -> dict:
    return {"measure": measure, "value": round(value, 1), "target": target}


def _synthetic() -> list[tuple]:
    chunks = long_tailed_ratings(5_000, 200, 300)
    return [row for chunk in chunks for row in zip(*(c.tolist() for c in chunk), strict=True)]


def _prepare(folder: Path, ratings: object) -> None:
    recommender = Recommender().fit(ratings)
    recommender.save(folder / "fitted.foldin")
    for side, ids in recommender.ratings().select("user", "item").to_dict().items():
        (folder / side).write_text("\n".join(map(str, ids.unique().sort())))


@contextmanager
def _served(folder: Path) -> Iterator[_Service]:
    """A server on its own copy of the fitted model."""
    model = shutil.copy(folder / "fitted.foldin", tempfile.mkdtemp(dir=folder))
    command = [sys.executable, "-m", "benchmarks.service", "--serve", model]
    checkout = Path(__file__).parent.parent
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=checkout) as server:
        try:
            for line in server.stderr:
                if " at http://" in line:
                    break
                print(line, end="", file=sys.stderr)
            else:
                raise SystemExit("The server did not start.")
            service = _Service(line.split(" at ")[-1].split(". ")[0], folder)
            with service.client:
                service.load("read", 1)
                yield service
        finally:
            server.terminate()
            server.communicate()


def _serve_with_empty_route(model: Path) -> None:
    from fastapi import FastAPI, Response
    from fastapi.routing import APIRoute

    from foldin.cli.serve import run_server
    from foldin.server import service

    async def empty() -> Response:
        return Response()

    def create_app(*arguments: Any, **options: Any) -> FastAPI:
        created = usual(*arguments, **options)
        created.router.routes.insert(0, APIRoute("/empty", empty))
        created.router.get("/shortcut")(empty)
        return created

    usual, service.create_app = service.create_app, create_app
    run_server(model, port=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ratings", default="ml-1m", help="a file, or a data set's name")
    parser.add_argument("--seconds", type=int, default=10, help="of each load")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--memory-minutes", type=float, default=0, help="of mixed load")
    parser.add_argument("--tiny", action="store_true", help="a quick check, on synthetic ratings")
    parser.add_argument("--serve", type=Path, help=argparse.SUPPRESS)
    options = vars(parser.parse_args())
    if model := options.pop("serve"):
        _serve_with_empty_route(model)
    else:
        show_rows(measure(**options), "table", decimals=1)


if __name__ == "__main__":
    main()
