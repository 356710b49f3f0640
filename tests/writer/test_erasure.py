"""A forgotten user is in none of the bytes on disk."""

import os
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from foldin import Recommender
from foldin.engine import Engine
from foldin.errors import ModelFileError
from foldin.io.modelfile import OpenFile, open_file
from tests.contract.samples import assert_same, later_ratings
from tests.contract.traces import RATING, TIME, TRACES, USER, introduce, traces
from tests.processes import in_forked_child
from tests.writer.pauses import paused_after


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
        with paused_after(Engine, "_fit", lambda: rec.refresh(wait=False)):
            rec.forget(user=USER)
            assert traces(path) == []
        rec._writer._refresh_job.wait()
        assert (rec.info()["refreshes"], len(rec.ratings(USER)), traces(path)) == (1, 0, [])


def test_nor_does_one_that_is_writing_its_checkpoint(path):
    with Recommender.open(path, background=True) as rec, ThreadPoolExecutor() as pool:
        introduce(rec)
        with paused_after(OpenFile, "stage", lambda: rec.refresh(wait=False)):
            forgetting = pool.submit(rec.forget, USER)
        assert forgetting.result() == 8
        assert (rec.info()["refreshes"], len(rec.ratings(USER)), traces(path)) == (1, 0, [])


def test_a_reader_that_keeps_the_old_pages_alive_is_reported(path, monkeypatch):
    monkeypatch.setattr(open_file, "READER_WAIT_SECONDS", 0.05)
    with Recommender.open(path) as rec:
        introduce(rec)
        with closing(sqlite3.connect(path, isolation_level=None)) as reader:
            reader.executescript("BEGIN; SELECT * FROM tip")
            with pytest.raises(ModelFileError, match="not yet erased"):
                rec.forget(user=USER)
        rec.forget(user=USER)
        assert traces(path) == []


@pytest.mark.parametrize("step", ["append", "stage", "switch"])
def test_the_next_writer_finishes_an_erasure_that_was_cut_short(path, step):
    def die_after_the_step():
        rec = Recommender.open(path)
        introduce(rec)
        rec.checkpoint()
        usual = getattr(OpenFile, step)
        setattr(OpenFile, step, lambda *given, **named: (usual(*given, **named), os._exit(0)))
        rec.forget(user=USER)

    introduce(Recommender.load(path))
    in_forked_child(die_after_the_step)
    assert traces(path) == TRACES
    with Recommender.open(path):
        assert traces(path) == []


def test_a_draft_left_by_a_killed_save_goes_too(path):
    path.with_name(".model.foldin-draft").write_bytes(USER.encode())
    with Recommender.open(path) as rec:
        rec.forget(user=USER)
        assert traces(path) == []
