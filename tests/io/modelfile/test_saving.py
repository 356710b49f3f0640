import errno
import fcntl
import os
import sqlite3
import stat
import struct
import subprocess
import sys
import tracemalloc
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import PureWindowsPath

import numpy as np
import pytest

from foldin import Baseline, FoldinError, Recommender
from foldin.data.tables import EventTable, IdColumn
from foldin.errors import FileInUseError, InputError, ModelFileError, OverwriteError
from foldin.io import modelfile
from foldin.io.modelfile import chunks
from foldin.io.modelfile.sqlite import uri_of
from tests.contract.samples import assert_same, stored, two_camps
from tests.io.modelfile.tampering import changing, files_beside, forged
from tests.processes import exit_code, in_forked_child, start_child


def test_a_model_is_one_private_file_and_reading_leaves_it_so(path):
    Recommender.load(path)
    modelfile.check(path)
    assert modelfile.is_model_file(path)
    assert files_beside(path) == ["model"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_odd_ids_details_and_settings_come_back_exactly(tmp_path):
    ids = ["007", "196", 2**63, -5, "NA", 'a"\n\\b', "Zoë 🎬", "\x00x"]
    details = [{"item": "007", "title": "é\n", "genres": ["a", "b"], "year": 1995, "price": 0.1}]
    rec = Recommender(Baseline(user_penalty=2), scale=(-1, 9), seed=2**62, auto_refresh=False)
    path = tmp_path / "a b?c#d%20é.foldin"
    rec.save(path)
    with Recommender.open(path) as opened:
        for each in (rec, opened):
            each.update([(id, id, 0.1 + k, None) for k, id in enumerate(ids)], details)
    assert_same(Recommender.load(path), rec)
    rec.save(path, overwrite=True)
    assert_same(Recommender.load(str(path)), rec)


def test_details_that_were_never_used_are_saved_again_and_can_be_erased(tmp_path):
    details = [
        {"item": k, "price": k + 0.25, "size": k + 0.5, "odd": [k, 0.5, "x"][k]} for k in range(3)
    ]
    first, path = (
        Recommender("baseline").fit([("ann", 0, 5), ("bo", 1, 2)], details),
        tmp_path / "m",
    )
    first.save(path)
    with Recommender.open(path) as rec:
        rec.forget(user="bo")
    with Recommender.open(path) as rec:
        assert rec.item_table() == first.item_table()
    with Recommender.open(path) as rec:
        rec.forget(item=1)
    assert [Recommender.load(path).details(k) for k in (0, 2)] == [first.details(k) for k in (0, 2)]
    assert struct.pack("<d", 2.25) in path.read_bytes()
    assert struct.pack("<d", 1.25) not in path.read_bytes()


def test_the_url_of_another_database_is_refused_without_its_password():
    with pytest.raises(InputError, match=r"not at mysql://…\.$"):
        Recommender.open("mysql://ann:secret@localhost/shop", create=True)


def test_save_replaces_only_its_own_unchanged_file(path):
    stranger = Recommender()
    with pytest.raises(OverwriteError, match="already exists"):
        stranger.save(path)
    first, second = Recommender.load(path), Recommender.load(path)
    for _ in range(2):
        first.rate("ann", 1, 5)
        first.save(path)
    with pytest.raises(OverwriteError, match="has changed"):
        second.save(path)
    with Recommender.open(path) as opened:
        opened.rate("bo", 1, 5)
    with pytest.raises(OverwriteError, match="has changed"):
        first.save(path)
    assert {("ann", 1), ("bo", 1)} <= set(stored(Recommender.load(path)))
    stranger.save(path, overwrite=True)
    assert stored(Recommender.load(path)) == {}


def test_save_leaves_other_kinds_of_file_alone(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    with pytest.raises(OverwriteError):
        Recommender().save(notes)
    assert notes.read_text() == "mine"
    for place in (tmp_path, tmp_path / "no" / "folder", notes / "below", None, "nul\0"):
        with pytest.raises(FoldinError):
            Recommender().save(place, overwrite=True)
    assert files_beside(notes) == ["notes.txt"]


def test_save_keeps_a_link_and_the_permissions_that_the_owner_chose(path):
    link = path.with_name("link")
    link.symlink_to(path)
    path.chmod(0o640)
    rec = Recommender.load(link)
    rec.rate("ann", 1, 5)
    rec.save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert_same(Recommender.load(path), rec)


def test_a_write_gives_up_on_a_program_that_keeps_the_lock(path, impatient):
    with Recommender.open(path) as rec, closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        for write in (lambda: Recommender().save(path, overwrite=True), lambda: rec.hide(1)):
            with pytest.raises(FileInUseError):
                write()
        assert len(rec.ratings()) == len(two_camps())


def test_on_macos_a_save_syncs_the_drives_cache_too(path, monkeypatch):
    synced = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda handle, _: synced.append(os.fstat(handle).st_ino))
    Recommender().save(new := path.with_name("new"))
    assert synced == [new.stat().st_ino, path.parent.stat().st_ino]
    with changing(path) as run:
        assert run("PRAGMA fullfsync") + run("PRAGMA synchronous") == [(1,), (2,)]


@pytest.mark.parametrize("code", [errno.EINVAL, errno.EIO])
def test_a_file_system_without_links_or_syncs_of_folders(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "link", refuse)
    monkeypatch.setattr(os, "fsync", lambda fd: stat.S_ISDIR(os.fstat(fd).st_mode) and refuse())
    with pytest.raises(ModelFileError) if code == errno.EIO else nullcontext():
        Recommender().save(tmp_path / "model")
    assert files_beside(tmp_path / "model") == ["model"]


def test_a_windows_share_is_named_without_a_host(path):
    assert uri_of(PureWindowsPath(r"\\nas\models\a b")) == "file:////nas/models/a%20b"
    assert uri_of(PureWindowsPath(r"C:\models\a")) == "file:///C:/models/a"
    sqlite3.connect(f"file:///{path}?mode=ro", uri=True).close()  # SQLite takes four slashes


@pytest.mark.parametrize("deleted", [False, True])
def test_the_log_of_a_killed_writer_never_reaches_a_new_file(path, deleted):
    def write_and_die():
        opened = Recommender.open(path)
        opened.rate("ann", 1, 5)
        os._exit(0)

    in_forked_child(write_and_die)
    assert "model-wal" in files_beside(path)
    if deleted:
        path.unlink()
    rec = Recommender().fit([("bo", "tea", 4)])
    rec.save(path, overwrite=not deleted)
    assert files_beside(path) == ["model"]
    assert_same(Recommender.load(path), rec)


def test_a_model_class_of_ones_own_is_refused_rather_than_saved_as_another(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Mine(Baseline):
        pass

    with pytest.raises(ModelFileError, match="Mine"):
        Recommender(Mine()).save(tmp_path / "model")


@pytest.mark.parametrize("folder_mode", [0o555, 0o777])
def test_a_read_only_file_loads_and_refuses_writes(path, folder_mode):
    expected = Recommender.load(path).recommend(0)
    path.chmod(0o444)
    path.parent.chmod(folder_mode)

    def as_an_ordinary_user():
        here = path
        if os.geteuid() == 0:  # who may write anything, and alone may enter pytest's folders
            os.chroot(path.parent)
            os.setuid(65534)
            here = path.root + path.name
        rec = Recommender.load(here)
        modelfile.check(here)
        assert rec.recommend(0) == expected
        for write in (Recommender.open, rec.save, modelfile.repair):
            with pytest.raises(ModelFileError, match="read-only"):
                write(here)
        if folder_mode == 0o555:
            with pytest.raises(ModelFileError, match="Permission denied"):
                rec.save(f"{here}-2")

    in_forked_child(as_an_ordinary_user)
    assert files_beside(path) == ["model"]


def test_a_backup_holds_the_log_too(path):
    copy = path.with_name("copy")
    with Recommender.open(path) as opened:
        opened.checkpoint()
        opened.rate("ann", 1, 5)
        modelfile.backup(path, copy)
        with pytest.raises(OverwriteError):
            modelfile.backup(path, copy)
        with pytest.raises(ModelFileError, match="itself"):
            modelfile.backup(path, path, overwrite=True)
    assert_same(Recommender.load(copy), opened)
    assert files_beside(path) == ["copy", "model"]
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600


def test_readers_and_backups_never_see_half_a_change(path):
    """Another process writes pairs of ratings, between opening, checkpoints and saves."""
    copy, rounds = path.with_name("copy"), 40
    Recommender.load(path).update([(900, 1, 5.0)]).refresh()

    def write():
        for k in range(1000, 1000 + rounds):
            with Recommender.open(path) as opened:
                opened.update([(k, 1, 5.0), (k, 2, 1.0)])
                if k % 2:
                    opened.checkpoint()
            if k % 5 == 0:
                Recommender.load(path).save(path)

    writer, counts = start_child(write), [0]
    while not os.waitid(os.P_PID, writer, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        modelfile.backup(path, copy, overwrite=True)
        counts += [Recommender.load(p).info()["ratings"] - len(two_camps()) for p in (copy, path)]
    assert exit_code(writer) == 0
    assert counts == sorted(counts)
    assert not any(count % 2 for count in counts)
    assert Recommender.load(path).info()["ratings"] == len(two_camps()) + 2 * rounds


def test_saving_streams_and_a_large_update_spans_rows_of_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr("foldin.engine.caretaker._FREE_REPLAY", 10**9)  # so that a load replays
    users, items = np.divmod(np.arange(1_000_000, dtype=np.int32), 1000)
    ids = list(range(1000))
    table = EventTable(IdColumn(users, ids), IdColumn(items, ids), 1.0 + (users + items) % 5)
    rec = Recommender("baseline", auto_refresh=False).fit(table.take(slice(800_000)))
    tracemalloc.start()
    rec.save(tmp_path / "model")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * 800_000  # two batches of chunks, and not the 24 bytes of a rating
    with Recommender.open(tmp_path / "model") as opened:
        opened.update(table.take(slice(800_000, None)))
        assert Recommender.load(tmp_path / "model").ratings().equals(opened.ratings())


@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (300_000,), (3, 30_000), (2000, 200)])
@pytest.mark.parametrize("share", [0, 0.01, 1])
def test_arrays_of_any_shape_come_back_and_their_zeros_cost_next_to_nothing(path, shape, share):
    rng = np.random.default_rng(0)
    array = (rng.random((*shape, 2)) * (rng.random((*shape, 1)) < share))[..., 0]
    with forged(path) as (_, arrays):
        arrays["extra"] = array
    with forged(path) as (_, arrays):
        assert np.array_equal(arrays["extra"], array)
    sizes = [len(chunk) for _, chunk in chunks.cut([("a", array)], set(), {})]
    assert max(sizes, default=0) <= chunks.CHUNK_BYTES
    assert sum(sizes) <= 64 * np.count_nonzero(array) + array.nbytes / 400 + 64


def test_loading_and_rating_do_not_import_polars(path):
    code = (
        "import sys; from foldin import Recommender\n"
        "with Recommender.open(sys.argv[1]) as rec: rec.rate('ann', 1, 5)\n"
        "assert Recommender.load(sys.argv[1]).recommend('ann') and 'polars' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)
