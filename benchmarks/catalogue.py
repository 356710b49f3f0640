"""A million items with prices and brands, and then a crowd of guests. All synthetic."""

import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.contenders.ours import frame
from benchmarks.report import Tables, duration
from benchmarks.running import TINY, synthetic
from foldin import Recommender

_SHAPE = 2_000_000, 20_000, 1_000_000
_GUESTS = 200_000
_RULES = {"where": {"price": "10..20"}, "max_per": {"brand": 2}}


def tables(tiny: bool) -> Tables:
    shape, guests = (TINY, 500) if tiny else (_SHAPE, _GUESTS)
    ratings, rng, count = frame(synthetic(shape)), np.random.default_rng(0), shape[2]
    items = pl.DataFrame(
        {"item": np.arange(count), "price": rng.uniform(1, 100, count).round(2)}
        | {"brand": [f"brand {k}" for k in rng.zipf(1.5, count) % 1000]}
    )
    rec = Recommender(threads=1, auto_refresh=False).fit(ratings, items)
    some = rng.choice(ratings["item"].to_numpy(), 200).tolist()

    def after_a_price_change(user: int) -> float:
        first = rec.recommend(user, **_RULES)[0].item
        rec.update(items=[{"item": first, "price": 99.0}])
        start = time.perf_counter()
        assert first not in [each.item for each in rec.recommend(user, **_RULES)]
        return time.perf_counter() - start

    seconds = {
        "`recommend`": _median(rec.recommend),
        "With a range of prices and two of each brand": _median(
            lambda k: rec.recommend(k, **_RULES)
        ),
        "The same, just after a price has changed": statistics.median(
            map(after_a_price_change, range(5))
        ),
        "`similar_items`": _median(lambda k: rec.similar_items(some[k])),
    }
    with tempfile.TemporaryDirectory() as folder:
        path, fewer = Path(folder, "model.foldin"), Path(folder, "fewer.foldin")
        rec.save(path)
        seconds["Loading the model"] = _median(lambda _: Recommender.load(path), calls=2)
        sizes = {"An item, with its two ratings and its details": _bytes(path, count)}

        usual = ratings.filter(pl.col("item").is_in(some))
        crowd = usual.sample(guests, with_replacement=True, seed=0)
        crowd = crowd.with_columns(user=pl.int_range(guests, dtype=pl.Int64) + shape[1])
        Recommender(threads=1).fit(usual).save(fewer)
        without = _bytes(fewer, guests)
        both = pl.concat([usual, crowd], how="vertical_relaxed")
        Recommender(threads=1).fit(both).save(fewer, overwrite=True)
        sizes["A guest with one rating"] = _bytes(fewer, guests) - without
    return {
        "catalogue": [
            {"Work": work, "Time": str(duration(each))} for work, each in seconds.items()
        ],
        "room": [
            {"For each": what, "In memory": f"{memory:.0f} B", "On disk": f"{disk:.0f} B"}
            for what, (memory, disk) in sizes.items()
        ],
    }


def _median(work: Callable[[int], object], calls: int = 200) -> float:
    work(0)
    seconds = []
    for number in range(calls):
        start = time.perf_counter()
        work(number)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def _bytes(path: Path, shared_by: int) -> np.ndarray:
    """What a model holds once it is loaded and has made a list, and its file's size."""
    tracemalloc.start()
    rec = Recommender.load(path)
    rec.recommend(0)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return np.array([held, path.stat().st_size]) / shared_by
