"""An ordinary engine for some of the users: on an executor to rank, or on the driver to serve."""

from foldin.engine import Census, Config, Engine, training_for
from foldin.engine.estimators import Estimators
from foldin.models.bayesian.population import typical_beliefs
from foldin.models.bayesian.posterior import pool_size, pooled, side_arrays
from foldin.models.bayesian.state import BayesianState, state_arrays
from foldin.models.protocol import Training
from foldin.numerics.threads import Workers
from foldin.spark.fitted import ClusterSetup, ItemModel
from foldin.spark.matrix import PartitionMatrix
from foldin.spark.partitions import Partition
from foldin.spark.ranking import ItemRanking
from foldin.spark.users import folded


def engine_of(
    partition: Partition,
    setup: ClusterSetup,
    items: ItemModel | None,
    ranking: ItemRanking,
    workers: Workers,
    *,
    shard: bool,
    learns: bool,
) -> Engine:
    """Only an engine that `learns` needs covariances, which are most of its memory."""
    data = setup.dataset(partition)
    if shard:  # every item is known, though its events may be elsewhere
        data.items.details.described[: data.store.shape[1]] = True
    elif not setup.scale.declared:
        data.declared = None
    training = training_for(data, setup.seed, workers)
    state = _state(training, items, shard and learns, learns) if items else None
    learned = Estimators(data, training, state, ranking.ranker(data, training), Census.of(data))
    return Engine(Config(setup.model, setup.seed, shard=shard), data, workers, learned.arrays())


def _state(training: Training, items: ItemModel, anchored: bool, learns: bool) -> BayesianState:
    store, seed = training.store, training.seed
    users = items.users(PartitionMatrix.of(store, *items.standardiser), learns)
    count, population = users.rows.count, items.user_population
    typical = typical_beliefs(items.user_prior.terms, items.beliefs, items.count, seed)
    pool = pooled(users.beliefs, count, typical, room=pool_size(*store.capacity[::2]))
    vectors = folded(users.pattern_sums, count, population["inverse_values"])
    user_arrays = side_arrays(population, pool, users.pattern_sums, vectors, count > 0, store.slots)

    typical = typical_beliefs(items.item_prior.terms, pool, count, seed)
    # The engine goes on to change what it is given.
    beliefs = items.beliefs._replace(
        mean=items.beliefs.mean.copy(), reliability=items.beliefs.reliability.copy()
    )
    pool = pooled(beliefs, store.by_item().count, typical, anchored * len(items.count))
    patterns = items.pattern_sums, items.pattern_vectors, items.in_basis.copy()
    item_arrays = side_arrays(items.item_population, pool, *patterns, store.slots)
    arrays = state_arrays(user_arrays, item_arrays, *items.standardiser, items.user_prior)
    return BayesianState(training, arrays)
