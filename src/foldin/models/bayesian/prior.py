"""A side's prior, N(Wᵀf, Λ⁻¹), and how it is estimated from the beliefs, so nothing is tuned."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from foldin.models.bayesian.beliefs import FIRST_FACTOR, Terms, free_lanes
from foldin.models.bayesian.solve import FREEDOM, SPARE, SQUARES
from foldin.numerics.arrays import F32, F64
from foldin.numerics.lanes import padded
from foldin.numerics.svd import widened

# Where a fit starts, in standardised units: about what public rating sets end with.
STARTING_PRECISION = 8.0
_STARTING_NOISE = 0.6

WEIGHT_PRIOR = 100.0  # it takes this many ratings to show that a row is noisier than others
_NOISE_PRIOR = 10  # ratings' worth of belief in the starting noise
LEAST_NOISE = 0.01  # a variance: with less, float32 could not invert a busy row's precision
_RIDGE = 1.0  # on W: one row's worth of evidence that a feature says nothing
_VARIANCE_PRIOR = 0.05  # one imagined row, which keeps Λ finite where all rows agree
# Imagined rows whose biases have the starting variance. A few dozen real ones say too little.
_BIAS_PRIOR = 30
# Left alone, the variance of sparse data gathers in one factor, which then overfits. So each
# estimate moves this far toward equal, independent factors.
_SHRINKAGE = 0.08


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
    ) -> Moments:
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

    def __add__(self, other: Moments) -> Moments:
        return Moments(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def noise_precision(self) -> float:
        noise = (self.squares + _NOISE_PRIOR * _STARTING_NOISE) / (self.spare + _NOISE_PRIOR)
        return 1 / max(noise, LEAST_NOISE)


@dataclass(frozen=True)
class Prior:
    side: int
    size: int
    weights: F32  # W: features × width
    precision: F32  # Λ
    noise_precision: float = 1 / _STARTING_NOISE  # τ, the same for both sides
    weigh_noise: bool = False

    @classmethod
    def starting(
        cls, side: int, size: int, features: int, precision: float = STARTING_PRECISION
    ) -> Prior:
        width, free = padded(size), free_lanes(side, size)
        matrix = np.zeros((width, width), np.float32)
        matrix[free, free] = precision
        return cls(side, size, np.zeros((features, width), np.float32), matrix)

    @property
    def covariance(self) -> F32:
        return self._inverse(self.precision.astype(np.float64))

    @property
    def terms(self) -> Terms:
        # Weights would pull the biases of skewed values from the mean toward the mode.
        weighted = self.weigh_noise and self.size > FIRST_FACTOR
        return Terms(
            self.side,
            self.size,
            widened(self.precision),
            float(self.noise_precision),
            WEIGHT_PRIOR if weighted else math.inf,
            widened(np.eye(len(self.precision), dtype=np.float32)),
        )

    def means(self, features: F32) -> F32:
        means = features @ self.weights
        means[:, self.side] = 1
        return means

    def updated(self, moments: Moments) -> Prior:
        """W by ridge regression, each row weighted by its evidence; Λ⁻¹ from what W leaves."""
        count = len(self.weights)
        step = np.linalg.solve(
            moments.weighted[:, :count] + _RIDGE * np.eye(count),
            moments.weighted[:, count:] - _RIDGE * self.weights,
        )
        moved = step.T @ moments.crossed
        scatter = moments.scatter - moved - moved.T + step.T @ moments.gram @ step
        covariance = (scatter + _VARIANCE_PRIOR * np.eye(len(scatter))) / (moments.rows + 1)
        imagined = (np.arange(len(scatter)) < FIRST_FACTOR) / (1 + moments.rows / _BIAS_PRIOR)
        covariance *= np.sqrt(np.outer(1 - imagined, 1 - imagined))
        covariance += np.diag(imagined / STARTING_PRECISION)
        variances = covariance.diagonal().copy()
        variances[FIRST_FACTOR : self.size] = variances[FIRST_FACTOR : self.size].mean()
        covariance += _SHRINKAGE * (np.diag(variances) - covariance)
        weights = (self.weights + step).astype(np.float32)
        return replace(self, weights=weights, precision=self._inverse(covariance))

    def _inverse(self, matrix: F64) -> F32:
        lanes = free_lanes(self.side, self.size)
        free = np.ix_(lanes, lanes)
        inverse = np.zeros(matrix.shape)
        inverse[free] = np.linalg.inv(matrix[free])
        return ((inverse + inverse.T) / 2).astype(np.float32)
