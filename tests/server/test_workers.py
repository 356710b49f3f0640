"""Several processes that serve one model."""

import os
import signal
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from foldin import Recommender
from tests.server.running import Server, load, refusal, stored_in, wait_until

pytestmark = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux's /proc")


def workers_of(server):
    parent = server.process.pid
    children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    return [int(pid) for pid in children if "spawn_main" in command_of(pid)]


def command_of(pid):
    """Empty once the process has ended."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_text()
    except OSError:
        return ""


def connected_to(worker, server):
    """A client whose one connection is to `worker`, as the others were paused when it was made."""
    others = set(workers_of(server)) - {worker}
    for other in others:
        os.kill(other, signal.SIGSTOP)
        wait_until(lambda: ") T " in Path(f"/proc/{other}/stat").read_text())  # noqa: B023
    client = server.client()
    try:
        client.get("/openapi.json").raise_for_status()
    finally:
        for other in others:
            os.kill(other, signal.SIGCONT)
    return client


@pytest.fixture(scope="module")
def pair(copy_of_films):
    with Server(copy_of_films(), "--workers", 2) as running:
        yield running


def test_each_worker_answers_with_the_others_writes_and_counts(pair):
    def counts():
        names = "foldin_ratings_learned_total", "foldin_live_predictions_total"
        return [pair.metric("foldin_requests_total", route="/ratings"), *map(pair.metric, names)]

    before, clients = counts(), [connected_to(worker, pair) for worker in workers_of(pair)]
    assert len(clients) == 2
    for item in range(1, 11):
        writer, reader = clients[item % 2], clients[1 - item % 2]
        writer.post("/ratings", json={"user": "ann", "item": item, "rating": 5}).raise_for_status()
        assert reader.get(f"/recommendations?user=ann&among={item}").json() == []
    assert counts() == [count + 10 for count in before]
    for path in ("/recommendations?user=ann", "/accuracy"):
        assert clients[0].get(path).json() == clients[1].get(path).json()

    clients[0].delete("/events?user=ann").raise_for_status()
    assert clients[1].get("/events?user=ann").json() == []
    for client in clients:
        client.close()


def test_a_killed_worker_is_replaced_and_its_counts_stay(pair):
    doomed, survivor = workers_of(pair)
    with ExitStack() as stack:
        first = connected_to(doomed, pair)
        stack.callback(first.close)
        first.post("/events", json={"user": "bo", "item": 1}).raise_for_status()
        pair.http = connected_to(survivor, pair)
        os.kill(doomed, signal.SIGKILL)
        assert pair.get("/events", user="bo")
        (new,) = wait_until(lambda: set(workers_of(pair)) - {doomed, survivor})
        pair.http.close()
        pair.http = connected_to(new, pair)
        assert pair.get("/events", user="bo")
        assert pair.metric("foldin_events_recorded_total") == 1


def test_workers_stop_when_their_parent_is_killed(pair):
    workers = workers_of(pair)
    pair.process.kill()
    wait_until(lambda: not any(map(command_of, workers)))
    with pytest.raises(httpx.TransportError):
        pair.get("/health")
    assert "Traceback" not in pair.log


def test_workers_refresh_on_schedule_and_drain_on_a_signal(copy_of_films, films_file):
    options = "--workers", 2, "--refresh-every", "1s"
    with Server(copy_of_films(), *options) as server, load(server, "busy", 4) as acknowledged:
        wait_until(lambda: acknowledged and server.metric("foldin_refreshes_total") >= 2)
        for pid in (server.process.pid, *workers_of(server)):  # as Ctrl-C does
            os.kill(pid, signal.SIGINT)
        assert server.process.wait(120) == 0
    assert "Traceback" not in server.log
    assert stored_in(server.model) - stored_in(films_file) == set(acknowledged)


def test_a_read_only_service_follows_the_model_and_refuses_every_write(copy_of_films):
    with Server(copy_of_films(), "--read-only") as server:
        before = server.get("/info")
        assert before["read_only"]
        for method, path, body in (
            ("POST", "/ratings", {"user": "ann", "item": 1, "rating": 5}),
            ("POST", "/events", {"user": "ann", "item": 1}),
            ("POST", "/merge", {"visitor": "viewer1", "into": "viewer2"}),
            ("POST", "/refresh", None),
            ("PUT", "/items", {"item": 1, "title": "New"}),
            ("PUT", "/kinds", {"view": 2}),
            ("PUT", "/hidden?item=1", None),
            ("DELETE", "/events?user=viewer1", None),
        ):
            assert "read-only" in refusal(server.http.request(method, path, json=body), 403)
        assert server.get("/info") == before
        assert server.get("/health") == {"status": "ok"}
        assert server.post("/recommendations", {"ratings": {"1": 5}})

        with Recommender.open(server.model) as writer:
            writer.rate("ann", 1, 5)
        assert server.ratings_of("ann") == {1: 5}
        assert server.get("/info")["position"] != before["position"]

        Recommender("baseline").fit([("bo", "tea", 4)]).save(server.model, overwrite=True)
        assert (server.ratings_of("ann"), server.ratings_of("bo")) == ({}, {"tea": 4})
