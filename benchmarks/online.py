"""Predict then learn: the incremental models beside online matrix factorisation."""

import numpy as np

from benchmarks.contenders.job import Split
from benchmarks.report import Tables, duration
from benchmarks.running import SIZES, TINY, Row, real, run_job, split_at, synthetic

NAMES = {
    "ours.online_default": "foldin",
    "ours.online_kmr": "foldin KMR-incr",
    "ours.online_perceptron": "foldin perceptron",
    "peers.river": "River BiasedMF",
    "peers.vowpal_wabbit": "Vowpal Wabbit",
}
_EVENTS = 20_000


def tables(tiny: bool) -> Tables:
    names = dict(list(NAMES.items())[:1]) if tiny else NAMES
    replayed = {name: {"Learner": label} for name, label in names.items()}
    for data in ["tiny"] if tiny else ["ml-100k", "ml-latest-small"]:
        whole = synthetic(TINY) if tiny else real(data)[0]
        assert whole.times is not None
        in_order = whole.take(np.argsort(whole.times, kind="stable"))
        _add(replayed, data, Split(whole.take(slice(0)), in_order), pauses=True)
    loaded = {name: {"Learner": label} for name, label in names.items()}
    for size, shape in {"tiny": TINY}.items() if tiny else list(SIZES.items())[:2]:
        whole = synthetic(shape)
        held = np.arange(len(whole)) % max(len(whole) // _EVENTS, 5) == 0
        _add(loaded, size, split_at(whole, held), pauses=False)
    return {"online-real": list(replayed.values()), "online-synthetic": list(loaded.values())}


def _add(lines: dict[str, Row], data: str, split: Split, pauses: bool) -> None:
    for job, line in lines.items():
        for row in run_job(job, split, 1):
            if row["work"] == "stream":
                line[f"{data}: RMSE"] = f"{row['rmse']:.4f}"
                line[f"{data}: each event"] = duration(row["seconds"])
            elif row["work"] == "longest pause" and pauses:
                line[f"{data}: longest pause"] = duration(row["seconds"])
