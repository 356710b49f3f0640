"""The data, and running a job on it."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from benchmarks.contenders.job import LIST_LENGTH, Part, Result, Split, run
from benchmarks.logs import public_log
from benchmarks.processes import CHECKOUT, our_process, peer_process
from foldin.data.liked import liked_from
from foldin.data.metrics import list_quality, mae, rmse
from foldin.data.splits import time_order, user_folds
from foldin.data.synthetic import long_tailed_ratings
from foldin.evaluation.contender import ids_of
from foldin.evaluation.splitting import without_repeats
from foldin.io.tables import rating_table

TUNED = CHECKOUT / "benchmarks" / "tuned"

Row = dict[str, Any]
Shape = tuple[int, int, int]  # ratings, users, items

TINY: Shape = 6_000, 200, 150
SIZES: dict[str, Shape] = {
    "1M": (1_000_000, 4_800, 3_700),
    "10M": (10_000_000, 48_000, 10_000),
    "100M": (100_000_000, 480_000, 17_770),
}

# More factors gain these peers little and slow them, which would flatter foldin's speed.
MOST_FACTORS = {"implicit": {"factors": 64}, "cmfrec": {"k": 40}, "river": {"factors": 20}}
_ONLY_A_CHECK = 10_000  # ratings: no time on fewer is worth repeating
_REHEARSAL = 80_000, 20_000  # ratings to fit and to test, enough to reach every compiled loop


def tuned(peer: str) -> dict[str, Row]:
    """What the search found on each data set: its settings, its trials, and its result."""
    path = TUNED / f"{peer}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def synthetic(shape: Shape) -> Part:
    columns = map(np.concatenate, zip(*long_tailed_ratings(*shape), strict=True))
    return Part(*columns)


def priced_items(count: int) -> pl.DataFrame:
    """A price and a brand for each synthetic item."""
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {"item": np.arange(count), "price": rng.uniform(1, 100, count).round(2)}
        | {"brand": [f"brand {k}" for k in rng.zipf(1.5, count) % 1000]}
    )


def data_set(name: str) -> Part:
    """A public set of ratings, Last.fm's play counts, or the synthetic "tiny"."""
    if name == "tiny":
        return synthetic(TINY)
    if name == "lastfm":
        return Part(*(column.to_numpy() for column in public_log(name)), amounts=True)
    table = without_repeats(rating_table(name))
    assert table.values is not None
    return Part(ids_of(table.users), ids_of(table.items), table.values, table.times)


def first_fold(whole: Part) -> Split:
    """With no times: a random fold is not what comes next, and no peer here could read them."""
    users, items = (np.unique(ids, return_inverse=True)[1] for ids in (whole.users, whole.items))
    return split_at(replace(whole, times=None), user_folds(users, items) == 0)


def from_empty(whole: Part) -> Split:
    """Nothing to fit, and every rating to stream in time order."""
    assert whole.times is not None
    return Split(whole.take(slice(0)), whole.take(time_order(whole.times)))


def split_at(whole: Part, held: Any) -> Split:
    order = np.random.default_rng(0).permutation(len(whole))
    return Split(whole.take(order[~held[order]]), whole.take(order[held[order]]))


def in_time_order(whole: Part) -> Split:
    """The first 80% and the rest."""
    ordered, first = from_empty(whole).test, len(whole) * 4 // 5
    return Split(ordered.take(slice(first)), ordered.take(slice(first, None)))


def run_peer(peer: str, data: str, split: Split, threads: int = 1) -> list[Row]:
    """With the settings found on `data` or, where it was not searched, on MovieLens 100K."""
    found = tuned(peer)
    settings = found.get(data, found["ml-100k"])["settings"]
    if len(split.train):  # from empty, one run gives both its accuracy and its time
        for name, most in MOST_FACTORS.get(peer, {}).items():
            settings[name] = min(settings[name], most)
    return run_job(f"peers.{peer}", split, threads, **settings)


def run_job(job: str, split: Split, threads: int, **settings: Any) -> list[Row]:
    """A job's results, with their accuracy."""
    print(f"  {job}, {len(split.train):,} + {len(split.test):,} ratings", flush=True)
    side, name = job.split(".")
    once = len(split.train) + len(split.test) < _ONLY_A_CHECK
    with our_process(threads) if side == "ours" else peer_process(name, threads) as call:
        if side == "ours" and not once:  # so that no time includes compiling
            train, test = map(slice, _REHEARSAL)
            few = Split(split.train.take(train), split.test.take(test))
            call(run, job, few, threads, settings, True, None)
        results = call(run, job, split, threads, settings, once, None)
    return [
        {"work": each.work, "seconds": each.seconds} | accuracy(each, split) for each in results
    ]


def accuracy(result: Result, split: Split) -> Row:
    scores: Row = {}
    actual = split.test.ratings
    if result.predicted is not None:
        predicted = np.nan_to_num(result.predicted, nan=actual.mean()).clip(
            actual.min(), actual.max()
        )
        scores = {"rmse": rmse(actual, predicted), "mae": mae(actual, predicted)}
    if result.lists is not None:
        lowest = 0 if split.test.amounts else liked_from(actual.min(), actual.max())
        liked = split.test.take(actual >= lowest)
        catalogue = len(np.unique(split.train.items))
        scores["ndcg"] = list_quality(
            result.lists, (liked.users, liked.items), LIST_LENGTH, catalogue
        ).ndcg
    return scores
