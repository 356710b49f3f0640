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
from benchmarks.report import Tables, shown
from benchmarks.running import TINY, Row, Shape, priced_items, synthetic
from foldin import Recommender
from foldin.models import DEFAULT_MODEL

# Each input: its shape, and how many items its keenest user has rated.
INPUTS: dict[str, tuple[Shape, int]] = {
    "Small": ((20_000, 500, 1_000), 200),
    "Large": ((2_000_000, 20_000, 1_000_000), 20_000),
}
KEEN = 999_999_999
_MOST_CALLS = 30

Times = dict[str, float]


def tables(tiny: bool) -> Tables:
    return {"features": _rows({size: _times(DEFAULT_MODEL, size, tiny) for size in _sizes(tiny)})}


def model_tables(tiny: bool, models: Sequence[str]) -> Tables:
    return {
        f"features-{size.lower()}": _rows({model: _times(model, size, tiny) for model in models})
        for size in _sizes(tiny)
    }


def _sizes(tiny: bool) -> list[str]:
    return list(INPUTS)[: 1 if tiny else None]


def _rows(columns: dict[str, Times]) -> list[Row]:
    return [
        {"Feature": feature} | {title: shown(times[feature]) for title, times in columns.items()}
        for feature in next(iter(columns.values()))
    ]


def _times(model: str, size: str, tiny: bool) -> Times:
    print(f"  {model}, {size}", flush=True)
    shape, keenness = (TINY, 100) if tiny else INPUTS[size]
    ratings, items = _ratings(shape, keenness), priced_items(shape[2])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.foldin")
        if size == "Small" and not tiny:  # compiles, for the other processes too
            rec = Recommender(model, threads=1, auto_refresh=False).fit(ratings, items)
            _library(rec, ratings, path)
        # One fit serves all three, as it takes longer than everything else together.
        ratings.write_csv(whole := path.with_name("ratings.csv"))
        items.write_csv(details := path.with_name("items.csv"))
        options = "--items", details, "--model", model, "--threads", 1, "--no-auto-refresh"
        fit = {"`foldin fit`": command_seconds("fit", whole, "-o", path, "--force", *options)}
        library = _library(Recommender.load(path, threads=1), ratings, path.with_name("copy"))
        return library | _http(path) | fit | _commands(ratings, path)


def _ratings(shape: Shape, keenness: int) -> pl.DataFrame:
    usual = frame(synthetic(shape)).cast({"user": pl.Int64})
    keen = usual.unique("item", keep="first", maintain_order=True).head(keenness)
    return pl.concat([usual, keen.with_columns(user=pl.lit(KEEN, pl.Int64))])


def _median(work: Callable[[int], object]) -> float:
    """Of calls with 0, 1, 2…, for about half a second after the first, which may build an index."""
    seconds: list[float] = []
    for number in itertools.takewhile(lambda _: sum(seconds[1:]) < 0.5, range(_MOST_CALLS)):
        start = time.perf_counter()
        work(number)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def _library(rec: Recommender, ratings: pl.DataFrame, path: Path) -> Times:
    rows = np.random.default_rng(0).integers(len(ratings), size=(2, 1000))
    users, items = ratings["user"].to_numpy()[rows[0]], ratings["item"].to_numpy()[rows[1]]
    some = items.tolist()
    work: dict[str, Callable[[int], object]] = {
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
        "`recommend`, novelty 0.5": lambda k: rec.recommend(k, novelty=0.5),
        "`recommend`, a new range of prices": lambda k: rec.recommend(
            k, where={"price": f"{k + 1}..{k + 10}"}
        ),
        "`recommend`, two of each brand": lambda k: rec.recommend(k, max_per={"brand": 2}),
        "`recommend`, a boost": lambda k: rec.recommend(k, boost={"brand=brand 3": 2}),
        "`recommend`, tenth page": lambda k: rec.recommend(k, offset=90),
        "`recommend_many`, 100 users, with reasons": lambda _: rec.recommend_many(
            users[:100], reasons=2
        ),
        "`recommend_again`": lambda k: rec.recommend_again(k),
        "`trending`": lambda _: rec.trending(),
        "`audience`": lambda k: rec.audience(some[k]),
        "`similar_items_many`, 100 items": lambda _: rec.similar_items_many(some[:100]),
        "`item_vectors`": lambda _: rec.item_vectors(),
        "`user_vectors`": lambda _: rec.user_vectors(),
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
        "`update`, a price": lambda k: rec.update(items=[{"item": some[k], "price": 9.5}]),
        "`record_many`, 1,000 events": lambda k: rec.record_many(
            pl.DataFrame({"user": np.roll(users, k), "item": items, "event": "view"})
        ),
        "`record`": lambda k: rec.record(f"guest {k}", some[k], "purchase"),
        "`merge_users`": lambda k: rec.merge_users(f"guest {k}", into=k),
        "`forget`, a user": lambda k: rec.forget(user=k),
        "`forget`, an item": lambda k: rec.forget(item=some[k]),
    }
    return {name: _median(call) for name, call in work.items()}


def _http(path: Path) -> Times:
    with served(path) as request:
        work: dict[str, Callable[[int], object]] = {
            "GET /recommendations": lambda k: request("GET", f"/recommendations?user={k}"),
            "POST /recommendations": lambda k: request(
                "POST", "/recommendations", {"ratings": [{"item": k, "rating": 5}]}
            ),
            "GET /recommendations, a range of prices, two of each brand": lambda k: request(
                "GET", f"/recommendations?user={k}&where=price=10..20&max_per=brand=2"
            ),
            "GET /recommendations, a cart, with reasons": lambda k: request(
                "GET", f"/recommendations?user={k}&recent={k}&reasons=2"
            ),
            "GET /recommendations, again": lambda k: request(
                "GET", f"/recommendations?user={k}&again=true"
            ),
            "GET /vectors, 100 items": lambda k: request("GET", f"/vectors?n=100&offset={k}"),
            "GET /info": lambda _: request("GET", "/info"),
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
            "PUT /items, a price": lambda k: request("PUT", "/items", {"item": k, "price": 9.5}),
            "DELETE /ratings, one": lambda k: request("DELETE", f"/ratings?user={k}&item={k}"),
            "POST /merge": lambda k: request("POST", "/merge", {"visitor": 50 + k, "into": k}),
            "DELETE /events, a user": lambda k: request("DELETE", f"/events?user={100 + k}"),
        }
        return {name: _median(call) for name, call in work.items()}


def _commands(ratings: pl.DataFrame, path: Path) -> Times:
    more, out = path.with_name("more.csv"), path.with_name("out.csv")
    ratings.tail(1000).with_columns(pl.col("user") + 1).write_csv(more)
    commands = [
        ("recommend", path, 1),
        ("similar", path, 1),
        ("trending", path),
        ("audience", path, 1),
        ("record", path, 1, 2, "purchase"),
        ("export", path, "-o", out),
        ("rate", path, 1, 2, 3),
        ("update", path, more),
        ("merge", path, 2, 3),
        ("forget", path, "--user", 1),
    ]
    return {f"`foldin {command[0]}`": command_seconds(*command) for command in commands}
