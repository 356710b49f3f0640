"""Splits and metrics, on arrays. Users and items are row numbers from zero."""

from foldin.data.validation.accuracy import mae, rmse
from foldin.data.validation.decisions import Decisions, decision_metrics
from foldin.data.validation.lists import ListQuality, list_quality, relevance_threshold
from foldin.data.validation.splits import held_out, latest, time_order, user_folds

__all__ = [
    "Decisions",
    "ListQuality",
    "decision_metrics",
    "held_out",
    "latest",
    "list_quality",
    "mae",
    "relevance_threshold",
    "rmse",
    "time_order",
    "user_folds",
]
