"""A picture of the table that each tool returns."""

import math
from itertools import cycle

import numpy as np
import polars as pl

from foldin.evaluation.drawing import COLOURS, GREY, PlotPath, panels
from foldin.evaluation.replaying import METHODS
from foldin.evaluation.scoring import ERROR_METRICS, METRICS

TITLES = {
    "mae": "MAE",
    "rmse": "RMSE",
    "sensitivity": "ROC sensitivity",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "ndcg": "NDCG",
    "list_recall": "List recall",
    "coverage": "Coverage",
    "hit_rate": "Hit rate",
}
_METHOD_NAMES = {"live": "Learning at once", "refit": "Periodic refit", "frozen": "Frozen"}
_ACROSS = 3


def plot_evaluation(table: pl.DataFrame, path: PlotPath) -> None:
    """A panel for each metric of `evaluate`, with a dot and its deviation for each model."""
    metrics = [name for name in table.columns if name in METRICS]
    columns = min(len(metrics), _ACROSS)
    rows = math.ceil(len(metrics) / columns)
    height = 1.0 + rows * (0.9 + 0.22 * table.height)
    title = "Models on held-out data (mean ± deviation over folds)"
    if table[f"{metrics[0]}_sd"].is_null().all():
        title = "Models on held-out data"
    with panels(path, title, rows, columns, height) as grid:
        for number, (axes, metric) in enumerate(zip(grid, metrics, strict=False)):
            scores = table.select("model", metric, f"{metric}_sd").iter_rows()
            for place, ((name, mean, sd), colour) in enumerate(zip(scores, cycle(COLOURS))):
                if mean is not None:
                    axes.errorbar(mean, place, xerr=sd, fmt="o", ms=6, color=colour, label=name)
            names = [name.split()[0] if number % columns == 0 else "" for name in table["model"]]
            axes.set_yticks(range(table.height), names)
            axes.set(xlabel=_with_direction(metric), ylim=(table.height - 0.5, -0.5))
            axes.locator_params(axis="x", nbins=4)
        for axes in grid[len(metrics) :]:
            axes.set_visible(False)


def plot_replay(table: pl.DataFrame, path: PlotPath) -> None:
    """The quality that `replay` found: over time, and by the length of a user's history."""
    metric = "rmse" if "rmse" in table.columns else "hit_rate"
    across = {"time": "Start of the period", "history": "Ratings the user had so far"}
    with panels(path, "Predict, then learn, in time order", 1, 2, 4.0) as grid:
        for axes, (by, xlabel) in zip(grid, across.items(), strict=True):
            for method, colour, marker in zip(METHODS, COLOURS, "os^", strict=False):
                part = table.filter(by=by, method=method)
                axes.plot(part[metric], marker=marker, color=colour, label=_METHOD_NAMES[method])
            axes.set_xticks(
                range(part.height), part["group"], rotation=40, ha="right", rotation_mode="anchor"
            )
            axes.set(xlabel=xlabel, ylabel=_with_direction(metric))
        grid[0].figure.align_xlabels()


def plot_tuning(table: pl.DataFrame, path: PlotPath) -> None:
    """Each trial of `tune`, and the best so far."""
    metric, trials = table["metric"][0], table.sort("trial")
    numbers, scores = trials["trial"], trials["validation"].to_numpy()
    better = np.minimum if metric in ERROR_METRICS else np.maximum
    with panels(path, "The search for settings", 1, 1, 3.8) as (axes,):
        axes.axhline(scores[0], color=GREY, linestyle="--", label="Starting settings")
        axes.plot(numbers[1:], scores[1:], "o", color=COLOURS[0], label="Trial")
        best = better.accumulate(scores)
        axes.step(numbers, best, where="post", color=COLOURS[1], label="Best so far")
        axes.set(xlabel="Trial", ylabel=f"Validation {_with_direction(metric)}")
        axes.locator_params(axis="x", integer=True)


def _with_direction(metric: str) -> str:
    return f"{TITLES[metric]} ({'lower' if metric in ERROR_METRICS else 'higher'} is better)"
