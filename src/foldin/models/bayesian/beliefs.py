"""The arrays of one side, users or items.

A user's vector is (b_u, 1, p_u) and an item's is (1, b_i, q_i), padded with zeros, so their dot
product is the standardised prediction. The constant and the padding have no variance.
"""

from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F32, zeros
from foldin.numerics.lanes import LANES

# Which lane holds a side's constant 1. The other of the two holds its bias.
USERS, ITEMS = 1, 0
FIRST_FACTOR = 2

# Columns of `Beliefs.trust`: the root of the row's noise weight, and the share of each of its
# ratings' degrees of freedom that the row has used up.
ROOT_WEIGHT, LEVERAGE = range(2)


class Beliefs(NamedTuple):
    mean: F32
    spread: F32  # the diagonal of each covariance
    trust: F32
    covariance: F32  # rows × width × width; no rows until a fit's last sweep

    @classmethod
    def blank(cls, rows: int, width: int, side: int) -> "Beliefs":
        beliefs = cls(
            zeros((rows, width), np.float32),
            zeros((rows, width), np.float32),
            zeros((rows, 2), np.float32),
            zeros((rows if width == LANES else 0, width, width), np.float32),
        )
        beliefs.mean[:, side] = beliefs.trust[:, ROOT_WEIGHT] = 1
        return beliefs

    def with_covariances(self, rows: int) -> "Beliefs":
        return self._replace(covariance=zeros((rows, *self.covariance.shape[1:]), np.float32))


class Terms(NamedTuple):
    """What a solve needs to know, besides the ratings and the prior mean."""

    side: int
    size: int  # lanes in use
    precision: F32  # the prior's, Λ
    noise_precision: float  # τ
    steadiness: float  # ratings' worth of belief that a row is as noisy as any; inf holds it so
    identity: F32

    @property
    def free(self) -> list[int]:
        return free_lanes(self.side, self.size)


def free_lanes(side: int, size: int) -> list[int]:
    return [lane for lane in range(size) if lane != side]
