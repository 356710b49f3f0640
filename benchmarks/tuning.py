"""The search for each peer's settings, on validation data and within a budget of CPU time.

`python -m benchmarks --tune` runs this in each peer's environment. It writes tuned/PEER.json:
the settings, every trial, and the peer's result on the test data.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.contenders import job
from benchmarks.contenders.sequential import Rtrec, Sasrec
from benchmarks.logs import TESTS_OF, public_log
from benchmarks.running import TUNED, Row, accuracy, first_fold, from_empty, real, tuned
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
        "lr": (0.004, 2),
        "dropout_rate": (0.3, 1.5),
        "session_max_len": (100, 2),
        "n_factors": (64, 2),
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

# Where each peer is tuned, and the CPU seconds after which no further trial starts.
BUDGETS: dict[str, dict[str, float]] = {
    "cmfrec": {"ml-100k": 15, "ml-1m": 45},
    "myfm": {"ml-100k": 20, "ml-1m": 0},
    "surprise_svd": {"ml-100k": 15},
    "surprise_knn": {"ml-100k": 25},
    "implicit": {"ml-100k": 15, "ml-1m": 45},
    "ease": {"ml-100k": 5},
    "river": {"ml-100k": 25, "ml-latest-small": 25},
    "vowpal_wabbit": {"ml-100k": 10, "ml-latest-small": 10},
    "sasrec": {"ml-100k": 150, "amazon-music": 60},
    "rtrec": {"ml-100k": 90, "amazon-music": 60},
    "trending": dict.fromkeys(TESTS_OF, 10),
}
_UNSEARCHED = {"myfm": {"rank": 32}}  # on 1M, where one trial takes minutes

_SHORT = 20  # events a user: below it, a longer window would be mostly padding
_EPOCHS_A_STEP, _PATIENCE = 5, 2  # SASRec stops once so many steps bring no gain


def search(space: Space, score: Callable[[Row], float], budget: float) -> list[Row]:
    """Every trial of a coordinate search, the best first.

    A number is multiplied or divided by its step for as long as that raises the score, so a range
    widens by itself until the best value lies inside it. `score` may add to the settings.
    """
    deadline, trials = time.process_time() + budget, {}

    def tried(settings: Row) -> float:
        key = json.dumps(settings)
        if key not in trials:
            if trials and time.process_time() > deadline:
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
                    while tried(moved := best | {name: _times(best[name], factor)}) > tried(best):
                        best = moved
    return sorted(trials.values(), key=lambda trial: -trial["score"])


def _times(value: float, factor: float) -> float:
    return max(round(value * factor), 1) if type(value) is int else float(f"{value * factor:.3g}")


def _settings(trial: Row) -> Row:
    return {name: value for name, value in trial.items() if name != "score"}


def on_ratings(peer: str, data: str, budget: float) -> Row:
    """Validated on a fold of the training part or, in a learner's favour, on its very stream."""
    from benchmarks.contenders import peers

    job.once = True
    if peer in ("river", "vowpal_wabbit"):
        final = validation = from_empty(real(data))
    else:
        final = first_fold(real(data))
        validation = first_fold(final.train)

    def score(settings: Row) -> float:
        found = accuracy(next(getattr(peers, peer)(validation, 1, **settings)), validation)
        return found["ndcg"] if "ndcg" in found else -found["rmse"]

    trials = search(SPACES[peer], score, budget) if budget else []
    settings = _settings(trials[0]) if trials else _UNSEARCHED[peer]
    results = [
        {"work": each.work, "seconds": each.seconds} | accuracy(each, final)
        for each in getattr(peers, peer)(final, 1, **settings)
    ]
    return {"settings": settings, "results": results, "trials": trials}


def validation_log(log: EventTable) -> EventTable:
    """The events that none of the three tests scores."""
    log = in_time_order(log, 0)
    early = np.arange(len(log)) < int((1 - TEST_SHARE) * len(log))
    early |= log.times is None  # such a log gets only Last out
    return log.take(early & (places(log.users.codes[::-1])[::-1] > 0))


def in_order(peer: str, data: str, budget: float) -> Row:
    """SASRec is validated by Last out, as its authors do, and rtrec by Replay."""
    log = rating_table(public_log(data))
    validation = validation_log(log)

    def sasrec_score(settings: Row) -> float:
        scores: list[float] = []
        while len(scores) - (np.argmax(scores) if scores else 0) <= _PATIENCE:
            model = Sasrec(_EPOCHS_A_STEP * (len(scores) + 1), **settings)
            scores.append(judge_lists(validation, model, "last_out")["ndcg"])
        settings["epochs"] = _EPOCHS_A_STEP * (int(np.argmax(scores)) + 1)
        return max(scores)

    def rtrec_score(settings: Row) -> float:
        return judge_lists(validation, Rtrec(**settings), "replay", test_share=0.1)["ndcg"]

    make, score = (Sasrec, sasrec_score) if peer == "sasrec" else (Rtrec, rtrec_score)
    space = SPACES[peer]
    if peer == "sasrec" and len(log) < _SHORT * len(log.users.distinct):
        space = space | {"session_max_len": (_SHORT, 2)}
    trials = search(space, score, budget)
    model = make(**_settings(trials[0]))
    tests = TESTS_OF[data]
    results = [_tested(log, model, test) | {"seconds": model.fit_seconds} for test in tests]
    return {"settings": _settings(trials[0]), "results": results, "trials": trials}


def trending(_peer: str, data: str, budget: float) -> Row:
    """Each test gets the half-life that does best in it on the validation log."""
    log = rating_table(public_log(data))
    validation, found = validation_log(log), {"settings": {}, "results": []}
    for test in TESTS_OF[data]:

        def score(settings: Row, test: str = test) -> float:
            return judge_lists(validation, Trending(**settings), test)["ndcg"]

        best = search({"half_life": (len(log) // 100, 3)}, score, budget)[0]
        found["settings"][test] = _settings(best)
        found["results"].append(_tested(log, Trending(best["half_life"]), test))
    return found


def _tested(log: EventTable, model: Any, test: str) -> Row:
    scores = judge_lists(log, model, test)
    return {"work": test} | {name: scores[name] for name in ("ndcg", "hit_rate", "mrr", "ndcg_se")}


def summary() -> list[Row]:
    return [
        {
            "Peer": peer,
            "Budget in CPU seconds (trials made)": "; ".join(
                f"{data} {budget} ({len(tuned(peer)[data]['trials'])})"
                for data, budget in budgets.items()
            ),
        }
        for peer, budgets in BUDGETS.items()
        if peer != "trending"
    ]


def _rounded(row: Row) -> Row:
    return {k: float(f"{v:.5g}") if isinstance(v, float) else v for k, v in row.items()}


if __name__ == "__main__":
    peer, data = sys.argv[1:]
    run = {"sasrec": in_order, "rtrec": in_order, "trending": trending}.get(peer, on_ratings)
    found = run(peer, data, BUDGETS[peer][data])
    found["results"] = list(map(_rounded, found["results"]))
    TUNED.mkdir(exist_ok=True)
    lines = json.dumps(tuned(peer) | {data: found})
    for opening in ('{"work"', '{"score"', '"settings"'):
        lines = lines.replace(opening, f"\n  {opening}")
    (TUNED / f"{peer}.json").write_text(lines.replace(" \n", "\n") + "\n")
