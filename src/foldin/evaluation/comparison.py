"""Models side by side on held-out ratings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Literal

import numpy as np
import polars as pl

from foldin import progress
from foldin.data.dataset import Dataset
from foldin.data.tables import EventTable
from foldin.data.values import clean_count, clean_rating
from foldin.errors import InputError, shown
from foldin.evaluation import scoring
from foldin.evaluation.inputs import WARM_UP_RATINGS, Setup, clean_length, clean_share
from foldin.evaluation.scoring import LIST_METRICS, Answers, Scores
from foldin.evaluation.splitting import Split, against, by_folds, by_time
from foldin.models import PAPER_SUFFIX
from foldin.models.protocol import Model
from foldin.recommender.arguments import as_model

Models = Model | str | Iterable[Model | str] | Mapping[str, Model | str] | None

POPULARITY = "popularity"
AFFINITY = "affinity"  # ranks clicks, whatever the model
TIMES = ("fit_seconds", "predict_seconds")
_MOST_FOLDS = 1000


def evaluate(
    ratings: Any,
    models: Models = None,
    *,
    split: Literal["folds", "time"] = "folds",
    folds: int = 5,
    test_share: float = 0.2,
    test: Any = None,
    metrics: str | Sequence[str] | None = None,
    n: int = 10,
    liked: float | None = None,
    items: Any = None,
    users: Any = None,
    scale: tuple[float, float] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """A row for each model, the baseline and popularity, with each metric's mean over the folds.

    Beside a column such as `mae` stands `mae_sd`, its standard deviation over the folds.
    `models` are names or models, or a mapping that labels them. The test part is each of `folds`
    folds per user in turn; with `split="time"`, the latest `test_share`; or else `test`.
    Lists have `n` items, and are judged by the test ratings of at least `liked`.
    """
    setup = Setup.of(ratings, items, users, scale, seed, threads)
    named = _named(models)
    table = setup.read(ratings)
    clicks = table.values is None
    judge = Judge(
        setup,
        scoring.chosen_metrics(metrics, clicks),
        clean_length(n),
        None if liked is None else clean_rating(liked),
    )
    contenders: dict[str, Model | None] = {AFFINITY: named["baseline"]} if clicks else {**named}
    if judge.needs_lists:
        contenders[POPULARITY] = None
    count, splits = _splits(table, setup, split, folds, test_share, test)

    rows = []
    for number, each in enumerate(splits):
        for place, (name, model) in enumerate(contenders.items()):
            done = number * len(contenders) + place
            progress.report(f"Testing {name}", done, count * len(contenders))
            if number == 0:
                judge(model, Split(*(_start(part) for part in each)))
            rows.append({"model": name, **judge(model, each)})
    return summarised(pl.DataFrame(rows).fill_nan(None), "model")


@dataclass(frozen=True)
class Judge:
    """Fits a model on one part of a split, and scores it on the other."""

    setup: Setup
    metrics: Sequence[str]
    n: int = 10
    liked: float | None = None

    @property
    def needs_lists(self) -> bool:
        return any(name in LIST_METRICS for name in self.metrics)

    def __call__(self, model: Model | None, split: Split) -> Scores:
        """The metrics and the times. No model stands for popularity."""
        train, test = split
        started = perf_counter()
        if model is None:
            data = Dataset.of(self.setup.contents(train))
            fitted = perf_counter()
            answered = Answers(data, lists=scoring.popular_lists(data, test.users, self.n))
        elif self.needs_lists:
            recommender = self.setup.recommender(model, train)
            fitted = perf_counter()
            answered = scoring.answers(recommender, test, self.metrics, self.n)
        else:
            predictor = self.setup.predictor(model, train)
            fitted = perf_counter()
            answered = Answers(predictor.data, predictor.predict(test))
        seconds = dict(zip(TIMES, (fitted - started, perf_counter() - fitted), strict=True))
        return scoring.scores_of(answered, test, self.metrics, self.n, self.liked) | seconds


def summarised(runs: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Each other column's mean over the rows that share `keys`, and beside it its deviation."""
    return runs.group_by(*keys, maintain_order=True).agg(
        column
        for name in runs.columns
        if name not in keys
        for column in (pl.mean(name), pl.std(name).alias(f"{name}_sd"))
    )


def label(model: Model) -> str:
    """A model's command-line name, and the settings that the name does not imply."""
    starts = {model.name: type(model)()}
    if hasattr(model, "paper"):
        starts[model.name + PAPER_SUFFIX] = model.paper()
    labels = (
        [name, *(f"{k}={v}" for k, v in model.settings().items() if v != start.settings()[k])]
        for name, start in starts.items()
    )
    shortest = min(labels, key=len)
    return " ".join(shortest)


def _named(models: Models) -> dict[str, Model]:
    if isinstance(models, Mapping):
        named = {str(name): as_model(model) for name, model in models.items()}
    else:
        several = isinstance(models, Iterable) and not isinstance(models, str)
        listed: Iterable[Any] = models if several else [models]  # type: ignore[assignment]
        named = {label(model): model for model in map(as_model, listed)}
    if POPULARITY in named:
        raise InputError(f'The label "{POPULARITY}" is taken: choose another.')
    named.setdefault("baseline", as_model("baseline"))
    return named


def _splits(
    table: EventTable, setup: Setup, split: str, folds: int, test_share: float, test: Any
) -> tuple[int, Iterable[Split]]:
    if split not in ("folds", "time"):
        raise InputError(f'The split must be "folds" or "time", not {shown(split)}.')
    if test is not None:
        if split == "time":
            raise InputError("Give test data or a split by time, not both.")
        return 1, [against(table, setup.read(test))]
    if split == "time":
        return 1, [by_time(table, clean_share(test_share, "test share"))]
    folds = clean_count(folds, "The number of folds", _MOST_FOLDS, 2)
    return folds, by_folds(table, folds, setup.seed)


def _start(table: EventTable) -> EventTable:
    return table.take(np.arange(min(len(table), WARM_UP_RATINGS)))
