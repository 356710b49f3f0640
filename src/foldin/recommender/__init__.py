"""The public face."""

from foldin.recommender.facade import Recommender
from foldin.recommender.results import Reason, Recommendation, Similar
from foldin.recommender.searching import Entry

__all__ = ["Entry", "Reason", "Recommendation", "Recommender", "Similar"]
