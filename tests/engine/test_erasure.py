"""A forgotten user is in none of the bytes on disk."""

import os
import pickle
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from foldin import Recommender
from foldin.engine import caretaker
from foldin.engine.estimators import Estimators
from foldin.errors import ModelFileError
from foldin.io.modelfile import checkpoints
from foldin.io.modelfile.checkpoints import Draft
from foldin.io.modelfile.chunks import CHUNK_BYTES
from foldin.io.modelfile.sqlite import Sqlite
from tests.contract.samples import assert_same, later_ratings
from tests.contract.traces import RATING, TIME, TRACES, USER, introduce, traces
from tests.engine.pauses import eventually, paused_after
from tests.io.modelfile.tampering import forged, sql
from tests.processes import in_forked_child


@pytest.mark.parametrize("seed", range(8))
def test_after_any_history(path, seed):
    rng = random.Random(seed)
    with Recommender.open(path, background=seed % 2) as rec:
        steps = [
            lambda: introduce(rec),
            lambda: rec.rate(USER, rng.randrange(40), RATING, TIME),
            lambda: rec.update(later_ratings(rng.randrange(1, 300), rng.randrange(99))),
            lambda: rec.forget(USER, rng.randrange(8)),
            rec.checkpoint,
            rec.refresh,
        ]
        for step in [*rng.choices(steps, [2, 8, 4, 1, 1, 0.3], k=40), steps[0]]:
            step()
        assert traces(path) == TRACES
        assert rec.forget(user=USER) >= 8
        assert traces(path) == []
        eventually(lambda: not rec.info()["refreshing"])
        assert_same(Recommender.load(path), rec)


def test_when_only_the_id_is_left(path):
    with Recommender.open(path) as rec:
        rec.rate(USER, 1, RATING)
        rec.forget(USER, 1)
        rec.refresh()
        assert rec.forget(user=USER) == 0
        assert traces(path) == []


def test_a_running_refresh_does_not_bring_them_back(path):
    with Recommender.open(path, background=True) as rec:
        introduce(rec)
        with paused_after(Estimators, "fit", lambda: rec.refresh(wait=False)):
            rec.forget(user=USER)
            assert traces(path) == []
        rec._writer._refresh_job.wait()
        assert (rec.info()["refreshes"], len(rec.ratings(USER)), traces(path)) == (1, 0, [])


def test_nor_does_one_that_is_writing_its_checkpoint(path):
    with Recommender.open(path, background=True) as rec, ThreadPoolExecutor() as pool:
        introduce(rec)
        with paused_after(Draft, "stage", lambda: rec.refresh(wait=False)):
            forgetting = pool.submit(rec.forget, USER)
        assert forgetting.result() == 8
        assert (rec.info()["refreshes"], len(rec.ratings(USER)), traces(path)) == (1, 0, [])


def test_a_reader_that_keeps_the_old_pages_alive_is_reported(path, impatient):
    with Recommender.open(path) as rec:
        introduce(rec)
        with closing(sqlite3.connect(path, isolation_level=None)) as reader:
            reader.executescript("BEGIN; SELECT * FROM tip")
            with pytest.raises(ModelFileError, match="not yet erased"):
                rec.forget(user=USER)
        rec.forget(user=USER)
        assert traces(path) == []


@pytest.mark.parametrize("step", [(Draft, "stage"), (checkpoints, "sweep"), (Sqlite, "scrub")])
def test_the_next_writer_finishes_an_erasure_that_was_cut_short(path, step):
    def die_at_the_step():
        rec = Recommender.open(path)
        introduce(rec)
        rec.checkpoint()
        setattr(*step, lambda *_: os._exit(0))
        rec.forget(user=USER)

    introduce(Recommender.load(path))
    in_forked_child(die_at_the_step)
    assert traces(path) == TRACES
    with Recommender.open(path):
        assert traces(path) == []


def test_a_draft_left_by_a_killed_save_goes_too(path):
    path.with_name(".model.foldin-draft").write_bytes(USER.encode())
    with Recommender.open(path) as rec:
        rec.forget(user=USER)
        assert traces(path) == []


def test_a_stranger_costs_nothing_and_is_not_written_down(path):
    with Recommender.open(path) as rec:
        rec.rate("ann", 1, 5)
        before = sql(path, "SELECT * FROM tip, manifest")
        assert rec.forget(user=USER) == rec.forget(item=USER) == rec.merge_users(USER, 1) == 0
        assert (sql(path, "SELECT * FROM tip, manifest"), traces(path)) == (before, [])


def test_many_users_take_one_pass_that_rewrites_only_what_was_theirs(tmp_path, monkeypatch):
    rows = np.column_stack(
        [*np.divmod(np.arange(200_000), 200), np.random.default_rng(0).random(200_000)]
    )
    Recommender("baseline", tune_lists=False).fit(rows).save(path := tmp_path / "model")
    before, passes, usual = set(sql(path, "SELECT hash FROM chunks")), [], Draft.switch
    monkeypatch.setattr(Draft, "switch", lambda *given: passes.append(usual(*given)))
    with Recommender.open(path) as rec:
        assert rec.forget(users=[1, 2, 3, "stranger"]) == 600
    assert len(passes) == 1
    assert len(before & set(sql(path, "SELECT hash FROM chunks"))) >= 8 * 200_000 // CHUNK_BYTES


def test_no_byte_of_a_chunk_lies_where_sqlite_may_leave_a_copy(path):
    marks = [b"<secret>" * words for words in (1, 60, 500, 511, 512, 1000, 8192)]
    with forged(path) as (_, arrays):
        arrays |= {f"extra{len(mark)}": np.frombuffer(mark, np.uint8) for mark in marks}
    raw = path.read_bytes()
    leaves = [raw[at : at + 4096] for at in range(0, len(raw), 4096) if raw[at] == 13]
    assert len(leaves) > 5
    assert b"<secret>" in raw
    assert not any(b"<secret>" in leaf for leaf in leaves)


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("removal", ["rating", "item", "guest"])
def test_other_deletions_leave_by_closing_or_soon_in_a_service(
    path, removal, background, monkeypatch
):
    monkeypatch.setattr(caretaker, "_ERASE_SECONDS", 0.2)
    with Recommender.open(path, background=background) as rec:
        rec.rate(*((USER, 1) if removal == "guest" else (1, USER)), RATING, TIME)
        rec.checkpoint()
        if removal == "guest":
            rec.merge_users(USER, into=1)
        else:
            rec.forget(*[1] * (removal == "rating"), item=USER)
        gone = {"rating": TRACES[2:], "item": TRACES, "guest": TRACES[:1]}[removal]
        if background:
            eventually(lambda: not set(gone) & set(traces(path)))
    assert not set(gone) & set(traces(path))


def test_a_replaced_model_leaves_nothing_behind(path):
    with Recommender.open(path) as served:
        introduce(served), served.checkpoint(), introduce(served)
        Recommender().save(path, overwrite=True)
        assert traces(path) == []


def test_an_erasure_reaches_an_idle_process_and_its_pickle(path):
    with Recommender.open(path) as rec, Recommender.open(path, background=True) as idle:
        introduce(idle)
        assert all(trace in pickle.dumps(idle) for trace in TRACES)
        rec.forget(user=USER)
        eventually(lambda: USER not in idle._writer.engine.data.users.ids.given)
        assert not any(trace in pickle.dumps(each) for trace in TRACES for each in (rec, idle))
