"""SVD with folding-in (Sarwar, Karypis, Konstan and Riedl)."""

from foldin.models.svd.model import FoldInSVD

__all__ = ["FoldInSVD"]
