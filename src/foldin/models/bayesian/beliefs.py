"""The Gaussian beliefs of one side, users or items.

A user's vector is (b_u, 1, p_u) and an item's is (1, b_i, q_i), padded with zeros, so their dot
product is the standardised prediction. The constant and the padding have no variance.
"""

from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F32, I32, zeros
from foldin.numerics.lanes import LANES

# Which lane holds a side's constant 1. The other of the two holds its bias.
USERS, ITEMS = 1, 0
FIRST_FACTOR = 2

# Columns of `Beliefs.reliability`: the root of the row's noise weight, and the share of each of
# its ratings' degrees of freedom that the row has used up.
ROOT_WEIGHT, LEVERAGE = range(2)

FEW = 16
"""After a fit, a row with fewer ratings has no covariance of its own: it is quick to solve afresh,
and a covariance takes as much room as the rest of twenty rows."""


class Beliefs(NamedTuple):
    """During a fit each row has its own covariance. Afterwards they lie in a pool, by `place`.

    The pool starts with `fixed` places that no solve or step changes. Place n < FEW is typical of
    the rows with n ratings, which share it.
    """

    mean: F32
    reliability: F32
    variances: F32  # the diagonal of each covariance
    covariance: F32  # a fit keeps none for wide vectors, whose solves read only `variances`
    place: I32 = np.zeros(0, np.int32)
    fixed: int = 0

    @classmethod
    def blank(cls, rows: int, width: int, side: int) -> Beliefs:
        beliefs = cls(
            zeros((rows, width), np.float32),
            zeros((rows, 2), np.float32),
            zeros((rows, width), np.float32),
            zeros((rows if width == LANES else 0, width, width), np.float32),
        )
        beliefs.mean[:, side] = beliefs.reliability[:, ROOT_WEIGHT] = 1
        return beliefs

    def with_covariances(self, rows: int) -> Beliefs:
        return self._replace(covariance=zeros((rows, *self.covariance.shape[1:]), np.float32))


class Terms(NamedTuple):
    """What a solve needs to know, besides the ratings and the prior mean."""

    side: int
    size: int  # lanes in use
    precision: F32  # the prior's, Λ
    noise_precision: float  # τ
    weight_prior: float  # ratings' worth of belief that a row is as noisy as any; inf holds it so
    identity: F32


def free_lanes(side: int, size: int) -> list[int]:
    return [lane for lane in range(size) if lane != side]
