"""Which rows are held out, on arrays. Users and items are numbers from zero."""

import numpy as np

from foldin.data.groups import pair_keys
from foldin.numerics.arrays import F64, I64, Array, Mask


def user_folds(users: Array, items: Array, folds: int = 5, seed: int = 0) -> I64:
    """Each row's fold. A user's items are dealt out evenly, from a random first fold.

    The rows of one pair share a fold. The result depends on the order of the numbers in `users`
    and `items`, not on that of the rows.
    """
    _, first, pair = np.unique(pair_keys(users, items), return_index=True, return_inverse=True)
    rng = np.random.default_rng(seed)
    counts = np.bincount(users[first])
    dealt = [rng.permutation(n) + rng.integers(folds) for n in counts[counts > 0].tolist()]
    fold: I64 = np.concatenate([np.zeros(0, np.int64), *dealt])[pair] % folds
    return fold


def held_out(ratings: int, share: float, seed: int = 0) -> Mask:
    """A random `share` of the ratings, whoever gave them."""
    return np.random.default_rng(seed).permutation(ratings) < round(share * ratings)


def time_order(times: F64, seed: int | None = None) -> I64:
    """Rows from the earliest on, and then those with no time, in the order given.

    A `seed` shuffles ties: exports are often sorted by id, which would give the next item away.
    """
    if seed is None:
        return np.argsort(times, kind="stable")
    shuffled = np.random.default_rng(seed).permutation(len(times))
    order = shuffled[np.argsort(times[shuffled], kind="stable")]
    order[np.count_nonzero(~np.isnan(times)) :].sort()
    return order


def latest(times: F64, share: float) -> Mask:
    """About the last `share` of the ratings. Those of one moment all fall on the same side."""
    first = float(np.sort(times)[-max(round(share * len(times)), 1)])
    return times >= first if first > float(times.min()) else times > first
