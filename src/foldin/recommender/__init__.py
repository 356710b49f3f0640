"""The public face."""

from foldin.recommender.facade import Recommender
from foldin.recommender.results import Reason, Recommendation, Similar

__all__ = ["Reason", "Recommendation", "Recommender", "Similar"]
