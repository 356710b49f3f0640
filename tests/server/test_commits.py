"""Requests that wait together, against the same requests one at a time."""

import asyncio
import itertools
import random
import threading
from unittest.mock import patch

import pytest

from foldin import FoldinError, Recommender
from foldin.server import learning
from foldin.server.commits import Commits
from foldin.server.health import Health
from foldin.server.metrics import Metrics
from foldin.server.reads import Reads
from foldin.server.requests import EventBody, RatingBody


def as_body(row):
    if isinstance(row, dict):
        return EventBody(**row)
    return RatingBody(user=row[0], item=row[1], rating=row[2])


def send_together(recommender, requests):
    """Whether each was accepted, and the number of commits."""
    metrics = Metrics(recommender)

    async def send():
        commits = Commits(recommender, Reads(recommender), metrics, Health(recommender.info))
        batches = ([as_body(row) for row in rows] for rows in requests)
        results = await asyncio.gather(*map(commits.learn, batches), return_exceptions=True)
        await commits.close()
        return results

    results = asyncio.run(send())
    assert all(result is None or isinstance(result, FoldinError) for result in results)
    return [result is None for result in results], next(
        f for f in metrics.collect() if f.name == "foldin_rating_commits"
    ).samples[0].value


def send_alone(recommender, rows):
    try:
        recommender.update(rows)
    except FoldinError:
        return False
    return True


def holding(count):
    return Recommender("baseline").fit([(k % 20, k // 20, 1 + k % 5) for k in range(count)])


def test_waiting_ratings_share_one_commit():
    recommender = holding(200)
    assert send_together(recommender, [[("new", k, 3)] for k in range(32)]) == ([True] * 32, 1)
    assert len(recommender.ratings("new")) == 32


@pytest.mark.parametrize("seed", range(12))
def test_merging_changes_neither_what_is_accepted_nor_what_is_stored(seed):
    """Near 100 ratings the slip rule starts, and each accepted outlier moves it."""
    rng = random.Random(seed)
    values = [1, 2, 3, 4, 5] * 4 + [8, 12, 20, 45, -6]
    requests = [
        [
            (rng.randrange(22), rng.randrange(9), rng.choice(values))
            for _ in range(rng.randint(1, 3))
        ]
        for _ in range(40)
    ]
    together, alone = holding(90 + seed), holding(90 + seed)
    assert send_together(together, requests)[0] == [send_alone(alone, rows) for rows in requests]
    assert sorted(together.ratings().rows()) == sorted(alone.ratings().rows())


def test_rows_are_summed_within_a_request_and_never_across_two():
    recommender, order = holding(200), {"user": "ann", "item": 1, "event": "buy", "timestamp": 1e9}
    requests = [[order | {"amount": 7}], [order | {"amount": 2}, order | {"amount": 3}]]
    assert send_together(recommender, requests) == ([True, True], 1)
    assert recommender.events("ann")["value"].to_list() == [5]


def test_a_write_that_waits_for_a_long_read_keeps_no_short_read_out():
    recommender, began, done, order = holding(200), threading.Event(), threading.Event(), []
    reads = Reads(recommender)

    def slow():
        began.set()
        done.wait()

    async def run():
        commits = Commits(recommender, reads, Metrics(recommender), Health(recommender.info))
        first = asyncio.create_task(reads.long(slow))
        later = asyncio.create_task(reads.long(lambda: order.append(recommender.rating("ann", 1))))
        await asyncio.to_thread(began.wait)
        write = asyncio.create_task(commits.learn([as_body(("ann", 1, 5))]))
        await asyncio.sleep(0.05)
        try:
            assert not recommender._writer._waiting
            order.append(reads.short(lambda: recommender.rating("ann", 1)))
        finally:
            done.set()
        await asyncio.gather(first, later, write)

    with patch("foldin.server.reads._WRITE_SECONDS", None):
        asyncio.run(run())
    assert order == [None, 5]


def test_a_busy_service_judges_only_a_sample_of_lists(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(learning, "monotonic", lambda: 0.0)
    monkeypatch.setattr(learning, "thread_time", lambda: next(ticks) * 0.001)
    learner = learning.Learner(holding(200))
    outcomes = [learner.learn([[EventBody(user=f"new{user}", item=1)]]) for user in range(200)]
    assert sum(each.events_recorded for each in outcomes) == 200
    assert 0 < sum(len(each.hits) for each in outcomes) < 60
