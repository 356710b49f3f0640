import io
from pathlib import Path

import pytest

from foldin import Recommender

RATINGS = "user,item,rating\nann,1,5\nann,2,3\nbo,1,4\nbo,3,1\n"


def stored(path):
    return {row[:2]: row[2] for row in Recommender.load(path).ratings().rows()}


def test_fit_saves_what_the_library_would_learn(foldin, write):
    result = foldin("fit", write("r.csv", RATINGS), "-o", "m")
    assert result.out == ""
    assert "4 ratings, 2 users and 3 items" in result.err
    assert "'rating'" in result.err  # the columns that it took
    assert Recommender.load("m").recommend("ann") == Recommender().fit("r.csv").recommend("ann")


def test_fit_takes_a_model_with_settings(foldin, write):
    options = "--model kmr --set basis=user --seed 7 --scale 0 10 --threads 1 --no-auto-refresh"
    foldin("fit", write("r.csv", RATINGS), "-o", "m", *options.split())
    info = foldin.json("info", "m")
    assert (info["model"], info["settings"]["basis"], info["seed"]) == ("kmr", "user", 7)
    assert (info["scale"], info["auto_refresh"]) == ([0, 10], False)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--model nope", "no model named 'nope'"),
        ("--set rank", "--set takes a pair"),
        ("--set nope=1", "no setting 'nope'"),
        ("--set rank=many", "rank must be"),
        ("--scale 5 1", "low"),
        ("--scale 2 5", "line 5"),
        ("--threads 0", "threads"),
        ("--items none.csv", "none.csv"),
    ],
)
def test_a_fit_that_is_refused_writes_nothing(foldin, write, options, cause):
    assert cause in foldin.refused("fit", write("r.csv", RATINGS), "-o", "m", *options.split())
    assert [each.name for each in Path().iterdir()] == ["r.csv"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b,c\n5,é,x\n", "--user-column b --item-column c --rating-column a"),
        ("5,é,x\n", "--no-header --user-column 2 --item-column 3 --rating-column 1"),
        ("é~x~5\n", "--separator ~"),
        ("who,x,y\né,5,0\n", "--wide --unrated 0"),
        ("é,x,5\nbo,x,five\nbo,y,50\n", "--skip-bad-rows --scale 1 5"),
        ("user,item,rating,on\né,x,5,01/02/2024\n", "--time-column on --date-format %d/%m/%Y"),
    ],
)
def test_reading_options_reach_the_reader(foldin, write, text, options):
    name = write("r.csv", text, "latin-1")
    foldin("fit", name, "-o", "m", "--encoding", "latin-1", *options.split())
    assert stored("m") == {("é", "x"): 5}


def test_fit_reads_standard_input(foldin, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(RATINGS.encode())))
    foldin("fit", "-", "-o", "m")
    assert len(stored("m")) == 4


def test_details_come_with_a_fit_or_later(foldin, write):
    items = write("i.csv", "label,code\nTea,1\nJam,3\n")
    columns = "--id-column", "code", "--title-column", "label"
    foldin("fit", write("r.csv", RATINGS), "-o", "m", "--items", items, *columns)
    assert Recommender.load("m").details(3) == {"title": "Jam"}
    foldin("update", "m", "--items", write("j.csv", "3~Honey\n"), "--separator", "~")
    foldin("update", "m", "--users", write("u.csv", "user,age\nann,30\n"))
    assert Recommender.load("m").details(3) == {"title": "Honey"}
    assert foldin.json("export", "m", "--details", "users") == [{"user": "ann", "age": 30}]


def test_a_named_data_set_brings_its_titles(foldin, real_data, monkeypatch):
    monkeypatch.setenv("FOLDIN_DATA", str(real_data))
    assert "GroupLens" in foldin("fit", "ml-100k", "-o", "m", "--model", "baseline").err
    assert foldin.json("recommend", "m", 196, "--among", 50)[0]["title"] == "Star Wars (1977)"


def test_a_rating_changes_the_next_list(foldin, films):
    before = foldin.json("recommend", films, "ann")
    assert "new user 'ann'" in foldin("rate", films, "ann", before[0]["item"], 5).err
    after = foldin.json("recommend", films, "ann")
    assert before[0]["item"] not in [each["item"] for each in after]
    assert (before[0]["source"], after[0]["source"]) == ("popular", "personal")


def test_a_new_id_takes_the_kind_of_the_known_ones(foldin, films):
    foldin("rate", films, 42, 999, 4, "--time", "2024-05-01")
    assert Recommender.load(films).ratings("42").rows()[0][1:] == (999, 4, 1714521600)
    assert foldin.json("predict", films, 42, 999)["user"] == "42"


@pytest.mark.parametrize("user", ["-x7", "-5", "-now", "-"])
def test_ratings_and_ids_may_start_with_a_minus(foldin, films, user):
    foldin("rate", films, user, "-abc", "-2.5", "--scale", "-10", "10")
    assert stored(films)[user, "-abc"] == -2.5
    assert foldin.json("recommend", films, user, "-n2")[1]["source"] == "personal"
    foldin("forget", films, "--user", user)
    assert (user, "-abc") not in stored(films)


def test_an_id_spelled_like_an_option_goes_after_two_dashes(foldin, films):
    foldin("rate", films, "--", "--help", "-h", 3)
    assert stored(films)["--help", "-h"] == 3


def test_a_slip_is_refused_until_the_scale_is_widened(foldin, films):
    assert "--scale 1 50" in foldin.refused("rate", films, "ann", 1, 50)
    foldin("rate", films, "ann", 1, 50, "--scale", 1, 50)
    assert stored(films)["ann", 1] == 50


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    "change", ["rate ann 1 50", "rate ann 1", "rate ann 1 3 --time soon", "update r.csv"]
)
def test_a_refused_change_leaves_the_scale_too(foldin, films, write, change, declared):
    write("r.csv", "ann,1,7\nann,2,50\n")
    if declared:
        foldin("update", films, "--scale", 0, 6)
    before = foldin.json("info", films)
    command, *rest = change.split()
    foldin.refused(command, films, *rest, "--scale", 0, 10)
    assert foldin.json("info", films) == before


def test_update_takes_all_of_a_file_or_none(foldin, films, write):
    before = stored(films)
    name = write("r.csv", "ann,1,4\nann,2,400\nann,3,2\n")
    assert "line 2" in foldin.refused("update", films, name)
    assert stored(films) == before
    assert "line 2" in foldin("update", films, name, "--skip-bad-rows").err
    assert stored(films) == before | {("ann", 1): 4, ("ann", 3): 2}


def test_clicks_need_no_rating(foldin, write):
    foldin("fit", write("r.csv", RATINGS), "-o", "m", "--clicks")
    foldin("rate", "m", "cy", 2)
    assert {each["item"] for each in foldin.json("recommend", "m", "cy")} == {1, 3}
    assert {each["item"] for each in foldin.json("recommend", "m", "--rated", "1,2")} == {3}
    assert "click" in foldin.refused("predict", "m", "cy", 1)


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ("--user ann", {("bo", 1), ("bo", 3)}),
        ("--item 1", {("ann", 2), ("bo", 3)}),
        ("--user ann --item 1", {("ann", 2), ("bo", 1), ("bo", 3)}),
    ],
)
def test_forget_erases_a_user_an_item_or_one_rating(foldin, write, options, left):
    foldin("fit", write("r.csv", RATINGS), "-o", "m")
    foldin("forget", "m", *options.split())
    assert set(stored("m")) == left
    assert "nothing to forget" in foldin.refused("forget", "m", *options.split())


@pytest.mark.parametrize("options", [[], ["--user", ""], ["--user", "viewer1", "--item", ""]])
def test_a_missing_id_never_means_everything(foldin, films, options):
    before = stored(films)
    foldin.refused("forget", films, *options)
    assert stored(films) == before


def test_a_hidden_item_leaves_lists_until_that_is_undone(foldin, films):
    before = foldin.json("recommend", films, "viewer1")
    foldin("hide", films, before[0]["item"])
    assert foldin.json("recommend", films, "viewer1")[0]["item"] == before[1]["item"]
    foldin("hide", films, before[0]["item"], "--undo")
    assert foldin.json("recommend", films, "viewer1") == before
    assert "not known" in foldin.refused("hide", films, "nope")


def test_refresh_is_saved(foldin, films):
    foldin("rate", films, "ann", 1, 5)
    assert foldin.json("info", films)["changes_since_refresh"] == 1
    foldin("refresh", films)
    assert foldin.json("info", films)["changes_since_refresh"] == 0


def test_rate_says_when_a_later_rating_stays(foldin, films):
    foldin("rate", films, "ann", 1, 4, "--time", "2020-01-01")
    assert "Nothing changed" in foldin("rate", films, "ann", 1, 2, "--time", "2019-01-01").err
