"""Refreshes and checkpoints while reads and writes go on."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from foldin import Recommender
from foldin.engine import caretaker
from foldin.engine.estimators import Estimators
from foldin.io.modelfile import log
from foldin.io.modelfile.checkpoints import Draft
from tests.contract.samples import assert_same, later_ratings, live_a_little, stored, two_camps
from tests.engine.pauses import paused_after
from tests.io.modelfile.tampering import sql


@pytest.mark.parametrize("opened", [Recommender.load, Recommender.open])
def test_changes_during_a_refresh_do_not_wait_and_are_applied_before_the_swap(path, opened):
    expected = live_a_little(Recommender.load(path).update(later_ratings(seed=5)).refresh())
    with opened(path) as rec:
        unrefreshed = copy.deepcopy(rec.update(later_ratings(seed=5)))
        with paused_after(Estimators, "fit", lambda: rec.refresh(wait=False)):
            assert rec.refresh(wait=False).info()["refreshing"]
            assert_same(live_a_little(rec), live_a_little(unrefreshed))
    assert (rec.info()["refreshes"], rec.info()["refreshing"]) == (1, False)
    assert_same(rec, expected)
    if opened == Recommender.load:
        rec.save(path)
    assert_same(Recommender.load(path), expected)


@pytest.mark.parametrize("work", ["refresh", "checkpoint"])
def test_changes_while_a_checkpoint_is_written_stay_in_the_log(path, work):
    with Recommender.open(path, background=True) as rec, ThreadPoolExecutor() as pool:
        rec.rate("ann", 1, 5)
        before, started = rec.recommend("ann"), []
        with paused_after(Draft, "stage", lambda: started.append(pool.submit(getattr(rec, work)))):
            assert rec.recommend("ann") == before  # a refresh answers only once it is on disk
            rec.rate("bo", 1, 5)
            assert_same(Recommender.load(path), rec)
        started[0].result()
        assert ("bo", 1) in stored(rec)
        assert_same(Recommender.load(path), rec)


def test_a_read_does_not_wait_for_the_disk_and_sees_only_what_is_on_it(path):
    with Recommender.open(path) as rec, ThreadPoolExecutor() as pool:
        with paused_after(log, "append", lambda: pool.submit(rec.rate, "ann", 1, 5)):
            assert rec.recommend("ann")[0].source == "popular"
        pool.shutdown()
        assert rec.recommend("ann")[0].source == "personal"


def test_a_rating_that_was_accepted_is_not_refused_by_the_refreshed_model(path):
    with Recommender.open(path, background=True) as rec:
        with paused_after(Draft, "stage", lambda: rec.refresh(wait=False)):
            rec.scale = (1, 15)
            rec.rate("bo", 1, 15)
            rec.scale = None
        rec._writer._refresh_job.wait()
        assert (rec.info()["refreshes"], stored(rec)["bo", 1]) == (1, 15)
        assert_same(Recommender.load(path), rec)


def test_replay_never_refreshes(path):
    more = [(1000 + user, item, value) for user, item, value, _ in two_camps()]
    with (
        Recommender.open(path, background=True) as rec,
        paused_after(Estimators, "fit", lambda: rec.update(more)),
    ):
        assert_same(Recommender.load(path), rec)
    assert rec.info()["refreshes"] == 1


def test_closing_a_background_writer_checkpoints(path):
    with Recommender.open(path, background=True) as rec:
        rec.rate("ann", 1, 5)
    assert sql(path, "SELECT * FROM log") == []
    assert not [each for each in threading.enumerate() if each.name.startswith("foldin ")]
    assert_same(Recommender.load(path), rec)


def test_many_writers_beside_constant_upkeep(path, monkeypatch, caplog):
    monkeypatch.setattr(caretaker, "_FREE_REPLAY", 100)
    with Recommender.open(path, background=True) as rec, ThreadPoolExecutor(4) as pool:
        truth = stored(rec)

        def work(thread):
            for user in range(1000 * thread, 1000 * thread + 25):
                rec.update([(user, item, 1 + (user + item) % 5) for item in range(12)])
                assert min(each.item for each in rec.recommend(user)) >= 12
                if user % 10 == thread:
                    assert rec.forget(user=user) == 12
                    rec.refresh(wait=False)
                else:
                    truth.update({(user, item): 1 + (user + item) % 5 for item in range(12)})

        list(pool.map(work, range(1, 5)))
        assert stored(Recommender.load(path)) == truth
    assert rec.info()["refreshes"] > 0
    assert caplog.records == []
    assert stored(rec) == truth
    assert_same(Recommender.load(path), rec)
