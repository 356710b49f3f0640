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
from benchmarks.report import Tables, shown
from benchmarks.running import TINY, priced_items, synthetic
from foldin import Recommender

_SHAPE = 2_000_000, 20_000, 1_000_000
_CROWD = 200_000
_RULES = {"where": {"price": "10..20"}, "max_per": {"brand": 2}}


def tables(tiny: bool) -> Tables:
    shape, crowd = (TINY, 500) if tiny else (_SHAPE, _CROWD)
    ratings, count = frame(synthetic(shape)), shape[2]
    some = np.random.default_rng(0).choice(ratings["item"].to_numpy(), 200).tolist()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.foldin")
        Recommender(auto_refresh=False).fit(ratings, priced_items(count)).save(path)
        seconds = _lists(Recommender.load(path, threads=1), some)
        sizes = {"An item, with its two ratings and its details": _bytes(path) / count}
        seconds["Loading the model"] = _median(lambda _: Recommender.load(path, threads=1), 1)
        with Recommender.open(path, threads=1) as stored:
            seconds["Erasing a user from its file"] = _median(lambda k: stored.forget(user=k), 1)
            seconds["The same, for a stranger"] = _median(lambda k: stored.forget(user=f"s{k}"))

        def size(table: pl.DataFrame) -> np.ndarray:
            Recommender().fit(table).save(path, overwrite=True)
            return _bytes(path)

        usual = ratings.filter(pl.col("item").is_in(some))
        without, more = size(usual), usual.sample(crowd, with_replacement=True, seed=0)
        for side, what in (("user", "A guest"), ("item", "An item")):
            new = more.with_columns((pl.int_range(crowd) + max(shape)).alias(side))
            both = pl.concat([usual, new], how="vertical_relaxed")
            sizes[f"{what} with one rating"] = (size(both) - without) / crowd
    return {
        "catalogue": [{"Work": work, "Time": shown(each)} for work, each in seconds.items()],
        "room": [
            {"For each": what, "In memory": f"{memory:.0f} B", "On disk": f"{disk:.0f} B"}
            for what, (memory, disk) in sizes.items()
        ],
    }


def _lists(rec: Recommender, items: list[int]) -> dict[str, float]:
    def after_a_price_change(user: int) -> float:
        first = rec.recommend(user, **_RULES)[0].item
        rec.update(items=[{"item": first, "price": 99.0}])
        start = time.perf_counter()
        assert first not in [each.item for each in rec.recommend(user, **_RULES)]
        return time.perf_counter() - start

    return {
        "`recommend`": _median(rec.recommend),
        "With a range of prices and two of each brand": _median(
            lambda k: rec.recommend(k, **_RULES)
        ),
        "The same, just after a price has changed": statistics.median(
            map(after_a_price_change, range(5))
        ),
        "`similar_items`": _median(lambda k: rec.similar_items(items[k])),
    }


def _median(work: Callable[[int], object], calls: int = 199) -> float:
    """Of calls with 1, 2, 3…, after one with 0 that may compile."""
    work(0)
    seconds = []
    for number in range(1, calls + 1):
        start = time.perf_counter()
        work(number)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def _bytes(path: Path) -> np.ndarray:
    """What a model holds once it is loaded and has made a list, and its file's size."""
    tracemalloc.start()
    rec = Recommender.load(path)
    rec.recommend(0)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return np.array([held, path.stat().st_size])
