"""An ordinary engine for some of the users: on an executor to rank, or on the driver to serve."""

import numpy as np

from foldin.data.dataset import Dataset, Side
from foldin.data.ids import Ids
from foldin.data.kinds import Kinds
from foldin.engine import Census, Config, Engine, training_for
from foldin.models.bayesian.model import side_arrays, state_arrays
from foldin.numerics.arrays import Arrays, prefixed, under
from foldin.numerics.svd import reciprocal
from foldin.numerics.threads import Workers
from foldin.ranking import Ranker
from foldin.ranking.catalogue import Tables
from foldin.spark.blocks import Block
from foldin.spark.fitted import Fitted, as_given
from foldin.spark.matrix import Matrix, store_of
from foldin.spark.users import folded


def engine_of(
    block: Block, fitted: Fitted, tables: Tables, workers: Workers, *, shard: bool, learns: bool
) -> Engine:
    """Only an engine that `learns` needs its users' covariances, which are most of its memory."""
    facts, store = fitted.facts, store_of(block, fitted.catalogue)
    users = Side(Ids("user", as_given(block.user_ids, facts.text_users)))
    data = Dataset(
        users,
        Side(Ids("item", fitted.item_ids())),
        store,
        Kinds({}),
        (fitted.scale.low, fitted.scale.high) if fitted.scale.declared else None,
    )
    items = {name: array.copy() for name, array in under("items", fitted.arrays).items()}
    if shard:
        # Every item is known, and none may be solved again from this shard's ratings alone.
        data.items.details.described[: store.shape[1]] = True
        items["partial"][:] = items["in_basis"][:] = True
    training = training_for(data, facts.seed, workers)
    solved = _user_arrays(Matrix.of(store, facts.mean, facts.deviation), fitted, learns)
    numbers = facts.mean, facts.deviation, facts.noise_precision, facts.size
    learned = {
        "basis": np.array([*Census.of(data), 0], np.int64),
        **prefixed("user_features", training.user_features.arrays(store.shape[0])),
        **prefixed("item_features", training.item_features.arrays(store.shape[1])),
        **prefixed("model", state_arrays(solved, items, *numbers)),
        **prefixed("ranking", Ranker.of(data, training, tables).arrays()),
    }
    return Engine(Config(fitted.model, facts.seed, shard=shard), data, workers, learned)


def _user_arrays(matrix: Matrix, fitted: Fitted, covariances: bool) -> Arrays:
    users, _ = fitted.given().solve(matrix.by_user, covariances)
    shared = {name: array.copy() for name, array in under("users", fitted.arrays).items()}
    vectors = folded(users.pattern_sums, users.rows.count, shared["inverse_values"])
    own = side_arrays(users, vectors, reciprocal(shared["inverse_values"]))
    return own | shared | {"turn": own["turn"]}
