"""Regularised biases: a model of their own, and the ground that others build on."""

from foldin.models.baseline.model import Baseline, BaselineState

__all__ = ["Baseline", "BaselineState"]
