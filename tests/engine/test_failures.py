"""A full disk, Ctrl-C and other failures leave the last good state, in memory and on disk."""

import itertools
import resource
import signal
from contextlib import contextmanager, nullcontext
from functools import partial

import pytest

from foldin import Recommender
from foldin.data.details import Details
from foldin.data.features import Features
from foldin.data.store import Store
from foldin.engine import Engine, caretaker
from foldin.engine.estimators import Estimators
from foldin.errors import ModelFileError
from foldin.io import modelfile
from foldin.io.modelfile import checkpoints, log
from foldin.io.modelfile.checkpoints import Draft
from foldin.io.modelfile.sqlite import _SqliteConnection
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
                batch = partial(rec.update, later_ratings())
                for write in (batch, rec.checkpoint, rec.refresh, rec.check_writable):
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
        with disk_full_at(0):
            assert stored(Recommender.load(path)) == stored(rec)

    in_forked_child(child)
    assert path.read_bytes() == before
    assert set(files_beside(path)) <= {"model", "model-shm", "model-wal"}


@pytest.mark.parametrize("background", [False, True])
def test_failed_upkeep_is_no_error_and_is_not_tried_at_every_call(
    path, background, monkeypatch, caplog
):
    attempts = []

    def fail(*_):
        attempts.append(1)
        raise ModelFileError("The disk is full.")

    monkeypatch.setattr(caretaker, "_FREE_REPLAY", 0)
    monkeypatch.setattr(Draft, "stage", fail)
    with Recommender.open(path, background=background) as rec:
        rec.update([(1000 + user, item, value) for user, item, value, _ in two_camps()])
        for row in later_ratings():
            rec.rate(*row)
    assert 1 <= len(attempts) <= 3  # a refresh, a checkpoint, and one more at closing
    assert "A refresh failed" in caplog.text
    assert rec.info()["refreshes"] == 0
    assert_same(Recommender.load(path), rec)


STEPS = {
    "admit": (Engine, "admit"),
    "reserve": (Store, "reserve"),
    "prepare": (Engine, "prepare"),
    "append": (log, "append"),
    "details": (Details, "put"),
    "learn": (Estimators, "describe"),
}
WRITES = {
    "one": lambda rec: rec.record("ann", "novelty", "wish", timestamp=1.7e9),
    "batch": lambda rec: rec.update(later_ratings(), [{"item": 1, "size": 2}], scale=(0, 9)),
    "merge": lambda rec: rec.merge_users(1, into="ann"),
    "erasure": lambda rec: rec.forget(item=2),
}


@pytest.mark.parametrize("where", ["memory", "file", "group"])
@pytest.mark.parametrize(
    ("step", "write"),
    [
        *itertools.product(["admit", "reserve", "prepare", "append"], WRITES),
        ("details", "batch"),
        ("learn", "batch"),
    ],
)
def test_a_failure_at_any_step_of_a_write_leaves_all_of_it_or_none(
    path, where, step, write, monkeypatch
):
    def run_out_of_memory():
        monkeypatch.undo()
        raise MemoryError

    def data(rec):
        return rec.events().rows(), rec.item_table(), rec.scale, rec.kinds

    before, after = Recommender.load(path), Recommender.load(path)
    WRITES[write](after)
    with (Recommender.load if where == "memory" else Recommender.open)(path) as rec:
        after_each_call(monkeypatch, *STEPS[step], run_out_of_memory)
        try:
            with rec.group_commit() if where == "group" else nullcontext():
                WRITES[write](rec)
        except MemoryError:
            assert_same(rec, before)
            WRITES[write](rec)
        else:  # once the data has changed, or the log, the write stands
            assert (step, where) in {("append", "memory"), ("details", "file")} or step == "learn"
        monkeypatch.undo()
        assert data(rec) == data(after)
        rec.save(path)
    assert data(Recommender.load(path)) == data(after)
    modelfile.check(path)


def test_a_commit_that_fails_stores_nothing(path, monkeypatch):
    def fail(_):
        monkeypatch.undo()
        raise ModelFileError("The disk is full.")

    before = Recommender.load(path)
    with Recommender.open(path) as rec:
        monkeypatch.setattr(_SqliteConnection, "commit", fail)
        with pytest.raises(ModelFileError, match="full"):
            rec.rate("ann", 1, 5)
        assert_same(rec, before)
    assert_same(Recommender.load(path), before)


@pytest.mark.parametrize(("owner", "name"), [(log, "append"), (Store, "stage")])
def test_ctrl_c_in_the_middle_of_a_change_waits_for_its_end(path, owner, name, monkeypatch):
    twin = Recommender.load(path).update(later_ratings())
    memory = Recommender.load(path)
    with Recommender.open(path) as rec, monkeypatch.context() as patch:
        after_each_call(patch, owner, name, press_ctrl_c)
        for each in [rec, memory] if owner is Store else [rec]:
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


@pytest.mark.parametrize(("owner", "name"), [(checkpoints, "_insert"), (Draft, "switch")])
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
    after_each_call(monkeypatch, checkpoints, "_insert", press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        rec.save(path)
    assert (path.read_bytes(), files_beside(path)) == (before, ["model"])
    monkeypatch.undo()
    rec.save(path)
    assert ("ann", 1) in stored(Recommender.load(path))
