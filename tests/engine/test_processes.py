"""Several users of one stored model. Two in one process share nothing but the database."""

import copy
import multiprocessing
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from foldin import Recommender
from foldin.engine import follower, storing
from foldin.engine.estimators import Estimators
from foldin.errors import InputError, ModelFileError, OverwriteError, ReadOnlyError
from foldin.io import modelfile
from foldin.io.modelfile import leases, log
from foldin.io.modelfile.checkpoints import Draft
from tests.contract.samples import assert_same, later_ratings, live_a_little, stored, two_camps
from tests.engine.pauses import eventually, paused_after
from tests.io.modelfile.tampering import changing, damage_array
from tests.processes import exit_code, in_forked_child, start_child


def test_each_change_is_in_everyones_next_answer(place):
    twin = Recommender.load(place)
    with (
        Recommender.open(place) as one,
        Recommender.open(place) as other,
        Recommender.open(place, read_only=True) as reader,
    ):
        for seed, writer in enumerate([one, other, one], 1):
            before = reader.position
            live_a_little(writer, seed), live_a_little(twin, seed)
            assert reader.position == writer.position > before
            for each in (one, other, reader):
                assert_same(each, twin)


def test_every_kind_of_change_comes_back_from_the_log(place):
    table = [{"user": "cy", "item": 3, "event": kind, "amount": 2} for kind in ("view", "Buy")]
    with Recommender.open(place) as rec, Recommender.open(place, read_only=True) as reader:
        rec.record("guest", 1, "Add to cart", amount=2)
        rec.record("guest", 2, "return", timestamp=1.5e9)
        rec.record_many(table)
        rec.update(items=[{"item": 4, "hidden": True, "tags": ["a", "b"]}])
        rec.weigh({"view": 0.5})
        assert rec.merge_users("guest", into=5) == 2
        assert rec.forget(before=1e9 + 600) == 10
        assert rec.forget("cy", 3, event="view") == 1
        for each in (reader, Recommender.load(place)):
            assert_same(each, rec)
            assert each.events().equals(rec.events())
        rec.checkpoint()
        assert_same(live_a_little(Recommender.load(place)), live_a_little(rec))


def test_a_write_is_judged_after_those_of_others(place):
    with Recommender.open(place) as one, Recommender.open(place) as other:
        one.scale = (1, 5)
        with pytest.raises(InputError, match="off the scale"):
            other.rate("ann", 1, 6)


def test_a_reader_takes_no_change(place):
    with Recommender.open(place, read_only=True) as rec:
        writes = [rec.refresh, rec.checkpoint, rec.check_writable, lambda: rec.save(place)]
        for write in (*writes, lambda: rec.rate("ann", 1, 5), lambda: rec.fit(two_camps())):
            with pytest.raises(ReadOnlyError, match="read-only"):
                write()
        assert rec.position == 0


def test_one_whose_entries_were_trimmed_reloads_before_it_reads_or_writes(place):
    with Recommender.open(place) as one, Recommender.open(place) as other:
        one.rate("ann", 1, 5), one.checkpoint()
        assert other.rating("ann", 1) == 5
        one.forget(user="ann")
        other.rate("bo", 1, 5)
        assert not other.knows(user="ann")
        assert_same(one, other)


def test_all_adopt_a_refresh(place):
    with Recommender.open(place) as one, Recommender.open(place) as other:
        expected = copy.deepcopy(other.update(later_ratings())).refresh()
        one.refresh()
        assert other.info()["refreshes"] == 1
        assert_same(other, expected)


def test_a_large_model_answers_and_learns_while_it_loads_a_refresh(place, monkeypatch):
    monkeypatch.setattr(follower, "_QUICK_LOAD", 0)
    with Recommender.open(place) as one, Recommender.open(place) as other:
        old = copy.deepcopy(other.update(later_ratings()))
        one.refresh()
        with paused_after(storing, "load", lambda: other.recommend(0)):
            one.rate("ann", 1, 5), other.rate("bo", 1, 5)
            old.rate("ann", 1, 5), old.rate("bo", 1, 5)
            assert other.recommend("ann") == old.recommend("ann")
            assert other.info()["refreshing"]
        eventually(lambda: other.info()["refreshes"] == 1)
        assert_same(one, other)


def test_only_one_refreshes_and_an_erasure_does_not_wait_for_it(place):
    more = [(1000 + user, item, value) for user, item, value, _ in two_camps()]
    with Recommender.open(place, background=True) as one, Recommender.open(place) as other:
        with paused_after(Estimators, "fit", lambda: one.update(more)):
            other.rate("ann", 1, 5)  # which makes one due here too
            assert other.info()["refreshing"]
            assert other.forget(user=3) == 12
        eventually(lambda: not one.info()["refreshing"])
        assert [each.info()["refreshes"] for each in (one, other)] == [1, 1]
        assert (one.knows(user=3), one.rating("ann", 1)) == (False, 5)
        assert_same(one, other)


@pytest.mark.parametrize("machine", ["this", "another"])
def test_another_takes_over_from_one_that_died(place, machine, monkeypatch):
    def die_in_a_refresh():
        if machine == "another":
            leases._machine = lambda: machine
        Draft.switch = lambda *_: os._exit(0)
        Recommender.open(place).update(later_ratings()).refresh()

    expected = Recommender.load(place).update(later_ratings()).refresh()
    monkeypatch.setattr(leases, "LEASE_SECONDS", 1000 if machine == "this" else 1)
    in_forked_child(die_in_a_refresh)
    with Recommender.open(place) as rec:
        assert_same(rec.refresh(), expected)


@pytest.mark.parametrize("work", ["checkpoint", "refresh"])
def test_one_that_was_given_up_for_dead_does_no_harm(place, work):
    with Recommender.open(place) as one, Recommender.open(place) as other:
        one.rate("ann", 1, 5)
        with (
            ThreadPoolExecutor() as pool,
            paused_after(Draft, "stage", lambda: pool.submit(getattr(one, work))),
        ):
            with changing(place) as run:
                run("DELETE FROM leases")
            other.forget(user="ann")
        modelfile.check(place)
        assert not Recommender.load(place).knows(user="ann")
        assert_same(one, other)


def test_one_process_acts_on_a_schedule_of_refreshes(place, monkeypatch):
    fits, usual, now = [], Estimators.fit, time.time
    monkeypatch.setattr(Estimators, "fit", lambda *given: fits.append(1) or usual(*given))
    with (
        Recommender.open(place, refresh_every=3600) as one,
        Recommender.open(place, refresh_every=3600) as other,
    ):
        for hours in (1, 2):
            monkeypatch.setattr(time, "time", lambda hours=hours: now() + 3700 * hours)
            eventually(lambda h=hours: one.info()["refreshes"] == other.info()["refreshes"] == h)
    assert len(fits) == 2


def test_a_served_model_is_replaced_whole_and_says_what_went(place, tmp_path):
    held, small = len(two_camps()), Recommender("baseline").fit([("bo", "tea", 4)])
    with Recommender.open(place) as served, Recommender.open(place) as other:
        served.rate("ann", 1, 5), served.rate("ann", 1, 4)
        assert modelfile.backup(place, tmp_path / "copy") == 0
        with pytest.raises(OverwriteError):
            small.save(place)
        assert small.save(place, overwrite=True) == held + 1
        assert_same(served, small)
        served.rate("cy", "tea", 1)
        assert modelfile.backup(tmp_path / "copy", place, overwrite=True) == 2
        assert (served.model.name, served.rating("ann", 1)) == ("bayesian-svd", 4)
        other.fit([("di", "jam", 2)], overwrite=True)
        assert stored(served) == {("di", "jam"): 2}


def test_a_replaced_model_answers_while_a_slow_one_loads_but_misses_no_change(place, monkeypatch):
    monkeypatch.setattr(follower, "_PATIENCE_SECONDS", 0)
    small = Recommender("baseline").fit([("bo", "tea", 4)])
    with Recommender.open(place, background=True) as served, ThreadPoolExecutor() as pool:
        with paused_after(storing, "load", lambda: small.save(place, overwrite=True)):
            assert served.model.name == "bayesian-svd"
            with Recommender.open(place) as other:
                other.rate("cy", "tea", 1)
            reading = pool.submit(served.rating, "cy", "tea")
            assert not wait([reading], 0.05).done
        assert (reading.result(), served.model.name) == (1, "baseline")


def test_no_call_fails_while_a_model_is_replaced(place):
    new, done = Recommender.load(place), threading.Event()
    with Recommender.open(place) as served, ThreadPoolExecutor() as pool:

        def use(call):
            while not done.is_set():
                call()

        calls = lambda: served.rate("ann", 1, 5), lambda: served.recommend(0)[9]
        users = [pool.submit(use, call) for call in calls]
        try:
            for _ in range(3):
                new.save(place, overwrite=True)
        finally:
            done.set()
        assert [each.result() for each in users] == [None, None]
        assert_same(served, Recommender.load(place))


def test_a_repair_keeps_what_arrives_meanwhile(place):
    with Recommender.open(place) as served, ThreadPoolExecutor() as pool:
        damage_array(place, "learned.basis")
        repairs = []
        with paused_after(
            storing, "refitted", lambda: repairs.append(pool.submit(modelfile.repair, place))
        ):
            served.rate("ann", 1, 5)
        repairs[0].result()
        modelfile.check(place)
        assert served.rating("ann", 1) == 5
        assert_same(served, Recommender.load(place))


@pytest.mark.parametrize("background", [False, True])
def test_a_model_opened_before_a_fork_works_in_the_child(place, background):
    with Recommender.open(place, background=background) as rec:
        live_a_little(copy.deepcopy(rec)).refresh().recommend(0)  # compiles for the children

        def child(user):
            for item in range(8):
                rec.rate(user, item, 3)
            rec.refresh().forget(user=user - 900)
            rec.close()

        children = [start_child(lambda user=user: child(user)) for user in (901, 902)]
        rec.rate(903, 1, 3)
        assert [exit_code(each) for each in children] == [0, 0]
        assert rec.info()["ratings"] == len(two_camps()) + 2 * (8 - 12) + 1
        eventually(lambda: not rec.info()["refreshing"])
        assert_same(Recommender.load(place), rec)


def test_an_opened_model_that_is_sent_to_a_process_stays_tied_to_its_file(path):
    with Recommender.open(path) as rec:
        for user, sent in (("ann", rec), ("bo", Recommender.load(path))):
            child = multiprocessing.Process(target=sent.rate, args=(user, 1, 5))
            child.start(), child.join()
            assert child.exitcode == 0
        assert (rec.rating("ann", 1), rec.rating("bo", 1)) == (5, None)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_processes_that_all_create_one_model_lose_nothing(database, tmp_path, request):
    place = tmp_path / "new" if database == "sqlite" else request.getfixturevalue("postgres_url")

    def start(user):
        with Recommender.open(place, create=True) as rec:
            rec.rate(user, "tea", 5)

    Recommender().update([(user, "tea", 5) for user in range(4)]).rate(5, "tea", 5)
    children = [start_child(lambda user=user: start(user)) for user in range(4)]
    assert [exit_code(each) for each in children] == [0] * 4
    assert len(stored(Recommender.load(place))) == 4


def test_a_group_is_stored_at_its_end_without_the_change_that_was_refused(place):
    with Recommender.open(place) as rec, Recommender.open(place) as other:
        with pytest.raises(InputError, match="off the scale"), rec.group_commit():  # noqa: PT012
            rec.scale = (1, 5)
            rec.rate("ann", 1, 5)
            assert (rec.rating("ann", 1), other.rating("ann", 1)) == (5, None)
            with pytest.raises(InputError, match="group_commit"):
                rec.refresh()
            rec.rate("ann", 2, 6)
        assert (other.position, other.rating("ann", 1), other.rating("ann", 2)) == (2, 5, None)
        assert_same(rec, other)


def test_reads_do_not_wait_for_a_group_of_routine_events_and_see_it_once_it_is_stored(path):
    def write():
        with rec.group_commit():
            rec.rate("ann", 1, 5), rec.rate("ann", 2, 1)

    twin = Recommender.load(path)
    twin.rate("ann", 1, 5), twin.rate("ann", 2, 1)
    with Recommender.open(path) as rec, ThreadPoolExecutor() as pool:
        with paused_after(log, "append", lambda: pool.submit(write)):
            assert not rec.knows(user="ann")
        pool.shutdown()
        assert_same(rec, twin)


@pytest.mark.parametrize("read_in_the_group", [False, True])
def test_no_thread_sees_a_group_that_cannot_be_stored(place, read_in_the_group, monkeypatch):
    def fail(*_):
        reads.append(pool.submit(rec.rating, "ann", 1))
        wait(reads, 0.1)
        raise ModelFileError("The disk is full.")

    reads = []
    with Recommender.open(place) as rec, ThreadPoolExecutor() as pool:
        before = copy.deepcopy(rec)
        with monkeypatch.context() as patch, pytest.raises(ModelFileError, match="full"):  # noqa: PT012
            patch.setattr(log, "append", fail)
            with rec.group_commit():
                rec.rate("ann", 1, 5)
                assert not read_in_the_group or rec.rating("ann", 1) == 5
        assert reads[0].result() is None
        assert_same(rec, before)


@pytest.mark.parametrize("opened", [Recommender.load, Recommender.open])
def test_threads_read_at_the_same_time_and_a_write_waits_for_them(path, opened):
    with opened(path) as rec, ThreadPoolExecutor() as pool:
        with rec.consistent():
            before = pool.submit(rec.recommend, 0).result()
            writing = pool.submit(rec.rate, 0, before[0].item, 1)
            eventually(lambda: rec._writer._waiting)
            assert rec.recommend(0) == before
            with pytest.raises(InputError, match="only for reads"):
                rec.rate("ann", 1, 5)
        writing.result()
        assert rec.recommend(0) != before


def test_reads_side_by_side_give_what_they_give_alone(path):
    rec = Recommender.load(path)

    def ask(user):
        return (
            rec.recommend(user, 3 + user % 4, where={"genres": "Drama"} if user % 3 else None),
            rec.recommend(user, recent=[user % 40]),
            rec.recommend_for({user % 40: 5, 39 - user % 40: 1}),
            rec.similar_items(user % 40),
            rec.explain(user, 39 - user % 40),
            rec.predict_interval(user, 1),
            rec.predict_many([user] * 40, range(40)).tolist(),
        )

    users, usual = [*range(60)] * 4, sys.getswitchinterval()
    expected = list(map(ask, users))
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(ask, users)) == expected
    finally:
        sys.setswitchinterval(usual)
