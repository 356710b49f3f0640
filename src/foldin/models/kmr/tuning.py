"""Choosing the kernel and the shrinkage on held-out ratings."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foldin.models.holdout import Holdout
from foldin.models.kmr.estimates import Estimates
from foldin.numerics.arrays import F64

# With fewer held ratings than this a choice would be chance, so the first of each is taken.
_FEWEST_HELD = 100
# The grids span what MovieLens and sparse sets need. The last shrinkage leaves the biases alone.
_GAMMAS = (10.0, 3.0, 6.0, 15.0, 20.0, 28.0)
_MIXES = (0.0, 0.05, 0.1, 0.2, 0.4)
_SHRINKAGES = (4.0, 0.0, 0.25, 0.5, 1.0, 2.0, 8.0, 16.0, 32.0, 100.0, 300.0, 1000.0, 1e6)

_Loss = tuple[float, float]


class KernelSettings(NamedTuple):
    gamma: float
    mix: float
    shrinkage: float
    noise: float  # in deviations of the ratings


def shrunk(found: Estimates, shrinkage: float) -> F64:
    if not shrinkage:
        return found.residual
    return found.residual * found.support / (found.support + shrinkage)


def choose(
    held: Holdout,
    residuals: F64,
    estimates: Callable[[float, float, bool], Estimates],
    gamma: float | None,
    mix: float | None,
    shrinkage: float | None,
) -> KernelSettings:
    """Fill in the settings that are None, one after another.

    `estimates(gamma, mix, final)` predicts `residuals`, and may take a short cut unless `final`.
    """
    tried = None if len(residuals) >= _FEWEST_HELD else 1
    shrinkages = _SHRINKAGES[:tried] if shrinkage is None else (shrinkage,)

    def best_shrinkage(found: Estimates) -> tuple[_Loss, float]:
        losses = {each: _loss(residuals, shrunk(found, each)) for each in shrinkages}
        return min(losses.values()), min(losses, key=losses.__getitem__)

    def loss(gamma: float, mix: float) -> _Loss:
        return best_shrinkage(estimates(gamma, mix, False))[0]

    free = gamma is None
    if gamma is None:
        gamma = min(_GAMMAS[:tried], key=lambda each: loss(each, mix or 0.0))
    if mix is None:
        # Where γ may grow, descriptions add to the kernel and take nothing from the ratings' part.
        pairs = [(gamma / (1 - each) if free else gamma, each) for each in _MIXES[:tried]]
        gamma, mix = min(pairs, key=lambda pair: loss(*pair))
    found = estimates(gamma, mix, True)
    shrinkage = best_shrinkage(found)[1]
    return KernelSettings(gamma, mix, shrinkage, held.noise(residuals - shrunk(found, shrinkage)))


def _loss(residuals: F64, predicted: F64) -> _Loss:
    """First, no more squared error than the biases alone leave. Then the least MAE + RMSE."""
    errors, count = residuals - predicted, max(len(residuals), 1)
    harm = max(float(errors @ errors - residuals @ residuals), 0.0)
    return harm, float(np.abs(errors).sum() / count + np.sqrt(errors @ errors / count))
