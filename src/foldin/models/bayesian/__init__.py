"""Bayesian folding-in, the default model: every user and item keeps a Gaussian belief."""

from foldin.models.bayesian.model import BayesianSVD

__all__ = ["BayesianSVD"]
