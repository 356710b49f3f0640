"""One side of a fitted model: all that a later rating needs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from foldin.data.saved import checked
from foldin.models.bayesian.beliefs import ITEMS, ROOT_WEIGHT, USERS, Beliefs, Terms
from foldin.models.bayesian.pattern import DETAILS, LEVEL, PATTERN_RANK, prior_features
from foldin.models.bayesian.prior import Prior
from foldin.numerics.arrays import F32, I32, I64, Array, Arrays, Mask, grown, zeros
from foldin.numerics.lanes import padded
from foldin.numerics.svd import reciprocal, widened

# Places in `Live.turn`, the slow sweep: its last row, its credit, and the rows it goes round.
NEXT, CREDIT, ROWS = range(3)

_ROW_FIELDS = "seen", "level", "pattern_sum", "pattern_vector", "in_basis"
# A stranger is an average of the rows, weighted by their counts to this power. Unknown users are
# most like the quiet ones; a new item that gets asked about is more like the busier ones.
_STRANGER_POWER = {USERS: -0.5, ITEMS: 0.4}
_DESCRIBED_POWER = 0.7  # the same for details, whose effect shows best in busy rows
_NEWCOMER_RIDGE = 5.0
_SAMPLE = 50_000  # rows enough to say what a stranger is like


class Shared(NamedTuple):
    """What all rows of a side have in common."""

    weights: F32  # W
    pull: F32  # W Λ
    covariance: F32  # Λ⁻¹
    stranger: F32  # the mean of a row with no ratings and no details
    stranger_covariance: F32
    by_details: F32  # what details add to `stranger`, with a last row for having any
    least_level: F32  # one number: the level that a new row is given until it has earned more
    inverse_values: F32  # 1 / the pattern's singular values, or 0
    partial: Mask  # one flag: the store lacks some ratings of the fitted rows, as in a shard


class Live(NamedTuple):
    beliefs: Beliefs
    seen: I32  # ratings learned
    level: F32
    pattern_sum: F32
    pattern_vector: F32  # what the row adds to its partners' pattern sums
    in_basis: Mask  # whether that comes from the fit's SVD, or is folded in
    stale: Mask  # scratch: rows to solve again before a batch ends
    turn: I64
    details: F32
    shared: Shared
    terms: Terms


def shared_of(
    prior: Prior, singular_values: F32, means: F32, sums: F32, count: I32, details: F32
) -> Arrays:
    """What a fitted side's rows say about rows to come. The rows may be a sample."""
    rows, rated = len(count), np.flatnonzero(count)
    # W was fitted to these very rows, so new ones will lie further from their prior means.
    surprise = 1 + min(3 * np.count_nonzero(prior.weights.any(axis=1)) / max(len(rated), 1), 0.5)
    rated = rated[:: len(rated) // _SAMPLE + 1]
    means, count, details = means[rated], count[rated], details[rated]
    width = len(prior.precision)
    stranger, spread = prior.means(np.zeros((1, len(prior.weights)), np.float32))[0], 0
    by_details, level = np.zeros((details.shape[1] + 1, width)), 0.0
    if len(rated):
        features = prior_features(sums[rated], count, details)
        expected = prior.means(features)
        likeness = count ** _STRANGER_POWER[prior.side]
        stranger = np.average(expected, 0, likeness).astype(np.float32)
        stranger[prior.side], level = 1, float(np.average(features[:, LEVEL], 0, likeness))
        spread = (expected - stranger).T @ (expected - stranger) / len(rated)
        if (described := details.any(axis=1)).any():
            given = details[described], (means - stranger)[described], count[described]
            by_details = _details_regression(*given)
    return {
        "weights": prior.weights,
        "precision": prior.precision / np.float32(surprise),
        "stranger": stranger,
        "stranger_covariance": (prior.covariance + spread).astype(np.float32),
        "by_details": by_details.astype(np.float32),
        "least_level": np.array([level], np.float32),
        "inverse_values": reciprocal(singular_values),
        "partial": np.zeros(1, np.bool_),
        "turn": np.array([0, 0, rows], np.int64),
    }


def _details_regression(details: F32, shifts: F32, count: I32) -> Array:
    """With no ratings there is no pattern to lean on, so details get a regression of their own."""
    inputs = np.column_stack([details, np.ones(len(details))])
    weights = count**_DESCRIBED_POWER
    weighted = inputs.T * (weights / weights.mean())
    ridge = _NEWCOMER_RIDGE * np.eye(inputs.shape[1])
    return np.linalg.solve(weighted @ inputs + ridge, weighted @ shifts)


def blank_rows(rows: int, stranger: F32, side: int) -> Arrays:
    """The arrays that `row_arrays` gives, for rows with no ratings."""
    beliefs = Beliefs.blank(rows, len(stranger), side).with_covariances(rows)
    beliefs.mean[:] = stranger
    return {
        **beliefs._asdict(),
        "seen": np.zeros(rows, np.int32),
        "level": np.zeros(rows, np.float32),
        "pattern_sum": zeros((rows, PATTERN_RANK), np.float32),
        "pattern_vector": zeros((rows, PATTERN_RANK), np.float32),
        "in_basis": np.zeros(rows, np.bool_),
    }


def row_arrays(live: Live, rows: int) -> Arrays:
    whole = {**live.beliefs._asdict(), **{name: getattr(live, name) for name in _ROW_FIELDS}}
    return {name: array[:rows] for name, array in whole.items()}


def shared_arrays(live: Live) -> Arrays:
    arrays = {**live.shared._asdict(), "precision": live.terms.precision, "turn": live.turn}
    del arrays["pull"], arrays["covariance"]  # these follow from the others
    return arrays


def live_side(
    arrays: Mapping[str, Array], side: int, size: int, noise_precision: float, details: F32
) -> Live:
    """From `shared_of` and `row_arrays`."""
    _check(arrays, padded(size), details.shape[1])
    prior = Prior(side, size, arrays["weights"], arrays["precision"])
    shared = Shared(
        widened(prior.weights),
        widened(np.einsum("fa,ab->fb", prior.weights, prior.precision)),
        widened(prior.covariance),
        *(arrays[name] for name in Shared._fields[3:]),
    )
    return with_rows(shared, prior.terms(noise_precision, weigh_noise=True), arrays, details)


def _check(arrays: Mapping[str, Array], width: int, details: int) -> None:
    rows = len(checked(arrays, "seen", np.int32, None, within=(0, 2**31)))
    for names, shape in (
        (("mean", "spread"), (rows, width)),
        (("trust",), (rows, 2)),
        (("covariance",), (None, width, width)),
        (("level",), (rows,)),
        (("pattern_sum", "pattern_vector"), (rows, PATTERN_RANK)),
        (("weights",), (DETAILS + details, width)),
        (("precision", "stranger_covariance"), (width, width)),
        (("stranger",), (width,)),
        (("by_details",), (details + 1, width)),
        (("least_level",), (1,)),
        (("inverse_values",), (PATTERN_RANK,)),
    ):
        for name in names:
            checked(arrays, name, np.float32, *shape)
    checked(arrays, "in_basis", np.bool_, rows)
    checked(arrays, "partial", np.bool_, 1)
    if not 0 <= checked(arrays, "turn", np.int64, 3)[ROWS] <= rows:
        raise ValueError("the slow sweep goes past the last row")


def with_rows(shared: Shared, terms: Terms, rows: Mapping[str, Array], details: F32) -> Live:
    return Live(
        beliefs=Beliefs(*(rows[name] for name in Beliefs._fields)),
        **{name: rows[name] for name in _ROW_FIELDS},
        stale=np.zeros(len(rows["seen"]), np.bool_),
        turn=rows.get("turn", np.zeros(3, np.int64)),
        details=details,
        shared=shared,
        terms=terms,
    )


def grown_side(live: Live, rows: int, details: F32) -> Live:
    mean, spread, trust, covariance = live.beliefs
    untried = np.zeros(2, np.float32)
    untried[ROOT_WEIGHT] = 1
    beliefs = Beliefs(
        grown(mean, rows, live.shared.stranger),
        grown(spread, rows),
        grown(trust, rows, untried),
        grown(covariance, rows),
    )
    larger: dict[str, Any] = {
        name: grown(getattr(live, name), rows) for name in (*_ROW_FIELDS, "stale")
    }
    return live._replace(beliefs=beliefs, details=details, **larger)
