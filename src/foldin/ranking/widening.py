"""Exact lists for predictions that the search cannot make itself.

Take the best items by affinity and predict them. No later item scores above the last affinity, so
a list is final once its own last score is higher. Otherwise take more.
"""

from collections.abc import Callable

import numpy as np

from foldin.numerics.arrays import F64, I32
from foldin.ranking.search import Lists, weigh_by_chance

_WIDEN = 3
_SPARE = 10


def widened_lists(
    by_affinity: Callable[[I32, int], Lists],
    predict: Callable[[I32, I32], F64],
    levels: tuple[float, float],
    users: I32,
    n: int,
) -> Lists:
    """`by_affinity(users, m)` gives lists of m items, or of all if there are fewer."""
    final = Lists.blank(len(users), n)
    pending, known, width = np.arange(len(users)), np.zeros((len(users), 0)), n
    while len(pending):
        width = _WIDEN * width + _SPARE
        size, items, scores, ratings = by_affinity(users[pending], width)
        bound = np.where(size < width, -np.inf, scores[:, -1])
        ratings[:, : known.shape[1]] = known
        places = np.arange(items.shape[1])
        listed = places < size[:, None]
        new = listed & (places >= known.shape[1])
        ratings[new] = predict(users[pending[np.nonzero(new)[0]]], items[new])
        weigh_by_chance(scores.ravel(), ratings.ravel(), *levels)
        scores[~listed] = -1
        best = np.arange(len(pending))[:, None], np.lexsort((items, -scores))[:, :n]
        final.size[pending] = np.minimum(size, n)
        final.items[pending], final.ratings[pending] = items[best], ratings[best]
        final.scores[pending] = scores[best]
        unsure = final.scores[pending, -1] <= bound
        pending, known = pending[unsure], ratings[unsure]
    return final
