"""How much it says that a user's items are alike."""

import numpy as np

from foldin.numerics.arrays import Arrays
from foldin.numerics.sparse import Rows
from foldin.ranking.profile import TYPICAL_COSINE

_SAMPLE = 2_000  # users, for a mean that is right to about 0.01


def fan_weight(by_user: Rows, embedding: Arrays) -> float:
    """1 where few users are fans. Where most are, the fit has learned what fans want."""
    users = np.flatnonzero(by_user.count > 1)
    users = users[:: len(users) // _SAMPLE + 1]
    first = by_user.start[users]
    left, right = by_user.other[first], by_user.other[first + by_user.count[users] // 2]
    vectors, lengths = embedding["vectors"], embedding["lengths"]
    cosines = np.einsum("ij,ij->i", vectors[left], vectors[right]) / (
        lengths[left] * lengths[right] + 1e-30
    )
    return float(TYPICAL_COSINE / max(cosines.sum() / max(len(users), 1), TYPICAL_COSINE)) ** 4
