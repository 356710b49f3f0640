"""Which items to show: affinity × P(likes it), with neighbours and explanations."""

from foldin.ranking.ranker import Ranked, Ranker

__all__ = ["Ranked", "Ranker"]
