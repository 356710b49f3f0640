import io
import json
import re
from contextlib import redirect_stdout
from dataclasses import replace

import polars as pl
import pytest

from foldin import KMR
from foldin.cli.app import run
from foldin.evaluation.reproduction import drift, kernel_mapping
from foldin.evaluation.reproduction.plan import QUICK
from foldin.evaluation.reproduction.shared import (
    first_and_rest,
    fitted,
    plain_means,
    predicted,
)
from foldin.evaluation.splitting import Split
from foldin.io.tables import rating_table
from foldin.numerics.threads import Workers
from tests.evaluation.samples import pairs_of
from tests.real_data import load


@pytest.fixture(scope="module")
def quick(real_data, tmp_path_factory):
    """The printed rows of a quick run, and its folder."""
    folder = tmp_path_factory.mktemp("reproduction") / "new"
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as printed:
        patch.setenv("FOLDIN_DATA", str(real_data))
        assert run(["reproduce", "--quick", "-o", str(folder), "--format", "json"]) == 0
    return pl.DataFrame(json.loads(printed.getvalue())), folder


def test_movielens_errors_meet_the_papers(quick):
    rows = quick[0].filter(dataset="ml-100k")
    assert rows.height == 12
    assert (rows["mae"] <= rows["paper_mae"] + 0.01).all()
    added = rows.filter(pl.col("table") != "IV", basis="item")
    assert (added["mae"] < added["plain_means_mae"]).all()


def test_five_iterations_match_the_full_solver_on_movielens(quick):
    report = (quick[1] / "reproduction.md").read_text(encoding="utf-8")
    found = re.search(r"less full at 400 \| (\S+) to (\S+) \| within 0.005 \| yes", report)
    assert -0.005 <= float(found[1]) <= float(found[2]) <= 0.005


def test_the_report_holds_every_figure_and_shows_every_plot(quick):
    rows, folder = quick
    report = (folder / "reproduction.md").read_text(encoding="utf-8")
    for ours, theirs in rows.select("mae", "paper_mae").iter_rows():
        assert f"| {ours:.3f} | {theirs:.3f} |" in report
    assert "81.63%" in report
    assert "shortened run" in report
    shown = re.findall(r"\(images/(.*?)\)", report)
    assert sorted(shown) == sorted(path.name for path in (folder / "images").iterdir())
    assert len(shown) == 7


def test_item_based_models_beat_plain_means_on_the_first_ten_thousand_ratings(real_data):
    data = {"ml-100k": load(real_data, "ml-100k")}
    runs = kernel_mapping.sampling(data, replace(QUICK, folds=5, stride=9), Workers(1))
    sample = runs.filter(size=10_000)
    assert sample.filter(basis="item")["mae"].max() < sample.filter(method="means")["mae"].item()


def test_a_file_in_place_of_the_folder_is_refused(real_data, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FOLDIN_DATA", str(real_data))
    (tmp_path / "taken").write_text("mine")
    assert run(["reproduce", "-o", str(tmp_path / "taken")]) == 1
    assert "Cannot write" in capsys.readouterr().err


def test_the_first_users_are_those_who_rated_earliest():
    rows = [("late", "x", 1, 30), ("early", "y", 2, 50), ("early", "x", 3, 10), ("mid", "z", 4, 20)]
    first, rest = first_and_rest(rating_table(rows), "users", 2)
    assert pairs_of(first) == [("early", "x"), ("mid", "z"), ("early", "y")]
    assert pairs_of(rest) == [("late", "x")]


def test_copies_of_one_fit_update_as_separate_fits_would():
    table = drift.switch_of_taste(0).before.take(slice(3_000))
    first, rest = first_and_rest(table, "users", 150)
    model = KMR.paper(iterations=20)
    base, seen = fitted(model, first), set()
    for settings in ({"update_iterations": 1}, {"update_iterations": 9}, {"update_start": "mean"}):
        changed = replace(model, **settings)
        copied = predicted(base.copy_as(changed).update(rest), table).tolist()
        assert copied == predicted(fitted(changed, first).update(rest), table).tolist()
        seen.add(tuple(copied))
    assert len(seen) == 3


def test_plain_means_worked_by_hand():
    train = rating_table([("a", "x", 5), ("a", "y", 3), ("b", "x", 1), ("b", "z", 3)])
    # Predicted: 2 + 3 − 3 for (b, y), and a's own mean of 4 for a new item.
    test = rating_table([("b", "y", 1), ("a", "new", 4)])
    assert plain_means(Split(train, test))["mae"] == pytest.approx(0.5)


def test_the_switch_of_taste_is_tested_on_films_never_rated():
    before, after, test = (set(pairs_of(part)) for part in drift.switch_of_taste(0))
    assert test
    assert not test & (before | after)


def test_a_smaller_beta_follows_a_switch_of_taste_sooner():
    runs = drift.following(QUICK, Workers(1))
    at_first, soon, in_the_end = (
        runs.filter(since=since)["mae"].head(len(drift.BETAS)) for since in (0, 10, drift.AFTER)
    )
    assert soon.is_sorted()
    assert soon[0] < soon[-1] - 1
    assert (in_the_end < at_first / 2).all()
