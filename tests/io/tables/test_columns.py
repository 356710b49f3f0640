"""Which column is which, and what its cells mean."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from foldin.data.ids import clean_id
from foldin.data.tables import IdColumn
from foldin.errors import InputError
from foldin.io.tables import rating_table, read_ratings
from tests.io.tables.samples import ROWS, read, text


@pytest.mark.parametrize(
    "header",
    [
        ("userId", "movieId", "rating", "timestamp"),
        ("User-ID", "ISBN", "Book-Rating", "Date"),
        ("CUSTOMER_ID", "Product", "Stars (1-5)", "created at"),
        ("reviewerID", "asin", "overall", "unixReviewTime"),
    ],
)
def test_usual_headers_are_found_in_any_order_among_other_columns(saved, header):
    rows = [("note", *reversed(row)) for row in ROWS]
    table = rating_table(saved(text(header=("remark", *reversed(header)), rows=rows)))
    assert read(table) == ROWS
    assert all(repr(name) in table.notes[0] for name in header)


def test_an_id_column_is_preferred_to_a_name_column(saved):
    assert read(saved("username,user_id,title,movieId,score\na,1,b,2,3\n")) == [(1, 2, 3)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("who,what,how\na,b,1\n", "'who', 'what', 'how'.*--user-column"),
        ("user,item,mood\na,b,1\n", "'mood'.*--amount-column.*--rating-column.*--clicks"),
        ("user,item,timestamp,mood\na,b,1,1\n", "--rating-column"),
        ("user,item,\na,b,1\n", "--rating-column"),
        ("user,item,stars,score\na,b,1,2\n", "could be 'stars'.* or 'score'"),
        ("a,b,900000000\nc,d,900000060\n", "looks like times.*--time-column"),
        ("user,Alien,Heat\na,1,2\n", "--wide"),
        ("user,10,20,30\n1,1,2,3\n", "--wide"),
        ("user,10,20\n1,1,2\n", "--wide"),
        ("1,2,3,4,5\n2,3,4,5,1\n", "--wide"),
    ],
)
def test_unclear_columns_get_a_message_with_the_options(saved, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


def test_columns_can_be_chosen_by_name_or_number(saved):
    path = saved("how,what,who\n4,b,a\n")
    assert read(path, user="WHO", item=2, rating="1") == [("a", "b", 4)]
    assert read(saved("4,x,007,08\n"), rating=1, user=3, item=4) == [("007", "08", 4)]
    with pytest.raises(InputError, match="no column 'nobody'"):
        read(saved(text()), user="nobody")


def test_a_first_row_of_text_ids_is_data(saved):
    assert read(saved("ann,heat,4\n1,2,3\n")) == [("ann", "heat", 4), ("1", "2", 3)]
    assert read(saved("ann,heat\nbo,7\n")) == [("ann", "heat"), ("bo", "7")]
    assert read(saved("user,item\na,b\n"), header=False) == [("user", "item"), ("a", "b")]


@pytest.mark.parametrize(
    ("content", "options", "row"),
    [
        ("a,b\n", {}, ("a", "b")),
        (",user,item\n0,a,b\n", {}, ("a", "b")),
        ("user,item,date\na,b,1970-01-02\n", {}, ("a", "b", 86400)),
        ("a,b,1970-01-02\n", {}, ("a", "b", 86400)),
        ("a,b,900000000\n", {"timestamp": 3}, ("a", "b", 9e8)),
        ("a,b,900000000\n", {"clicks": True}, ("a", "b", 9e8)),
        ("a,b,4,900000000\n", {"clicks": True}, ("a", "b", 9e8)),
        ("user,item,rating,page\na,b,good,1\n", {"clicks": True}, ("a", "b")),
    ],
)
def test_clicks_have_no_values_also_through_a_frame(saved, content, options, row):
    table = rating_table(read_ratings(saved(content), **options))
    assert table.values is None
    assert read(table) == [row]


def test_a_wide_table_gives_its_filled_cells(saved):
    path = saved("name;10;20;30\nann;4,5;;99\nbo;NA;0;1\n")
    assert read(path, wide=True, unrated="99") == [("ann", 10, 4.5), ("bo", 20, 0), ("bo", 30, 1)]
    with pytest.raises(InputError, match=r"line 3: The rating of 'b' .* not '\?'"):
        read(saved(",a,b\nx,1,2\ny,3,?\n"), wide=True)


def test_wide_frames_and_matrices_are_read():
    frame = pd.DataFrame([[1.0, np.nan], [0.0, 2.0]], index=[7, 8], columns=[10, 20])
    assert read(frame, wide=True) == [(7, 10, 1), (8, 10, 0), (8, 20, 2)]
    assert read(frame.to_numpy(), wide=True, unrated=0) == [(0, 0, 1), (1, 1, 2)]


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        (["7", "-3", " 0 ", "7"], [7, -3, 0]),
        (["7", "007"], ["7", "007"]),
        (["7", "+7"], ["7", "+7"]),
        (["0", "-0"], ["0", "-0"]),
        (["1", str(2**63)], ["1", str(2**63)]),
        ([str(2**63 - 1), "5"], [2**63 - 1, 5]),
        (["NA", "null", "1e3", "1000"], ["NA", "null", "1e3", "1000"]),
        (["196.0", "2.0"], [196, 2]),
        (["1.0", "1"], ["1.0", "1"]),
        (["é", "e\u0301"], ["é"]),
        (["'=1", "'tis", "''@a"], ["=1", "'tis", "'@a"]),
    ],
)
def test_a_file_gives_integers_only_if_all_cells_are_plain_ones(saved, cells, ids):
    path = saved(text(header=("user", "item", "rating"), rows=[(cell, 1, 1) for cell in cells]))
    assert rating_table(path).users.distinct == ids


def test_a_skipped_row_does_not_make_ids_text(saved):
    assert read(saved("1,2,3\nTotal,,3\n"), skip_bad_rows=True) == [(1, 2, 3)]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.lists(st.text("01-+ ée\u0301'=", max_size=3).filter(str.strip), min_size=1))
def test_a_column_of_ids_follows_the_rule_for_one_id(texts):
    expected = IdColumn.of(clean_id(each, "user") for each in texts)
    for source in (pl.DataFrame({"user": texts, "item": 1}), [(each, 1) for each in texts]):
        users = rating_table(source).users
        assert users.distinct == expected.distinct
        assert users.codes.tolist() == expected.codes.tolist()


def times(saved, cells, name="date", **options):
    rows = [("a", "b", 1, cell) for cell in cells]
    path = saved(text("\t", header=("user", "item", "rating", name), rows=rows))
    return [row[3] for row in read(path, **options)]


def utc(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "cell",
    [
        "1700000000",
        "1700000000000",
        "1700000000000000000",
        "1,700,000,000",
        "2023-11-14T22:13:20Z",
        "2023-11-14 22:13:20.000",
        "2023-11-14T23:13:20+01:00",
        "2023-11-14 17:13:20-05",
        "2023-11-14 22:13:20 UTC",
        "2023/11/14 22:13:20",
        "14.11.2023 22:13:20",
        "11/14/2023 10:13:20 PM",
        "14-Nov-23 22:13:20",
        "November 14, 2023 at 10:13:20 pm",
        "Tue, 14 Nov 2023 22:13:20 GMT",
        "45244.9259259259",
    ],
)
def test_times_are_read_wherever_they_are_certain(saved, cell):
    assert times(saved, [cell, "", "NaT"]) == [1700000000, None, None]


def test_forms_of_time_may_be_mixed(saved):
    cells = ["1970-01-01T00:00:01", "1970-01-01 00:00:02.5", "1970-01-01T01:00:03+01:00", "4"]
    assert times(saved, [*cells, "1970-01-02"]) == [1, 2.5, 3, 4, 86400]


def test_one_certain_date_settles_the_others(saved):
    assert times(saved, ["01/02/2024 10:30", "13/02/2024"])[0] == utc(2024, 2, 1, 10, 30)
    assert times(saved, ["01/02/2024", "02/13/2024"])[0] == utc(2024, 1, 2)


def test_dates_whose_day_and_month_could_swap_need_their_format(saved):
    with pytest.raises(InputError, match=r"line 3: .*'01/02/2024'.*--date-format"):
        times(saved, ["01/01/2024", "01/02/2024"])
    assert times(saved, ["01/02/2024"], date_format="%d/%m/%Y") == [utc(2024, 2, 1)]
    with pytest.raises(InputError, match="line 3: Day and month are in another order"):
        times(saved, ["13/02/2024", "02/13/2024"])


def test_numbers_are_calendar_dates_in_a_file_or_a_column_of_dates(saved):
    assert times(saved, ["20240131"]) == [utc(2024, 1, 31)]
    assert times(saved, ["20240131120000"], name="timestamp") == [utc(2024, 1, 31, 12)]
    assert times(saved, ["20240131120000", "1700000000"]) == [utc(2024, 1, 31, 12), 1700000000]
    assert read([("a", "b", 1, 20240131)])[0][3] == 20240131


@pytest.mark.parametrize("cell", ["2023-02-30", "2023-11-14 25:00:00", "10:30", "1e30", "inf"])
def test_impossible_times_are_refused(saved, cell):
    with pytest.raises(InputError, match="line 3: The time"):
        times(saved, ["2023-11-14 22:13:20", cell])
