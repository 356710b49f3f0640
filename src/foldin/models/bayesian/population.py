"""What a side's fitted rows say about rows to come, and about rows with few ratings."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foldin.data.saved import checked
from foldin.models.bayesian.beliefs import FEW, ITEMS, ROOT_WEIGHT, USERS, Beliefs, Terms
from foldin.models.bayesian.pattern import DETAILS, LEVEL, PATTERN_RANK, prior_features
from foldin.models.bayesian.prior import Prior
from foldin.models.bayesian.solve import SolveScratch, solve_rows
from foldin.models.protocol import addressed
from foldin.numerics.arrays import F32, I32, Array, Arrays, zeros
from foldin.numerics.sparse import Rows
from foldin.numerics.svd import reciprocal, widened

# A stranger is an average of the rows, weighted by their counts to this power. Unknown users are
# most like the quiet ones; a new item that gets asked about is more like the busier ones.
_STRANGER_POWER = {USERS: -0.5, ITEMS: 0.4}
_DESCRIBED_POWER = 0.7  # the same for details, whose effect shows best in busy rows
_DETAILS_RIDGE = 5.0  # rows' worth of evidence that a detail says nothing
# W was fitted to the known rows, so new ones lie further from their prior means. Their variance is
# larger by this much for each feature a row, and by half at most.
_OVERFIT, _MOST_OVERFIT = 3.0, 0.5
_SAMPLE = 50_000  # rows enough to say what a stranger is like
_IMAGINED_ROWS = 16  # enough that their mean covariance is within a few per cent

POPULATION_ARRAYS = (
    "weights", "precision", "newcomer_share", "stranger", "by_details", "least_level",
    "inverse_values",
)  # fmt: skip


class Population(NamedTuple):
    pull: F32  # W Λ
    stranger: F32  # the mean of a row with no ratings and no details
    by_details: F32  # what details add to `stranger`, with a last row for having any
    inverse_values: F32  # 1 / the pattern's singular values, or 0
    # For rows that came after the fit: the level that they are given until they have earned more,
    # the share of the prior's precision that they get, and that precision.
    least_level: float
    newcomer_share: float
    newcomer_precision: F32

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], width: int, details: int) -> Population:
        """From `population_arrays`."""
        weights = checked(arrays, "weights", np.float32, DETAILS + details, width)
        precision = checked(arrays, "precision", np.float32, width, width)
        share = float(checked(arrays, "newcomer_share", np.float32, 1)[0])
        return cls(
            widened(np.einsum("fa,ab->fb", weights, precision)),
            checked(arrays, "stranger", np.float32, width),
            checked(arrays, "by_details", np.float32, details + 1, width),
            checked(arrays, "inverse_values", np.float32, PATTERN_RANK),
            float(checked(arrays, "least_level", np.float32, 1)[0]),
            share,
            widened(precision * np.float32(share)),
        )


def population_arrays(
    prior: Prior, singular_values: F32, means: F32, sums: F32, count: I32, details: F32
) -> Arrays:
    """The rows may be a sample."""
    rated, used = np.flatnonzero(count), np.count_nonzero(prior.weights.any(axis=1))
    widening = 1 + min(_OVERFIT * used / max(len(rated), 1), _MOST_OVERFIT)
    rated = rated[:: len(rated) // _SAMPLE + 1]
    means, count, details = means[rated], count[rated], details[rated]
    features = prior_features(sums[rated], count, details)
    expected, likeness = prior.means(features), count ** _STRANGER_POWER[prior.side]
    stranger = np.average(expected, 0, likeness).astype(np.float32)
    stranger[prior.side] = 1
    gaps = expected - stranger
    scatter = gaps.T @ gaps / len(rated)
    by_details = np.zeros((details.shape[1] + 1, len(stranger)))
    if (described := details.any(axis=1)).any():
        given = details[described], (means - stranger)[described], count[described]
        by_details = _details_regression(*given)
    return {
        "weights": prior.weights,
        "precision": prior.precision,
        "newcomer_share": np.array([1 / widening], np.float32),
        "stranger": stranger,
        "stranger_covariance": (prior.covariance + scatter).astype(np.float32),
        "by_details": by_details.astype(np.float32),
        "least_level": np.array([np.average(features[:, LEVEL], 0, likeness)], np.float32),
        "inverse_values": reciprocal(singular_values),
    }


def typical_beliefs(terms: Terms, partner: Beliefs, partner_count: I32, seed: int) -> Beliefs:
    """Row n has the mean covariance of imagined rows with n ratings, for each n below FEW."""
    width, rng = partner.mean.shape[1], np.random.default_rng(seed)
    typical = Beliefs.blank(FEW, width, terms.side).with_covariances(FEW)
    # With no partners, as in a shard whose users have all gone, the imagined rows stay unrated.
    ratings_held = int(partner_count.sum())
    drawn = rng.integers(max(ratings_held, 1), size=FEW * _IMAGINED_ROWS)
    others = np.searchsorted(partner_count.cumsum(), drawn, "right")
    chosen, scratch = np.arange(_IMAGINED_ROWS, dtype=np.int32), SolveScratch.of(width)
    pulls, report = zeros((len(chosen), width), np.float32), np.empty((len(chosen), 3))
    ratings = others.astype(np.int32), np.zeros(len(others), np.float32)
    imagined = Beliefs.blank(len(chosen), width, terms.side)
    given = addressed(partner), pulls, addressed(terms), addressed(imagined), addressed(scratch)
    for count in range(1, FEW):
        rows = Rows.packed(np.full(len(chosen), min(count, ratings_held), np.int32), *ratings)
        imagined.reliability[:, ROOT_WEIGHT] = 1
        solve_rows(rows, chosen, *given, report, typical.covariance[count])
        typical.variances[count] = imagined.variances.mean(axis=0)
    typical.covariance[:] /= len(chosen)
    return typical


def _details_regression(details: F32, shifts: F32, count: I32) -> Array:
    """With no ratings there is no pattern to lean on, so details get a regression of their own."""
    inputs = np.column_stack([details, np.ones(len(details))])
    weights = count**_DESCRIBED_POWER
    weighted = inputs.T * (weights / weights.mean())
    ridge = _DETAILS_RIDGE * np.eye(inputs.shape[1])
    return np.linalg.solve(weighted @ inputs + ridge, weighted @ shifts)
