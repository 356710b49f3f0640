"""The metrics of one fitted recommender on one test set."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from time import perf_counter
from typing import Any

import numpy as np

from foldin.data.groups import group_means
from foldin.data.ids import Id, id_key
from foldin.data.liked import liked_from
from foldin.data.metrics import Decisions, decision_metrics, list_quality, mae, rmse
from foldin.data.tables import EventTable, IdColumn
from foldin.data.values import clean_rating
from foldin.errors import InputError, shown
from foldin.evaluation.contender import Contender, items_by_user
from foldin.evaluation.experiment import Experiment, clean_length, read
from foldin.evaluation.splitting import Split, codes_in, liked_rows, pairs_in, ratings_in
from foldin.io.tables import rating_table
from foldin.numerics.arrays import F64, Array
from foldin.recommender import Recommender

ERROR_METRICS = ("mae", "rmse")
RATING_METRICS = ERROR_METRICS + Decisions._fields
LIST_METRICS = ("ndcg", "hit_rate", "mrr", "list_recall", "coverage")
METRICS = RATING_METRICS + LIST_METRICS
TIMES = ("fit_seconds", "predict_seconds")

Scores = dict[str, float]


def chosen_names(names: str | Iterable[str], among: Sequence[str], what: str) -> list[str]:
    """The names in a list, or in a text with commas between."""
    listed = names.split(",") if isinstance(names, str) else names
    chosen = list(dict.fromkeys(str(name).strip().lower().replace("-", "_") for name in listed))
    for name in chosen or [""]:
        if name not in among:
            raise InputError(f"There is no {what} {shown(name)}. Choose from {', '.join(among)}.")
    return chosen


def chosen_metrics(
    names: str | Iterable[str] | None, rated: bool, among: Sequence[str] = METRICS
) -> list[str]:
    """The metrics named, or all that the data allows."""
    allowed = [name for name in among if rated or name in LIST_METRICS]
    chosen = allowed if names is None else chosen_names(names, among, "metric")
    for name in chosen:
        if name not in allowed:
            raise InputError(
                f"These are clicks or purchases, with no ratings to measure {name} on. "
                f"Choose from {', '.join(allowed)}."
            )
    return chosen


def score(
    recommender: Recommender,
    test: Any,
    metrics: str | Sequence[str] | None = None,
    n: int = 10,
    liked: float | None = None,
) -> Scores:
    """A fitted recommender's metrics on events that it has not seen."""
    n, info = clean_length(n), recommender.info()
    table = read(test, recommender.scale if info["scale_declared"] else None)
    if not info["events"]:
        raise InputError("The recommender has learned nothing yet: fit it first.")
    rated, contender = ratings_in(table), Contender(recommender, None)
    names = chosen_metrics(metrics, len(rated) > 0 and info["scale"] is not None)
    scores: Scores = {}
    if set(names) & set(RATING_METRICS):
        known = None
        if set(names) & set(Decisions._fields):
            known = rating_table(recommender.ratings().drop_nulls("rating"))
        scores |= rating_scores(rated, contender.predict(rated), known)
    if set(names) & set(LIST_METRICS):
        if liked is None and info["scale"]:
            liked = liked_from(*info["scale"])
        weights = {name: kind["weight"] for name, kind in info["kinds"].items()}
        wanted = liked_rows(table, None if liked is None else clean_rating(liked), weights)
        scores |= user_list_scores(contender, table.users, table.take(wanted), n, info["items"])
    return {name: scores[name] for name in names}


def split_scores(
    experiment: Experiment, subject: Any, split: Split, metrics: Sequence[str]
) -> Scores:
    """Fit on one part and score on the other. A metric that `subject` cannot give is NaN."""
    train, test = split
    lists = bool(set(metrics) & set(LIST_METRICS))
    contender = experiment.fit(subject, train, lists)
    started = perf_counter()
    scores: Scores = {}
    if set(metrics) & set(RATING_METRICS) and contender.predicts:
        known, rated = ratings_in(train), ratings_in(test)
        if len(known) and len(rated):
            scores |= rating_scores(rated, contender.predict(rated), known)
    if lists:
        wanted = test.take(experiment.is_liked(test) & ~pairs_in(test, train))
        catalogue = experiment.catalogue(train)
        scores |= user_list_scores(contender, test.users, wanted, experiment.n, catalogue)
    return {name: scores.get(name, math.nan) for name in metrics} | timings(contender, started)


def timings(contender: Contender, asked: float) -> Scores:
    return dict(zip(TIMES, (contender.fit_seconds, perf_counter() - asked), strict=True))


def rating_scores(test: EventTable, predicted: F64, train: EventTable | None = None) -> Scores:
    """The errors and, given the training ratings, the decisions, which need each user's mean."""
    assert test.values is not None
    scores = {"mae": mae(test.values, predicted), "rmse": rmse(test.values, predicted)}
    if train is not None and train.values is not None:
        means = group_means(train.users.codes, train.values, len(train.users.distinct) + 1)
        thresholds = np.zeros(len(test.users.distinct))
        thresholds[test.users.codes] = means[codes_in(test.users, train.users)]
        scores |= decision_metrics(test.users.codes, test.values, predicted, thresholds)._asdict()
    return scores


def user_list_scores(
    contender: Contender,
    users: IdColumn,
    wanted: EventTable,
    n: int,
    catalogue: int,
    repeats: bool = False,
) -> Scores:
    """One list for each of `users`, against her items in `wanted`."""
    hers = items_by_user(wanted)
    lists = [contender.recommend(user, n, repeats) for user in users.distinct]
    return list_scores(lists, [set(hers.get(id_key(u), ())) for u in users.distinct], n, catalogue)


def list_scores(
    lists: Sequence[Sequence[Id]], wanted: Sequence[Sequence[Id] | set[Id]], n: int, catalogue: int
) -> Scores:
    """Each list against the items that it should hold. Items are given by their keys."""
    codes: dict[Id, int] = {}

    def numbered(groups: Sequence[Sequence[Id] | set[Id]]) -> tuple[Array, Array]:
        items = (codes.setdefault(item, len(codes)) for item in chain.from_iterable(groups))
        sizes = np.fromiter(map(len, groups), np.int64)
        return np.arange(len(groups)).repeat(sizes), np.fromiter(items, np.int64)

    return list_quality(numbered(lists), numbered(wanted), n, catalogue)._asdict()
