"""Events, shelves and rules, in a small synthetic shop."""

from pathlib import Path

import polars as pl
import pytest

from foldin import Recommender
from foldin.data.synthetic_shop import shop as synthetic_shop
from tests.io.modelfile.tampering import forged

LOG = """user,item,event,value,timestamp
ann,tea,view,1,1700000000.25
ann,tea,rating,4,
bo,tea,click,1,1700000001
bo,jam,sniff,2,1700000002
"""
RULES = "--where price<20 --where in_stock=true --max-per brand=1 --boost category=Tea:2 "
RULES += "--novelty 0.2 --diversity 0.3 --offset 1 -n 3"
KEYWORDS = {
    "where": {"price": "<20", "in_stock": True},
    "max_per": {"brand": 1},
    "boost": {"category=Tea": 2},
    "novelty": 0.2,
    "diversity": 0.3,
    "offset": 1,
    "n": 3,
}


@pytest.fixture(scope="module")
def library():
    products, orders = synthetic_shop(customers=60, orders=400)
    return Recommender().fit(orders, items=products)


@pytest.fixture
def shop(library, tmp_path):
    library.save(path := tmp_path / "shop.foldin")
    return path


def test_inspect_shows_what_fit_would_understand_and_writes_nothing(foldin, write):
    files = write("e.csv", LOG), "--items", write("i.csv", "item,title\n9,Nine\n")
    shown = foldin("inspect", *files).out
    assert len(list(Path().iterdir())) == 2
    for part in (
        "event = 'event'",
        "First row: user 'ann', item 'tea', event 'view', amount 1, time 2023-11-14 22:13:20",
        "Ratings run from 4 to 4",
        "to 2023-11-14 22:13:22",
        "each counts 1: 'sniff'",
        "0 of the 2 items in the log have details",
    ):
        assert part in shown
    assert set(shown.splitlines()) <= set(foldin("fit", *files, "-o", "m").err.splitlines())


def test_weights_are_chosen_at_a_fit_or_later(foldin, write):
    assert (
        "not known" not in foldin("fit", write("e.csv", LOG), "-o", "m", "--weight", "sniff=2").err
    )
    foldin("weigh", "m", "view=0.5")
    weights = {row["event"]: row["weight"] for row in foldin.json("weigh", "m")}
    assert weights == {"view": 0.5, "click": 1, "sniff": 2}
    assert "finite number" in foldin.refused("weigh", "m", "view=much")


def test_the_log_is_exported_whole_and_plain_export_says_what_it_leaves_out(foldin, write):
    foldin("fit", write("e.csv", LOG), "-o", "m")
    foldin("record", "m", "cy", "jam", "purchase", "--amount", "-2")
    foldin("export", "m", "--events", "-o", "out.csv")
    foldin("fit", "out.csv", "-o", "again")
    first, again = (set(Recommender.load(name).events().rows()) for name in ("m", "again"))
    assert first == again
    assert ("cy", "jam", "purchase", -2) in {row[:4] for row in again}
    plain = foldin("export", "m")
    assert plain.out == "user,item,rating,timestamp\nann,tea,4.0,\n"
    assert "leaves out 4 events" in plain.err


def test_export_needs_nothing_that_was_learned(foldin, films):
    before = foldin("export", films).out
    with forged(films) as (_, stored):
        for name in [name for name in stored if name.startswith("learned.")]:
            stored[name] = stored[name].ravel()[:1]
    foldin.refused("recommend", films, "ann")
    assert foldin("export", films).out == before


def test_hidden_items_stay_hidden_through_export_and_fit(foldin, shop):
    foldin("hide", shop, "C101")
    foldin("export", shop, "--events", "-o", "e.csv")
    foldin("export", shop, "--details", "items", "-o", "i.csv")
    foldin("fit", "e.csv", "--items", "i.csv", "-o", "again", "--model", "baseline")
    assert foldin.json("trending", "again", "--among", "C101,C102")[0]["item"] == "C102"
    assert foldin.json("info", "again")["hidden"] == 1


def test_several_files_are_one_table_and_force_says_what_went(foldin, films, write):
    held = Recommender.load(films).info()["events"]
    files = write("a.csv", "ann,1,5\n"), write("b.csv", "bo,1,4\n")
    assert "is an input" in foldin.refused("fit", "?.csv", "-o", "b.csv", "--force")
    assert f"{held:,} events went" in foldin("fit", *files, "-o", films, "--force").err
    assert foldin.json("info", films)["ratings"] == 2


def test_forget_takes_several_users_or_a_time(foldin, write):
    foldin("fit", write("e.csv", LOG), "-o", "m")
    assert "2 events" in foldin("forget", "m", "--before", 1700000002).err
    foldin("forget", "m", "--before", "2001-01-01")
    foldin.refused("forget", "m", "--user-list", write("nobody.txt", "\n"))
    assert foldin.json("info", "m")["events"] == 2
    said = foldin("forget", "m", "--user", "ann", "--user-list", write("u.txt", "bo\ncy\n")).err
    assert "2 users, with 2 events" in said


def test_a_guest_is_merged_once(foldin, shop):
    foldin("record", shop, "visitor", "C101", "view")
    assert "1 event" in foldin("merge", shop, "visitor", "ann").err
    assert "Nothing changed" in foldin("merge", shop, "visitor", "ann").err
    assert [row["item"] for row in foldin.json("export", shop, "--events", "--user", "ann")] == [
        "C101"
    ]


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("recommend c1", lambda rec: rec.recommend("c1", **KEYWORDS)),
        ("recommend c1 --cart T125", lambda rec: rec.recommend("c1", recent=["T125"], **KEYWORDS)),
        ("recommend --cart T125", lambda rec: rec.recommend_for(["T125"], **KEYWORDS)),
        ("recommend c1 --again", lambda rec: rec.recommend_again("c1", **KEYWORDS)),
        ("trending", lambda rec: rec.trending(**KEYWORDS)),
        ("similar C101", lambda rec: rec.similar_items("C101", **KEYWORDS)),
    ],
)
def test_every_list_takes_every_rule(foldin, shop, library, command, call):
    name, *rest = command.split()
    rows = foldin.json(name, shop, *rest, *RULES.split())
    assert [row["item"] for row in rows] == [each.item for each in call(library)] != []
    assert rows[0]["rank"] == 2


def test_batch_lists_take_rules_titles_and_reasons(foldin, shop, library):
    foldin(
        "recommend", shop, "--all", *RULES.split(), "--titles", "--reasons", 2, "-o", "a.parquet"
    )
    assert pl.read_parquet("a.parquet").equals(
        library.recommend_many(titles=True, reasons=2, **KEYWORDS)
    )
    foldin("similar", shop, "--all", *RULES.split(), "-o", "s.parquet")
    assert pl.read_parquet("s.parquet").equals(library.similar_items_many(**KEYWORDS))


def test_a_list_says_where_popularity_put_an_item(foldin, shop):
    assert (
        foldin("recommend", shop, "stranger", "--reasons", 1).out.count("popular or trending") == 10
    )
    assert "popularity or a trend" in foldin("explain", shop, "stranger", "C101").err


def test_audience_and_vectors_are_the_librarys(foldin, shop, library):
    users = [row["user"] for row in foldin.json("audience", shop, "C101", "--offset", 1)]
    assert users == [each.user for each in library.audience("C101", offset=1)] != []
    foldin("vectors", shop, "-o", "v.parquet")
    frame, (ids, vectors) = pl.read_parquet("v.parquet"), library.item_vectors()
    assert (frame["item"].to_list(), frame.drop("item").to_numpy().tolist()) == (
        ids,
        vectors.tolist(),
    )


def test_commands_work_beside_an_open_model(foldin, shop):
    with Recommender.open(shop) as other:
        foldin("record", shop, "ann", "C101")
        foldin("refresh", shop)
        assert other.knows(user="ann")


def test_a_model_may_live_in_postgresql(foldin, write, postgres_url):
    foldin("fit", write("e.csv", LOG), "-o", postgres_url)
    assert "--force" in foldin.refused("fit", "e.csv", "-o", postgres_url)
    foldin("record", postgres_url, "cy", "jam")
    foldin("backup", postgres_url, "copy")
    assert foldin.json("info", "copy")["events"] == foldin.json("info", postgres_url)["events"] == 5


@pytest.mark.parametrize(
    "command",
    ["info URL", "info m URL", "URL", "fit URL -o m", "export m -o URL", "backup URL URL"],
)
def test_a_password_is_never_printed(foldin, tmp_path, command):
    url = f"postgresql://ann:hunter2@/shop?host={tmp_path}&password=hunter2"  # no server is there
    result = foldin.run(*command.replace("URL", url).split())
    assert result.status != 0
    assert "hunter2" not in result.err + result.out


def test_one_persons_export_finds_the_models_films_by_title(foldin, write):
    films = {1: "Ferry, The (1999)", 2: "Low Tide (1994)"}
    Recommender("baseline").fit([("bo", 1, 5), ("bo", 2, 1)], items=films).save("m.foldin")
    export = write(
        "imdb.csv", "Const,Your Rating,Title,Year\ntt1,8,The Ferry,1999\ntt2,2,Up,2009\n"
    )
    said = foldin("update", "m.foldin", export, "--as-user", "me", "--skip-bad-rows").err
    assert "1 of its 2 items match" in said
    assert Recommender.load("m.foldin").rating("me", 1) == 4


def test_many_zeros_among_ratings_are_pointed_out(foldin, write):
    assert "--unrated 0" in foldin("inspect", write("a.csv", "a,x,0\na,y,0\nb,x,8\n")).out
    assert "--unrated" not in foldin("inspect", write("b.csv", "a,x,0\na,y,0\nb,x,1\n")).out
