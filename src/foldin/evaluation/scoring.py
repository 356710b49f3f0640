"""The metrics of one fitted model on one test set."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from foldin.data.dataset import Dataset
from foldin.data.ids import Ids
from foldin.data.tables import EventTable, IdColumn
from foldin.data.validation import decision_metrics, list_quality, mae, relevance_threshold, rmse
from foldin.data.validation.groups import group_means, places
from foldin.data.validation.splits import pair_keys
from foldin.data.values import clean_rating
from foldin.errors import InputError, shown
from foldin.evaluation.inputs import clean_length
from foldin.evaluation.predictor import Predictor
from foldin.evaluation.splitting import without_repeats
from foldin.io.tables import rating_table
from foldin.numerics.arrays import F64, Array
from foldin.recommender import Recommender

ERROR_METRICS = ("mae", "rmse")
DECISION_METRICS = ("sensitivity", "precision", "recall", "f1")
RATING_METRICS = ERROR_METRICS + DECISION_METRICS
LIST_METRICS = ("ndcg", "list_recall", "coverage")
METRICS = RATING_METRICS + LIST_METRICS

Scores = dict[str, float]


class Answers(NamedTuple):
    """What a model that learned `trained` said about a test set."""

    trained: Dataset
    predicted: F64 | None = None
    lists: tuple[Array, Array] | None = None  # users as the test numbers them, items as `trained`


def chosen_metrics(names: str | Sequence[str] | None, clicks: bool) -> list[str]:
    """The metrics named, in a list or with commas between; or all that the data allows."""
    if names is None:
        return list(LIST_METRICS if clicks else METRICS)
    listed = names.split(",") if isinstance(names, str) else names
    chosen = list(dict.fromkeys(str(name).strip().lower() for name in listed))
    for name in chosen or [""]:
        if name not in METRICS:
            raise InputError(f"There is no metric {shown(name)}. Choose from {', '.join(METRICS)}.")
        if clicks and name in RATING_METRICS:
            raise InputError(
                f"These are clicks or purchases, with no ratings to measure {name} on. "
                f"Choose from {', '.join(LIST_METRICS)}."
            )
    return chosen


def score(
    recommender: Recommender,
    test: Any,
    metrics: str | Sequence[str] | None = None,
    n: int = 10,
    liked: float | None = None,
) -> Scores:
    """A fitted recommender's metrics on ratings that it has not seen."""
    table, n = without_repeats(rating_table(test)), clean_length(n)
    if not len(table):
        raise InputError("There are no ratings to test on.")
    with recommender.reading() as engine:
        if not len(engine.data.store):
            raise InputError("The recommender has learned nothing yet: fit it first.")
        names = chosen_metrics(metrics, clicks=table.values is None or engine.data.clicks)
        liked = None if liked is None else clean_rating(liked)
        return scores_of(answers(recommender, table, names, n), table, names, n, liked)


def answers(recommender: Recommender, test: EventTable, metrics: Sequence[str], n: int) -> Answers:
    """Ask a recommender for what `metrics` need."""
    predicted = lists = None
    with recommender.reading() as engine:
        if set(metrics) & set(RATING_METRICS):
            predicted = Predictor.inside(engine).predict(test)
        if set(metrics) & set(LIST_METRICS):
            frame = recommender.recommend_many(test.users.distinct, n)
            lists = (
                Ids("user", test.users.distinct).find_many(frame["user"].to_numpy()),
                engine.data.items.ids.find_many(frame["item"].to_numpy()),
            )
        return Answers(engine.data, predicted, lists)


def scores_of(
    answered: Answers,
    test: EventTable,
    metrics: Sequence[str],
    n: int = 10,
    liked: float | None = None,
) -> Scores:
    """The `metrics`, with NaN for any that these answers cannot give."""
    trained, predicted, lists = answered
    scores: Scores = {}
    if predicted is not None and test.values is not None:
        scores |= {"mae": mae(test.values, predicted), "rmse": rmse(test.values, predicted)}
        if set(metrics) & set(DECISION_METRICS):
            users, _, values, _ = trained.store.columns()
            means = group_means(users, values, len(trained.users.ids) + 1)
            thresholds = means[trained.users.ids.find_many(test.users.distinct)]
            found = decision_metrics(test.users.codes, test.values, predicted, thresholds)
            scores |= found._asdict()
    if lists is not None:
        quality = list_quality(lists, _relevant(trained, test, liked), n, len(trained.items.ids))
        scores |= dict(zip(LIST_METRICS, quality, strict=True))
    return {name: scores.get(name, math.nan) for name in metrics}


def popular_lists(trained: Dataset, tested: IdColumn, n: int) -> tuple[Array, Array]:
    """For each tested user, the `n` most rated items that they have not rated."""
    store = trained.store
    rows = trained.users.ids.find_many(tested.distinct)
    popular = np.argsort(-store.arrays.by_item.count[: store.shape[1]], kind="stable")
    candidates = np.minimum(store.arrays.by_user.count[rows].astype(np.int64) + n, len(popular))
    users = np.repeat(np.arange(len(rows)), candidates)
    items = popular[places(users)]
    unrated = ~np.isin(pair_keys(rows[users], items), pair_keys(*store.columns()[:2]))
    users, items = users[unrated], items[unrated]
    first = places(users) < n
    return users[first], items[first]


def _relevant(trained: Dataset, test: EventTable, liked: float | None) -> tuple[Array, Array]:
    users = test.users.codes
    items = trained.items.rows_for(test.items.distinct, [])[test.items.codes]
    if test.values is None or trained.clicks:
        return users, items
    if liked is None:
        liked = relevance_threshold(np.array([trained.scale.low, trained.scale.high]))
    return users[test.values >= liked], items[test.values >= liked]
