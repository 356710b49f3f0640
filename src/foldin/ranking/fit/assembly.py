"""Whole tables: from a fit, or for some of a fit's users from its item side."""

from collections.abc import Mapping

import numpy as np

from foldin.data.dataset import Dataset
from foldin.data.saved import checked
from foldin.data.store import RATING_KIND
from foldin.models.protocol import Training
from foldin.numerics.arrays import F32, I32, Array, Arrays, grown
from foldin.numerics.svd import reciprocal
from foldin.ranking.fans import POPULAR
from foldin.ranking.fit.details import guesses
from foldin.ranking.fit.order import order_tells
from foldin.ranking.fit.ordered import fit_ordered
from foldin.ranking.fit.unordered import fit_unordered, overall_trends
from foldin.ranking.network import NEIGHBOURS, TASTE, TREND, WEIGHTS
from foldin.ranking.similarity import SCANNED
from foldin.ranking.state.lowrank import (
    ITEMS,
    PARTIAL,
    REFOLD,
    USERS,
    embedding_arrays,
    folded_in,
    item_scale,
    share_arrays,
)
from foldin.ranking.state.sequences import AGAINST, CODE, ITEM, PLACE, PREVIOUS
from foldin.ranking.state.tables import Tables
from foldin.ranking.state.trends import GAIN, GROWTH, SLOW


def fit_tables(data: Dataset, training: Training, tune: bool) -> Tables:
    store = data.store
    ordered = tune and order_tells(store, training.seed)
    arrays = fit_ordered(data, training) if ordered else fit_unordered(data, training, tune)
    means = folded_in(store.pairs_by_user(), arrays["vectors"], arrays["count"], training.workers)
    arrays |= guesses(training, arrays, means, store.pairs_by_user().count)
    arrays |= {"fitted": arrays["count"] > 0, "prominent_items": _prominent(arrays["count"])}
    if training.item_features.width:
        arrays["popular"] = _busiest(arrays["count"], POPULAR)
        arrays["popular_size"] = np.array([len(arrays["popular"])], np.int64)
    tables = _with_users(data, training, arrays, means)
    tables.describe(np.flatnonzero(data.items.details.described).astype(np.int32))
    return tables


def shard_tables(
    data: Dataset, training: Training, shared: Mapping[str, Array], places: Array | None
) -> Tables:
    """`shared` has counted the events of `data` already, if it saw them at all."""
    store, items = data.store, data.store.shape[1]
    arrays = {name: array.copy() for name, array in shared.items()}
    vectors, count = grown(arrays["vectors"], items), grown(arrays["count"], items)
    if len(arrays["user_guess"]) != training.user_features.width:
        del arrays["user_guess"]
    if len(arrays["item_guess"]) != training.item_features.width:
        del arrays["item_guess"]
    means = folded_in(store.pairs_by_user(), vectors, count, training.workers)
    tables = _with_users(data, training, arrays, means)
    tables["sweep"][PARTIAL] = 1
    if tables.ordered:
        _link(tables, places)
    return tables


def migrated_tables(data: Dataset, training: Training, old: Mapping[str, Array]) -> Tables:
    """From the arrays of a shard of release 0.1.0, which cover the whole catalogue."""
    items = data.store.shape[1]
    vectors = checked(old, "vectors", np.float32, items, None)
    count = checked(old, "count", np.int32, items, within=(0, 2**31))
    squares = reciprocal(checked(old, "inverse", np.float32, 1, vectors.shape[1])[0])
    mixture = np.zeros(WEIGHTS)
    mixture[[TASTE, TREND, NEIGHBOURS]] = 1, *checked(old, "terms", np.float64, 7)[2:4]
    # That release folded an item in with the weight (n + 1)^−½. A typical item keeps its effect.
    ratio = float(np.average((count + 1) ** -0.5 / item_scale(count) ** 2, weights=count + 1e-9))
    shared = embedding_arrays(vectors * ratio**0.5, count, squares / ratio, 0.0)
    shared |= overall_trends(count)
    shared |= {"mixture": mixture, "fitted": count > 0, "prominent_items": _prominent(count)}
    shared |= {name: old[name] for name in ("near", "nearness", "assumed")}
    return shard_tables(data, training, Tables(data, training, shared).shared(), None)


def _with_users(data: Dataset, training: Training, arrays: Arrays, means: F32) -> Tables:
    arrays["sweep"][[USERS, ITEMS]] = data.store.shape
    shares = np.einsum("ij,jk->ik", means, arrays["matrices"][REFOLD], optimize=True)
    prominent = _prominent(data.store.pairs_by_user().count)
    return Tables(data, training, arrays | share_arrays(shares) | {"prominent_users": prominent})


def _link(tables: Tables, places: Array | None) -> None:
    """Put each user's events in sequence. With no `places`, they are spread over the whole log."""
    store, steps, now = tables.data.store, tables["steps"], int(tables["now"][0])
    log, slots = store.arrays, store.order(tables.training.seed)
    spread = np.ceil(np.arange(1, len(slots) + 1) * (now / max(len(slots), 1)))
    steps[slots, PLACE] = np.clip(spread if places is None else places[slots], 1, now)
    slots = slots[np.argsort(log.user[slots], kind="stable")]
    users, kinds = log.user[slots], log.kind[slots]
    against = (kinds != RATING_KIND) & ((log.weights[kinds] <= 0) | (log.value[slots] < 0))
    steps[slots, CODE] = (log.item[slots].astype(np.int64) + 1) * ITEM + against * AGAINST
    steps[slots[1:], PREVIOUS] = (slots[:-1] + 1) * (users[1:] == users[:-1])
    tables["latest"][users] = slots + 1
    gain, growth = tables["decay"][[GAIN, GROWTH], SLOW]
    added = gain * growth ** (steps[slots, PLACE] - float(now))
    tables["activity"][:, 0] = np.bincount(users, added, len(tables["activity"]))


def _prominent(count: I32) -> I32:
    """The rows that a search for similar ones scans, or none where it can scan all."""
    return _busiest(count, SCANNED if len(count) > SCANNED else 0)


def _busiest(count: I32, n: int) -> I32:
    return np.sort(np.argsort(-count, kind="stable")[:n]).astype(np.int32)
