"""Owns the dataset and what was learned from it, and keeps the two in step."""

from foldin.engine.core import Engine
from foldin.engine.setup import Census, Config, layouts, training_for

__all__ = ["Census", "Config", "Engine", "layouts", "training_for"]
