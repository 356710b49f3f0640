import os
from pathlib import Path

import pytest

from foldin import Recommender

WRITERS = [("export",), ("recommend", "--all"), ("recommend", "viewer1")]


def test_info_counts_what_is_held(foldin, films, catalogue):
    assert foldin.json("info", films, "--check") == Recommender.load(films).info()
    lines = [" ".join(line.split()) for line in foldin("info", films).out.splitlines()]
    assert {f"ratings {len(catalogue.ratings)}", "users 120", "scale 1 to 5"} <= set(lines)
    assert len(foldin("info", films, "--format", "csv").out.splitlines()) == 2


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "jsonl", "parquet"])
def test_export_then_fit_gives_the_same_data(foldin, films, suffix):
    foldin("rate", films, "=cmd", "007", 4)
    foldin("export", films, "-o", f"r.{suffix}")
    foldin("export", films, "--details", "items", "-o", f"i.{suffix}")
    foldin("fit", f"r.{suffix}", "--items", f"i.{suffix}", "-o", "again", "--model", "baseline")
    first, again = Recommender.load(films), Recommender.load("again")
    assert again.ratings().equals(first.ratings())
    assert again.details(1) == first.details(1)


def test_exported_clicks_come_back_as_clicks(foldin, write):
    foldin("fit", write("c.csv", "user,item\nann,tea\nbo,jam\n"), "-o", "m")
    foldin("fit", write("out.csv", foldin("export", "m").out), "-o", "again")
    assert foldin.json("info", "again") == foldin.json("info", "m")


def test_export_gives_one_users_ratings(foldin, films):
    rows = foldin.json("export", films, "--user", "viewer1")
    assert rows == Recommender.load(films).ratings("viewer1").to_dicts() != []
    assert "not known" in foldin.refused("export", films, "--user", "nobody")


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("make", [os.symlink, os.link])
def test_results_never_replace_the_model_through_a_link(foldin, films, command, make):
    before = films.read_bytes()
    make(films, "link.csv")
    for name in (films, "link.csv", f"{films}-wal"):
        assert "another file" in foldin.refused(command[0], films, *command[1:], "-o", name)
    assert films.read_bytes() == before


@pytest.mark.parametrize("command", WRITERS)
def test_results_never_replace_another_model(foldin, films, command):
    foldin("backup", films, "other.csv")
    assert "is a model" in foldin.refused(command[0], films, *command[1:], "-o", "other.csv")
    foldin("info", "other.csv", "--check")


def test_fit_replaces_a_file_only_by_force(foldin, films, write):
    before = films.read_bytes()
    assert "--force" in foldin.refused("fit", "not-even-read.csv", "-o", films)
    assert films.read_bytes() == before
    foldin.refused("fit", write("bad.csv", "ann,1,5\nbo,1,x\n"), "-o", films, "--force")
    assert films.read_bytes() == before
    foldin("fit", write("r.csv", "ann,1,5\n"), "-o", films, "--force")
    assert foldin.json("info", films)["ratings"] == 1


@pytest.mark.parametrize("target", ["r.csv", "i.csv", "link"])
def test_not_even_force_replaces_an_input(foldin, write, target):
    inputs = write("r.csv", "ann,1,5\n"), "--items", write("i.csv", "1,Tea\n")
    os.symlink("r.csv", "link")
    assert "is an input" in foldin.refused("fit", *inputs, "-o", target, "--force")


@pytest.mark.parametrize(
    ("target", "cause"), [(".", "is a folder"), ("no/m", "no folder"), ("-", "standard output")]
)
def test_a_hopeless_output_is_refused_before_the_work(foldin, target, cause):
    assert cause in foldin.refused("fit", "not-even-read.csv", "-o", target)


def test_a_backup_holds_what_an_open_writer_has_acknowledged(foldin, films):
    with Recommender.open(films) as writer:
        writer.rate("ann", 1, 5)
        foldin("backup", films, "copy")
    assert Recommender.load("copy").ratings("ann").height == 1
    assert "--force" in foldin.refused("backup", films, "copy")
    assert "is an input" in foldin.refused("backup", films, films, "--force")
    foldin("backup", films, "copy", "--force")


@pytest.mark.parametrize(
    "command", ["info", "recommend ann", "rate ann 1 5", "refresh", "repair", "backup copy"]
)
def test_a_missing_or_foreign_model_is_named_and_left_alone(foldin, write, command):
    name, *rest = command.split()
    for model in ("absent", write("r.csv", "ann,1,5\n")):
        assert model in foldin.refused(name, model, *rest)
    assert {each.name: each.read_text() for each in Path().iterdir()} == {"r.csv": "ann,1,5\n"}
