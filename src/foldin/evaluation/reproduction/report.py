"""The report: template.md, with every figure filled in from the results."""

import platform
from collections.abc import Iterable, Sequence
from importlib.resources import files
from string import Template

import polars as pl

from foldin import __version__
from foldin.evaluation.reproduction import drift, published
from foldin.evaluation.reproduction.plan import FULL, Plan
from foldin.evaluation.reproduction.published import FILMTRUST, METRICS, MOVIELENS, TITLES
from foldin.evaluation.reproduction.results import Results
from foldin.evaluation.reproduction.shared import Row
from foldin.numerics.threads import Workers

_DRIFT_COLUMNS = (0, 10, 20, 40, 100)


def report(results: Results, plan: Plan) -> str:
    template = files(__package__).joinpath("template.md").read_text(encoding="utf-8")
    tables = results.tables()
    return Template(template).substitute(
        extent=(
            "Each result is a mean ± standard deviation over five folds."
            if plan == FULL
            else f"**This is a shortened run:** {plan.folds} of the five folds, and fewer sizes."
        ),
        checks=_checks(results),
        table_I=_characteristics(results),
        **{f"table_{name}": _compared(tables.filter(table=name)) for name in ("II", "III", "IV")},
        version=__version__,
        slides=_slides(results),
        machine=f"{platform.system()} {platform.machine()} with {Workers().threads} cores",
        drift=_drift(results.following),
        users=drift.USERS,
        films=drift.FILMS,
        switchers=drift.SWITCHERS,
        before=drift.BEFORE,
    )


def _checks(results: Results) -> str:
    rows = (
        (
            TITLES[check.dataset],
            check.name,
            f"{min(check.differences):+.4f} to {max(check.differences):+.4f}",
            f"{'within' if check.both_ways else 'at most'} {check.limit:g}",
            "yes" if check.holds else "**no**",
        )
        for check in results.checks()
    )
    return _table(["Data", "Difference of MAE", "Found", "Target", "Met"], rows)


def _characteristics(results: Results) -> str:
    ours = results.characteristics
    rows = (
        (name, ours[MOVIELENS][place], movielens, ours[FILMTRUST][place], filmtrust)
        for place, (name, (movielens, filmtrust)) in enumerate(published.TABLE_I.items())
    )
    return _table(["", TITLES[MOVIELENS], "Paper", TITLES[FILMTRUST], "Paper's crawl"], rows)


def _compared(table: pl.DataFrame) -> str:
    def cells(row: Row) -> list[str]:
        mae, *others = ([_spread(row, name), f"{row[f'paper_{name}']:.3f}"] for name in METRICS)
        names = TITLES[row["dataset"]].split()[0], f"{row['basis']}, {row['method']}"
        return [*names, *mae, f"{row['plain_means_mae']:.3f}", *others[0], *others[1]]

    header = ["Data", "Method", "MAE", "Paper", "Plain means", "ROC", "Paper", "F1", "Paper"]
    return _table(header, map(cells, table.to_dicts()))


def _slides(results: Results) -> str:
    part, whole = results.folding_in()
    best = results.by_rank.sort("mae").row(0, named=True)
    loss, gain = (part[name] / whole[name] - 1 for name in ("mae", "throughput"))
    size = published.SVD_BASIS
    rows = [
        ("Best rank", f"{best['rank']} (MAE {best['mae']:.4f})", str(published.SVD_RANK)),
        (f"MAE, all {whole['size']} users in the basis", _spread(whole, "mae", 4), ""),
        (f"MAE, {size} users in the basis", _spread(part, "mae", 4), ""),
        (f"Quality lost at {size}", f"{loss:.2%}", f"{published.SVD_QUALITY_LOSS:.2%}"),
        ("Predictions a second, all users", f"{whole['throughput']:,.0f}", ""),
        (f"Predictions a second, {size} users", f"{part['throughput']:,.0f}", ""),
        (f"Throughput gained at {size}", f"{gain:.2%}", f"{published.SVD_THROUGHPUT_GAIN:.2%}"),
    ]
    return _table(["", "Ours", "Slides"], rows)


def _drift(following: pl.DataFrame) -> str:
    def cells(rows: pl.DataFrame) -> list[str]:
        error = dict(rows.select("since", "mae").iter_rows())
        halved = min((since for since in error if error[since] <= error[0] / 2), default=None)
        return [
            rows["model"][0],
            *(f"{error[since]:.2f}" for since in _DRIFT_COLUMNS),
            f"over {drift.AFTER}" if halved is None else str(halved),
        ]

    after = (f"After {since}" if since else "MAE at the switch" for since in _DRIFT_COLUMNS)
    header = ["Model", *after, "Ratings to halve it"]
    return _table(header, map(cells, following.partition_by("model")))


def _spread(row: Row, name: str, decimals: int = 3) -> str:
    numbers = (row[name], row[f"{name}_sd"])
    return " ± ".join(f"{each:.{decimals}f}" for each in numbers if each is not None)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
