"""How far predicted ratings are from real ones."""

import numpy as np

from foldin.numerics.arrays import Array


def mae(actual: Array, predicted: Array) -> float:
    """The mean absolute error."""
    return float(np.mean(np.abs(actual - predicted)))


def rmse(actual: Array, predicted: Array) -> float:
    """The root of the mean squared error."""
    return float(np.sqrt(np.mean(np.square(actual - predicted))))
