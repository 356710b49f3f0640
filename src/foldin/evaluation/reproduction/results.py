"""All that was measured, and how it stands against what was published."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from foldin.evaluation.reproduction import published
from foldin.evaluation.reproduction.published import (
    FULL_ITERATIONS,
    METRICS,
    MOVIELENS,
    UPDATE_ITERATIONS,
)
from foldin.evaluation.reproduction.shared import Row


class Check(NamedTuple):
    """Differences of MAE, none of which may be above `limit`."""

    dataset: str
    name: str
    differences: list[float]
    limit: float = 0.0
    both_ways: bool = False  # nor below its negative

    @property
    def holds(self) -> bool:
        return all((abs(d) if self.both_ways else d) <= self.limit for d in self.differences)


@dataclass(frozen=True)
class Results:
    characteristics: dict[str, list[str]]
    growing: pl.DataFrame
    sampling: pl.DataFrame
    by_rank: pl.DataFrame
    by_basis_size: pl.DataFrame
    following: pl.DataFrame

    def full(self, dataset: str, basis: str) -> Row:
        """The full solver, run for as long as the paper runs it."""
        keys = {"dataset": dataset, "basis": basis, "iterations": FULL_ITERATIONS[dataset]}
        return _only(self.growing.filter(method="full", **keys))

    def plain_means(self, dataset: str) -> float:
        return float(self.growing.filter(dataset=dataset, method="means")["mae"].item())

    def tables(self) -> pl.DataFrame:
        """A row for each row of Tables II to IV and each data set: ours beside the paper's."""
        rows = []
        for keys, theirs in published.RESULTS.items():
            ours, means = self._measured(*keys)
            row: Row = dict(zip(("table", "dataset", "basis", "method"), keys, strict=True))
            for metric, value in zip(METRICS, theirs, strict=True):
                row |= {name: ours[name] for name in (metric, f"{metric}_sd")}
                row[f"paper_{metric}"] = value
            rows.append(row | {"plain_means_mae": means})
        return pl.DataFrame(rows)

    def checks(self) -> list[Check]:
        tables = self.tables().filter(dataset=MOVIELENS)
        item_based = tables.filter(basis="item")
        checks = [
            Check(MOVIELENS, "Tables II to IV, less the paper's", _less(tables, "paper_mae"), 0.01),
            Check(
                MOVIELENS,
                "Their item-based rows, less plain means",
                _less(item_based, "plain_means_mae"),
            ),
        ]
        for dataset, iterations in FULL_ITERATIONS.items():
            runs = self.growing.filter(dataset=dataset)
            pairs = runs.filter(method="incremental").join(
                runs.filter(method="full"), on="basis", suffix="_full"
            )
            few = pairs.filter(iterations=UPDATE_ITERATIONS, iterations_full=iterations)
            name = f"Incremental at {UPDATE_ITERATIONS} iterations, less full at {iterations}"
            checks.append(Check(dataset, name, _less(few, "mae_full"), 0.005, both_ways=True))
            alike = pairs.filter(iterations=pl.col("iterations_full"))
            name = "Incremental, less full at as many iterations"
            checks.append(Check(dataset, name, _less(alike, "mae_full")))
        return checks

    def folding_in(self) -> tuple[Row, Row]:
        """The slides' basis size, and a basis of all users."""
        sizes = self.by_basis_size.sort("size")
        return _only(sizes.filter(size=published.SVD_BASIS)), sizes.row(-1, named=True)

    def _measured(self, table: str, dataset: str, basis: str, method: str) -> tuple[Row, float]:
        if table == "IV":
            sample = self.sampling.filter(dataset=dataset, size=published.TABLE_SAMPLE)
            means = sample.filter(method="means")["mae"].item()
            return _only(sample.filter(basis=basis, method=method)), means
        if method == "full":
            return self.full(dataset, basis), self.plain_means(dataset)
        (growth,) = (g for g in published.GROWTHS if (g.table, g.dataset) == (table, dataset))
        added = self.growing.filter(
            dataset=dataset,
            method=method,
            basis=basis,
            new=growth.new,
            size=growth.table_size,
            iterations=UPDATE_ITERATIONS,
        )
        return _only(added), self.plain_means(dataset)


def _less(rows: pl.DataFrame, column: str) -> list[float]:
    return (rows["mae"] - rows[column]).to_list()


def _only(rows: pl.DataFrame) -> Row:
    (row,) = rows.to_dicts()
    return row
