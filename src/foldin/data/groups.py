"""Sums and places within groups of rows, such as each user's ratings."""

import numpy as np

from foldin.numerics.arrays import F64, I64, Array


def places(groups: Array) -> I64:
    """For each row, how many earlier rows belong to its group."""
    order = np.argsort(groups, kind="stable")
    counts = np.bincount(groups)
    place = np.empty(len(groups), np.int64)
    place[order] = np.arange(len(groups)) - np.repeat(np.cumsum(counts) - counts, counts)
    return place


def group_means(groups: Array, values: F64, size: int) -> F64:
    """The mean of each of `size` groups. An empty group gets the mean of all the values."""
    counts = np.bincount(groups, minlength=size)
    means = np.full(size, values.mean())
    np.divide(np.bincount(groups, values, size), counts, out=means, where=counts > 0)
    return means


def pair_keys(users: Array, items: Array) -> I64:
    """One number for each pair, which sorts by user and then by item."""
    keys: I64 = users.astype(np.int64) << 32 | items
    return keys
