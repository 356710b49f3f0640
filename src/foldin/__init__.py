"""A recommender that learns each new rating, user and item at once, with no retraining."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foldin import polars_pool  # noqa: F401  (it must see every fork)
from foldin.errors import FoldinError

if TYPE_CHECKING:
    from foldin.io.tables import read_items, read_ratings, read_users
    from foldin.models.baseline import Baseline
    from foldin.models.bayesian import BayesianSVD
    from foldin.models.blend import Blend
    from foldin.models.kmr import KMR, PerceptronKMR
    from foldin.models.svd import FoldInSVD
    from foldin.recommender import Reason, Recommendation, Recommender, Similar

__version__ = "0.2.0"

__all__ = [
    "KMR",
    "Baseline",
    "BayesianSVD",
    "Blend",
    "FoldInSVD",
    "FoldinError",
    "PerceptronKMR",
    "Reason",
    "Recommendation",
    "Recommender",
    "Similar",
    "read_items",
    "read_ratings",
    "read_users",
]

# Imported on first use, so that `foldin --help` does not wait for Numba.
_HOMES = {
    "foldin.io.tables": ("read_items", "read_ratings", "read_users"),
    "foldin.models.baseline": ("Baseline",),
    "foldin.models.bayesian": ("BayesianSVD",),
    "foldin.models.blend": ("Blend",),
    "foldin.models.kmr": ("KMR", "PerceptronKMR"),
    "foldin.models.svd": ("FoldInSVD",),
    "foldin.recommender": ("Reason", "Recommendation", "Recommender", "Similar"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'foldin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
