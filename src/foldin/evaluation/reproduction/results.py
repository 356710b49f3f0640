"""All that was measured, and how it stands against what was published."""

from dataclasses import dataclass

import polars as pl

from foldin.evaluation.reproduction import published
from foldin.evaluation.reproduction.published import (
    FULL_ITERATIONS,
    METRICS,
    MOVIELENS,
    UPDATE_ITERATIONS,
)
from foldin.evaluation.reproduction.shared import Row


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

    def claims(self) -> pl.DataFrame:
        """For each claim, its worst case, which must not be above its limit."""
        tables = self.tables().filter(dataset=MOVIELENS)
        item_based = tables.filter(basis="item")
        cases = {
            "MovieLens 100K: MAE less the paper's, in Tables II to IV": (
                tables["mae"] - tables["paper_mae"],
                0.01,
            ),
            "MovieLens 100K: item-based MAE less that of plain means, in Tables II to IV": (
                item_based["mae"] - item_based["plain_means_mae"],
                0.0,
            ),
        }
        for dataset, title in published.TITLES.items():
            runs = self.growing.filter(dataset=dataset)
            pairs = runs.filter(method="incremental").join(runs.filter(method="full"), on="basis")
            gap = pl.col("mae") - pl.col("mae_right")
            few = pairs.filter(
                iterations=UPDATE_ITERATIONS, iterations_right=FULL_ITERATIONS[dataset]
            )
            cases[f"{title}: MAE gap between {UPDATE_ITERATIONS} iterations and a full fit"] = (
                few.select(gap.abs()).to_series(),
                0.005,
            )
            cases[f"{title}: incremental MAE less that of as many iterations from scratch"] = (
                pairs.filter(iterations=pl.col("iterations_right")).select(gap).to_series(),
                0.0,
            )
        rows = [
            {"claim": claim, "worst": values.max(), "limit": limit}
            for claim, (values, limit) in cases.items()
        ]
        return pl.DataFrame(rows).with_columns(holds=pl.col("worst") <= pl.col("limit"))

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


def _only(rows: pl.DataFrame) -> Row:
    (row,) = rows.to_dicts()
    return row
