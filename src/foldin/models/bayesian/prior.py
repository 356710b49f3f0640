"""A side's prior, N(Wᵀf, Λ⁻¹), and how it is estimated from the beliefs, so nothing is tuned."""

import math
from dataclasses import dataclass, fields

import numpy as np

from foldin.models.bayesian.beliefs import FIRST_FACTOR, Terms, free_lanes
from foldin.models.bayesian.solve import FREEDOM, SPARE, SQUARES
from foldin.numerics.arrays import F32, F64
from foldin.numerics.lanes import padded
from foldin.numerics.svd import widened

STARTING_NOISE_PRECISION = 1 / 0.6
STARTING_PRECISION = 8.0
STEADINESS = 100.0

_RIDGE = 1.0
_VARIANCE_FLOOR = 0.05
_EVENING = 0.08
_MOST_NOISE_PRECISION = 100.0


@dataclass(frozen=True)
class Moments:
    """Sums over solved rows, which can be added across threads and partitions."""

    rows: float
    weighted: F64  # Σ evidence · f [f, d]ᵀ, with d a row's distance from its prior mean
    crossed: F64  # Σ f dᵀ
    scatter: F64  # Σ (d dᵀ + covariance)
    gram: F64  # Σ f fᵀ
    spare: float  # degrees of freedom that the ratings keep
    squares: float  # their weighted squared error

    @classmethod
    def of(
        cls, features: F32, distances: F32, report: F64, covariance_sum: F32, lanes: int
    ) -> "Moments":
        """`report` and `covariance_sum` come from a solve, which had `lanes` free lanes."""
        evidence = (report[:, FREEDOM, None] / lanes).astype(np.float32)
        both = np.hstack([features, distances])
        plain, width = (both.T @ both).astype(np.float64), features.shape[1]
        both *= np.sqrt(evidence)
        return cls(
            len(features),
            (both.T @ both)[:width].astype(np.float64),
            plain[:width, width:],
            plain[width:, width:] + covariance_sum,
            plain[:width, :width],
            float(report[:, SPARE].sum()),
            float(report[:, SQUARES].sum()),
        )

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def noise_precision(self) -> float:
        return min((self.spare + 10) / (self.squares + 6), _MOST_NOISE_PRECISION)


@dataclass(frozen=True)
class Prior:
    side: int
    size: int
    weights: F32  # W: features × width
    precision: F32  # Λ

    @classmethod
    def starting(cls, side: int, size: int, features: int) -> "Prior":
        width, free = padded(size), free_lanes(side, size)
        precision = np.zeros((width, width), np.float32)
        precision[free, free] = STARTING_PRECISION
        return cls(side, size, np.zeros((features, width), np.float32), precision)

    @property
    def covariance(self) -> F32:
        return self._inverse(self.precision.astype(np.float64))

    def means(self, features: F32) -> F32:
        means = features @ self.weights
        means[:, self.side] = 1
        return means

    def terms(self, noise_precision: float, weigh_noise: bool) -> Terms:
        return Terms(
            self.side,
            self.size,
            widened(self.precision),
            float(noise_precision),
            STEADINESS if weigh_noise else math.inf,
            widened(np.eye(len(self.precision), dtype=np.float32)),
        )

    def updated(self, moments: Moments) -> "Prior":
        """W by ridge regression, each row weighted by its evidence; Λ⁻¹ from what W leaves."""
        count = len(self.weights)
        step = np.linalg.solve(
            moments.weighted[:, :count] + _RIDGE * np.eye(count),
            moments.weighted[:, count:] - _RIDGE * self.weights,
        )
        moved = step.T @ moments.crossed
        scatter = moments.scatter - moved - moved.T + step.T @ moments.gram @ step
        covariance = (scatter + _VARIANCE_FLOOR * np.eye(len(scatter))) / (moments.rows + 1)
        # Left alone, the variance of sparse data gathers in one factor, which then overfits.
        variances = covariance.diagonal().copy()
        variances[FIRST_FACTOR : self.size] = variances[FIRST_FACTOR : self.size].mean()
        covariance += _EVENING * (np.diag(variances) - covariance)
        weights = (self.weights + step).astype(np.float32)
        return Prior(self.side, self.size, weights, self._inverse(covariance))

    def _inverse(self, matrix: F64) -> F32:
        lanes = free_lanes(self.side, self.size)
        free = np.ix_(lanes, lanes)
        inverse = np.zeros(matrix.shape)
        inverse[free] = np.linalg.inv(matrix[free])
        return ((inverse + inverse.T) / 2).astype(np.float32)
