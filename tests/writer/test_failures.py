"""A full disk, Ctrl-C and other failures leave the last good state, in memory and on disk."""

import copy
import resource
import signal
from contextlib import contextmanager

import pytest

from foldin import Recommender
from foldin.data.features import Features
from foldin.engine import Engine
from foldin.errors import ModelFileError
from foldin.io import modelfile
from foldin.io.modelfile import OpenFile, chunks
from foldin.writer import durable
from tests.contract.samples import assert_same, later_ratings, live_a_little, stored, two_camps
from tests.io.modelfile.tampering import files_beside
from tests.processes import in_forked_child


@contextmanager
def disk_full_at(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def after_each_call(monkeypatch, owner, name, then):
    usual = getattr(owner, name)

    def call(*arguments, **keywords):
        result = usual(*arguments, **keywords)
        then()
        return result

    monkeypatch.setattr(owner, name, call)


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


def test_a_full_disk_refuses_a_change_whole_and_writing_goes_on_once_there_is_room(path):
    live_a_little(Recommender.load(path)).refresh()

    def child():
        twin = Recommender.load(path)
        with Recommender.open(path) as rec:
            with disk_full_at(60_000):
                for row in later_ratings():
                    try:
                        rec.rate(*row)
                    except ModelFileError:
                        break
                    twin.rate(*row)
                for write in (lambda: rec.update(later_ratings()), rec.checkpoint, rec.refresh):
                    with pytest.raises(ModelFileError, match="disk full"):
                        write()
            for each in (rec, Recommender.load(path)):
                assert each.recommend(0) == twin.recommend(0)
                assert each.info() == twin.info()
            for each in (rec, twin):
                live_a_little(each)
        twin.save(path.with_name("twin"))

    in_forked_child(child)
    modelfile.check(path)
    assert_same(Recommender.load(path), Recommender.load(path.with_name("twin")))


def test_a_full_disk_leaves_the_old_file_and_no_draft(path):
    before, rec = path.read_bytes(), Recommender.load(path)

    def child():
        writes = [lambda: rec.save(path), lambda: modelfile.backup(path, path.with_name("copy"))]
        for write in writes:
            with disk_full_at(20_000), pytest.raises(ModelFileError, match="Cannot write"):
                write()

    in_forked_child(child)
    assert (path.read_bytes(), files_beside(path)) == (before, ["model"])


@pytest.mark.parametrize("background", [False, True])
def test_failed_upkeep_is_no_error_and_is_not_tried_at_every_call(
    path, background, monkeypatch, caplog
):
    attempts = []

    def fail(*_):
        attempts.append(1)
        raise ModelFileError("The disk is full.")

    monkeypatch.setattr(durable, "_FREE_REPLAY", 0)
    monkeypatch.setattr(OpenFile, "stage", fail)
    with Recommender.open(path, background=background) as rec:
        rec.update([(1000 + user, item, value) for user, item, value, _ in two_camps()])
        for row in later_ratings():
            rec.rate(*row)
    assert 1 <= len(attempts) <= 3  # a refresh, a checkpoint, and one more at closing
    assert "A refresh failed" in caplog.text
    assert rec.info()["refreshes"] == 0
    assert_same(Recommender.load(path), rec)


def test_a_change_that_cannot_be_applied_is_taken_back_from_the_file(path, monkeypatch):
    def run_out_of_memory():
        monkeypatch.undo()
        raise MemoryError

    with Recommender.open(path) as rec:
        rec.rate("ann", 1, 5)
        before = copy.deepcopy(rec)
        after_each_call(monkeypatch, Engine, "_learn", run_out_of_memory)
        with pytest.raises(MemoryError):
            rec.rate("bo", 1, 5)
        assert_same(rec, before)
    assert_same(Recommender.load(path), before)


@pytest.mark.parametrize(("owner", "name"), [(OpenFile, "append"), (Engine, "_describe")])
def test_ctrl_c_in_the_middle_of_a_change_waits_for_its_end(path, owner, name, monkeypatch):
    twin = Recommender.load(path).update(later_ratings())
    memory = Recommender.load(path)
    with Recommender.open(path) as rec, monkeypatch.context() as patch:
        after_each_call(patch, owner, name, press_ctrl_c)
        for each in [rec, memory] if owner is Engine else [rec]:
            with pytest.raises(KeyboardInterrupt):
                each.update(later_ratings())
            assert_same(each, twin)
    assert_same(Recommender.load(path), twin)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
def test_a_failure_while_the_arrays_grow_leaves_none_too_short(path, failure, monkeypatch):
    def fail():
        if failure is MemoryError:
            raise MemoryError
        press_ctrl_c()

    rec, twin = Recommender.load(path), Recommender.load(path)
    for each in (rec, twin):
        each.rate(0, 1, 2)
    with monkeypatch.context() as patch, pytest.raises(failure):  # noqa: PT012
        after_each_call(patch, Features, "grow", fail)
        rec.update(later_ratings(500))
    assert_same(rec, twin)
    assert_same(live_a_little(rec), live_a_little(twin))


@pytest.mark.parametrize(("owner", "name"), [(chunks, "insert"), (OpenFile, "switch")])
@pytest.mark.parametrize("work", ["checkpoint", "refresh"])
def test_ctrl_c_during_upkeep_leaves_memory_and_file_alike(path, work, owner, name, monkeypatch):
    with Recommender.open(path) as rec:
        rec.rate("ann", 1, 5)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            after_each_call(patch, owner, name, press_ctrl_c)
            getattr(rec, work)()
        rec.rate("bo", 1, 5)
        assert not rec.info()["refreshing"]
        assert_same(Recommender.load(path), rec)
        rec.checkpoint()
    assert_same(Recommender.load(path), rec)


def test_ctrl_c_during_a_save_leaves_the_old_file(path, monkeypatch):
    before, rec = path.read_bytes(), Recommender.load(path)
    rec.rate("ann", 1, 5)
    after_each_call(monkeypatch, chunks, "insert", press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        rec.save(path)
    assert (path.read_bytes(), files_beside(path)) == (before, ["model"])
    monkeypatch.undo()
    rec.save(path)
    assert ("ann", 1) in stored(Recommender.load(path))
