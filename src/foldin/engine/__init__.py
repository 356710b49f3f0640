"""Owns the dataset and what was learned from it, and keeps the two in step."""

from foldin.engine.core import Engine
from foldin.engine.setup import Basis, Config, layouts, training_for

__all__ = ["Basis", "Config", "Engine", "layouts", "training_for"]
