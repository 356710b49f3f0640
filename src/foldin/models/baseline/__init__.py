"""Regularised biases: a model of their own, and where the others start."""

from foldin.models.baseline.model import Baseline, BaselineState

__all__ = ["Baseline", "BaselineState"]
