"""What details say of a user or an item that has no events yet."""

import numpy as np

from foldin.models.protocol import Training
from foldin.numerics.arrays import F32, I32, Array, Arrays

_RIDGE = 1.0  # as much as one row says, since features have unit length
_CHUNK = 1 << 16  # rows that are widened to float64 at a time


def guesses(training: Training, arrays: Arrays, means: F32, user_count: I32) -> Arrays:
    """Ridge weights from details: to an item's vector and count, and to a user's mean item."""
    items, users = training.item_features.matrix, training.user_features.matrix
    active = (user_count > 0)[:, None]
    return {
        "item_guess": _regression(items, arrays["vectors"], arrays["count"][:, None]),
        "user_guess": _regression(users[: len(means)] * active, means),
    }


def _regression(features: F32, *targets: Array) -> F32:
    width, rows = features.shape[1], len(targets[0])
    gram, moments = _RIDGE * np.eye(width), np.zeros((width, sum(t.shape[1] for t in targets)))
    for first in range(0, rows if width else 0, _CHUNK):
        part = slice(first, min(first + _CHUNK, rows))
        inputs = features[part].astype(np.float64)
        gram += inputs.T @ inputs
        moments += inputs.T @ np.hstack([target[part] for target in targets])
    return np.linalg.solve(gram, moments).astype(np.float32)
