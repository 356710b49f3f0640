"""Which ratings are held out. Every function expects each (user, item) pair only once."""

import numpy as np

from foldin.numerics.arrays import F64, I64, Array, Mask


def user_folds(users: Array, items: Array, folds: int = 5, seed: int = 0) -> I64:
    """Each rating's fold. A user's ratings are dealt out evenly, from a random first fold.

    The result depends on the order of the numbers in `users` and `items`, not on that of the rows.
    """
    order = np.argsort(pair_keys(users, items))
    rng = np.random.default_rng(seed)
    counts = np.bincount(users)
    dealt = [rng.permutation(n) + rng.integers(folds) for n in counts[counts > 0].tolist()]
    fold = np.zeros(len(order), np.int64)
    if dealt:
        fold[order] = np.concatenate(dealt) % folds
    return fold


def held_out(ratings: int, share: float, seed: int = 0) -> Mask:
    """A random `share` of the ratings, whoever gave them."""
    return np.random.default_rng(seed).permutation(ratings) < round(share * ratings)


def time_order(times: F64) -> I64:
    """Rows from the earliest on. Ties keep their order, and rows with no time come last."""
    return np.argsort(times, kind="stable")


def latest(times: F64, share: float) -> Mask:
    """About the last `share` of the ratings. Those of one moment all fall on the same side."""
    first = float(np.sort(times)[-max(round(share * len(times)), 1)])
    return times >= first if first > float(times.min()) else times > first


def pair_keys(users: Array, items: Array) -> I64:
    """One number for each pair, which sorts by user and then by item."""
    keys: I64 = users.astype(np.int64) << 32 | items
    return keys
