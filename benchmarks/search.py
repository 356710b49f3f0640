"""Searching a million synthetic titles, and what building their index costs other calls."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.report import Tables, shown
from foldin import Recommender

_WORDS, _SEARCHES = 50_000, 200
_LETTERS = list("eeeeettttaaaoooiiinnnssshhrrddllcumwfgypbvk")  # about as common as in English


def tables(tiny: bool) -> Tables:
    rng = np.random.default_rng(0)
    titles = _titles(rng, 1000 if tiny else 1_000_000)
    events = [(k % 100, item) for k, item in enumerate(rng.integers(len(titles), size=5000))]
    recommender = Recommender("baseline", tune_lists=False, auto_refresh=False).fit(events)
    recommender.update(items=[{"item": k, "title": title} for k, title in enumerate(titles)])
    recommender.recommend(0)
    building, waits = _build(recommender)

    def mistyped(title: str) -> str:
        at = rng.integers(len(title))
        return title[:at] + "z" + title[at + 1 :]

    rows = []
    for name, typed in {
        "A whole title": lambda title: title,
        "Half of a title": lambda title: title[: len(title) // 2],
        "A title with a typo": mistyped,
    }.items():
        seconds = []
        for k in rng.integers(len(titles), size=_SEARCHES):
            began = time.process_time()
            recommender.find_items(typed(titles[k]))
            seconds.append(time.process_time() - began)
        rows.append(_row(name, seconds))
    rows.append({"Work": "Building the index", "Median": shown(building)})
    return {"search": [*rows, _row("A list asked for meanwhile", waits)]}


def _titles(rng: np.random.Generator, count: int) -> list[str]:
    """Two to five words each, and the k-th commonest word is a k-th as common as the first."""
    words = ["".join(rng.choice(_LETTERS, size)) for size in rng.integers(3, 10, _WORDS)]
    drawn = (_WORDS ** rng.random((count, 5))).astype(int).tolist()
    return [" ".join(words[w] for w in row[: 2 + k % 4]) for k, row in enumerate(drawn)]


def _build(recommender: Recommender) -> tuple[float, list[float]]:
    """CPU time for the index, and how long each of another thread's lists took by the clock."""

    def first_search() -> float:
        recommender.find_items("a")
        return time.thread_time()

    waits = []
    with ThreadPoolExecutor(1) as thread:
        building = thread.submit(first_search)
        while not (waits and building.done()):
            began = time.perf_counter()
            recommender.recommend(0)
            waits.append(time.perf_counter() - began)
            time.sleep(0.05)
    return building.result(), waits


def _row(name: str, seconds: list[float]) -> dict[str, str]:
    median, high = np.percentile(seconds, [50, 95])
    return {"Work": name, "Median": shown(median), "95th percentile": shown(high)}
