"""The metrics of one fitted model on one test set."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from foldin.data.dataset import Dataset
from foldin.data.ids import Ids
from foldin.data.tables import IdColumn, RatingTable
from foldin.errors import InputError, shown
from foldin.evaluation.predictor import Predictor
from foldin.numerics.arrays import F64, Array
from foldin.validation import decision_metrics, list_quality, mae, relevance_threshold, rmse
from foldin.validation.groups import group_means, places
from foldin.validation.splits import pair_keys

if TYPE_CHECKING:
    from foldin.recommender import Recommender

ERROR_METRICS = ("mae", "rmse")
DECISION_METRICS = ("sensitivity", "precision", "recall", "f1")
RATING_METRICS = ERROR_METRICS + DECISION_METRICS
LIST_METRICS = ("ndcg", "list_recall", "coverage")
METRICS = RATING_METRICS + LIST_METRICS

Scores = dict[str, float]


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
    recommender: "Recommender",
    test: RatingTable,
    metrics: str | Sequence[str] | None = None,
    n: int = 10,
    liked: float | None = None,
) -> Scores:
    """A fitted recommender's metrics on ratings that it has not seen."""
    names = chosen_metrics(metrics, clicks=test.values is None)
    scores: Scores = {}
    with recommender.reading() as engine:
        if set(names) & set(RATING_METRICS):
            predicted = Predictor.inside(engine).predict(test)
            scores |= rating_scores(engine.data, test, predicted, names)
        if set(names) & set(LIST_METRICS):
            scores |= list_scores(engine.data, test, lists_of(recommender, test, n), n, liked)
    return {name: scores[name] for name in names}


def rating_scores(
    trained: Dataset, test: RatingTable, predicted: F64, names: Sequence[str] = RATING_METRICS
) -> Scores:
    assert test.values is not None
    scores = {"mae": mae(test.values, predicted), "rmse": rmse(test.values, predicted)}
    if set(names) & set(DECISION_METRICS):
        users, _, values, _ = trained.store.columns()
        means = group_means(users, values, len(trained.users.ids) + 1)
        thresholds = means[trained.users.ids.find_many(test.users.distinct)]
        scores |= decision_metrics(test.users.codes, test.values, predicted, thresholds)._asdict()
    return scores


def list_scores(
    trained: Dataset, test: RatingTable, lists: tuple[Array, Array], n: int, liked: float | None
) -> Scores:
    """`lists` holds users as `test` numbers them, and items as `trained` does."""
    users = test.users.codes
    items = trained.items.rows_for(test.items.distinct, [])[test.items.codes]
    if test.values is not None:
        if liked is None:
            liked = relevance_threshold(np.array([trained.scale.low, trained.scale.high]))
        users, items = users[test.values >= liked], items[test.values >= liked]
    quality = list_quality(lists, (users, items), n, len(trained.items.ids))
    return dict(zip(LIST_METRICS, quality, strict=True))


def lists_of(recommender: "Recommender", test: RatingTable, n: int) -> tuple[Array, Array]:
    """The recommender's list for each tested user, as `list_scores` takes them."""
    frame = recommender.recommend_many(test.users.distinct, n)
    users = Ids("user", test.users.distinct).find_many(frame["user"].to_numpy())
    with recommender.reading() as engine:
        return users, engine.data.items.ids.find_many(frame["item"].to_numpy())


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
