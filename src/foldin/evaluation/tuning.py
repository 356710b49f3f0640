"""A search for a model's best settings, scored at the end on ratings that it never saw."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from statistics import fmean
from typing import Any, Literal

import polars as pl

from foldin import progress
from foldin.data.tables import EventTable
from foldin.data.values import clean_count
from foldin.errors import InputError, require, shown
from foldin.evaluation.experiment import Experiment, as_subject
from foldin.evaluation.scoring import ERROR_METRICS, LIST_METRICS, chosen_metrics, split_scores
from foldin.evaluation.splitting import Split, by_folds, by_time, rated_rows
from foldin.models.protocol import Model
from foldin.models.settings import Domain, Span

_MOST_TRIALS = 100_000
_ENOUGH_TO_VALIDATE = 10_000  # ratings; smaller data is validated on more folds


def tune(
    ratings: Any,
    model: Model | str | None = None,
    *,
    trials: int = 30,
    metric: str = "rmse",
    split: Literal["folds", "time"] = "folds",
    keep: Collection[str] = (),
    items: Any = None,
    users: Any = None,
    scale: tuple[float, float] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """A row for each trial, the best first: `trial`, `settings`, `validation` and `test`.

    A fifth of the ratings is set aside, and the search validates within the rest. Only the best
    trial and trial 0, the model as given, are then scored on that fifth, in `test`. The settings
    named in `keep` stay as they are. `dataclasses.replace(model, **table["settings"][0])` is the
    tuned model.
    """
    optuna = require("optuna", "tune")
    experiment = Experiment.of(
        ratings, items=items, users=users, scale=scale, seed=seed, threads=threads
    )
    model = as_subject(model)
    if not isinstance(model, Model):
        raise InputError(f"Only a model such as KMR() can be tuned, not {shown(model)}.")
    trials = clean_count(trials, "The number of trials", _MOST_TRIALS, 1)
    metric, *others = chosen_metrics(metric, rated=True)
    if others:
        raise InputError("A search follows one metric: name only one.")
    space = _space(model, [keep] if isinstance(keep, str) else keep)
    final, validation = _splits(experiment.table, split, experiment.seed)

    def judged(candidate: Model, part: Split) -> float:
        if split == "folds" and metric in LIST_METRICS:
            part = part.untimed()
        return split_scores(experiment, candidate, part, [metric])[metric]

    def validated(candidate: Model) -> float:
        found = fmean(judged(candidate, each) for each in validation)
        if math.isnan(found):
            raise InputError(f"These ratings are too few to measure {metric} on.")
        return found

    progress.report("Tuning", 0, trials + 1)
    scores = {model: validated(model)}
    tried = [model]
    sign = 1 if metric in ERROR_METRICS else -1
    with _quiet(optuna):
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=experiment.seed % 2**32)
        )
        for number in range(trials):
            progress.report("Tuning", number + 1, trials + 1)
            trial = study.ask()
            candidate = replace(model, **{k: _drawn(trial, k, d) for k, d in space.items()})
            if candidate not in scores:
                scores[candidate] = validated(candidate)
            study.tell(trial, sign * scores[candidate])
            tried.append(candidate)

    ranked = sorted(range(len(tried)), key=lambda number: sign * scores[tried[number]])
    tested = {number: judged(tried[number], final) for number in {0, ranked[0]}}
    rows = [
        {
            "trial": number,
            "settings": {name: getattr(tried[number], name) for name in space},
            "metric": metric,
            "validation": scores[tried[number]],
            "test": tested.get(number),
        }
        for number in ranked
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def _space(model: Model, keep: Collection[str]) -> dict[str, Domain]:
    for name in keep:
        if name not in model.settings():
            raise InputError(f"{model.name} has no setting {shown(name)} to keep.")
    space = {name: domain for name, domain in model.search_space().items() if name not in keep}
    if not space:
        raise InputError(f"{model.name} has no setting left to tune.")
    return space


def _splits(table: EventTable, split: str, seed: int) -> tuple[Split, list[Split]]:
    """The final test, and the validation splits of its training part."""
    if not rated_rows(table).any():
        raise InputError(
            "Clicks and purchases are ranked without a model, so nothing needs tuning."
        )
    if split == "time":
        final = by_time(table)
        return final, [by_time(final.train)]
    if split != "folds":
        raise InputError(f'The split must be "folds" or "time", not {shown(split)}.')
    final = next(by_folds(table, seed=seed))
    needed = math.ceil(5 * _ENOUGH_TO_VALIDATE / len(final.train))
    return final, list(islice(by_folds(final.train, seed=seed), needed))


def _drawn(trial: Any, name: str, domain: Domain) -> Any:
    if not isinstance(domain, Span):
        return trial.suggest_categorical(name, domain)
    if domain.whole:
        return trial.suggest_int(name, domain.low, domain.high, log=domain.log)
    # Rounded before it is tried, so that the short number printed is the very one scored.
    short = float(f"{trial.suggest_float(name, domain.low, domain.high, log=domain.log):.3g}")
    return min(max(short, domain.low), domain.high)


@contextmanager
def _quiet(optuna: Any) -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
