"""The driver's half of a fit and of an update: each pass is a sweep, and items are solved here."""

import functools
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pyspark import RDD

from foldin.models.bayesian.beliefs import ITEMS, ROOT_WEIGHT, USERS, Beliefs
from foldin.models.bayesian.fit import solved
from foldin.models.bayesian.pattern import prior_features
from foldin.models.bayesian.plan import FitPlan, chosen_rank
from foldin.models.bayesian.population import population_arrays
from foldin.models.bayesian.prior import Moments, Prior
from foldin.models.bayesian.solve import solve_sums
from foldin.models.bayesian.start import starting_items
from foldin.numerics.arrays import F32, I32, Array, Arrays, Mask
from foldin.numerics.threads import even_spans
from foldin.spark import start
from foldin.spark.cluster import kept, total
from foldin.spark.fitted import ClusterSetup, ItemModel
from foldin.spark.partitions import LogSummary, Partition
from foldin.spark.ranking import on_sample
from foldin.spark.users import (
    ITEMS_AT_ONCE,
    UserSolver,
    folded,
    no_details,
    revisit_items,
    sweep_users,
    triangles,
)

_SAMPLE = 5_000  # users whose vectors reach the driver, to say what a stranger is like


def fit_items(partitions: RDD[Any], setup: ClusterSetup, log: LogSummary, count: I32) -> ItemModel:
    def trial(rank: int, kurtosis: float) -> bool:
        passes = partial(setup.model.passes_trial, rank=rank, kurtosis=kurtosis)
        return on_sample(partitions, setup, log.events, lambda _, training: passes(training))

    matrices = kept(partitions, partial(setup.matrix, log.standardiser))
    try:
        return _fit(matrices, setup, log, count, trial)
    finally:
        matrices.unpersist()


def _fit(
    matrices: RDD[Any],
    setup: ClusterSetup,
    log: LogSummary,
    count: I32,
    trial: Callable[[int, float], bool],
) -> ItemModel:
    model, rated = setup.model, np.flatnonzero(count)
    rows = log.raters + len(rated)
    began = start.together(
        matrices,
        pattern=start.pattern(count, setup.seed),
        powers=start.residual_powers(count),
        svd=start.residual_svd(count, model.rank or chosen_rank(log.ratings, rows), setup.seed),
    )
    plan = FitPlan.of(model.rank, rows, began["powers"], trial)
    (values, vectors, sums), (strengths, factors, bias) = began["pattern"], began["svd"]
    beliefs = starting_items(strengths[: plan.rank], factors[:, : plan.rank], bias, count)

    def sweep(user_prior: Prior, item_prior: Prior) -> tuple[Moments, Moments]:
        totals = users_pass(user_prior, item_prior, 0)
        return totals["moments"], _solve(beliefs, item_prior, sums, count, rated, totals["sums"])

    def users_pass(user_prior: Prior, item_prior: Prior, sample_step: int) -> dict[str, Any]:
        solver = UserSolver.of(beliefs, vectors, user_prior)
        return total(matrices, partial(sweep_users, solver, item_prior.terms, rated, sample_step))

    starting = plan.starting_prior(USERS, 0), plan.starting_prior(ITEMS, 0)
    user_prior, item_prior = plan.run(sweep, *starting, model.sweeps)
    totals = users_pass(user_prior, item_prior, log.raters // _SAMPLE + 1)
    beliefs = beliefs.with_covariances(len(count))
    _solve(beliefs, item_prior, sums, count, rated, totals["sums"])
    means, user_sums, counts = map(np.concatenate, zip(*totals["sample"], strict=True))
    users = population_arrays(user_prior, values, means, user_sums, counts, no_details(len(means)))
    items = population_arrays(item_prior, values, beliefs.mean, sums, count, no_details(len(count)))
    _set_strangers(beliefs, count == 0, items)
    parts = users, items, beliefs, count, sums, vectors, count > 0
    return ItemModel(log.standardiser, user_prior, item_prior, *parts)


def move_items(
    partitions: RDD[Any], setup: ClusterSetup, old: ItemModel, count: I32, changed: I32
) -> ItemModel:
    """The model with any new items, once the `changed` ones are solved from all their ratings."""

    def longer(array: Array) -> Array:
        return np.pad(array, [(0, len(count) - len(array))] + [(0, 0)] * (array.ndim - 1))

    beliefs = Beliefs(*map(longer, old.beliefs[:4]))  # type: ignore[arg-type]
    unrated = longer(old.count) == 0
    sums, vectors, in_basis = map(longer, (old.pattern_sums, old.pattern_vectors, old.in_basis))
    _set_strangers(beliefs, unrated, old.item_population)
    if len(changed):
        # Nothing is known of a new item yet, so it says nothing of its raters.
        beliefs.reliability[unrated, ROOT_WEIGHT] = 0
        solver = UserSolver.of(beliefs, vectors, old.user_prior)
        inverse_values = old.item_population["inverse_values"]
        work = partial(revisit_items, solver, old.item_prior.terms, inverse_values, changed)
        totals = total(partitions, partial(_on_matrix, work, setup, old.standardiser))
        beliefs.reliability[unrated, ROOT_WEIGHT] = 1
        sums[changed], outside = totals["pattern_sums"], changed[~in_basis[changed]]
        vectors[outside] = folded(sums[outside], count[outside], inverse_values)
        _solve(beliefs, old.item_prior, sums, count, changed, totals["sums"])
    patterns = {"pattern_sums": sums, "pattern_vectors": vectors, "in_basis": in_basis}
    return replace(old, beliefs=beliefs, count=count, **patterns)  # type: ignore[arg-type]


def _on_matrix(
    work: Callable[..., Any],
    setup: ClusterSetup,
    standardiser: tuple[float, float],
    part: Partition,
) -> Any:
    return work(setup.matrix(standardiser, part))


def _set_strangers(beliefs: Beliefs, rows: Mask, population: Arrays) -> None:
    beliefs.mean[rows], beliefs.reliability[rows, ROOT_WEIGHT] = population["stranger"], 1
    beliefs.covariance[rows] = population["stranger_covariance"]
    beliefs.variances[rows] = population["stranger_covariance"].diagonal()


def _solve(
    items: Beliefs, prior: Prior, pattern_sums: F32, count: I32, rows: Array, sums: F32
) -> Moments:
    """`sums` lies beside `rows`."""
    layout, terms = triangles(items.mean.shape[1])[1], prior.terms
    arrays = [array for array in items[:4] if len(array)]

    def solve_some(first: int, last: int) -> Moments:
        some, places = rows[first:last], np.arange(last - first, dtype=np.int32)
        beliefs = Beliefs(*(array[some] if len(array) else array for array in items[:4]))  # type: ignore[arg-type]
        whole = sums[first:last].take(layout, 1)
        features = prior_features(pattern_sums[some], count[some], no_details(len(some)))

        def solver(pulls: F32, *rest: Any) -> None:
            solve_sums(whole, places, pulls, terms, beliefs, *rest)

        moments = solved(features, prior, beliefs, places, solver)
        for array, part in zip(arrays, beliefs[:4], strict=False):
            array[some] = part
        return moments

    pieces = even_spans(len(rows), ITEMS_AT_ONCE)
    return functools.reduce(operator.add, (solve_some(*piece) for piece in pieces))
