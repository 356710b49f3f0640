import csv
import json
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldin.errors import InputError
from foldin.io.tables import export, rating_table
from foldin.io.tables.export import id_series, ratings_frame, write_frame
from tests.io.tables.samples import ROWS, read

AWKWARD = ["=1+1", "+a", "-b", "@c", "'=d", "'e", "-5", "007", "1.0", 'a,"b"\nc', "\x1b[1m", "user"]
AWKWARD += ["x;=1+1", "x;'-1", '="7"', "Total"]
FILES = ["r.csv", "r.tsv", "r.json", "r.jsonl", "r.parquet", "r.csv.gz", "r.JSONL.gz"]


def exported(rows, path):
    write_frame(ratings_frame(rating_table(rows)), path)
    return path


def test_ids_are_integers_only_if_all_of_their_side_are():
    assert id_series("user", [5, None, 7], np.array([2, 0]), True).to_list() == [7, 5]
    assert id_series("user", [5, "a"], np.array([0, 0, 1]), False).to_list() == ["5", "5", "a"]


def test_times_are_whole_numbers_where_they_can_be():
    assert ratings_frame(rating_table([(1, 1, 1, 5), (1, 2, 1)]))["timestamp"].dtype == pl.Int64
    assert ratings_frame(rating_table([(1, 1, 1, 5.5)]))["timestamp"].to_list() == [5.5]
    assert ratings_frame(rating_table([(1, 1)])).rows() == [(1, 1, None, None)]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [(each, each, 0.1 + 0.2, 1.25) for each in AWKWARD] * 300,
        [("1.0", 2, -1, None), ("2.0", 3, 1e-7, 5)],
        [(1, 2), (3, 4)],
        [("user", "item")],
    ],
    ids=["plain", "awkward", "float-like", "clicks", "like the header"],
)
def test_reading_an_export_gives_the_same_ratings(tmp_path, monkeypatch, name, rows):
    monkeypatch.setattr(export, "_ROWS_AT_ONCE", 1000)
    assert read(exported(rows, tmp_path / name)) == rows


@settings(max_examples=150)
@given(st.lists(st.text("a0.'=-\",;:|\t\r\n #[{é", max_size=6).filter(str.strip), min_size=1))
def test_any_id_survives_csv(tmp_path_factory, ids):
    rows = [(each, each, 1) for each in ids]
    for name in ("r.csv", "r.tsv"):
        again = read(exported(rows, tmp_path_factory.getbasetemp() / name))
        assert [str(row[0]) for row in again] == [each.strip() for each in ids]


def test_formulas_get_an_apostrophe_and_numbers_do_not(tmp_path):
    frame = pl.DataFrame({"=h": ["=A1", "-5"], "n": [-1.5, 2], "tags": [["@a", "b"], []]})
    write_frame(frame, tmp_path / "out.csv")
    lines = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert lines == [["'=h", "n", "tags"], ["'=A1", "-1.5", "'@a|b"], ["-5", "2.0", ""]]


def test_no_formula_appears_where_a_spreadsheet_splits_at_semicolons(tmp_path):
    write_frame(pl.DataFrame({"n": 1, "a;=b": ["x;=1+1", 'y;"@c', "z\n+d"]}), tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    starts = {cell.lstrip('"')[:1] for line in lines for cell in line.split(";")}
    assert not starts & set("=+-@")


def test_standard_output_takes_any_text_format(capsys):
    write_frame(pl.DataFrame({"a": ["=1"]}), None, "json")
    assert json.loads(capsys.readouterr().out) == [{"a": "=1"}]


def test_terminal_codes_do_not_reach_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_frame(pl.DataFrame({"a": ["\x1b[2J"]}), None)
    assert capsys.readouterr().out == "a\n\\u001b[2J\n"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "r.csv").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        exported(ROWS, path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("r.csv", "old")]


def test_a_replaced_file_stays_private(tmp_path):
    (path := tmp_path / "r.csv").touch(0o600)
    assert exported(ROWS, path).stat().st_mode & 0o777 == 0o600


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match="'xlsx': use csv"):
        exported(ROWS, tmp_path / "r.xlsx")
