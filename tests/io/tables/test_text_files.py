import gzip
import io
import json
import zipfile

import pytest

from foldin import limits
from foldin.errors import InputError
from foldin.io.tables import ReadOptions, rating_table, read_ratings
from foldin.io.tables.sources import text as text_module
from tests.io.tables.samples import HEADER, ROWS, read, text


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # with a fixed date
    return packed.getvalue()


RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
SAME = {
    "byte-order mark": "\ufeff" + text(),
    "UTF-16 with a mark": text("\t", "\r\n").encode("utf-16"),
    "quotes": text(cell='"{}"'),
    "spaces around cells": text(cell=" {} "),
    "spaces around quotes": text(cell=' "{}" '),
    "aligned columns": text(" ", cell="{:>12}"),
    "blank rows": "\n\n" + text(end="\n\n,,,\n  \n"),
    "doubled returns": text(end="\r\r\n"),
    "no last line end": text().rstrip(),
    "end-of-file mark": text() + "\x1a",
    "trailing separators": text(end=",\n"),
    "trailing separators below the header": "user,item,rating,ts\n" + text(",", ",,\n", None),
    "title": "Ratings, spring;;;\n;;;\n" + text(";"),
    "title without a header": "Our ratings\n" + text(header=None),
    "metadata": "Exported,2024-01-01\nRows,4\n\n" + text(),
    "separator hint": "sep=;\n" + text(";"),
    "commented header": "# " + text(" "),
    "decimal comma": text(";").replace(".", ","),
    "decimal comma without a header": text(";", header=None).replace(".", ","),
    "decimal comma between spaces": text(" ", header=None).replace(".", ","),
    "minus sign": text().replace("-", "−"),
    "decomposed accents": text().replace("é", "e\u0301"),
    "joined files": text(rows=ROWS[:2]) + "\ufeff" + text(rows=ROWS[2:]),
    "total": text() + "Total,,6.5,\n",
    "zip": zipped({"data/r.csv": text(), "data/README.txt": "Hi", "__MACOSX/._r.csv": ""}),
    "gzip": gzip.compress(text().encode()),
    "JSON Lines": JSON_LINES,
    "JSON Lines in gzip": gzip.compress(JSON_LINES.encode()),
    "JSON Lines from Windows": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "JSON array": json.dumps(RECORDS),
    "indented JSON": json.dumps({"count": 4, "next": None, "data": RECORDS}, indent=2),
    "JSON lists": json.dumps(ROWS),
    "JSON by column": json.dumps({n: dict(enumerate(r[n] for r in RECORDS)) for n in HEADER}),
    "JSON by row number": json.dumps(dict(enumerate(RECORDS))),
}


@pytest.mark.parametrize("header", [HEADER, None])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("separator", [",", ";", "\t", "|", " ", "::"])
def test_any_separator_and_line_end_is_read(saved, separator, end, header):
    assert read(saved(text(separator, end, header))) == ROWS


@pytest.mark.parametrize("block", [90, 1 << 20])
@pytest.mark.parametrize("form", SAME)
def test_files_as_people_save_them_give_the_same_ratings(saved, monkeypatch, form, block):
    monkeypatch.setattr(text_module, "BLOCK_BYTES", block * (2 if "JSON" in form else 1))
    assert read(saved(SAME[form], "ratings")) == ROWS


@pytest.mark.parametrize("size", [31, 64, 101])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_blocks_may_end_anywhere(saved, monkeypatch, size, end):
    monkeypatch.setattr(text_module, "BLOCK_BYTES", size)
    rows = [(f"é{n % 7}", "a\nb" if n % 3 else str(n), n % 5) for n in range(60)]
    table = rating_table(saved("user,item,rating" + end + text(",", end, None, rows, '"{}"')))
    assert read(table) == rows
    assert table.place(59).endswith("line 100")


def test_standard_input_and_open_files_are_read_and_left_open(monkeypatch):
    stdin = io.TextIOWrapper(io.BytesIO(gzip.compress(text().encode())))
    monkeypatch.setattr("sys.stdin", stdin)
    assert read("-") == read(io.StringIO(text())) == read(io.BytesIO(text().encode())) == ROWS
    assert not stdin.closed


def test_other_encodings_need_the_option_which_the_message_names(saved):
    path = saved(text().encode("cp1252"))
    with pytest.raises(InputError, match=r"line 4: .*--encoding"):
        read(path)
    assert read(path, encoding="cp1252") == ROWS


def test_a_quote_inside_a_cell_is_text(saved):
    content = 'user\titem\trating\na\t12" single\t1\nb\t"Hi" there\t2\nc\t7" single\t3\n'
    assert [row[1] for row in read(saved(content))] == ['12" single', '"Hi" there', '7" single']


@pytest.mark.parametrize("mark", ["::", "\t", ";", "|", " "])
def test_ids_may_hold_other_separators(saved, mark):
    rows = [(f"shop{mark}{n}", f"a{mark}b", n) for n in range(3)]
    assert read(saved(text(header=HEADER[:3], rows=rows))) == rows


def test_any_separator_can_be_given(saved):
    assert read(saved(text("~~")), separator="~~") == read(saved(text("\t")), separator="tab")


BAD_ROWS = {
    "eve,1,,5": "rating is missing",
    "eve,1": "rating is missing",
    "eve,1,NaN,5": "finite number",
    "eve,1,inf,5": "finite number",
    "eve,1,great,5": "not 'great'",
    "eve,1,1e10,5": "beyond the limit",
    'eve,1,"1,234",5': "decimals or thousands",
    ",1,3,5": "user id is (empty|missing)",
    "eve, ,3,5": "item id is empty",
    f"eve,{'x' * 1001},3,5": "longer than 1,000",
    "eve,1,3,2099-01-01": "more than a day ahead",
    "eve,1,3,4070908800": "more than a day ahead",
    "eve,1,3,soon": "time 'soon'",
    "eve,1,3,5,1600000000": "more cells",
    'eve,"1,3,5': "never closed",
}


@pytest.mark.parametrize("row", BAD_ROWS, ids=lambda row: row[:20])
def test_a_bad_row_is_refused_by_line_or_skipped_on_request(saved, row):
    path = saved(text(rows=ROWS[:2]) + f"\n{row}\n" + text(header=None, rows=ROWS[2:]))
    with pytest.raises(InputError, match=rf"ratings\.csv, line 5: .*{BAD_ROWS[row]}"):
        read(path)
    table = rating_table(path, ReadOptions(skip_bad_rows=True))
    assert read(table) == ROWS
    assert table.users.distinct == ["mia", "rené", "tom"]
    assert "Skipped 1 bad row" in table.notes[-1]
    assert table.place(2).endswith("line 6")


def test_a_bad_json_line_is_refused_by_line_or_skipped(saved):
    path = saved("// by hand\n" + JSON_LINES + '{"user": \n', "ratings.jsonl")
    with pytest.raises(InputError, match="line 1: The line is not valid JSON"):
        read(path)
    assert read(path, skip_bad_rows=True) == ROWS


def test_a_time_may_first_appear_late_in_json_lines(saved, monkeypatch):
    monkeypatch.setattr(text_module, "BLOCK_BYTES", 100)
    path = saved('{"user": 1, "item": 2, "rating": 3}\n' * 9 + JSON_LINES)
    assert read(path) == [(1, 2, 3, None)] * 9 + ROWS


def test_read_ratings_warns_of_skipped_rows_and_enforces_a_scale(saved):
    with pytest.raises(InputError, match="line 4: The rating -2 is off the scale"):
        read_ratings(saved(text()), scale=(0, 5))
    with pytest.warns(UserWarning, match="Skipped 1 bad row.*line 4.*off the scale"):
        frame = read_ratings(saved(text()), scale=(0, 5), skip_bad_rows=True)
    assert frame.rows() == [ROWS[0], ROWS[1], ROWS[3]]


def test_skipping_every_row_is_an_error(saved):
    with pytest.raises(InputError, match="Every row is bad"):
        read(saved("user,item,rating\na,b,good\n"), skip_bad_rows=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("alone\n", "has only one"),
        (gzip.compress(text().encode())[:-9], "cut short"),
        (b"SQLite format 3\0", "model file"),
        (b"PAR1\x15 no", "cannot be read"),
        (b"PK\x03\x04 no", "damaged"),
        (zipped({"a.csv": "1,2", "b.csv": "1,2"}), "not one table"),
        ("[" * 100_000, "nested"),
        ('[{"user": 1,\n "item": }]', "line 2: Not valid JSON"),
        ("a," * limits.COLUMNS + "a\n", "more than 100,000 columns"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_what_is_no_table_gets_a_message(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(content))


def test_an_endless_line_is_refused_without_reading_it_all():
    stream = io.BytesIO(b"a,b,1\n" + b"x" * (2 * limits.LINE_BYTES))
    with pytest.raises(InputError, match="line 2: The line is longer"):
        read(stream)
    assert stream.tell() < 1.5 * limits.LINE_BYTES


@pytest.mark.parametrize("name", ["missing.csv", ".", "a\0b", ""])
def test_a_path_that_is_no_file_gets_a_message(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError):
        read(name)


@pytest.mark.parametrize(
    "options",
    [{"encoding": "hex"}, {"separator": ""}, {"user": 1.5}, {"scale": (5, 1)}, {"sep": ","}],
)
def test_bad_options_are_refused(saved, options):
    with pytest.raises(InputError):
        read_ratings(saved(text()), **options)
