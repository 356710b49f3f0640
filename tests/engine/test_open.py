"""A model tied to its file, on one thread."""

import copy
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from foldin import FoldinError, Recommender
from foldin.engine import caretaker
from foldin.errors import ModelFileError, OverwriteError
from foldin.io.modelfile import log
from tests.contract.samples import assert_same, later_ratings, stored, two_camps
from tests.io.modelfile.tampering import changing, files_beside, sql
from tests.processes import exit_code, start_child


def log_length(path):
    return sql(path, "SELECT count(*) FROM log")[0][0]


def test_a_change_is_in_the_file_when_its_call_returns_and_costs_an_append(path):
    checkpoint = sql(path, "SELECT * FROM manifest")
    with Recommender.open(path) as rec:
        rec.rate("ann", 1, 5)
        rec.update(later_ratings())
        rec.hide(2)
        rec.unhide(2)
        rec.scale = (0, 10)
        with pytest.raises(FoldinError):
            rec.rate("ann", 1, 11)
        assert_same(Recommender.load(path), rec)
    assert (sql(path, "SELECT * FROM manifest"), log_length(path)) == (checkpoint, 5)
    assert files_beside(path) == ["model"]


def test_commits_are_synced_and_side_files_are_private(path):
    with Recommender.open(path) as rec:
        rec.rate("ann", 1, 5)
        with changing(path) as run:
            assert run("PRAGMA synchronous") == [(2,)]
        assert {each.stat().st_mode & 0o777 for each in path.parent.iterdir()} == {0o600}


def test_checkpoints_come_by_themselves_and_the_file_does_not_swell(path, monkeypatch):
    monkeypatch.setattr(caretaker, "_FREE_REPLAY", 0)
    size = path.stat().st_size
    for round in range(4):
        with Recommender.open(path) as rec:
            for user, item, _, _ in two_camps()[:30]:
                rec.rate(user, item, 1 + round)
        assert log_length(path) < 14
    assert path.stat().st_size < 1.2 * size
    assert_same(Recommender.load(path), rec)


def test_the_log_tells_single_events_from_entries_that_are_slower_to_replay(place):
    with changing(place) as run:
        assert log.extent(run) == (0, 0)
    with Recommender.open(place) as rec:
        rec.rate("ann", 1, 5), rec.hide(1), rec.rate("ann", 2, 5)
    with changing(place) as run:
        assert log.extent(run) == (sum(len(raw) for (raw,) in run("SELECT bytes FROM log")), 1)


def test_create_starts_an_empty_model_only_where_there_is_none(tmp_path):
    for count in (0, 1):
        with Recommender.open(tmp_path / "new", create=True) as rec:
            assert rec.info()["ratings"] == count
            rec.rate("ann", "tea", 5)


def test_fit_is_durable_and_drops_ratings_only_when_told_to(tmp_path):
    path = tmp_path / "new"
    with Recommender.open(path, create=True) as rec:
        rec.fit(two_camps()).rate("ann", 1, 5)
        with pytest.raises(OverwriteError, match="721 events"):
            rec.fit([("bo", "tea", 4)])
        assert_same(Recommender.load(path), rec)
        rec.fit([("bo", "tea", 4)], overwrite=True)
        assert stored(Recommender.load(path)) == {("bo", "tea"): 4}


def test_a_closed_model_answers_and_saves_but_takes_no_change(path):
    with Recommender.open(path) as rec:
        rec.rate("ann", 1, 5)
        rec.save(path)
        rec.save(path.with_name("copy"))
    rec.close()
    changes = [lambda: rec.rate("bo", 1, 5), lambda: rec.forget("ann"), rec.refresh, rec.checkpoint]
    for change in changes:
        with pytest.raises(ModelFileError, match="closed"):
            change()
    rec.save(path)
    assert_same(Recommender.load(path), rec)
    assert_same(Recommender.load(path.with_name("copy")), rec)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda rec: pickle.loads(pickle.dumps(rec))])
def test_a_copy_is_detached_from_the_file(path, copied):
    with Recommender.open(path) as rec:
        with copied(rec) as twin:
            twin.rate("ann", 1, 5)
        rec.rate("bo", 1, 5)
    assert ("ann", 1) in stored(twin)
    assert_same(Recommender.load(path), rec)


def test_writers_that_come_together_take_turns(path):
    def write(user):
        for item in range(8):
            with Recommender.open(path) as rec:
                rec.rate(user, item, 3)

    write(900)
    with Recommender.open(path) as first:  # the children inherit this, and must not be misled
        children = [start_child(lambda user=user: write(user)) for user in (901, 902)]
        first.rate(903, 1, 3)
    thread = threading.Thread(target=write, args=[904])
    thread.start()
    write(905)
    thread.join()
    assert [exit_code(child) for child in children] == [0, 0]
    assert Recommender.load(path).info()["ratings"] == len(two_camps()) + 5 * 8 + 1


def test_a_writer_that_copies_its_own_file_loses_nothing_to_another(path):
    """Closing any handle on a file drops the locks that SQLite holds in that process."""
    with Recommender.open(path) as rec:
        rec.rate("ann", 1, 5)
        for each in path.parent.iterdir():
            each.read_bytes()
        code = "import sys, foldin\nwith foldin.Recommender.open(sys.argv[1]) as rec: rec.hide(1)"
        subprocess.run([sys.executable, "-c", code, path], check=True)
        assert rec.info()["hidden"] == 1
        rec.rate("bo", 1, 5)
        assert_same(Recommender.load(path), rec)


def test_a_closed_file_is_whole_without_its_log_even_if_it_was_being_read(path):
    with closing(sqlite3.connect(path)) as reader:
        with Recommender.open(path) as rec:
            reader.execute("SELECT * FROM tip").fetchall()
            rec.rate("ann", 1, 5)
        shutil.copy(path, path.with_name("copy"))
    assert_same(Recommender.load(path.with_name("copy")), rec)


@pytest.mark.parametrize("name", ["model", "model-wal"])
def test_nothing_is_acknowledged_once_the_file_is_gone(path, name):
    with Recommender.open(path) as rec:
        rec.rate("ann", 1, 5)
        os.unlink(path.with_name(name))
        with pytest.raises(ModelFileError, match="deleted while open"):
            rec.rate("bo", 1, 5)
        rec.save(path.with_name("rescued"))
    assert ("ann", 1) in stored(Recommender.load(path.with_name("rescued")))
