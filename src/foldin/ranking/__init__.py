"""Which items to show: candidates → signals → scores → rules; similarity; explanations."""

from foldin.ranking.ranker import Ranked, Ranker

__all__ = ["Ranked", "Ranker"]
