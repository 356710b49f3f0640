"""Files that an earlier release wrote must always open."""

import copy
import os
import shutil

import pytest

from foldin import Recommender
from foldin.errors import DamagedFileError, InputError, ModelFileError
from foldin.io import modelfile
from foldin.io.modelfile import checkpoints, log
from foldin.io.modelfile.database import FORMAT
from foldin.io.modelfile.migrations import MIGRATIONS
from foldin.models import MODELS
from tests.contract.samples import assert_same, two_camps
from tests.io.modelfile.make_formats import FOLDER, checkpointed, journalled, with_events
from tests.io.modelfile.tampering import files_beside, sql
from tests.processes import in_forked_child


@pytest.fixture
def kept(tmp_path):
    """A copy of a kept file."""
    return lambda name: shutil.copy(FOLDER / f"{name}.foldin", tmp_path / name)


def format_of(path):
    return sql(path, "PRAGMA user_version")[0][0]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("version", MIGRATIONS)
def test_a_kept_file_opens_and_goes_on_learning(version, name, kept):
    """If this fails after a change to a model's arrays, raise that model's `layout`."""
    path = kept(f"{version}-{name}")
    modelfile.check(path)
    expected = journalled(checkpointed(name))
    with Recommender.open(path) as rec:
        assert rec.model.name == name
        assert sorted(rec.ratings().rows(), key=str) == sorted(expected.ratings().rows(), key=str)
        assert (rec.scale, rec.details("007")) == ((0, 5), expected.details("007"))
        pairs = rec.ratings()["user"], rec.ratings()["item"]
        near = (
            abs(rec.predict_many(*pairs) - each.predict_many(*pairs)).mean()
            for each in (expected, copy.deepcopy(expected).refresh())
        )
        assert min(near) < 0.25
        rec.rate("ann", 2, 5)
        listed = {each.item for each in rec.recommend("ann", 20)}
        assert listed == {0, 1, 3, 4, 8, 9, 10, 11, "007"}
    assert format_of(path) == FORMAT
    assert_same(Recommender.load(path), rec)


def test_a_kept_file_of_events_opens(kept):
    rec, expected = Recommender.load(kept("2-events")), with_events(checkpointed("baseline"))
    assert rec.events().equals(expected.events())
    assert rec.kinds == expected.kinds


def test_the_clicks_of_format_1_open_whole(kept):
    rows = [(user, item, time) for user, item, _, time in two_camps(16, 12, 9) if user != 3]
    rows.remove(next(row for row in rows if row[0] == 0))
    with Recommender.open(kept("1-clicks")) as rec:
        held = rec.events()
        assert set(held["event"]) == {"click"}
        expected = {(str(user), str(item), time) for user, item, time in rows}
        expected |= {("Zoë", "007", None), ("0", "007", 1.1e9)}
        assert sorted(
            held.select("user", "item", "timestamp").cast({"user": str, "item": str}).rows(),
            key=str,
        ) == sorted(expected, key=str)
        assert (rec.user_details(1), rec.details(2)["title"]) == ({"job": "cook"}, "Film 2")
        rec.rate("ann", 1)
        assert {each.item for each in rec.recommend("ann", 20)} == {
            0,
            2,
            3,
            4,
            *range(7, 12),
            "007",
        }


def test_a_stored_time_far_ahead_stays_but_orders_nothing(kept):
    path = kept("1-future")
    with Recommender.open(path) as rec:
        rec.rate("cy", 1, 3)
    with Recommender.open(path) as rec:
        assert [rec.ratings(user)["timestamp"][0] for user in ("ann", "bo")] == [4.1e9, 4.2e9]
        for user in ("ann", "bo"):
            rec.rate(user, 1, 2, 1.7e9)
            assert rec.rating(user, 1) == 2


@pytest.mark.parametrize(
    ("name", "held"),
    [
        # The checkpoint has ann's 1 at time 10. The journal has that at 20 and at 5; her 2 twice
        # with no time, and then at 7; and bo's 1 at 30, that deleted, and then at 3.
        ("1-repeats", [("ann", 1, 1, 20), ("ann", 2, 1, 7), ("bo", 1, 1, 3)]),
        # A 5 at a time far ahead, in the checkpoint and in the journal; then a 1 at an earlier one.
        ("1-outrun", [("ann", 1, 5, 4.1e9), ("bo", 1, 5, 4.2e9)]),
    ],
)
def test_an_old_journal_leaves_the_one_value_for_each_pair_that_it_left_then(kept, name, held):
    rec = Recommender.load(kept(name))
    assert sorted(rec.ratings().select("user", "item", "timestamp").rows()) == [
        (user, item, time) for user, item, _, time in held
    ]
    assert sorted(rec.events().select("user", "item", "value").rows()) == [row[:3] for row in held]


def test_an_old_file_is_rewritten_only_by_its_first_write(kept):
    path = kept("1-baseline")
    before = path.read_bytes()
    with Recommender.open(path, background=True) as rec:
        rec.recommend(0)
        with pytest.raises(InputError):
            rec.rate("ann", 1, 99)
    assert (path.read_bytes(), files_beside(path)) == (before, [path.name])
    with Recommender.open(path) as one, Recommender.open(path) as other:
        one.rate("ann", 1, 5), other.rate("bo", 1, 5)
        assert_same(one, other)
    assert format_of(path) == FORMAT


@pytest.mark.parametrize("write", ["checkpoint", "refresh", "forget", "repair", "backup", "save"])
def test_any_kind_of_write_migrates(kept, write):
    path = kept("1-baseline")
    with Recommender.open(path) as rec:
        expected = rec.ratings().filter(rec.ratings()["user"] != "Zoë")
        if write == "backup":
            modelfile.backup(path, path := path.with_name("copy"))
        elif write == "repair":
            modelfile.repair(path)
        elif write == "save":
            Recommender.load(path).save(path)
        else:
            getattr(rec, write)(*["Zoë"] * (write == "forget"))
    assert format_of(path) == FORMAT
    assert ("Zoë".encode() in path.read_bytes()) == (write != "forget")
    assert set(expected["timestamp"]) <= set(Recommender.load(path).ratings()["timestamp"])


@pytest.mark.parametrize("step", [(checkpoints, "_insert"), (log, "trim"), (log, "append")])
def test_a_migration_is_all_or_nothing(kept, step, monkeypatch):
    def fail(*_):
        raise ModelFileError("The disk is full.")

    def die():
        setattr(*step, lambda *_: os._exit(0))
        Recommender.open(path).rate("ann", 1, 5)

    path = kept("1-baseline")
    before = Recommender.load(path)
    in_forked_child(die)
    with Recommender.open(path) as rec:
        with monkeypatch.context() as patch, pytest.raises(ModelFileError, match="full"):  # noqa: PT012
            patch.setattr(*step, fail)
            rec.rate("ann", 1, 5)
        assert format_of(path) == 1
        assert_same(Recommender.load(path), before)
        assert_same(rec, before)
        rec.rate("ann", 1, 5)
    assert_same(Recommender.load(path), rec)


@pytest.mark.parametrize(
    ("harm", "part"),
    [
        ("UPDATE chunks_a SET bytes = zeroblob(length(bytes)) WHERE number = 2", "ratings"),
        ("DELETE FROM journal WHERE position = 2", "log"),
        ("UPDATE head SET checksum = 0", "settings"),
    ],
)
def test_damage_to_an_old_file_is_named(kept, harm, part):
    sql(path := kept("1-baseline"), harm)
    with pytest.raises(DamagedFileError, match=f"in its {part}"):
        Recommender.load(path)
