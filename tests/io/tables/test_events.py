"""Logs with kinds, amounts and guests, and tables in several files."""

import multiprocessing
from datetime import date, time

import numpy as np
import polars as pl
import pytest

from foldin import FoldinError, Recommender
from foldin.errors import InputError
from foldin.io.tables import ReadOptions, rating_table, read_ratings
from foldin.io.tables.export import events_frame, write_frame
from foldin.io.tables.sources import text as text_module
from tests.io.tables.samples import ROWS, read, text

ORDERS = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country
1,A1,Mug,6,2021-03-01 08:00:00,2.5,17.0,Peru
1,22,Pot,1,2021-03-01 08:00:00,9,17.0,Peru
2,A1,Mug,2,2021-03-02 08:00:00,2.5,,Chad
C3,A1,damaged,-1,2021-03-03 08:00:00,0,18.0,Peru
"""


def events(source, **options):
    return events_frame(rating_table(source, ReadOptions(**options))).rows()


@pytest.mark.parametrize(
    ("content", "kind", "value"),
    [
        ("user,item,action\na,b,Add to cart\n", "Add to cart", 1),
        ("visitorid,itemid,event,transactionid\na,b,view,\n", "view", 1),
        ("user,item,plays\na,b,31\n", "click", 31),
        ("user,item,hours\na,b,0.5\n", "click", 0.5),
        ("user;item;plays\na;b;13.883\n", "click", 13883),
        ('user,item,plays\na,b,"13,883"\n', "click", 13883),
        ("Email,Lineitem sku,Lineitem quantity\na,b,(2)\n", "purchase", -2),
        ("user,item,type,count\na,b,skip,3\n", "skip", 3),
        ("USER_ID,ITEM_ID,EVENT_TYPE,EVENT_VALUE\na,b,watch,\n", "watch", 1),
        ("user,item,event,rating\na,b,view,\n", "view", 1),
        ("user,item,rating,type,hours\na,b,4,TV,7\n", "rating", 4),
        ("a,b,purchase,2\n", "purchase", 2),
        ("Kunde;Artikel;Menge\na;b;2\n", "purchase", 2),
    ],
)
def test_kinds_and_amounts_need_no_option(saved, content, kind, value):
    assert events(saved(content)) == [("a", "b", kind, value, None)]


@pytest.mark.parametrize("header", ["date,time", "Order Date,Order Time", "Fecha,Hora"])
def test_a_time_of_day_completes_a_column_of_days(saved, header):
    rows = "a,x,1970-01-02,14:03:11\na,y,1970-01-02,9:03 PM\na,z,1970-01-03,\n"
    path = saved(f"user,item,{header}\n{rows}")
    assert [row[4] for row in events(path)] == [86_400 + 50_591, 86_400 + 75_780, 2 * 86_400]
    assert events(path, ignore=[header.split(",")[1]])[0][4] == 86_400
    with pytest.raises(InputError, match=r"line 5.*'25:00' is no time of day"):
        events(saved(f"user,item,{header}\n{rows}b,x,1970-01-02,25:00\n"))


def test_a_time_of_day_may_be_typed_and_is_never_a_duration(saved):
    rows = [{"user": "a", "item": "x", "date": date(1970, 1, 2), "time": time(1, 2)}]
    for source in (rows, pl.DataFrame(rows)):
        assert events(source)[0][4] == 86_400 + 3_720
    assert (
        events(saved("user,item,rating,date,watch_time\na,x,4,1970-01-02,3:45\n"))[0][4] == 86_400
    )
    assert events(saved("user,item,date,time\na,x,1970-01-02 01:02,01:02\n"))[0][4] == 90_120


def test_columns_of_kinds_and_amounts_can_be_named_or_left_out(saved):
    path = saved("user,item,what,many\na,b,buy,3\n")
    assert events(path, event="what", amount=4) == [("a", "b", "buy", 3, None)]
    assert read(saved("user,item,event,plays\na,b,buy,3\n"), clicks=True) == [("a", "b")]


def test_only_rows_of_the_kind_rating_are_ratings_where_there_are_some(saved):
    path = saved("user,item,event,rating\na,b,view,0\na,c,rate,4\n")
    assert [row[2:4] for row in events(path)] == [("view", 1), ("rating", 4)]
    with pytest.raises(InputError, match="line 3: The rating is missing"):
        events(saved("user,item,event,value\na,b,view,\na,c,rating,\n"))


@pytest.mark.parametrize("name", ["frame", "rows", "e.csv", "e.jsonl", "e.parquet"])
def test_a_log_reads_back_exactly(tmp_path, name):
    rows = [
        ("a", 1, "rating", -1.0, 1700000000.123456),
        ("a", 1, "view", 1.0, None),
        ("b", 2, "=odd", -2.5, 1700000000.123457),
    ]
    source = pl.DataFrame(rows, ["user", "item", "event", "value", "timestamp"], orient="row")
    if "." in name:
        write_frame(source, source := tmp_path / name)
    assert events(rows if name == "rows" else source) == rows


def test_a_frame_of_ratings_and_clicks_reads_back_but_a_files_gap_is_refused(tmp_path):
    rec = Recommender("baseline").fit([(1, 1, 4, 5)])
    rec.record(1, 2, timestamp=6)
    frame = rec.ratings()
    assert Recommender("baseline").fit(frame).ratings().equals(frame)
    assert read(frame, unrated="") == [(1, 1, 4, 5)]
    write_frame(frame, tmp_path / "r.csv")
    with pytest.raises(InputError, match="line 3: The rating is missing"):
        read(tmp_path / "r.csv")


@pytest.mark.parametrize("block", [100, 1 << 20])
@pytest.mark.parametrize("nobody", ["", "NULL"])
def test_a_shops_export_gives_guests_returns_titles_and_prices(saved, monkeypatch, block, nobody):
    monkeypatch.setattr(text_module, "BLOCK_BYTES", block)
    table = rating_table(saved(ORDERS.replace(",,", f",{nobody},")))
    assert table.users.distinct == [17, "guest:2", 18]
    assert (table.kinds.distinct, table.values.tolist()) == (["purchase"], [6, 1, 2, -1])
    assert table.details.ids == ["A1", "22"]
    assert table.details.columns == {"title": ["Mug", "Pot"], "price": [2.5, 9]}


def test_a_logs_details_survive_a_frame_and_yield_to_a_table_of_items(saved):
    rec = Recommender("baseline").fit(read_ratings(saved(ORDERS)), items={"A1": "Red mug"})
    assert (rec.title("A1"), rec.title(22)) == ("Red mug", "Pot")


def test_a_guest_never_takes_a_customers_id(saved):
    table = rating_table(saved("customer,item,order_id\nguest:2,a,1\n,a,2\n2,a,3\n"))
    assert len(table.users.distinct) == 3


def test_the_titles_of_reviews_are_not_their_items(saved):
    rows = [(n, "x", 4, f"Review {n}") for n in range(5)]
    assert (
        rating_table(saved(text(header=("user", "asin", "rating", "title"), rows=rows))).details
        is None
    )


def test_several_files_a_pattern_and_a_folder_are_one_table(saved, tmp_path):
    first, second = (
        saved(text(rows=ROWS[:2]), "r-1.csv"),
        saved(text(";", rows=ROWS[2:]), "r-2.csv"),
    )
    assert read([first, second]) == read(str(tmp_path / "r-*.csv")) == read(tmp_path) == ROWS
    assert rating_table(tmp_path).place(2).endswith("r-2.csv, line 2")
    with pytest.raises(InputError, match="has other columns"):
        read([first, saved("user,item,rating\na,b,1\n")])


def test_parquet_parts_keep_the_columns_in_their_paths(tmp_path):
    frame = pl.DataFrame({"user": [1, 2], "item": [3, 4], "event": ["buy", "view"]})
    for row in range(2):
        (folder := tmp_path / f"event={frame['event'][row]}").mkdir()
        frame[row].drop("event").write_parquet(folder / "part-0.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert [row[:3] for row in events(tmp_path)] == frame.rows()


def test_a_slip_is_a_bad_row_but_a_long_tail_is_not(saved):
    rows = [(n, 1, 1 + n % 5, 900000000) for n in range(300)]
    path = saved(text(rows=[*rows, (1, 2, 900000000, 3)]))
    with pytest.raises(InputError, match=r"line 302: .*slip.*--skip-bad-rows"):
        read(path)
    assert read(path, skip_bad_rows=True) == rows
    tail = np.random.default_rng(0).lognormal(0, 2, 300)
    assert len(read(saved(text(header=None, rows=[(1, 1, each) for each in tail])))) == 300


def _in_a_forked_child(path):
    many = [(n, f"i{n % 999}", "view", 1, n) for n in range(200_000)]
    assert events(many)[-1] == many[-1]
    with pytest.raises(FoldinError, match="spawn"):
        read(path)
    return True


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_reads_rows_and_refuses_files_where_polars_would_hang(saved):
    read(path := saved(text()))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_in_a_forked_child, [path]).get(120)


def test_a_worker_that_starts_in_the_default_way_reads_files(saved):
    read(path := saved(text()))
    with multiprocessing.Pool(1) as pool:
        assert pool.apply_async(read, [path]).get(120) == ROWS
