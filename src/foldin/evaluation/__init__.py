"""Which recommender suits some data, and how it holds up as events arrive."""

from foldin.evaluation.comparison import evaluate
from foldin.evaluation.plots import plot_evaluation, plot_replay, plot_tuning
from foldin.evaluation.protocols import judge_lists
from foldin.evaluation.replaying import replay
from foldin.evaluation.reproduction import reproduce
from foldin.evaluation.rivals import Popularity, Trending
from foldin.evaluation.scoring import score
from foldin.evaluation.tuning import tune

__all__ = [
    "Popularity",
    "Trending",
    "evaluate",
    "judge_lists",
    "plot_evaluation",
    "plot_replay",
    "plot_tuning",
    "replay",
    "reproduce",
    "score",
    "tune",
]
