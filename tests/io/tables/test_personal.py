"""One person's export, folded into a model that has other ids."""

import pytest

from foldin import Recommender, read_ratings
from foldin.errors import InputError
from foldin.io.tables import ReadOptions, rating_table

FILMS = {
    1: "Ferry, The (1999)",
    2: "Dune (1984)",
    3: "Dune (2021)",
    4: "Amélie (Fabuleux destin, Le) (2001)",
    5: "Seven (a.k.a. Se7en) (1995)",
    6: "Twins (1988)",
    7: "Twins (1988)",
    300: "Low Tide (1994)",
}
LETTERBOXD = "Date,Name,Year,Letterboxd URI,Rating\n"


@pytest.fixture
def films():
    ratings = [("bo", item, 1 + 4 * (item % 2)) for item in FILMS]
    return Recommender("baseline").fit(ratings, items=FILMS)


@pytest.mark.parametrize(
    ("name", "year", "item"),
    [
        ("The Ferry", 1999, 1),
        ("the ferry", 2000, 1),
        ("The Ferry", "", 1),
        ("The Ferry", 2012, "The Ferry"),
        ("Ferry", 1999, "Ferry"),
        ("Dune", 2021, 3),
        ("Dune", "", "Dune"),
        ("Amelie", 2001, 4),
        ("Le Fabuleux Destin", 2001, 4),
        ("Se7en", 1995, 5),
        ("Twins", 1988, "Twins"),
        ("300", 2006, "300 (2006)"),
        ("300", "", "title:300"),
    ],
)
def test_a_title_finds_its_one_item_or_is_new(saved, films, name, year, item):
    path = saved(f"{LETTERBOXD}2024-01-01,{name},{year},u,4\n")
    assert read_ratings(path, as_user="me", match=films)["item"].to_list() == [item]


def test_the_matches_are_counted_and_the_same_export_adds_nothing(saved, films):
    rows = ("Dune,1984", "Solaris,1972", "Solaris,2002")
    path = saved(LETTERBOXD + "".join(f"2024-01-01,{row},u,4\n" for row in rows))
    for matched in (1, 3):
        table = rating_table(path, ReadOptions(as_user="me"), films.scale, films)
        assert f"{matched} of its 3 items match" in " ".join(table.notes)
        assert films.update(table).info()["items"] == len(FILMS) + 2
    assert (films.title(2), films.title("Solaris (2002)")) == ("Dune (1984)", "Solaris (2002)")


def test_imdbs_marks_out_of_ten_become_the_models_stars(saved, films):
    path = saved("Const,Your Rating,Title,Year\ntt1,9,The Ferry,1999\ntt2,1,Dune,1984\n")
    frame = read_ratings(path, as_user="me", match=films)
    assert frame.select("item", "rating").rows() == [(1, 4.5), (2, 1)]


def test_another_sites_number_counts_only_if_it_is_chosen_or_the_title_agrees(saved, films):
    path = saved('Book Id,Title,My Rating\n1,"Low Tide (Sea, #1)",5\n7,Twins,4\n2,Emma,3\n')
    assert read_ratings(path, as_user="me", match=films)["item"].to_list() == ["300", "7", "Emma"]
    chosen = read_ratings(path, as_user="me", match=films, item="Book Id")
    assert chosen["item"].to_list() == [1, 7, 2]


def test_match_needs_one_user(saved, films):
    with pytest.raises(InputError, match="goes with as_user"):
        read_ratings(saved("a,1,4\n"), match=films)
