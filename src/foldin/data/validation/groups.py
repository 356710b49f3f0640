"""Sums and places within groups of rows, such as each user's ratings."""

import math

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


def mean_ratio(above: Array, below: Array) -> float:
    """The mean of above / below over the groups where it is defined; NaN if there is none."""
    defined = below > 0
    return float(np.mean(above[defined] / below[defined])) if defined.any() else math.nan
