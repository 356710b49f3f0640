"""Every feature of every model, through the library, the command line and HTTP."""

import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.contenders.ours import frame
from benchmarks.interfaces import command_seconds, served
from benchmarks.report import Tables, duration
from benchmarks.running import TINY, Row, Shape, synthetic
from foldin import Recommender
from foldin.models import DEFAULT_MODEL

# Each input: its shape, and how many items its keenest user has rated.
INPUTS: dict[str, tuple[Shape, int]] = {
    "small": ((20_000, 500, 1_000), 200),
    "large": ((2_000_000, 20_000, 1_000_000), 20_000),
}
KEEN = 999_999_999

Times = dict[str, float]


def tables(tiny: bool, models: Sequence[str] = (DEFAULT_MODEL,)) -> Tables:
    found: Tables = {}
    for size, (shape, keenness) in ({"small": (TINY, 100)} if tiny else INPUTS).items():
        ratings = _ratings(shape, keenness)
        lines: dict[str, Row] = {}
        for model in models:
            print(f"  {model}, {size}", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "model.foldin")
                _library(model, _ratings(TINY, 100), path)  # compiles
                times = (
                    _library(model, ratings, path) | _http(path) | _commands(model, ratings, path)
                )
            for feature, seconds in times.items():
                lines.setdefault(feature, {"Feature": feature})[model] = duration(seconds)
        found[f"features-{size}"] = list(lines.values())
    return found


def _ratings(shape: Shape, keenness: int) -> pl.DataFrame:
    usual = frame(synthetic(shape)).cast({"user": pl.Int64})
    keen = usual.unique("item", keep="first", maintain_order=True).head(keenness)
    return pl.concat([usual, keen.with_columns(user=pl.lit(KEEN, pl.Int64))])


def _median(work: Callable[[int], object], most: int = 30) -> float:
    """Of calls with 0, 1, 2…, for about half a second."""
    seconds: list[float] = []
    for number in itertools.takewhile(lambda _: sum(seconds) < 0.5, range(most)):
        start = time.perf_counter()
        work(number)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def _library(model: str, ratings: pl.DataFrame, path: Path) -> Times:
    rec = Recommender(model, threads=1, auto_refresh=False)
    rows = np.random.default_rng(0).integers(len(ratings), size=(2, 1000))
    users, items = ratings["user"].to_numpy()[rows[0]], ratings["item"].to_numpy()[rows[1]]
    some = items.tolist()
    work: dict[str, Callable[[int], object]] = {
        "`fit`": lambda _: rec.fit(ratings),
        "`predict`": lambda k: rec.predict(k, some[k]),
        "`predict_interval`": lambda k: rec.predict_interval(k, some[k]),
        "`predict_many`, 1,000 pairs": lambda _: rec.predict_many(users, items),
        "`recommend`": lambda k: rec.recommend(k),
        "`recommend`, keenest user": lambda _: rec.recommend(KEEN),
        "`recommend`, among 1,000": lambda k: rec.recommend(k, among=items),
        "`recommend_for`": lambda k: rec.recommend_for(dict.fromkeys(some[k : k + 5], 5)),
        "`recommend_many`, 100 users": lambda _: rec.recommend_many(users[:100]),
        "`recommend`, with a cart": lambda k: rec.recommend(k, recent=some[k : k + 3]),
        "`recommend`, diversity 0.5": lambda k: rec.recommend(k, diversity=0.5),
        "`recommend_again`": lambda k: rec.recommend_again(k),
        "`trending`": lambda _: rec.trending(),
        "`audience`": lambda k: rec.audience(some[k]),
        "`similar_items_many`, 100 items": lambda _: rec.similar_items_many(some[:100]),
        "`item_vectors`": lambda _: rec.item_vectors(),
        "`similar_items`": lambda k: rec.similar_items(some[k]),
        "`similar_users`": lambda k: rec.similar_users(k),
        "`explain`": lambda k: rec.explain(k, some[k]),
        "`ratings`": lambda _: rec.ratings(),
        "`events`": lambda _: rec.events(),
        "`save`": lambda _: rec.save(path, overwrite=True),
        "`load`": lambda _: Recommender.load(path),
        "`rate`": lambda k: rec.rate(k, some[k], 4),
        "`rate`, changing one": lambda k: rec.rate(k, some[k], 2),
        "`rate`, keenest user": lambda k: rec.rate(KEEN, some[-k], 1),
        "`update`, 1,000 ratings": lambda k: rec.update(
            pl.DataFrame({"user": np.roll(users, k), "item": items, "rating": 3.0})
        ),
        "`record`": lambda k: rec.record(f"guest {k}", some[k], "purchase"),
        "`merge_users`": lambda k: rec.merge_users(f"guest {k}", into=k),
        "`forget`, a user": lambda k: rec.forget(user=k),
    }
    return {name: _median(call, 3 if name == "`fit`" else 30) for name, call in work.items()}


def _http(path: Path) -> Times:
    with served(path) as request:
        work: dict[str, Callable[[int], object]] = {
            "GET /recommendations": lambda k: request("GET", f"/recommendations?user={k}"),
            "POST /recommendations": lambda k: request(
                "POST", "/recommendations", {"ratings": [{"item": k, "rating": 5}]}
            ),
            "GET /trending": lambda _: request("GET", "/trending"),
            "GET /audience": lambda k: request("GET", f"/audience?item={k}"),
            "GET /prediction": lambda k: request("GET", f"/prediction?user={k}&item={k}"),
            "GET /similar": lambda k: request("GET", f"/similar?item={k}"),
            "GET /explanation": lambda k: request("GET", f"/explanation?user={k}&item={k}"),
            "GET /ratings": lambda k: request("GET", f"/ratings?user={k}"),
            "POST /ratings": lambda k: request(
                "POST", "/ratings", {"user": k, "item": k, "rating": 4}
            ),
            "POST /events": lambda k: request("POST", "/events", {"user": k, "item": k}),
            "DELETE /ratings, one": lambda k: request("DELETE", f"/ratings?user={k}&item={k}"),
        }
        return {name: _median(call) for name, call in work.items()}


def _commands(model: str, ratings: pl.DataFrame, path: Path) -> Times:
    whole, more, out = (path.with_name(name) for name in ("whole.csv", "more.csv", "out.csv"))
    ratings.write_csv(whole)
    ratings.tail(1000).with_columns(pl.col("user") + 1).write_csv(more)
    commands = [
        ("fit", whole, "-o", path, "--force", "--model", model, "--threads", 1),
        ("recommend", path, 1),
        ("similar", path, 1),
        ("trending", path),
        ("audience", path, 1),
        ("record", path, 1, 2, "purchase"),
        ("export", path, "-o", out),
        ("rate", path, 1, 2, 3),
        ("update", path, more),
        ("forget", path, "--user", 1),
    ]
    return {f"`foldin {command[0]}`": command_seconds(*command) for command in commands}
