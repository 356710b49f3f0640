"""The results of `evaluate` and `replay`, cut into tables that fit a terminal."""

import polars as pl

from foldin.cli.output import Row, show_rows
from foldin.evaluation.plots import headline_metrics
from foldin.evaluation.protocols import TESTS

DECIMALS = 4
_MOST_COLUMNS = 4  # of "mean ± deviation", in a line of 100 characters


def show_evaluation(result: pl.DataFrame) -> None:
    """One table for what was held out, and one for each test in time order."""
    tables = {
        test: [name.removeprefix(f"{test}_") for name in result.columns if name.startswith(test)]
        for test in TESTS
    }
    in_order = {name for names in tables.values() for name in names}
    names = [
        name for name in result.columns if f"{name}_sd" in result.columns and name not in in_order
    ]
    show_rows(_readable(result, names), "table")
    for test, metrics in tables.items():
        if metrics:
            print(f"\nLists in time order, {test.replace('_', ' ')}:")
            part = result.select("model", **{name: f"{test}_{name}" for name in metrics})
            show_rows(part.to_dicts(), "table", decimals=DECIMALS)


def _readable(result: pl.DataFrame, names: list[str]) -> list[Row]:
    """Cells of "mean ± deviation", with the models across where that is narrower."""
    cells = {
        row["model"]: {name: _spread(row[name], row[f"{name}_sd"]) for name in names}
        for row in result.to_dicts()
        if any(row[name] is not None for name in names[:-2] or names)  # not only the two times
    }
    if len(names) <= max(_MOST_COLUMNS, len(cells)):
        return [{"model": model, **row} for model, row in cells.items()]
    return [{"metric": name} | {model: row[name] for model, row in cells.items()} for name in names]


def _spread(mean: float | None, deviation: float | None) -> str:
    numbers = (f"{each:.{DECIMALS}f}" for each in (mean, deviation) if each is not None)
    return " ± ".join(numbers) or "-"


def show_replay(result: pl.DataFrame) -> None:
    speeds = pl.selectors.starts_with("ratings_per_", "update_")
    overall = result.filter(by="all").drop("by", "group")
    show_rows(overall.drop(speeds).to_dicts(), "table", decimals=DECIMALS)
    if (learning := overall.select("method", speeds.round().cast(int)).drop_nulls()).height:
        print("\nThe speed of learning:")
        show_rows(learning.to_dicts(), "table")
    for metric in headline_metrics(result):
        for by, heading in (("time", "period from"), ("history", "user's events so far")):
            part = result.filter(by=by).drop_nulls(metric)
            part = part.pivot("method", index=["group", "ratings"], values=metric)
            print(f"\n{metric} by {by}:")
            show_rows(part.rename({"group": heading}).to_dicts(), "table", decimals=DECIMALS)
    if (tests := result.filter(by="test")).height:
        print("\nThe tests of lists in time order:")
        tests = tests.drop("by", "ratings", speeds, pl.selectors.matches("^(mae|rmse)$"))
        show_rows(tests.rename({"group": "test"}).to_dicts(), "table", decimals=DECIMALS)
