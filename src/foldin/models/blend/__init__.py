"""The default model, corrected by KMR's kernel."""

from foldin.models.blend.model import Blend

__all__ = ["Blend"]
