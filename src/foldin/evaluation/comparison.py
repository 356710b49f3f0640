"""Recommenders side by side on held-out events."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import polars as pl

from foldin import progress
from foldin.data.values import clean_count
from foldin.errors import InputError, shown
from foldin.evaluation.experiment import Experiment, as_subject, clean_share, read
from foldin.evaluation.protocols import TEST_SHARE, TESTS
from foldin.evaluation.rivals import Popularity, Trending
from foldin.evaluation.scoring import (
    LIST_METRICS,
    RATING_METRICS,
    TIMES,
    Scores,
    chosen_metrics,
    chosen_names,
    split_scores,
)
from foldin.evaluation.splitting import Split, against, by_folds, by_time, is_timed, rated_rows
from foldin.models import PAPER_SUFFIX
from foldin.models.protocol import Model

RIVALS = {"popularity": Popularity(), "trending": Trending()}
_UNRATED = "affinity"  # the row for all of foldin's models, which differ only on ratings
_FOLDS, _MOST_FOLDS = 5, 1000


def evaluate(
    ratings: Any,
    models: Any = None,
    *,
    split: Literal["folds", "time"] | None = None,
    folds: int | None = None,
    test_share: float = TEST_SHARE,
    test: Any = None,
    tests: str | Sequence[str] | None = None,
    metrics: str | Sequence[str] | None = None,
    n: int = 10,
    liked: float | None = None,
    items: Any = None,
    users: Any = None,
    events: Mapping[str, float] | None = None,
    scale: tuple[float, float] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """A row for each model, and for the baseline, popularity and trending.

    `models` are names, models or any objects with `fit` and `recommend`, or a mapping that labels
    them. Predicted ratings are judged on `folds` folds for each user: `mae` is the mean over
    them, and `mae_sd` the deviation. Where events have times, lists of `n` are judged by the three
    `tests` in time order, in columns such as `period_ndcg`; plain `ndcg` is the first test's.

    `split="folds"`, or a number of `folds`, judges lists on the folds too, with no times.
    `split="time"` judges ratings on the latest `test_share`. `test` is data to judge both on.
    """
    experiment = Experiment.of(
        ratings,
        items=items,
        users=users,
        n=n,
        liked=liked,
        events=events,
        scale=scale,
        seed=seed,
        threads=threads,
    )
    if split not in (None, "folds", "time"):
        raise InputError(f'The split must be "folds" or "time", not {shown(split)}.')
    if test is not None and split == "time":
        raise InputError("Give test data or a split by time, not both.")
    share = clean_share(test_share, "test share")
    rated, timed = bool(rated_rows(experiment.table).any()), is_timed(experiment.table)
    chosen = chosen_metrics(metrics, rated)
    of_lists = [name for name in chosen if name in LIST_METRICS]
    held_out = test is not None or split == "folds" or (split is None and folds is not None)
    if tests is None:
        tests = [] if held_out or not timed else list(TESTS)
    elif held_out:
        raise InputError("The tests in time order go with neither folds nor test data.")
    else:
        tests = chosen_names(tests, list(TESTS), "test")
    tests = tests if of_lists else []

    subjects = _labelled(models, rated)
    if of_lists:
        subjects |= RIVALS
        if not tests and not (timed and test is not None):
            del subjects["trending"]  # with no order to follow, it would be noise
    for subject in subjects.values():
        experiment.warm_up(subject, bool(of_lists))

    on_splits = [name for name in chosen if not (tests and name in LIST_METRICS)]
    runs: list[dict[str, Any]] = [{"model": name} for name in subjects]
    # A split that is asked for is checked, even where no metric needs it.
    splits = _splits(experiment, split, folds, share, test) if on_splits or split else []
    for number, each in enumerate(splits if on_splits else []):
        for name, subject in subjects.items():
            progress.report(f"Testing {name} on split {number + 1}")
            scores = _on_split(experiment, subject, each, on_splits, test is None)
            runs.append({"model": name, **scores})
    columns = {"model": pl.String(), **dict.fromkeys([*chosen, *TIMES], pl.Float64())}
    table = summarised(pl.DataFrame(runs, columns).fill_nan(None), "model")
    if not tests:
        return table
    in_order = pl.DataFrame(
        {"model": name} | _in_order(experiment, name, subject, tests, of_lists, share)
        for name, subject in subjects.items()
    ).fill_nan(None)
    filled = [table[name].fill_null(in_order[name]) for name in (*of_lists, *TIMES)]
    return table.with_columns(filled).hstack(in_order.drop("model", *of_lists, *TIMES))


def summarised(runs: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Each other column's mean over the rows that share `keys`, and beside it its deviation."""
    return runs.group_by(*keys, maintain_order=True).agg(
        column
        for name in runs.columns
        if name not in keys
        for column in (pl.mean(name), pl.std(name).alias(f"{name}_sd"))
    )


def label(subject: Any) -> str:
    """A model's command-line name, and the settings that the name does not imply."""
    if not isinstance(subject, Model):
        return type(subject).__name__
    starts = {subject.name: type(subject)()}
    if hasattr(subject, "paper"):
        starts[subject.name + PAPER_SUFFIX] = subject.paper()
    labels = (
        [name, *(f"{k}={v}" for k, v in subject.settings().items() if v != start.settings()[k])]
        for name, start in starts.items()
    )
    shortest = min(labels, key=len)
    return " ".join(shortest)


def _labelled(models: Any, rated: bool) -> dict[str, Any]:
    if isinstance(models, Mapping):
        named = {str(name): as_subject(model) for name, model in models.items()}
    else:
        several = isinstance(models, Iterable) and not isinstance(models, str)
        named = {}
        for subject in map(as_subject, models if several else [models]):
            if named.setdefault(label(subject), subject) != subject:
                raise InputError(f"Two models are called {label(subject)}: label them in a dict.")
    if taken := sorted(named.keys() & RIVALS):
        raise InputError(f'The label "{taken[0]}" is taken: choose another.')
    if rated:
        return named | ({} if "baseline" in named else {"baseline": as_subject("baseline")})
    others = {name: each for name, each in named.items() if not isinstance(each, Model)}
    return {_UNRATED: as_subject(None)} | others


def _splits(
    experiment: Experiment, split: str | None, folds: int | None, share: float, test: Any
) -> Iterable[Split]:
    if test is not None:
        return [against(experiment.table, read(test, experiment.options.get("scale")))]
    if split == "time":
        return [by_time(experiment.table, share)]
    count = clean_count(_FOLDS if folds is None else folds, "The number of folds", _MOST_FOLDS, 2)
    return by_folds(experiment.table, count, experiment.seed)


def _on_split(
    experiment: Experiment, subject: Any, split: Split, metrics: Sequence[str], drawn: bool
) -> Scores:
    """On a randomly `drawn` split, lists get no times: the test is not what comes next."""
    of_ratings = [name for name in metrics if name in RATING_METRICS]
    of_lists = [name for name in metrics if name in LIST_METRICS]
    if not isinstance(subject, Model) and not hasattr(subject, "predict"):
        of_ratings = []
    if drawn and is_timed(split.train):
        parts = [(split, of_ratings), (split.untimed(), of_lists)]
    else:
        parts = [(split, of_ratings + of_lists)]
    scores: Scores = {}
    for part, names in parts:
        scores |= split_scores(experiment, subject, part, names) if names else {}
    return scores


def _in_order(
    experiment: Experiment,
    name: str,
    subject: Any,
    tests: Sequence[str],
    metrics: Sequence[str],
    share: float,
) -> Scores:
    columns = [*metrics, *(["ndcg_se"] if "ndcg" in metrics else [])]
    row: Scores = {}
    for test in tests:
        progress.report(f"Testing {name}: {test}")
        scores = TESTS[test](experiment, subject, share)
        row = row or {each: scores[each] for each in (*metrics, *TIMES)}
        row |= {f"{test}_{each}": scores[each] for each in columns}
    return row
