"""Threads and forks, for every model."""

import os
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from threadpoolctl import threadpool_info

from tests.contract.samples import answers, stored
from tests.processes import in_forked_child


def process_settings():
    return (
        {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()},
        dict(os.environ),
        np.geterr(),
        np.random.get_state()[1].tobytes(),
        numba.config.CACHE_DIR,
        signal.getsignal(signal.SIGINT),
        sys.getswitchinterval(),
        list(warnings.filters),
    )


def test_calls_from_many_threads(rec):
    truth = stored(rec)
    answers(rec)
    before = process_settings()

    def work(thread):
        for k in range(40):
            user, item, rating = 1000 * thread + k // 4, k + 20, 1.0 + k % 5
            rec.rate(user, item, rating)
            truth[user, item] = rating
            top = rec.recommend(user, 5)
            assert len(top) == 5
            assert item not in [each.item for each in top]
            assert 1 <= rec.predict(user, 0) <= 5
            if k == 8 * thread:
                rec.refresh(wait=thread % 2)

    with rec, ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))
    assert stored(rec) == truth
    assert process_settings() == before


def test_calls_about_one_user_work_after_a_fork_beside_a_busy_thread(rec):
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            rec.rate("busy", 1, 3)
            rec.refresh().recommend("busy")

    def child():
        for item in (2, "novelty"):
            rec.rate("ann", item, 5)
        top = rec.recommend("ann", where={"genres": "Drama"})
        assert [each.source for each in top] == ["personal"] * 10
        assert rec.predict_interval("ann", 4)[0] <= rec.predict("ann", 4)
        assert rec.explain("ann", top[0].item)
        assert len(rec.similar_items(2)) == len(rec.recommend_for({2: 5})) == 10
        assert rec.forget(user="ann") == 2

    child()  # compiled here, since a child's work is lost
    busy = threading.Thread(target=keep_busy)
    busy.start()
    try:
        for _ in range(2):
            in_forked_child(child)
    finally:
        stop.set()
        busy.join()
