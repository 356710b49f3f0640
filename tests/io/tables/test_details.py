import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from foldin.errors import InputError
from foldin.io.tables import detail_table, read_items, read_users
from foldin.io.tables.export import write_frame
from tests.io.tables.samples import details

FILMS = {
    1: {"title": "Rain, Again", "genres": ("Drama", "War"), "price": 2.5},
    2: {"title": "1984", "genres": ("Drama",), "price": None},
}
RECORDS = [{"movieId": key, **film} for key, film in FILMS.items()]
CSV = 'movieId,title,genres,price\n1,"Rain, Again",Drama|War,2.5\n2,1984,Drama,\n'


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "Our films\n\n" + CSV + ",,,\n",
        CSV + "Total,,,2.5\n",
        CSV + "(2 rows)\n",
        CSV + CSV,
        CSV.replace("2.5", "$2.50").replace("Drama,\n", "Drama,n/a\n"),
        CSV.replace("Drama|War", '"Drama, War"'),
        CSV.replace("Drama|War", "\"['Drama', 'War']\""),
        "genres;Name;ID;price\nDrama|War;Rain, Again;1;2,5\nDrama;1984;2\n",
        "\tid\tmovie\tgenres\tprice\n0\t1\tRain, Again\tDrama|War\t2.5\n1\t2\t1984\tDrama\t\n",
        "\n".join(map(json.dumps, RECORDS)),
        json.dumps(RECORDS, indent=1),
    ],
)
def test_item_files_give_titles_labels_and_numbers(saved, content):
    assert details(saved(content)) == FILMS


@pytest.mark.parametrize(
    "source",
    [
        FILMS,
        RECORDS,
        pd.DataFrame(RECORDS),
        pd.DataFrame(RECORDS).set_index("movieId"),
        pd.DataFrame(RECORDS).to_dict(),
        pl.DataFrame(RECORDS),
        pl.DataFrame(RECORDS).to_arrow().to_pandas(),
    ],
)
def test_details_come_from_any_source(source):
    assert details(source) == FILMS


def test_a_workbook_of_items_is_read(saved, tmp_path):
    pl.read_csv(saved(CSV)).write_excel(tmp_path / "films.xlsx")
    assert details(tmp_path / "films.xlsx") == FILMS


def test_titles_alone_can_be_a_mapping_or_pairs():
    expected = {"book": {"title": "Emma"}, 7: {"title": "1984"}}
    assert details({"book": "Emma", 7: 1984}) == expected
    assert details([("book", "Emma"), (7, 1984)]) == expected


def test_the_public_frames_give_the_same_details_again(saved):
    assert read_items(saved(CSV)).columns == ["item", "title", "genres", "price"]
    assert details(read_items(saved(CSV))) == FILMS
    assert read_users([{"customer_id": "a", "age": np.int8(30)}]).rows() == [("a", 30)]


def test_a_file_without_a_header_has_titles_and_genres(saved):
    path = saved('01::"Go" Now (1999)::Drama|War\n02::Up: Again, Twice::Drama\n')
    assert details(path) == {
        "01": {"title": '"Go" Now (1999)', "genres": ("Drama", "War")},
        "02": {"title": "Up: Again, Twice", "genres": ("Drama",)},
    }


def test_words_such_as_book_in_a_row_do_not_make_it_a_header(saved):
    assert list(details(saved("a1,Chess,Game\na2,Book,Product\n"))) == ["a1", "a2"]


def test_codes_and_prose_stay_text(saved):
    prose = "A long story of what happened one summer by the sea, told by two sisters | in turn"
    path = saved(f"id\tcode\tabout\n1\t0123\t{prose}\n2\t456\tShort\n")
    assert details(path) == {
        1: {"code": "0123", "about": prose},
        2: {"code": "456", "about": "Short"},
    }


def test_the_last_row_of_an_id_wins_but_tags_gather(saved):
    assert details([(1, "Old"), (2, "Two"), ("1", "New")])[1] == {"title": "New"}
    path = saved("userId,movieId,tag,timestamp\n5,1,dark,9\n6,1,slow,9\n6,1,dark,9\n6,2,1984,9\n")
    assert details(path) == {1: {"tag": ("dark", "slow")}, 2: {"tag": ("1984",)}}


def test_the_id_and_title_can_be_chosen(saved):
    path = saved("label,ref\nEmma,x1\n")
    assert details(path, id="ref", title=1) == {"x1": {"title": "Emma"}}


def test_bad_rows_are_refused_by_line_or_skipped(saved):
    path = saved("id,title\n1,Rain, Again\n,None\n3,Three\n", "films.csv")
    with pytest.raises(InputError, match=r"films\.csv, line 2: The row has more cells"):
        details(path)
    with pytest.warns(UserWarning, match="Skipped 2 bad rows"):
        assert read_items(path, skip_bad_rows=True).rows() == [(3, "Three")]


def test_movielens_details_load_with_their_names(real_data):
    films = details(real_data / "ml-100k/u.item", encoding="latin-1")
    assert len(films) == 1682
    assert list(films[1]) == ["title", "release_date", "genres"]
    assert "Animation" in films[1]["genres"]
    assert list(details(real_data / "ml-1m/movies.dat")[1]) == ["title", "genres"]
    for file in ("ml-100k/u.user", "ml-1m/users.dat"):
        assert set(details(real_data / file, "user")[2]) == {"age", "gender", "occupation", "zip"}


def test_labels_gather_over_rows_but_titles_and_numbers_do_not(saved):
    path = saved("id,name,style,seats\n1,Old,Pub,5\n1,New,Thai,6\n2,Two,Pub,7\n")
    assert details(path) == {
        1: {"title": "New", "style": ("Pub", "Thai"), "seats": 6},
        2: {"title": "Two", "style": ("Pub",), "seats": 7},
    }


def test_rows_of_id_feature_and_value_give_a_column_for_each_feature(saved):
    path = saved(
        "id,feature,value\n1,Title,Mug\n1,price,4\n1,colour,red\n1,colour,blue\n2,price,9\n"
    )
    assert details(path) == {
        1: {"title": "Mug", "price": 4, "colour": ("red", "blue")},
        2: {"title": None, "price": 9, "colour": None},
    }


def test_features_need_no_header(saved):
    path = saved("1,colour,red\n1,size,4\n2,colour,blue\n2,size,5\n")
    assert details(path)[2] == {"colour": "blue", "size": 5}


def test_names_with_types_give_titles_and_labels(saved):
    path = saved("item_id:token\tmovie_title:token_seq\tkind:token_seq\n4\tThe Sea\tWar Noir\n")
    assert details(path) == {4: {"title": "The Sea", "kind": ("War", "Noir")}}


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (["14 Nov 2023", "2 March 2021 10:30"], ["2023-11-14", "2021-03-02T10:30:00"]),
        (["14/11/2023", "02/03/2021"], ["2023-11-14", "2021-03-02"]),
        (["01/02/2023", "02/03/2021"], ["01/02/2023", "02/03/2021"]),
        (["2023-11-14 08:00:00", "soon"], ["2023-11-14T08:00:00", "soon"]),
        (["4.5", "about 12", "7"], [4.5, "about 12", 7]),
        (["1.200", "3,25"], [1200, 3.25]),
        (["TRUE", "False"], ["true", "false"]),
    ],
)
def test_a_column_is_what_most_of_its_cells_show(saved, cells, meant):
    path = saved("id;x\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells)))
    assert [row["x"] for row in details(path).values()] == meant


def test_a_row_of_units_is_no_item(saved):
    assert details(saved("id,weight\n-,kg\n1,2\n")) == {1: {"weight": 2}}


def test_the_hidden_flag_goes_out_and_comes_back(saved, tmp_path):
    frame = read_items(saved("id,title,Hidden\n1,A,TRUE\n2,B,\n3,C,0\n"))
    write_frame(frame, tmp_path / "out.csv")
    table = detail_table(tmp_path / "out.csv", "item")
    assert (table.hidden, list(table.columns)) == ([True, False, False], ["title"])
