"""A recommender that learns each new rating, user and item at once, with no retraining."""

from foldin import polars_pool  # noqa: F401  (it must see every fork)
from foldin.errors import FoldinError, InputError
lazy from foldin.io.tables import read_items, read_ratings, read_users
lazy from foldin.models.baseline import Baseline
lazy from foldin.models.bayesian import BayesianSVD
lazy from foldin.models.blend import Blend
lazy from foldin.models.kmr import KMR, PerceptronKMR
lazy from foldin.models.svd import FoldInSVD
lazy from foldin.recommender import Reason, Recommendation, Recommender, Similar

__version__ = "0.2.0"

__all__ = [
    "KMR",
    "Baseline",
    "BayesianSVD",
    "Blend",
    "FoldInSVD",
    "FoldinError",
    "InputError",
    "PerceptronKMR",
    "Reason",
    "Recommendation",
    "Recommender",
    "Similar",
    "read_items",
    "read_ratings",
    "read_users",
]
