import asyncio
import threading

import pytest
from fastapi import HTTPException

from foldin import Recommender
from foldin.server import limits
from foldin.server.reads import Reads


def test_a_long_read_takes_turns_with_another_and_leaves_the_loop_free(monkeypatch):
    monkeypatch.setattr("foldin.server.reads._TURN_SECONDS", 0)
    reads, order = Reads(Recommender()), []

    def read(name):
        assert threading.current_thread() is not threading.main_thread()
        order.append(name)
        return name.upper()

    async def both():
        return await asyncio.gather(reads.map(read, "abc"), reads.long(lambda: read("x")))

    assert asyncio.run(both()) == [["A", "B", "C"], "X"]
    assert order == ["a", "x", "b", "c"]


def test_a_read_is_given_up_when_its_time_is_spent(monkeypatch):
    clock = [1.0]
    monkeypatch.setattr("foldin.server.reads.monotonic", lambda: clock[0])

    def read(_):
        clock[0] += 1

    with pytest.raises(HTTPException, match="ask for less"):
        asyncio.run(Reads(Recommender()).map(read, range(1000)))
    assert clock[0] <= limits.WORK_SECONDS + 2


def test_short_reads_share_a_state_only_with_requests_that_came_before_it(copy_of_films):
    model = copy_of_films()
    with Recommender.open(model) as served, Recommender.open(model) as other:
        reads = Reads(served)

        async def read():
            return reads.short(lambda: served.rating("ann", 1))

        async def read_around_a_write():
            before = await read()
            other.rate("ann", 1, 4)
            return before, await asyncio.create_task(read())

        assert asyncio.run(read_around_a_write()) == (None, 4)
