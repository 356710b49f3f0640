import csv
import io

import polars as pl
import pytest

from foldin import Recommender

HOSTILE = "=1+1 [bold]x[/] :smile: \x1b[31mred\x9b\u202e"


def items_of(rows):
    return [row["item"] for row in rows]


def test_every_format_holds_the_librarys_list(foldin, films):
    expected = Recommender.load(films).recommend("viewer1", 3)
    command = "recommend", films, "viewer1", "-n", 3
    assert foldin.json(*command) == [
        {"rank": rank, **each._asdict()} for rank, each in enumerate(expected, 1)
    ]
    rows = csv.DictReader(io.StringIO(foldin(*command, "--format", "csv").out))
    assert [(int(row["item"]), float(row["score"])) for row in rows] == [e[:2] for e in expected]
    header, *lines = foldin(*command).out.splitlines()
    assert [line[header.index("title") :] for line in lines] == [e.title for e in expected]


def test_an_unknown_user_is_told_on_standard_error(foldin, films):
    result = foldin("recommend", films, "nobody")
    assert "'nobody' has no ratings" in result.err
    assert len(result.out.splitlines()) == 11


def test_filters_narrow_the_list(foldin, films, catalogue):
    def listed(*options):
        return set(items_of(foldin.json("recommend", films, "nobody", "-n", 999, *options)))

    assert listed("--among", "1,2", "--among", 3, "--exclude", 2) == {1, 3}
    assert listed("--among", "") == set()
    assert listed("--where", "genres=crime", "--where", "Genres=Horror") == {
        film.item for film in catalogue.films if film.genres in ("Crime", "Horror")
    }
    first = catalogue.films[0]
    assert listed("--where", f"genres={first.genres}", "--where", f"year={first.year}") == {
        film.item for film in catalogue.films if film[2:] == first[2:]
    }
    assert "'nope'" in foldin("recommend", films, "nobody", "--exclude", "nope").err
    assert "genres" in foldin.refused("recommend", films, "nobody", "--where", "colour=red")


def test_rated_items_are_listed_only_on_request(foldin, films, catalogue):
    user, item, *_ = catalogue.ratings[0]
    command = "recommend", films, user, "--among", item
    assert foldin.json(*command) == []
    assert foldin(*command, "--format", "csv").out == "rank,item,score,rating,source,title\n"
    assert items_of(foldin.json(*command, "--include-rated")) == [item]


def test_an_id_may_hold_a_comma_or_an_equals_sign(foldin, films):
    foldin("rate", films, "bo", "a,b=c", 4)
    assert items_of(foldin.json("recommend", films, "ann", "--among", "a,b=c")) == ["a,b=c"]
    assert foldin.json("recommend", films, "--rated", "a,b=c=5")[0]["source"] == "personal"


def test_a_visitor_gets_a_list_and_is_not_stored(foldin, films):
    before = foldin.json("info", films)
    rows = foldin.json("recommend", films, "--rated", "1=5", "--rated", "2=1")
    expected = Recommender.load(films).recommend_for({1: 5, 2: 1})
    assert items_of(rows) == [each.item for each in expected]
    assert foldin.json("info", films) == before


@pytest.mark.parametrize("whom", [[], ["ann", "--all"], ["ann", "--rated", "1=5"]])
def test_a_list_is_for_exactly_one_of_user_visitor_and_all(foldin, films, whom):
    assert "one way" in foldin.refused("recommend", films, *whom)


@pytest.mark.parametrize(
    ("name", "read"),
    [("a.csv", pl.read_csv), ("a.parquet", pl.read_parquet), ("a.json", pl.read_json)],
)
def test_lists_for_everyone_go_to_a_file_of_the_named_kind(foldin, films, name, read):
    assert foldin("recommend", films, "--all", "-n", 2, "--exclude", 1, "-o", name).out == ""
    assert read(name).equals(Recommender.load(films).recommend_many(n=2, exclude=[1]))


def test_predict_gives_the_librarys_number_and_interval(foldin, films):
    recommender = Recommender.load(films)
    rating = recommender.predict("viewer1", 5)
    assert float(foldin("predict", films, "viewer1", 5).out) == pytest.approx(rating, abs=5e-4)
    for options, level in ((["--interval"], 0.9), (["--level", 0.5], 0.5)):
        record = foldin.json("predict", films, "viewer1", 5, *options)
        assert record["rating"] == rating
        assert (record["low"], record["high"]) == recommender.predict_interval("viewer1", 5, level)
    assert "between 0 and 1" in foldin.refused("predict", films, "viewer1", 5, "--level", 90)
    assert "Item 999 is not known" in foldin("predict", films, "viewer1", 999).err


def test_explain_lists_the_librarys_reasons(foldin, films):
    recommender = Recommender.load(films)
    best = recommender.recommend("viewer1")[0].item
    reasons = foldin.json("explain", films, "viewer1", best, "-n", 2)
    assert len(reasons) == 2
    assert reasons == [each._asdict() for each in recommender.explain("viewer1", best, 2)]


def test_similar_compares_items_or_users(foldin, films):
    recommender = Recommender.load(films)
    items = foldin.json("similar", films, 1, "-n", 3, "--where", "genres=Horror")
    expected = recommender.similar_items(1, 3, where={"genres": "Horror"})
    assert items_of(items) == [each.item for each in expected] != []
    users = [row["user"] for row in foldin.json("similar", films, "--user", "viewer1")]
    assert users == [each.user for each in recommender.similar_users("viewer1")] != []
    assert "not known" in foldin.refused("similar", films, "nope")
    assert "not users" in foldin.refused("similar", films, "--user", "viewer1", "--among", 1)


def test_titles_and_ids_stay_text(foldin):
    rows = [("@ann", HOSTILE, 5), ("bo", 7, 4)]
    Recommender("baseline").fit(rows, items=[{"item": 7, "title": f"+{'x' * 300}"}]).save("m")
    result = foldin("recommend", "m", "\x1b[2Jnew")
    assert r"=1+1 [bold]x[/] :smile: \x1b[31mred\x9b\u202e" in result.out
    assert "x" * 300 in result.out
    assert (result.out + result.err).replace("\n", "").isprintable()

    table = list(csv.DictReader(io.StringIO(foldin("recommend", "m", "x", "--format", "csv").out)))
    assert {(row["item"], row["title"][:3]) for row in table} == {(f"'{HOSTILE}", ""), ("7", "'+x")}
    assert set(items_of(foldin.json("recommend", "m", "x"))) == {HOSTILE, 7}
