"""The peers, each given ready-made input in its own form.

The penalties and step sizes of implicit, EASE, Surprise's SVD, River and Vowpal Wabbit won a
coordinate search for accuracy within fold 0's training part: for each MovieLens set, but on 100K
alone for the last two.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.contenders.job import (
    LIST_LENGTH,
    Array,
    Result,
    Split,
    flat_lists,
    predict_then_learn,
    timed,
    with_whole_fold,
)


class Numbered:
    """A split with ids turned into dense row numbers, which most peers leave to their users."""

    def __init__(self, split: Split) -> None:
        train, test = split.train, split.test
        self.user_ids, users = np.unique(np.r_[train.users, test.users], return_inverse=True)
        self.item_ids, items = np.unique(np.r_[train.items, test.items], return_inverse=True)
        self.users, self.test_users = np.split(users.astype(np.int32), [len(train)])
        self.items, self.test_items = np.split(items.astype(np.int32), [len(train)])
        shape = len(self.user_ids), len(self.item_ids)
        values = train.ratings.astype(np.float32)
        self.ratings = sparse.coo_matrix((values, (self.users, self.items)), shape)

    def lists(self, items: Array) -> tuple[Array, Array]:
        return flat_lists(self.user_ids, self.item_ids[items])


def _small(split: Split) -> bool:
    """Whether the settings for MovieLens 100K apply, or those for 1M."""
    return len(split.train) < 500_000


def cmfrec(split: Split, threads: int) -> Iterator[Result]:
    from cmfrec import CMF

    data = Numbered(split)
    settings = {"k": 40, "lambda_": 15.0, "add_implicit_features": True, "nthreads": threads}
    seconds, model = timed(
        lambda _: CMF(**settings, precompute_for_predictions=False).fit(data.ratings)
    )
    each, predicted = timed(lambda _: model.predict(data.test_users, data.test_items))
    yield Result("fit", seconds, predicted)
    yield Result("predict_many", each / len(predicted), predicted)


def myfm(split: Split, threads: int) -> Iterator[Result]:
    """Gibbs sampling, with each user's items and each item's users as features (SVD++)."""
    from myfm import MyFMRegressor, RelationBlock

    data = Numbered(split)
    pattern = sparse.csr_matrix(data.ratings, dtype=float)
    pattern.data[:] = 1
    tables = [
        sparse.hstack(
            [sparse.eye(side.shape[0]), sparse.diags(np.maximum(side.getnnz(1), 1) ** -0.5) @ side]
        ).tocsr()
        for side in (pattern, pattern.T.tocsr())
    ]

    def blocks(*rows: Array) -> list[Any]:
        return [RelationBlock(row, table) for row, table in zip(rows, tables, strict=True)]

    train, shapes = blocks(data.users, data.items), [*pattern.shape, *pattern.shape[::-1]]
    rank = 10 if _small(split) else 32
    seconds, model = timed(
        lambda _: MyFMRegressor(rank).fit(
            None, split.train.ratings, train, n_iter=200, group_shapes=shapes
        )
    )
    yield Result("fit", seconds, model.predict(None, blocks(data.test_users, data.test_items)))


def implicit(split: Split, threads: int) -> Iterator[Result]:
    from implicit.cpu.als import AlternatingLeastSquares

    data = Numbered(split)
    liked = data.ratings.tocsr()
    penalty, power = (25.0, 2) if _small(split) else (40.0, 1)
    liked.data **= power
    liked.data /= liked.data.mean()

    def fit(_: None) -> Any:
        model = AlternatingLeastSquares(64, penalty, 2.0, num_threads=threads, random_state=0)
        model.fit(liked, show_progress=False)
        return model

    seconds, model = timed(fit)
    everyone = np.arange(liked.shape[0])
    each, (items, _) = timed(lambda _: model.recommend(everyone, liked, LIST_LENGTH))
    lists = data.lists(items)
    yield Result("fit", seconds, lists=lists)
    yield Result("recommend_many", each / len(everyone), lists=lists)

    rows = [liked[user] for user in everyone]
    each, _ = timed(
        lambda _: [model.recommend(u, row, LIST_LENGTH)[0][0] for u, row in enumerate(rows)]
    )
    yield Result("recommend", each / len(rows), lists=lists)

    firsts = [
        sparse.csr_matrix(([1.0], ([0], [item])), (1, liked.shape[1]), np.float32)
        for item in np.searchsorted(data.item_ids, [event[1] for event in split.newcomers()])
    ]

    def welcome(fresh: Any) -> None:
        for user, row in enumerate(firsts, len(rows)):
            fresh.partial_fit_users([user], row)
            fresh.recommend(user, row, LIST_LENGTH)

    yield Result("newcomer", timed(welcome, lambda: copy.deepcopy(model))[0] / len(firsts))


def ease(split: Split, threads: int) -> Iterator[Result]:
    """Steck's closed form, which no package is needed for."""
    data = Numbered(split)
    seen = (data.ratings.toarray() > 0).astype(np.float32)
    penalty = 500 if _small(split) else 2000

    def fit(_: None) -> Array:
        inverse = np.linalg.inv(seen.T @ seen + penalty * np.eye(seen.shape[1], dtype=np.float32))
        return np.asarray(-inverse / inverse.diagonal())

    seconds, weights = timed(fit)
    best = np.argsort(np.where(seen, np.inf, -(seen @ weights)), axis=1)[:, :LIST_LENGTH]
    yield Result("fit", seconds, lists=data.lists(best))


def surprise_svd(split: Split, threads: int) -> Iterator[Result]:
    from surprise import SVD

    penalty = 0.11 if _small(split) else 0.08
    return _surprise(split, lambda: SVD(100, 50, lr_all=0.01, reg_all=penalty, random_state=0))


def surprise_knn(split: Split, threads: int) -> Iterator[Result]:
    from surprise import KNNBaseline

    likeness = {"name": "pearson_baseline", "user_based": False}
    return _surprise(split, lambda: KNNBaseline(sim_options=likeness, verbose=False))


def _surprise(split: Split, make: Callable[[], Any]) -> Iterator[Result]:
    import pandas as pd
    from surprise import Dataset, Reader

    scale = Reader(rating_scale=(split.train.ratings.min(), split.train.ratings.max()))
    train = Dataset.load_from_df(pd.DataFrame(split.train.events()), scale).build_full_trainset()
    test = split.test.events()
    seconds, model = timed(lambda _: make().fit(train))
    each, answers = timed(lambda _: model.test(test))
    predicted = np.array([answer.est for answer in answers])
    return with_whole_fold(
        Result("fit", seconds, predicted), Result("predict_many", each / len(test), predicted)
    )


def river(split: Split, threads: int) -> Iterator[Result]:
    from river import optim, reco

    model = reco.BiasedMF(
        10,
        bias_optimizer=optim.SGD(0.025),
        latent_optimizer=optim.SGD(0.05),
        latent_initializer=optim.initializers.Normal(0, 0.1, seed=0),
    )
    for event in split.train.events():
        model.learn_one(*event)
    events = split.test.events()

    def fresh() -> Any:
        return copy.deepcopy(model)

    seconds, predicted = timed(
        lambda m: predict_then_learn(m.predict_one, m.learn_one, events), fresh
    )
    yield Result("stream", seconds / len(events), np.array(predicted))
    if len(split.train):
        seconds, _ = timed(lambda m: [m.learn_one(*event) for event in events], fresh)
        yield Result("update", seconds / len(events))


def vowpal_wabbit(split: Split, threads: int) -> Iterator[Result]:
    """Low-rank interactions, through its Python package, with the lines made beforehand."""
    from vowpalwabbit import Workspace

    centre = float(np.r_[split.train.ratings, split.test.ratings[:100]].mean())
    earlier, lines = (
        [f"{rating - centre} |u {user} |i {item}" for user, item, rating in part.events()]
        for part in (split.train, split.test)
    )

    def fresh() -> Any:
        model = Workspace("--quiet -b 24 --lrq ui10 --lrqdropout --adaptive -l 0.1")
        for line in earlier:
            model.learn(line)
        return model

    def stream(model: Any) -> list[float]:
        predicted = []
        for line in lines:  # learning leaves the prediction from just before it
            example = model.parse(line)
            model.learn(example)
            predicted.append(example.get_simplelabel_prediction())
            model.finish_example(example)
        return predicted

    seconds, predicted = timed(stream, fresh)
    yield Result("stream", seconds / len(lines), np.array(predicted) + centre)
