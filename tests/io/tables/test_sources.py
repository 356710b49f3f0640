"""Frames, rows, arrays, Parquet and workbooks."""

import sqlite3
import subprocess
import sys
from collections import namedtuple
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xlsxwriter

from foldin.errors import InputError
from foldin.io.tables import rating_table
from foldin.io.tables.sources import frames, rows
from tests.io.tables.samples import HEADER, ROWS, read

FRAME = pl.DataFrame(ROWS, schema=HEADER, orient="row")
Shuffled = namedtuple("Shuffled", "stars item_id user_id ts")


def cursor(row_factory=None):
    database = sqlite3.connect(":memory:")
    database.row_factory = row_factory
    database.execute("create table r (user, item, rating, timestamp)")
    database.executemany("insert into r values (?, ?, ?, ?)", ROWS)
    return database.execute("select rating, timestamp, item, user from r")


SOURCES = {
    "tuples": lambda: ROWS,
    "lists below a header": lambda: [HEADER, *map(list, ROWS)],
    "generator": lambda: (row for row in ROWS),
    "dicts": FRAME.to_dicts,
    "named tuples": lambda: [Shuffled(r, i, u, t) for u, i, r, t in ROWS],
    "cursor": cursor,
    "sqlite3 rows": lambda: cursor(sqlite3.Row).fetchall(),
    "columns": FRAME.to_dict,
    "object array": lambda: np.array(ROWS, object),
    "record array": lambda: FRAME.to_numpy(structured=True),
    "Polars": lambda: FRAME,
    "lazy Polars": FRAME.lazy,
    "Polars categories": lambda: FRAME.cast({"user": pl.Categorical, "rating": pl.Decimal(5, 1)}),
    "Polars datetimes": lambda: FRAME.with_columns(
        pl.from_epoch("timestamp").dt.convert_time_zone("Asia/Tokyo")
    ),
    "pandas": FRAME.to_pandas,
    "pandas without names": lambda: pd.DataFrame(ROWS),
    "pandas objects": lambda: FRAME.to_pandas().astype(object),
    "pandas categories": lambda: FRAME.to_pandas().astype("category"),
    "pandas nullable": lambda: FRAME.to_pandas().convert_dtypes(),
    "pandas index": lambda: FRAME.to_pandas().set_index(["user", "item"]),
    "pandas datetimes": lambda: FRAME.to_pandas().assign(
        timestamp=lambda frame: pd.to_datetime(frame.timestamp, unit="s", utc=True)
    ),
    "pandas tuples": lambda: FRAME.to_pandas().itertuples(),
    "Arrow": FRAME.to_arrow,
    "Arrow stream": lambda: FRAME.to_arrow().to_reader(),
}


@pytest.mark.parametrize("chunk_rows", [3, 100])
@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_ratings(source, chunk_rows, monkeypatch):
    monkeypatch.setattr(rows, "BATCH_ROWS", chunk_rows)
    monkeypatch.setattr(frames, "_SMALL_ROWS", chunk_rows)
    assert read(SOURCES[source]()) == ROWS


def test_parquet_is_read_whatever_its_name(tmp_path):
    FRAME.write_parquet(path := tmp_path / "r[1].data")
    assert read(path) == ROWS
    assert rating_table(path).place(3).endswith("row 4")


@pytest.mark.parametrize(
    "source", [[], iter([]), {}, FRAME[:0], pd.DataFrame(), pa.table({}), np.zeros((0, 3))]
)
def test_no_rows_give_an_empty_table(source):
    assert len(rating_table(source)) == 0


def test_nested_dicts_are_ratings_by_user():
    assert read({"a": {1: 4, 2: 5}, "b": {1: 0}}) == [("a", 1, 4), ("a", 2, 5), ("b", 1, 0)]


def test_a_sparse_matrix_keeps_its_stored_zeros():
    matrix = scipy.sparse.csr_array(([0.0, 3.0], ([0, 2], [1, 0])), shape=(4, 2))
    assert read(matrix) == [(0, 1, 0), (2, 0, 3)]


def test_ids_come_back_as_first_given():
    users = rating_table([("196", 1), (196, 1), (196.0, 1), (7.0, 1), ("7", 1), ("007", 1)]).users
    assert (users.distinct, users.codes.tolist()) == (["196", 7, "007"], [0, 0, 0, 1, 1, 2])
    assert read(np.array([[196.0, 2.0, 3.5]])) == [(196, 2, 3.5)]
    big = np.array([2**63 + 1, 5], np.uint64)
    assert read({"user": big, "item": [-1, 2**40]}) == [(str(2**63 + 1), -1), (5, 2**40)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([(1, 1, 1), (True, 1, 1)], "Row 2: The user id must be"),
        ([(1, 1, 1), ([1], 1, 1)], "Row 2: The user id must be"),
        ([(1, 1, 1), (1, 1, True)], "Row 2: The rating must be"),
        ([(1, 1, 1), (1, 1)], "Row 2: The rating is missing"),
        ([(1, 1, None)], "Row 1: The rating is missing"),
        ([(1, 1, Decimal("NaN"))], "Row 1: The rating must be"),
        ([(1, 1, 10**400)], "Row 1: The rating must be"),
        ([(1, 1, 1), "abc"], "Row 2: A row must be"),
        (("ann", 1, 5), "Row 1: A row must be"),
        (np.array([[1, 1, 1], [2.0**60, 1, 1]]), "Row 2: .*too large to be exact"),
        (np.array([[2**25, 1, 1]], np.float32), "too large to be exact"),
        (np.array([[1.5, 1, 1]]), "whole number"),
        (pd.DataFrame({"user": [1, None], "item": 1}), "Row 2: The user id is missing"),
        (pl.DataFrame({"user": ["a", None], "item": 1}), "Row 2: The user id is missing"),
        (pl.DataFrame({"user": 1, "item": 1, "rating": [1, None]}), "Row 2: The rating"),
        ({"user": [1], "item": [1, 2]}, "different lengths"),
        (None, "Expected a path"),
        (np.arange(3), "2 dimensions"),
    ],
)
def test_bad_cells_are_refused_by_row(source, message):
    with pytest.raises(InputError, match=message):
        rating_table(source)


def test_the_table_shares_no_memory_with_its_source():
    array = np.ones((100, 3))
    table = rating_table(array)
    array[:] = 2
    assert table.values.flags.writeable
    assert table.values.tolist() == [1] * 100


def run(code):
    subprocess.run([sys.executable, "-c", code], check=True)


def test_python_rows_never_load_polars():
    run(
        "import sys, foldin.io.tables.export, foldin.io.tables.datasets\n"
        "from foldin.io.tables import detail_table, rating_table\n"
        "rating_table([(n, str(n), 1, '2024-01-31') for n in range(5000)])\n"
        "detail_table({n: {'genres': 'a|b'} for n in range(5000)}, 'item')\n"
        "assert not {'polars', 'numba', 'pooch'} & set(sys.modules)"
    )


def test_pandas_frames_need_no_pyarrow():
    run(
        "import sys; sys.modules['pyarrow'] = None\n"
        "import pandas as pd; from foldin import read_ratings\n"
        "frame = pd.DataFrame({'user': ['a', 'b'] * 2000, 'item': 1, 'rating': 2})\n"
        "assert read_ratings(frame).row(1) == ('b', 1, 2, None)"
    )


def workbook(path, **sheets):
    options = {"default_date_format": "dd/mm/yyyy hh:mm", "remove_timezone": True}
    with xlsxwriter.Workbook(path, options) as book:
        for name, lines in sheets.items():
            sheet = book.add_worksheet(name)
            for row, line in enumerate(lines):
                sheet.write_row(row + 1, 1, line)
    return path


def test_a_workbook_is_read_from_the_sheet_that_has_ratings(tmp_path):
    dated = [(*row[:3], datetime.fromtimestamp(row[3], UTC)) for row in ROWS]
    path = workbook(
        tmp_path / "r.xlsx",
        Empty=[],
        Films=[("id", "title"), (1, "Heat")],
        Votes=[("Spring",), (), HEADER, *dated[:2], (), *dated[2:]],
    )
    assert read(path) == ROWS
    assert rating_table(path).place(2).endswith("r.xlsx, row 8")


def test_several_sheets_of_ratings_need_a_choice(tmp_path):
    path = workbook(tmp_path / "r.xlsx", May=[HEADER, ROWS[0]], June=[HEADER, (1, 2, 3, 4)])
    with pytest.raises(InputError, match=r"'May', 'June'.*--sheet"):
        read(path)
    assert read(path, sheet="june") == read(path, sheet=2) == [(1, 2, 3, 4)]


def test_a_long_id_in_a_workbook_is_kept_as_text_and_refused_as_a_number(tmp_path):
    path = workbook(tmp_path / "r.xlsx", A=[HEADER[:3], (str(2**60), 1, 1)])
    assert read(path) == [(2**60, 1, 1)]
    with pytest.raises(InputError, match="too large to be exact"):
        read(workbook(path, A=[HEADER[:3], (2**60, 1, 1)]))


def test_a_stray_cell_in_the_far_corner_is_refused_before_loading(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "r.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="spans more than"):
        read(path)


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("ml-100k/u.data", (100_000, 943, 1682)),
        ("ml-1m/ratings.dat.gz", (1_000_209, 6040, 3706)),
        ("ml-latest-small/ratings.csv", (100_836, 610, 9724)),
        ("filmtrust/ratings.txt", (35_497, 1508, 2071)),
        ("movietweetings/ratings.dat", (100_000, 16_554, 10_506)),
        ("amazon-music/ratings.csv", (64_706, 5541, 3568)),
    ],
)
def test_public_ratings_need_no_option(real_data, file, counts):
    table = rating_table(real_data / file)
    assert (len(table), len(table.users.distinct), len(table.items.distinct)) == counts
