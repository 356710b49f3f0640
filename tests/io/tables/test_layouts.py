"""Tables in people's own shapes: read rightly, or refused with the option to give."""

import numpy as np
import pandas as pd
import pytest

from foldin.errors import InputError
from foldin.io.tables.sources import text as text_module
from tests.io.tables.samples import read, text

TWO = [("a", "x", 4), ("b", "y", 2)]


@pytest.mark.parametrize(
    "header",
    [
        "CustomerEmail,productDescription,Product_Ratings",
        "user_id:token,item_id:token,rating:float",
        "fk_user_id,shop_sku,Your Rating",
        "ID de usuario,Película,Calificación",
        "utilizador,produto,avaliação",
        "Utilisateur,Livre,Note",
        "Kundennummer,Artikel-Nr.,Bewertung",
        "id_utente,prodotto,voto",
        "用户ID,商品编号,评分",
        "ユーザーID,作品名,評価",
    ],
)
def test_compound_and_foreign_headers_are_known(saved, header):
    assert read(saved(text(header=header.split(","), rows=TWO))) == TWO


@pytest.mark.parametrize(
    ("content", "given", "named", "needed", "rows"),
    [
        ("R1,a,x,4\nR2,b,y,2\n", {}, "--ignore-column", {"ignore": [1]}, TWO),
        (
            "user,item,rating,time\na,x,4,Night\nb,y,2,Day\n",
            {},
            "--ignore-column",
            {"ignore": "time"},
            TWO,
        ),
        ("Name,Year,Rating\nx,1999,4\n", {}, "--as-user", {"as_user": "a"}, TWO[:1]),
        (
            "user,item,rating\na,x,4\nc,x,-1\nb,y,2\n",
            {},
            "--unrated.*--scale",
            {"unrated": -1},
            TWO,
        ),
        ("user,item,rating\na,x,4\nc,x,\nc,y,\nb,y,2\n", {}, "--unrated", {"unrated": ""}, TWO),
        (
            "1,4.5,99\n1,99,-2\n",
            {"wide": True, "unrated": 99},
            "--no-header",
            {"header": False, "ignore": [1]},
            [(0, 0, 4.5), (1, 1, -2)],
        ),
        (
            "a,4,NA\nb,4,2\n",
            {"wide": True},
            "--no-header",
            {"header": False},
            [("a", 0, 4), ("b", 0, 4), ("b", 1, 2)],
        ),
    ],
)
def test_the_message_names_the_option_that_reads_it(saved, content, given, named, needed, rows):
    with pytest.raises(InputError, match=named) as refused:
        read(saved(content), **given)
    assert "--skip-bad-rows" not in str(refused.value)
    assert read(saved(content), **given, **needed) == rows


@pytest.mark.parametrize(
    "content", ["rye,soy milk,oats\nrye,figs\noats\nfigs,rye\n", "1 2 3\n1 4\n3\n4 1\n"]
)
def test_baskets_are_suggested_and_read(saved, content):
    with pytest.raises(InputError, match="--baskets") as refused:
        read(saved(content))
    assert "--skip-bad-rows" not in str(refused.value)
    users, items = zip(*read(saved(content), baskets=True), strict=True)
    assert (len(users), len(set(users)), len(set(items))) == (8, 4, 4)
    assert read(saved("rye,figs\n"), baskets=True)[0][0] not in users


def test_a_basket_may_be_one_cell_beside_its_id(saved):
    path = saved('order_id,items\n7,"rye, figs"\n8,oats\n')
    assert read(path, baskets=True, user=1) == [(7, "rye"), (7, "figs"), (8, "oats")]


def test_items_may_be_in_rows_but_no_name_may_repeat(saved):
    assert read(saved(",a,b\nx,4,\ny,,2\n"), items_in_rows=True) == TWO
    for content in (",a,a\nx,4,\ny,,2\n", ",x,y\na,4,\na,,2\n"):
        with pytest.raises(InputError, match="name 'a' is repeated"):
            read(saved(content), wide=True)


def test_a_forms_time_is_no_item(saved):
    form = "Timestamp,Name,x,y\n{0}/2/2024 0:00:00,a,4,\n{0}/2/2024 0:00:00,b,,2\n"
    assert read(saved(form.format(1)), wide=True) == TWO
    assert read(saved(form.format(13)), wide=True, user="Name") == [
        (*row, 1707782400) for row in TWO
    ]


@pytest.mark.parametrize("block", [30, 1 << 20])
def test_a_line_may_name_the_item_of_those_below(saved, monkeypatch, block):
    monkeypatch.setattr(text_module, "BLOCK_BYTES", block)
    path = saved("7:\n1,4,1970-01-02\n2,3,1970-01-02\n\n8:\n1,5,1970-01-03\n")
    assert read(path) == [(1, 7, 4, 86400), (2, 7, 3, 86400), (1, 8, 5, 172800)]


def test_one_persons_exports_are_read(saved):
    films = "Const,Your Rating,Date Rated,Title,IMDb Rating\ntt1,7,1970-01-02,Sea,6.1\n"
    assert read(saved(films), as_user="me") == [("me", "tt1", 7, 86400)]
    books = (
        'Book Id,ISBN,My Rating,Average Rating,Bookshelves\n1,"=""01""",0,4.1,\n2,"=""02""",5,4,\n'
    )
    assert read(saved(books), as_user="me", item="ISBN") == [("me", "02", 5)]
    with pytest.raises(InputError, match="has its own users"):
        read(saved(text()), as_user="me")


def test_true_and_false_are_one_and_zero(saved):
    expected = [("a", "x", 1), ("b", "x", 0)]
    assert read(saved("user,item,liked\na,x,True\nb,x,FALSE\n")) == expected
    assert (
        read(pd.DataFrame({"user": ["a", "b"], "item": "x", "rating": [True, False]})) == expected
    )


def test_minus_one_is_a_rating_on_a_declared_scale_or_beside_zero(saved):
    assert len(read(saved("a,x,4\nc,x,-1\nb,y,2\n"), scale=(-1, 5))) == 3
    assert len(read(saved("a,x,4\nc,x,-1\nb,y,0\n"))) == 3


def test_a_dense_matrix_is_not_taken_for_rows():
    with pytest.raises(InputError, match="wide=True"):
        read(np.array([[1, 2, 3, 4], [5, 0, 3, 1]]))


def test_the_result_of_a_groupby_is_read():
    frame = pd.DataFrame([*TWO, *TWO], columns=["user", "item", "rating"])
    assert read(frame.groupby(["user", "item"]).rating.mean()) == TWO
