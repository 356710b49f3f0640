import asyncio
import threading

import pytest
from fastapi import HTTPException

from foldin.server import limits, long_reads


def test_a_long_read_takes_turns_with_another_and_leaves_the_loop_free(monkeypatch):
    monkeypatch.setattr(long_reads, "_TURN_SECONDS", 0)
    reads, order = long_reads.LongReads(), []

    def read(name):
        assert threading.current_thread() is not threading.main_thread()
        order.append(name)
        return name.upper()

    async def both():
        return await asyncio.gather(reads.map(read, "abc"), reads.run(lambda: read("x")))

    assert asyncio.run(both()) == [["A", "B", "C"], "X"]
    assert order == ["a", "x", "b", "c"]


def test_a_read_is_given_up_when_its_time_is_spent(monkeypatch):
    clock = [1.0]
    monkeypatch.setattr(long_reads, "monotonic", lambda: clock[0])

    def read(_):
        clock[0] += 1

    with pytest.raises(HTTPException, match="ask for less"):
        asyncio.run(long_reads.LongReads().map(read, range(1000)))
    assert clock[0] <= limits.WORK_SECONDS + 2
