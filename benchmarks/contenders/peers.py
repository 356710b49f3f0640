"""The peers, each given ready-made input in its own form. `benchmarks.tuning` finds settings."""

import copy
import time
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

_BURN_IN = 5  # myFM's own default
_PATIENCE, _GAIN = 20, 0.001  # it has stopped once so many sweeps lower the RMSE by less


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


def cmfrec(split: Split, threads: int, **settings: Any) -> Iterator[Result]:
    from cmfrec import CMF

    data = Numbered(split)
    settings = settings | {"add_implicit_features": True, "nthreads": threads}
    seconds, model = timed(
        lambda _: CMF(**settings, precompute_for_predictions=False).fit(data.ratings)
    )
    each, predicted = timed(lambda _: model.predict(data.test_users, data.test_items))
    yield Result("fit", seconds, predicted)
    yield Result("predict_many", each / len(predicted), predicted)


def myfm(split: Split, threads: int, rank: int) -> Iterator[Result]:
    """Gibbs sampling, with each user's items and each item's users as features (SVD++).

    It is stopped, and timed, where its held-out error stops falling. Watching that is free.
    """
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
    test, actual = blocks(data.test_users, data.test_items), split.test.ratings
    no_features, total = sparse.csr_matrix((len(actual), 0)), np.zeros(len(actual))
    steps: list[tuple[float, Result]] = []
    start = time.process_time()

    def watch(sweep: int, sample: Any, *_: Any) -> tuple[bool, None]:
        nonlocal start
        seconds = time.process_time() - start
        if sweep >= _BURN_IN:
            total[:] += sample.predict_score(no_features, test)
            mean = (total / (len(steps) + 1)).clip(actual.min(), actual.max())
            steps.append((np.sqrt(np.mean((mean - actual) ** 2)), Result("fit", seconds, mean)))
        start = time.process_time() - seconds
        gain = steps[-1 - _PATIENCE][0] - steps[-1][0] if len(steps) > _PATIENCE else np.inf
        return bool(gain < _GAIN), None

    MyFMRegressor(rank).fit(
        None,
        split.train.ratings,
        train,
        n_iter=1000,
        n_kept_samples=1,
        group_shapes=shapes,
        callback=watch,
    )
    yield steps[-1 - _PATIENCE][1]


def implicit(split: Split, threads: int, power: float, **settings: Any) -> Iterator[Result]:
    from implicit.cpu.als import AlternatingLeastSquares

    data = Numbered(split)
    liked = data.ratings.tocsr()
    if split.train.amounts:
        for counts in filter(len, np.split(liked.data, liked.indptr[1:-1])):
            counts[:] = np.log2(1 + counts / np.median(counts))
    liked.data **= power
    liked.data /= liked.data.mean()

    def fit(_: None) -> Any:
        model = AlternatingLeastSquares(**settings, num_threads=threads, random_state=0)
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

    asked = np.unique(data.items)[:: max(liked.shape[1] // 500, 1)].tolist()
    each, _ = timed(lambda _: [model.similar_items(item, LIST_LENGTH + 1) for item in asked])
    yield Result("similar_items", each / len(asked))

    firsts = [
        sparse.csr_matrix(([1.0], ([0], [item])), (1, liked.shape[1]), np.float32)
        for item in np.searchsorted(data.item_ids, [event[1] for event in split.newcomers()])
    ]

    def welcome(fresh: Any) -> None:
        for user, row in enumerate(firsts, len(rows)):
            fresh.partial_fit_users([user], row)
            fresh.recommend(user, row, LIST_LENGTH)

    yield Result("newcomer", timed(welcome, lambda: copy.deepcopy(model))[0] / len(firsts))


def ease(split: Split, threads: int, penalty: float) -> Iterator[Result]:
    """Steck's closed form, which no package is needed for."""
    data = Numbered(split)
    seen = (data.ratings.toarray() > 0).astype(np.float32)

    def fit(_: None) -> Array:
        inverse = np.linalg.inv(seen.T @ seen + penalty * np.eye(seen.shape[1], dtype=np.float32))
        return np.asarray(-inverse / inverse.diagonal())

    seconds, weights = timed(fit)
    best = np.argsort(np.where(seen, np.inf, -(seen @ weights)), axis=1)[:, :LIST_LENGTH]
    yield Result("fit", seconds, lists=data.lists(best))


def surprise_svd(split: Split, threads: int, **settings: Any) -> Iterator[Result]:
    from surprise import SVD

    return _surprise(split, lambda: SVD(**settings, random_state=0))


def surprise_knn(split: Split, threads: int, k: int, shrinkage: float) -> Iterator[Result]:
    from surprise import KNNBaseline

    likeness = {"name": "pearson_baseline", "user_based": False, "shrinkage": shrinkage}
    return _surprise(split, lambda: KNNBaseline(k, sim_options=likeness, verbose=False))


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


def river(
    split: Split, threads: int, factors: int, bias_rate: float, rate: float, spread: float
) -> Iterator[Result]:
    from river import optim, reco

    model = reco.BiasedMF(
        factors,
        bias_optimizer=optim.SGD(bias_rate),
        latent_optimizer=optim.SGD(rate),
        latent_initializer=optim.initializers.Normal(0, spread, seed=0),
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


def vowpal_wabbit(split: Split, threads: int, rank: int, rate: float) -> Iterator[Result]:
    """Low-rank interactions, through its Python package, with the lines made beforehand."""
    from vowpalwabbit import Workspace

    centre = float(np.r_[split.train.ratings, split.test.ratings[:100]].mean())
    earlier, lines = (
        [f"{rating - centre} |u {user} |i {item}" for user, item, rating in part.events()]
        for part in (split.train, split.test)
    )

    def fresh() -> Any:
        model = Workspace(f"--quiet -b 24 --lrq ui{rank} --lrqdropout --adaptive -l {rate}")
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
