"""Which model suits some data, and how it holds up as ratings arrive. Each tool gives a table."""

from foldin.evaluation.comparison import evaluate
from foldin.evaluation.plots import plot_evaluation, plot_replay, plot_tuning
from foldin.evaluation.replaying import replay
from foldin.evaluation.reproduction import reproduce
from foldin.evaluation.scoring import score
from foldin.evaluation.tuning import tune

__all__ = [
    "evaluate",
    "plot_evaluation",
    "plot_replay",
    "plot_tuning",
    "replay",
    "reproduce",
    "score",
    "tune",
]
