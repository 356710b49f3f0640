"""How alike two items, or two users, are: by vectors, shared raters, agreement and details."""

from collections.abc import Callable

import numpy as np

from foldin.numerics.arrays import F32, I32, Mask
from foldin.numerics.sparse import Rows
from foldin.ranking.neighbours import overlaps

_TRUST = 3  # after this many ratings, a vector counts half
_DETAILS = 0.2  # their share of the score for a row with many ratings


def most_similar(
    row: int,
    n: int,
    eligible: Mask,
    vectors: F32,
    count: I32,
    features: F32,
    rows: Rows,
    other_side: Rows,
    agreements: Callable[[int, int], F32],
) -> tuple[list[int], list[float]]:
    """The eligible rows most like `row`, with scores of at most 1. Ties go to the more rated."""
    size = len(eligible)
    vectors, count, features = vectors[:size], count[:size], features[:size]
    trust = count.astype(np.float32) / (count + _TRUST).astype(np.float32)
    scores = np.zeros(size, np.float32)
    if count[row]:
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        cosines = _dots(vectors, row) / np.maximum(lengths * lengths[row], np.float32(1e-30))
        scores = (cosines * trust + overlaps(rows, other_side, row)[:size]) / 2
    if rows.count[row]:
        # Opposition takes a score towards 0, and agreement takes it towards 1.
        agreement = agreements(row, size)
        scores += agreement * scores.clip(min=0) * np.where(agreement > 0, 1 - scores, 1)
    if features[row].any():
        by_ratings = trust[row] * (1 - _DETAILS)
        scores = by_ratings * scores + (1 - by_ratings) * _dots(features, row)
    found = np.flatnonzero(eligible)
    found = found[found != row]
    if 0 < n < len(found):
        found = found[scores[found] >= np.partition(scores[found], -n)[-n]]
    found = found[np.lexsort((-count[found], -scores[found]))[:n]]
    return found.tolist(), scores[found].clip(-1, 1).tolist()


def _dots(table: F32, row: int) -> F32:
    # Not BLAS, whose sums depend on its thread count.
    return np.einsum("ij,j->i", table, table[row])  # type: ignore[no-any-return]
