"""The service under load from wrk, on loopback: requests a second, and CPU time for each.

    python -m benchmarks.service [--ratings ml-1m] [--beside OTHER/src] [--memory-minutes 10]
    python -m benchmarks.service --tiny

The empty route is an ordinary async FastAPI route, first in the routing table, behind the same
middleware. The service's own routes skip FastAPI's router, and one setup shows what that saves.
CPU time is that of the workers: it leaves out wrk's and PostgreSQL's.

The model file goes in the temporary folder, which must be on a real disk: set TMPDIR.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import httpx
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.processes import CHECKOUT
from benchmarks.report import markdown
from foldin import Recommender
from foldin.data.synthetic import long_tailed_ratings
from foldin.io.tables import rating_table
from foldin.io.tables.export import ratings_frame
from tests import postgres

CONNECTIONS = 32
_SCRIPT = Path(__file__).with_suffix(".lua")
_FOLDIN = [sys.executable, "-m", "foldin"]
_PATCHED = [sys.executable, "-m", "benchmarks.service", "--serve"]
_LOADS = {
    "empty": "Empty route",
    "read": "Top-10 reads",
    "write": "Ratings",
    "event": "Events",
    "mixed": "Four reads to a write",
}


def table(
    tiny: bool = False,
    ratings: str = "ml-1m",
    seconds: int = 2,
    rounds: int = 3,
    beside: Path | None = None,
    memory_minutes: float = 0,
) -> list[dict]:
    """A row for each setup and load. `ratings` has integer ids, and stars from 1 to 5."""
    if not shutil.which("wrk"):
        raise SystemExit("This benchmark needs wrk on PATH.")
    if tiny:
        seconds = rounds = 1
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="foldin-service-")))
        _prepare(folder, _synthetic() if tiny else ratings)

        def copy() -> str:
            return shutil.copy(folder / "fitted.foldin", tempfile.mkdtemp(dir=folder))

        def served(*command: Any, **variables: str) -> _Service:
            return stack.enter_context(_served(folder, command, variables))

        one = served(*_PATCHED, copy())
        setups = {
            "One worker": one,
            "One worker, through FastAPI's router": served(*_PATCHED, copy(), "--router"),
            "Two workers": served(*_FOLDIN, "serve", copy(), "--port", 0, "--workers", 2),
        }
        if not postgres.programs():
            print("PostgreSQL is not installed, so its rows are left out.", file=sys.stderr)
        else:
            url = stack.enter_context(postgres.running_postgres()).url()
            subprocess.run([*_FOLDIN, "backup", copy(), url], check=True, capture_output=True)
            setups["One worker, PostgreSQL"] = served(*_FOLDIN, "serve", url, "--port", 0)
        if beside:
            source, model = str(beside.resolve()), folder / "other.foldin"
            fit = [*_FOLDIN, "fit", folder / "ratings.csv", "-o", model]
            variables = os.environ | {"PYTHONPATH": source}
            subprocess.run(fit, check=True, env=variables)
            other = served(*_FOLDIN, "serve", model, "--port", 0, PYTHONPATH=source)
            asked = [sys.executable, "-c", "import foldin; print(foldin.__version__, end='')"]
            release = subprocess.check_output(asked, env=variables, text=True)
            setups[f"One worker, release {release}"] = other

        plan = [(name, load) for name in setups for load in ("read", "write")]
        plan[:2] = [("One worker", load) for load in ("empty", "read", "write", "event")]
        # The loads take turns, so that a slow minute of the machine falls on all of them.
        runs = [[setups[name].load(load, seconds) for name, load in plan] for _ in range(rounds)]
        rows = [_row(*step, results) for step, *results in zip(plan, *runs, strict=True)]
        refreshing = _during_refreshes(one, 5 * seconds)
        rows.append(_row("One worker, always refreshing", "mixed", [refreshing]))
        if memory_minutes:
            _print_memory(served(*_PATCHED, copy()), memory_minutes)
    return rows


class _Service:
    def __init__(self, url: str, folder: Path) -> None:
        self.client = httpx.Client(base_url=url, trust_env=False, timeout=60)
        self._url, self._folder, self._runs = url, folder, 0

    def load(self, kind: str, seconds: int) -> dict:
        self._runs += 1
        options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "10s", "-s", _SCRIPT]
        script = [kind, self._folder / "user", self._folder / "item", str(self._runs)]
        before = self.metrics()
        output = subprocess.check_output(["wrk", *options, self._url, "--", *script], text=True)
        result, after = json.loads(output.splitlines()[-1]), self.metrics()
        cpu, syncs = (
            after[name] - before[name]
            for name in ("process_cpu_seconds_total", "foldin_rating_commits_total")
        )
        requests = result["requests"]
        return result | {
            "rate": requests / result["seconds"],
            "cpu": cpu / max(requests, 1),
            "shared": requests / max(syncs, 1),
        }

    def metrics(self) -> dict[str, float]:
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        return {sample.name: sample.value for family in families for sample in family.samples}


def _row(setup: str, load: str, results: list[dict]) -> dict:
    """Each figure is the median of the rounds, but for the failures."""
    median = {name: statistics.median(each[name] for each in results) for name in results[0]}
    return {
        "Setup": setup,
        "Load": _LOADS[load],
        "Requests/s": f"{median['rate']:,.0f}",
        "CPU µs each": f"{median['cpu'] * 1e6:,.0f}",
        "99th percentile, ms": f"{median['p99_ms']:,.0f}",
        "Writes a sync": f"{median['shared']:.0f}" if load in ("write", "event") else None,
        "Failed": sum(each["failed"] for each in results),
    }


def _during_refreshes(service: _Service, seconds: int) -> dict:
    """A new refresh starts as soon as the last has ended."""
    with ThreadPoolExecutor(1) as pool:
        service.client.post("/refresh").raise_for_status()
        load = pool.submit(service.load, "mixed", seconds)
        while not load.done():
            service.client.post("/refresh").raise_for_status()
            time.sleep(0.1)
    return load.result()


def _print_memory(service: _Service, minutes: float) -> None:
    """Resident memory through a mixed load, and then through reads, which must add none."""
    step = max(1, round(minutes * 6))
    for part, kind in enumerate(["mixed"] * 10 + ["read"], 1):
        failed, now = service.load(kind, step)["failed"], service.metrics()
        print(
            f"{part * step} s, {kind}: {now['process_resident_memory_bytes'] / 1e6:,.0f} MB, "
            f"{now['foldin_stored_events']:,.0f} events, "
            f"{now['foldin_refreshes_total']:.0f} refreshes, {failed} failed"
        )


def _synthetic() -> list[tuple]:
    chunks = long_tailed_ratings(5_000, 200, 300)
    return [row for chunk in chunks for row in zip(*(c.tolist() for c in chunk), strict=True)]


def _prepare(folder: Path, ratings: object) -> None:
    """Every version fits the same file, so a named data set comes without its items' details."""
    frame = ratings_frame(rating_table(ratings))
    frame.write_csv(folder / "ratings.csv")
    Recommender().fit(folder / "ratings.csv").save(folder / "fitted.foldin")
    for side, ids in frame.select("user", "item").to_dict().items():
        (folder / side).write_text("\n".join(map(str, ids.unique().sort())))


@contextmanager
def _served(folder: Path, command: tuple, variables: dict[str, str]) -> Iterator[_Service]:
    with subprocess.Popen(
        [*map(str, command)],
        stderr=subprocess.PIPE,
        text=True,
        cwd=CHECKOUT,
        env=os.environ | variables,
    ) as server:
        try:
            for line in server.stderr:
                if found := re.search(r" at (http://[\d.]+:\d+)", line):
                    break
                print(line, end="", file=sys.stderr)
            else:
                raise SystemExit("The server did not start.")
            service = _Service(found[1], folder)
            with service.client:
                service.load("read", 1)
                yield service
        finally:
            server.terminate()
            server.communicate()


def _serve_with_empty_route(model: Path, through_router: bool) -> None:
    from fastapi import FastAPI, Response
    from fastapi.routing import APIRoute

    from foldin.cli.serve import run_server
    from foldin.server import app

    async def empty() -> Response:
        return Response()

    def bypass(api: FastAPI) -> Any:
        # The router at its best: the routes under load are the first that it tries.
        api.routes.sort(key=lambda route: route.name not in ("recommend", "rate"))
        api.routes.insert(0, APIRoute("/empty", empty))
        return api if through_router else usual(api)

    usual, app.RouterBypass = app.RouterBypass, bypass
    run_server(model, port=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ratings", default="ml-1m", help="a file, or a data set's name")
    parser.add_argument("--seconds", type=int, default=2, help="of each load")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--beside", type=Path, help="the src folder of another version of foldin")
    parser.add_argument("--memory-minutes", type=float, default=0, help="of mixed load")
    parser.add_argument("--tiny", action="store_true", help="a quick check, on synthetic ratings")
    parser.add_argument("--serve", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--router", action="store_true", help=argparse.SUPPRESS)
    options = vars(parser.parse_args())
    model, through_router = options.pop("serve"), options.pop("router")
    if model:
        _serve_with_empty_route(model, through_router)
    else:
        print(markdown(table(**options)))


if __name__ == "__main__":
    main()
