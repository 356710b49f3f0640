"""A picture of the table that each tool returns."""

import math
from itertools import cycle, product

import numpy as np
import polars as pl

from foldin.evaluation.drawing import COLOURS, GREY, PlotPath, panels
from foldin.evaluation.protocols import TESTS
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
    "mrr": "MRR",
}
_METHODS = {
    "live": "Learning at once",
    "refit": "Periodic refit",
    "frozen": "Frozen",
    "popularity": "Popularity",
    "trending": "Trending",
}
_HEADLINES = ("rmse", "mae", "ndcg", "hit_rate", "mrr")
_ACROSS = 3


def plot_evaluation(table: pl.DataFrame, path: PlotPath) -> None:
    """A panel for each metric of `evaluate`, with a dot and its deviation for each model."""
    charts = [
        (f"{test}_{metric}", metric, test.replace("_", " ").capitalize())
        for metric in METRICS
        for test in TESTS
        if f"{test}_{metric}" in table.columns
    ]
    in_order = {metric for _, metric, _ in charts}
    charts[:0] = [(name, name, "") for name in table.columns if name in set(METRICS) - in_order]
    columns = min(len(charts), _ACROSS)
    rows = math.ceil(len(charts) / columns)
    height = 1.0 + rows * (0.9 + 0.22 * table.height)
    title = "Held-out data (bars: deviation over folds, or standard error)"
    with panels(path, title, rows, columns, height) as grid:
        for number, (axes, (column, metric, test)) in enumerate(zip(grid, charts, strict=False)):
            for place, (row, colour) in enumerate(zip(table.to_dicts(), cycle(COLOURS))):
                if row[column] is not None:
                    look = {"fmt": "o", "ms": 6, "color": colour, "label": row["model"]}
                    spread = row.get(f"{column}_sd", row.get(f"{column}_se"))
                    axes.errorbar(row[column], place, xerr=spread, **look)
            names = [name.split()[0] if number % columns == 0 else "" for name in table["model"]]
            axes.set_yticks(range(table.height), names)
            axes.set(title=test, xlabel=_with_direction(metric), ylim=(table.height - 0.5, -0.5))
            axes.locator_params(axis="x", nbins=4)
        for axes in grid[len(charts) :]:
            axes.set_visible(False)


def headline_metrics(table: pl.DataFrame) -> list[str]:
    """Of those in a table from `replay`, one metric for ratings and one for lists."""
    held = [name for name in _HEADLINES if name in table.columns]
    errors = [name for name in held if name in ERROR_METRICS]
    return errors[:1] + held[len(errors) :][:1]


def plot_replay(table: pl.DataFrame, path: PlotPath) -> None:
    """The quality that `replay` found: over time, and by the length of a user's history."""
    metrics = headline_metrics(table)
    across = {"time": "Start of the period", "history": "Events the user had so far"}
    height = 1 + 3.0 * len(metrics)
    with panels(path, "Predict, then learn, in time order", len(metrics), 2, height) as grid:
        for axes, (metric, by) in zip(grid, product(metrics, across), strict=True):
            for (method, name), colour, marker in zip(
                _METHODS.items(), COLOURS, "os^vD", strict=False
            ):
                part = table.filter(by=by, method=method)
                if part[metric].count():
                    axes.plot(part[metric], marker=marker, color=colour, label=name)
            groups = table.filter(by=by, method="live")["group"]
            axes.set_xticks(
                range(len(groups)), groups, rotation=40, ha="right", rotation_mode="anchor"
            )
            axes.set(xlabel=across[by], ylabel=_with_direction(metric))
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
