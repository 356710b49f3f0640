"""The search for each peer's settings, within a budget of the peer's own CPU time.

The search and the judging run here, and the peer in its own process. tuned/PEER.json keeps the
versions, the settings, every trial, and the peer's result on the test data.
"""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from benchmarks.contenders.job import run
from benchmarks.contenders.ours import frame
from benchmarks.contenders.sequential import Rtrec, Sasrec, ask
from benchmarks.contenders.versions import versions
from benchmarks.logs import TESTS_OF, public_log
from benchmarks.processes import Call, peer_process
from benchmarks.running import TUNED, Row, accuracy, data_set, first_fold, from_empty, tuned
from foldin.data.groups import places
from foldin.data.tables import EventTable
from foldin.evaluation import Trending, judge_lists
from foldin.evaluation.protocols import TEST_SHARE
from foldin.evaluation.splitting import in_time_order
from foldin.io.tables import rating_table

# Each setting's first value, and its step: a factor, a list of choices, or None if it is fixed.
Space = dict[str, tuple[Any, float | list[Any] | None]]

SPACES: dict[str, Space] = {
    "cmfrec": {"w_implicit": (1.0, 2), "lambda_": (15.0, 1.3), "k": (40, 1.5)},
    "myfm": {"rank": (16, 2)},
    "surprise_svd": {
        "reg_all": (0.1, 1.25),
        "lr_all": (0.01, 1.5),
        "n_factors": (100, 2),
        "n_epochs": (50, None),
    },
    "surprise_knn": {"shrinkage": (100.0, 2), "k": (40, 1.5)},
    "implicit": {
        "regularization": (30.0, 1.4),
        "alpha": (2.0, 1.5),
        "power": (1.5, 1.5),
        "factors": (64, 2),
    },
    "ease": {"penalty": (1000.0, 2)},
    "river": {
        "rate": (0.05, 1.5),
        "bias_rate": (0.025, 1.5),
        "spread": (0.1, 2),
        "factors": (10, 2),
    },
    "vowpal_wabbit": {"rate": (0.1, 2), "rank": (10, 2)},
    "sasrec": {
        "dropout_rate": (0.675, 1.2),  # on 100K's validation log, 0.3 and 0.45 lose an eighth
        "n_factors": (64, 2),
        "session_max_len": (100, 2),
        "lr": (0.008, 2),  # there, with a dropout of 0.3, both 0.004 and 0.016 do worse
        "n_heads": (1, None),
        "batch_size": (64, None),
    },
    "rtrec": {
        "batch": (None, [None, 1000]),
        "decay_in_days": (180, 4),
        "alpha": (0.1, 4),
        "nn_feature_selection": (50, 2),
    },
}

_FOR_AMOUNTS: Space = {"regularization": (60.0, 1.4), "alpha": (10.0, 1.5), "power": (1.0, 1.5)}

PACKAGES = {
    "surprise_svd": ["scikit-surprise"],
    "surprise_knn": ["scikit-surprise"],
    "ease": ["numpy"],
    "vowpal_wabbit": ["vowpalwabbit"],
    "sasrec": ["rectools", "torch"],
}  # any other peer's package has its name

# Where each peer is tuned, and the CPU seconds after which no further trial starts.
BUDGETS: dict[str, dict[str, float]] = {
    "cmfrec": {"ml-100k": 15, "ml-1m": 150},
    "myfm": {"ml-100k": 40, "ml-1m": 0},
    "surprise_svd": {"ml-100k": 60},
    "surprise_knn": {"ml-100k": 90},
    "implicit": {"ml-100k": 15, "ml-1m": 240, "lastfm": 120},
    "ease": {"ml-100k": 5},
    "river": {"ml-100k": 60, "ml-latest-small": 25},
    "vowpal_wabbit": {"ml-100k": 10, "ml-latest-small": 10},
    "sasrec": {"ml-100k": 1200, "amazon-music": 900},
    "rtrec": {"ml-100k": 90, "amazon-music": 180},
    "trending": dict.fromkeys(TESTS_OF, 10),
}
_STREAMING = "river", "vowpal_wabbit"
# Tuned on the very data that scores them. On 1M, a fold of the training part misleads cmfrec.
_FAVOURED = *_STREAMING, "cmfrec"

_GAIN = 0.0002  # a step that adds less to the score is noise, and following it wastes the budget
_SHORT = 20  # events a user: below it, a longer window would be mostly padding
# On Amazon music's validation log, 100K's rate of learning is unstable.
_FOR_SHORT_HISTORIES: Space = {
    "dropout_rate": (0.3, 1.4),
    "session_max_len": (_SHORT, 2),
    "lr": (0.004, 2),
}
_EPOCHS_A_STEP, _PATIENCE = 5, 2  # SASRec stops once so many steps bring no gain


def tune(peer: str, data: str, budget: float) -> Row:
    """What tuned/PEER.json holds for one data set."""
    if peer == "trending":
        return _trending(data, budget)
    with peer_process(peer) as call:
        find = partial(search, budget=budget, clock=partial(call, time.process_time))
        found = (_in_order if peer in ("sasrec", "rtrec") else _on_ratings)(peer, data, call, find)
        return {"versions": call(versions, *PACKAGES.get(peer, [peer]))} | found


def keep(peer: str, data: str, found: Row) -> None:
    lines = json.dumps(tuned(peer) | {data: found})
    for opening in ('{"work"', '{"score"', '"settings"'):
        lines = lines.replace(opening, f"\n  {opening}")
    (TUNED / f"{peer}.json").write_text(lines.replace(" \n", "\n") + "\n")


def search(
    space: Space,
    score: Callable[[Row], float],
    budget: float,
    clock: Callable[[], float] = time.process_time,
) -> list[Row]:
    """Every trial of a coordinate search, the best first.

    A number is multiplied or divided by its step for as long as that raises the score, so a range
    widens by itself until the best value lies inside it. `score` may add to the settings.
    """
    deadline, trials = clock() + budget, {}

    def tried(settings: Row) -> float:
        key = json.dumps(settings)
        if key not in trials:
            if trials and clock() > deadline:
                return -np.inf
            trial = dict(settings)
            trials[key] = {"score": round(score(trial), 5), **trial}
            print(" ", trials[key], flush=True)
        return trials[key]["score"]

    best, before = {name: first for name, (first, _) in space.items()}, None
    tried(best)
    while best != before:
        before = best
        for name, (_, step) in space.items():
            if isinstance(step, list):
                best = max([best, *(best | {name: choice} for choice in step)], key=tried)
            elif step:
                for factor in (step, 1 / step):
                    moved = best
                    while moved is best:
                        moved = best | {name: _times(best[name], factor)}
                        if tried(moved) > tried(best) + _GAIN:
                            best = moved
    return sorted(trials.values(), key=lambda trial: -trial["score"])


def _times(value: float, factor: float) -> float:
    return max(round(value * factor), 1) if type(value) is int else float(f"{value * factor:.3g}")


def _settings(trial: Row) -> Row:
    return {name: value for name, value in trial.items() if name != "score"}


def _on_ratings(peer: str, data: str, call: Call, find: Callable[..., list[Row]]) -> Row:
    whole, job = data_set(data), f"peers.{peer}"
    final = from_empty(whole) if peer in _STREAMING else first_fold(whole)
    validation = final if peer in _FAVOURED else first_fold(final.train)

    def score(settings: Row) -> float:
        found = accuracy(call(run, job, validation, 1, settings, True, 1)[0], validation)
        return found["ndcg"] if "ndcg" in found else -found["rmse"]

    searched = BUDGETS[peer].get(data) != 0
    trials = find(SPACES[peer] | (_FOR_AMOUNTS if whole.amounts else {}), score) if searched else []
    settings = _settings(trials[0]) if searched else tuned(peer)["ml-100k"]["settings"]
    results = [
        _rounded({"work": each.work, "seconds": each.seconds} | accuracy(each, final))
        for each in call(run, job, final, 1, settings, True, None)
    ]
    return {"settings": settings, "results": results, "trials": trials}


class Remote:
    """A peer in its own process, as `judge_lists` calls it.

    Where it has too little to say, as for a user it does not know, trending fills her list.
    """

    def __init__(self, call: Call, peer: type, settings: Row) -> None:
        self._ask, self._settings = partial(call, ask, peer), settings

    def __deepcopy__(self, _memo: object) -> Remote:
        return self  # there is one process, and each fit starts it afresh

    def fit(self, events: pl.DataFrame) -> None:
        rows = events.select("user", "item", "value", "timestamp").rows()
        self.fit_seconds = self._ask("fit", rows, self._settings)
        self._trending = Trending().fit(events)

    def record(self, user: Any, item: Any, _kind: str, value: float, timestamp: float) -> None:
        self._ask("record", (user, item, value, timestamp))
        self._trending.record(user, item)

    def recommend(self, user: Any, n: int) -> Iterator[Any]:
        yield from self._ask("recommend", user, n)
        yield from self._trending.recommend(user, n)


def validation_log(log: EventTable) -> EventTable:
    """The events that none of the three tests scores."""
    log = in_time_order(log, 0)
    early = np.arange(len(log)) < int((1 - TEST_SHARE) * len(log))
    early |= log.times is None  # such a log gets only Last out
    return log.take(early & (places(log.users.codes[::-1])[::-1] > 0))


def _log_and_tests(data: str) -> tuple[EventTable, list[str]]:
    if data == "tiny":
        return rating_table(frame(data_set(data))), TESTS_OF["ml-100k"]
    return rating_table(public_log(data)), TESTS_OF[data]


def _in_order(peer: str, data: str, call: Call, find: Callable[..., list[Row]]) -> Row:
    """SASRec is validated by Last out, as its authors do, and rtrec by Replay."""
    log, tests = _log_and_tests(data)
    validation, space = validation_log(log), SPACES[peer]
    remote = partial(Remote, call, Sasrec if peer == "sasrec" else Rtrec)

    def sasrec_score(settings: Row) -> float:
        scores: list[float] = []
        while len(scores) - (np.argmax(scores) if scores else 0) <= _PATIENCE:
            model = remote(settings | {"epochs": _EPOCHS_A_STEP * (len(scores) + 1)})
            scores.append(judge_lists(validation, model, "last_out")["ndcg"])
        settings["epochs"] = _EPOCHS_A_STEP * (int(np.argmax(scores)) + 1)
        return max(scores)

    def rtrec_score(settings: Row) -> float:
        return judge_lists(validation, remote(settings), "replay", test_share=0.1)["ndcg"]

    if peer == "sasrec" and len(log) < _SHORT * len(log.users.distinct):
        space = space | _FOR_SHORT_HISTORIES
    trials = find(space, sasrec_score if peer == "sasrec" else rtrec_score)
    model = remote(_settings(trials[0]))
    results = [
        _rounded(_tested(log, model, test) | {"seconds": model.fit_seconds}) for test in tests
    ]
    return {"settings": _settings(trials[0]), "results": results, "trials": trials}


def _trending(data: str, budget: float) -> Row:
    """Each test gets the half-life that does best in it on the validation log."""
    log, tests = _log_and_tests(data)
    validation, found = validation_log(log), {"settings": {}, "results": []}
    for test in tests:

        def score(settings: Row, test: str = test) -> float:
            return judge_lists(validation, Trending(**settings), test)["ndcg"]

        best = search({"half_life": (len(log) // 100, 3)}, score, budget)[0]
        found["settings"][test] = _settings(best)
        found["results"].append(_rounded(_tested(log, Trending(best["half_life"]), test)))
    return found


def _tested(log: EventTable, model: Any, test: str) -> Row:
    scores = judge_lists(log, model, test)
    return {"work": test} | {name: scores[name] for name in ("ndcg", "hit_rate", "mrr", "ndcg_se")}


def summary() -> list[Row]:
    return [
        {
            "Peer": peer,
            "Data": data,
            "Budget, CPU seconds": BUDGETS[peer][data],
            "Trials": len(found["trials"]),
            "Not bracketed": ", ".join(f"`{name}`" for name in unbracketed(SPACES[peer], found)),
            "Recorded with": found["versions"],
        }
        for peer in SPACES
        for data, found in tuned(peer).items()
    ]


def unbracketed(space: Space, found: Row) -> Iterator[str]:
    """The numbers for which no value was tried on one side of the chosen one."""
    for name, (_, step) in space.items():
        if isinstance(step, int | float):
            best, tried = found["settings"][name], [trial[name] for trial in found["trials"]]
            least = _times(best, 1 / step) == best  # a count of 1
            if not (tried and (least or min(tried) < best) and best < max(tried)):
                yield name


def _rounded(row: Row) -> Row:
    return {k: float(f"{v:.5g}") if isinstance(v, float) else v for k, v in row.items()}
