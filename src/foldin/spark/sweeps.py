"""The driver's half of a fit and of an update: each pass is a sweep, and items are solved here."""

import functools
import operator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pyspark import RDD

from foldin.data.ids import Id
from foldin.models.bayesian import fit
from foldin.models.bayesian.beliefs import FIRST_FACTOR, ITEMS, ROOT_WEIGHT, USERS, Beliefs, Terms
from foldin.models.bayesian.live import blank_rows, shared_of
from foldin.models.bayesian.model import side_arrays
from foldin.models.bayesian.pattern import DETAILS, level_of, prior_features
from foldin.models.bayesian.prior import STARTING_NOISE_PRECISION, Moments, Prior
from foldin.models.bayesian.solve import solve_sums
from foldin.numerics.arrays import F32, I32, Arrays, prefixed, under
from foldin.numerics.threads import even_spans
from foldin.spark import start
from foldin.spark.blocks import Block
from foldin.spark.cluster import kept, total
from foldin.spark.fitted import Facts, Fitted, matrix_of
from foldin.spark.matrix import no_ratings
from foldin.spark.users import (
    ITEMS_AT_ONCE,
    Given,
    folded,
    no_details,
    revisit_items,
    sweep_users,
    triangles,
)

_SAMPLE = 5_000  # users whose vectors reach the driver, to say what a stranger is like


def fit_items(
    blocks: RDD[Any], catalogue: list[Id], count: I32, facts: Facts, sweeps: int | None, learn: bool
) -> tuple[Facts, Arrays]:
    """`learn` says whether the ratings can tell the priors from the noise."""
    matrices = kept(blocks, partial(matrix_of, catalogue, facts))
    try:
        return _sweep(matrices, count, facts, fit.Schedule(sweeps), learn)
    finally:
        matrices.unpersist()


def _sweep(
    matrices: RDD[Any], count: I32, facts: Facts, schedule: fit.Schedule, learn: bool
) -> tuple[Facts, Arrays]:
    began = start.together(
        matrices,
        pattern=start.pattern(count, facts.seed),
        beliefs=start.first_beliefs(count, facts.size - FIRST_FACTOR, facts.seed),
    )
    values, vectors, sums = began["pattern"]
    items = fit.SideFit.starting(ITEMS, facts.size, no_ratings(count), sums, no_details(len(sums)))
    items.beliefs, prior = began["beliefs"], Prior.starting(USERS, facts.size, DETAILS)
    while True:
        last, noise = schedule.is_last, (schedule.noise_precision, schedule.weigh_noise)
        given = Given.of(items.beliefs, vectors, prior, prior.terms(*noise))
        terms, step = items.prior.terms(*noise), last * (facts.users // _SAMPLE + 1)
        totals = total(matrices, partial(sweep_users, given, terms, step))
        if last:
            items.beliefs = items.beliefs.with_covariances(len(count))
        moments = _solve_items(items, np.arange(len(count)), totals.pop("sums"), terms)
        if last:
            break
        if learn:
            prior, items.prior = prior.updated(totals["moments"]), items.prior.updated(moments)
        schedule.finish_sweep(moments.noise_precision if learn else STARTING_NOISE_PRECISION)
    means, sums, counts = map(np.concatenate, zip(*totals["sample"], strict=True))
    users = shared_of(prior, values, means, sums, counts, no_details(len(means)))
    arrays = {
        **prefixed("users", users),
        **prefixed("items", side_arrays(items, vectors, values)),
        **prefixed("precision", {"users": prior.precision, "items": items.prior.precision}),
    }
    return replace(facts, noise_precision=noise[0], weigh_noise=noise[1]), arrays


def move_items(
    blocks: RDD[Any], fitted: Fitted, catalogue: list[Id], count: I32, changed: I32
) -> Arrays:
    """The arrays once the `changed` items, new ones among them, are solved from all ratings."""
    known, items, facts = len(fitted.catalogue), under("items", fitted.arrays), fitted.facts
    for name, blank in blank_rows(len(catalogue) - known, items["stranger"], ITEMS).items():
        items[name] = np.concatenate([items[name], blank])
    moved = replace(fitted, arrays=fitted.arrays | prefixed("items", items))
    # Nothing is known of a new item yet, so it says nothing of its raters.
    items["trust"][known:, ROOT_WEIGHT] = 0
    prior, inverse_values = moved.prior(ITEMS), items["inverse_values"]
    terms = prior.terms(facts.noise_precision, facts.weigh_noise)
    work = partial(revisit_items, moved.given(), terms, inverse_values, changed)
    totals = total(blocks, partial(_on_block, work, catalogue, facts))
    items["trust"][known:, ROOT_WEIGHT] = 1

    sums, outside = items["pattern_sum"], changed[~items["in_basis"][changed]]
    sums[changed], items["seen"][:], items["level"][:] = (
        totals["pattern_sums"],
        count,
        level_of(count),
    )
    items["pattern_vector"][outside] = folded(sums[outside], count[outside], inverse_values)
    side = fit.SideFit(no_ratings(count), sums, no_details(len(sums)), moved.item_beliefs(), prior)
    _solve_items(side, changed, totals["sums"], terms)
    return moved.arrays


def _on_block(work: Any, catalogue: list[Id], facts: Facts, block: Block) -> Any:
    return work(matrix_of(catalogue, facts, block))


def _solve_items(items: fit.SideFit, rows: np.ndarray, sums: F32, terms: Terms) -> Moments:
    """`sums` lies beside `rows`."""
    layout = triangles(items.beliefs.mean.shape[1])[1]

    def solve_some(first: int, last: int) -> Moments:
        some, places = rows[first:last], np.arange(last - first, dtype=np.int32)
        beliefs = Beliefs(*(array[some] if len(array) else array for array in items.beliefs))
        count, whole = items.rows.count[some], sums[first:last].take(layout, 1)
        features = prior_features(items.pattern_sums[some], count, items.details[some])

        def solver(pulls: F32, *rest: Any) -> None:
            solve_sums(whole, places, pulls, terms, beliefs, *rest)

        moments = fit.solved(features, items.prior, beliefs, places, solver)
        for array, solved in zip(items.beliefs, beliefs, strict=True):
            if len(array):
                array[some] = solved
        return moments

    pieces = even_spans(len(rows), ITEMS_AT_ONCE)
    return functools.reduce(operator.add, (solve_some(*piece) for piece in pieces))
