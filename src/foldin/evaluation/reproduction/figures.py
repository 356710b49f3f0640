"""The papers' figures, drawn from our own results."""

from itertools import cycle, product
from pathlib import Path
from typing import Any

import polars as pl

from foldin.evaluation.drawing import COLOURS, GREY, panels
from foldin.evaluation.reproduction import published
from foldin.evaluation.reproduction.published import (
    BASES,
    FULL_ITERATIONS,
    TITLES,
    UPDATE_ITERATIONS,
    Growth,
)
from foldin.evaluation.reproduction.results import Results

_OURS, _FULL, _LONGER = COLOURS[:3]
_UPDATES = {
    "incremental": ("Incremental", _OURS, "o-"),
    "printed start": ("Incremental, α started as printed", COLOURS[3], "^:"),
}


def draw_all(results: Results, folder: Path) -> None:
    for growth in published.GROWTHS:
        _growth(results, growth, folder / f"kmr-figure-{growth.figure}.png")
    _perceptron(results.sampling, folder / "kmr-figure-5.png")
    _svd(results, folder / "svd.png")
    _drift(results.following, folder / "switch-of-taste.png")


def _line(
    axes: Any, rows: pl.DataFrame, x: str, label: str, colour: str, style: str = "o-"
) -> None:
    rows = rows.sort(x)
    axes.plot(rows[x], rows["mae"], style, color=colour, label=label)


def _growth(results: Results, growth: Growth, path: Path) -> None:
    dataset = growth.dataset
    title = f"Figure {growth.figure}: new {growth.new}, {TITLES[dataset]}"
    with panels(path, title, 2, 2, 6.0) as grid:
        for basis, by_size, by_iterations in zip(BASES, grid[::2], grid[1::2], strict=True):
            runs = results.growing.filter(dataset=dataset, basis=basis)
            for method, (label, colour, style) in _UPDATES.items():
                added = runs.filter(method=method, new=growth.new)
                few = added.filter(iterations=UPDATE_ITERATIONS)
                _line(by_size, few, "size", label, colour, style)
                tabled = added.filter(size=growth.table_size)
                _line(by_iterations, tabled, "iterations", label, colour, style)
            scratch = runs.filter(pl.col("iterations") < FULL_ITERATIONS[dataset], method="full")
            _line(by_iterations, scratch, "iterations", "Full, as many iterations", _FULL, "s-")

            name = f"{basis.capitalize()}-based"
            by_size.set(xlabel=f"Base size ({growth.new})")
            by_size.set_title(f"{name}, {UPDATE_ITERATIONS} iterations")
            by_iterations.set(xlabel="Iterations")
            by_iterations.set_title(f"{name}, base of {growth.table_size:,} {growth.new}")

            by_iterations.sharey(by_size)
            for axes in (by_size, by_iterations):
                label = f"Full, {FULL_ITERATIONS[dataset]} iterations"
                full = results.full(dataset, basis)["mae"]
                axes.axhline(full, color=_LONGER, linewidth=1, zorder=1, label=label)
                means = results.plain_means(dataset)
                axes.axhline(means, color=GREY, linestyle="--", label="Plain means")
                axes.set(ylabel="MAE")


def _perceptron(sampling: pl.DataFrame, path: Path) -> None:
    with panels(path, "Figure 5: the perceptron by sample size", 2, 2, 6.0) as grid:
        for axes, (basis, dataset) in zip(grid, product(BASES, TITLES), strict=True):
            runs = sampling.filter(dataset=dataset)
            _line(axes, runs.filter(basis=basis, method="perceptron"), "size", "Perceptron", _OURS)
            _line(axes, runs.filter(basis=basis, method="full"), "size", "Full", _FULL, "s-")
            _line(axes, runs.filter(method="means"), "size", "Plain means", GREY, "--")
            title = f"{basis.capitalize()}-based, {TITLES[dataset]}"
            axes.set(xlabel="Ratings in the sample", ylabel="MAE", title=title)
            _logarithmic(axes, [1000, 3000, 10_000, 30_000, 100_000])


def _svd(results: Results, path: Path) -> None:
    sizes, (_, whole) = results.by_basis_size, results.folding_in()
    with panels(path, "SVD with folding-in, MovieLens 100K", 1, 3, 3.3) as (rank, quality, speed):
        _line(rank, results.by_rank, "rank", "All users in the basis", _FULL, "s-")
        rank.set(xlabel="Rank", ylabel="MAE")
        _logarithmic(rank, [2, 5, 14, 50, 100])
        _line(quality, sizes, "size", "The others folded in", _OURS)
        quality.axhline(whole["mae"], color=_FULL)
        quality.set(xlabel="Users in the basis", ylabel="MAE")
        speed.plot(sizes["size"], sizes["throughput"] / 1000, "o-", color=_OURS)
        speed.axhline(whole["throughput"] / 1000, color=_FULL)
        speed.set(xlabel="Users in the basis", ylabel="Predictions a millisecond")
        speed.set_ylim(0, 1.1 * speed.get_ylim()[1])


def _drift(following: pl.DataFrame, path: Path) -> None:
    with panels(path, "A synthetic switch of taste", 1, 1, 4.2) as (axes,):
        by_model = following.partition_by("model")
        for rows, colour in zip(by_model, cycle(COLOURS)):
            name = rows["model"][0]
            _line(axes, rows, "since", name, colour, "o-" if "perceptron" in name else "--")
        axes.set(xlabel="A user's ratings since the switch", ylabel="MAE on the new taste")
        axes.set_ylim(bottom=0)


def _logarithmic(axes: Any, ticks: list[int]) -> None:
    axes.set_xscale("log")
    limits = axes.get_xlim()
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.set_xlim(limits)
    axes.minorticks_off()
