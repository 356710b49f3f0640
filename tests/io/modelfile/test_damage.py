import os
import pickle
import random
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pytest

from foldin import Recommender
from foldin.engine.estimators import Estimators
from foldin.errors import DamagedFileError, ModelFileError
from foldin.io import modelfile
from tests.contract.samples import ITEMS, answers, assert_same, live_a_little, two_camps
from tests.io.modelfile.tampering import (
    damage_array,
    files_beside,
    flip,
    forge_entry,
    forged,
    sql,
)

READERS = Recommender.load, Recommender.open, modelfile.check


@pytest.fixture
def lived(path):
    """What `path` holds after some changes, of which the last are in its log."""
    with Recommender.open(path) as rec:
        live_a_little(rec).checkpoint()
        rec.hide(3), rec.rate("ann", 1, 5), rec.hide(4)
        return rec


def assert_refused(path, message):
    before = path.read_bytes()
    for read in READERS:
        with pytest.raises(ModelFileError, match=message):
            read(path)
    assert (path.read_bytes(), files_beside(path)) == (before, [path.name])


class Trap:
    def __reduce__(self):
        return os.abort, ()


@pytest.mark.parametrize("content", [b"", b"user,item,rating\n" * 99, pickle.dumps(Trap()), None])
def test_a_file_that_is_not_ours(tmp_path, content):
    path = tmp_path / "other"
    if content is None:
        sql(path, "CREATE TABLE ratings (user, item)")
    else:
        path.write_bytes(content)
    assert not modelfile.is_model_file(path)
    assert_refused(path, "not a foldin model file")
    with pytest.raises(ModelFileError, match="not a foldin model file"):
        Recommender.open(path, create=True)


def test_a_path_with_no_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for read in (*READERS, modelfile.repair):
        with pytest.raises(ModelFileError, match="no model file at"):
            read(tmp_path / "missing")
        for place in (tmp_path, tmp_path / "pipe"):
            with pytest.raises(ModelFileError, match="not a foldin model file"):
                read(place)
    assert files_beside(tmp_path / "missing") == ["pipe"]


def test_a_newer_format(path):
    sql(path, "PRAGMA user_version = 3")
    assert_refused(path, "newer format 3.*Upgrade")


def test_a_strangers_trigger_is_never_run(path):
    sql(path, "CREATE TRIGGER t AFTER INSERT ON log BEGIN DELETE FROM tip; END")
    assert_refused(path, "not those of a model file")


@pytest.mark.parametrize("end", [100, 4096, 30_000, -4096, -1])
def test_a_file_cut_short(path, end):
    path.write_bytes(path.read_bytes()[:end])
    assert modelfile.is_model_file(path)
    assert_refused(path, "is damaged")


def test_a_flipped_byte_is_an_error_unless_nothing_was_stored_there(path, lived):
    whole, expected, refused = path.read_bytes(), answers(lived), 0
    for offset in [*range(0, 120, 3), *random.Random(0).sample(range(len(whole)), 120)]:
        path.write_bytes(whole)
        flip(path, offset)
        try:
            assert answers(Recommender.load(path)) == expected
        except ModelFileError:
            refused += 1
    assert refused > 30  # much of so small a file is padding


@pytest.mark.parametrize(
    "loss",
    [
        "DELETE FROM log WHERE position = (SELECT max(position) FROM log)",
        "DELETE FROM log WHERE position = (SELECT min(position) FROM log)",
        "UPDATE log SET bytes = replace(bytes, 'hide', 'hyde')",
    ],
)
def test_a_log_with_a_lost_or_changed_entry(path, lived, loss):
    sql(path, loss)
    assert_refused(path, "damaged in its log.*backup")


def test_damaged_learned_arrays_are_rebuilt_by_the_command_that_the_error_names(path, lived):
    damage_array(path, "learned.basis")
    assert_refused(path, f"ratings are intact: run `foldin repair {path}`")
    modelfile.repair(path)
    modelfile.check(path)
    repaired = Recommender.load(path)
    assert repaired.ratings().equals(lived.ratings())
    assert_same(repaired.refresh(), _refreshed(lived))


@pytest.mark.parametrize("harm", ["checksum", "shape", "layout"])
def test_the_data_can_be_read_whatever_has_become_of_the_learned_arrays(path, lived, harm):
    if harm == "checksum":
        damage_array(path, "learned.basis")
    with forged(path) if harm != "checksum" else nullcontext(({}, {})) as (manifest, arrays):
        arrays["learned.basis"] = np.zeros(1)
        manifest |= {"shard": True, "layouts": {"model": 99}} if harm == "layout" else {}
    with patch.object(Estimators, "fit", side_effect=AssertionError):
        rec = Recommender.load(path, learned=False)
        assert rec.events().equals(lived.events())
        assert (rec.item_table(), rec.user_table()) == (lived.item_table(), lived.user_table())


def test_check_does_not_call_a_model_intact_that_predicts_nan(tmp_path):
    Recommender("baseline").fit(two_camps()).save(path := tmp_path / "model")
    with forged(path) as (_, arrays):
        for name, array in arrays.items():
            if name.startswith("learned.model") and len(array) == ITEMS and array.dtype.kind == "f":
                array[7] = np.nan
    with pytest.raises(DamagedFileError, match="foldin repair"):
        modelfile.check(path)
    modelfile.repair(path)
    modelfile.check(path)


def _refreshed(rec):
    return pickle.loads(pickle.dumps(rec)).refresh()


def test_damaged_ratings_are_neither_repaired_nor_backed_up(path):
    damage_array(path, "events.value")
    assert_refused(path, "damaged in its ratings.*backup")
    for write in (modelfile.repair, lambda p: modelfile.backup(p, p.with_name("copy"))):
        with pytest.raises(DamagedFileError, match="ratings"):
            write(path)
    assert files_beside(path) == ["model"]


def test_a_backup_of_a_file_whose_list_of_arrays_is_nonsense(path):
    with forged(path) as (manifest, _):
        manifest["arrays"] = [[]]
    with pytest.raises(DamagedFileError, match="settings"):
        modelfile.backup(path, path.with_name("copy"))


def test_check_also_finds_damage_that_loading_does_not_meet(path):
    flip(path, 4096 + 5)  # in the map that SQLite moves pages by
    Recommender.load(path)
    with pytest.raises(DamagedFileError, match=r"structure.*foldin repair"):
        modelfile.check(path)
    modelfile.repair(path)
    modelfile.check(path)


@pytest.mark.parametrize("part", ["model", "ranking", "features"])
def test_arrays_of_another_release_are_rebuilt_from_the_ratings(path, lived, part):
    with forged(path) as (manifest, arrays):
        manifest["layouts"][part] += 1
        for name in [name for name in arrays if name.startswith("learned.")]:
            del arrays[name]
    assert_same(Recommender.load(path).refresh(), _refreshed(lived))
    with Recommender.open(path) as opened:
        opened.rate("bo", 1, 5)
    assert_same(Recommender.load(path), opened)
    with forged(path) as (_, arrays):
        assert "learned.basis" in arrays


def _set(name, place, value):
    return lambda _, arrays: arrays[name].__setitem__(place, value)


def _text(old, new):
    def forge(_, arrays):
        text = arrays["items.text"].tobytes()
        assert old in text
        arrays["items.text"] = np.frombuffer(text.replace(old, new, 1), np.uint8)

    return forge


@pytest.mark.parametrize(
    "forge",
    [
        _set("events.user", 3, 10**6),
        _set("events.item", 3, -1),
        _set("events.item", slice(None), 0),
        _set("events.value", 3, np.nan),
        _set("events.time", 3, 1e300),
        _set("events.kind", 3, 1),
        _text(b'"ids":[', b'"ids":["\\ud800",'),
        _text(b'"ids":[', b'"ids":[1,'),
        _text(b",0,", b",null,"),
        _text(b'"details":{', b'"details":{"more":["a"],'),
        lambda _, arrays: arrays.update({"items.hidden": np.array([-1], np.int32)}),
        lambda _, arrays: arrays.update({"items.numbers": np.array([np.inf])}),
        _set("items.rows", 3, 99999),
        lambda _, arrays: arrays.update({"events.time": arrays["events.time"][:-1]}),
        lambda manifest, _: manifest.update(model="os.system"),
        lambda manifest, _: manifest.update(tip=[-1, 5]),
        lambda manifest, _: manifest.update(scale=[5, 1]),
        lambda manifest, _: manifest["settings"].update(rank=10**9),
        lambda manifest, _: manifest.update(
            arrays={"events.user": {"dtype": "|u1", "shape": [2**45], "chunks": ""}}
        ),
    ],
)
def test_nonsense_with_valid_checksums(path, forge):
    with forged(path) as parts:
        forge(*parts)
    assert_refused(path, "is damaged")


@pytest.mark.parametrize(
    "entry",
    [
        b"[" * 100_000,
        b'{"change":"forget","users":null,"item":null,"kind":null,"times":null}\n',
        b'{"change":"event","user":1,"item":1,"kind":"rating"}\n' + np.full(2, np.nan).tobytes(),
        b'{"change":"update","scale":null,"events":{"users":[1],"items":[1],"count":1,'
        b'"columns":["user","item"]}}\n' + np.array([0, 5], "<i4").tobytes(),
    ],
    ids=["nested", "forget nothing", "no value", "no such code"],
)
def test_a_nonsense_change_with_a_valid_checksum(path, entry):
    forge_entry(path, entry)
    assert_refused(path, "damaged in its log")
