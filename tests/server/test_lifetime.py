"""Starting, refreshing, stopping, being killed, and losing the disk."""

import os
import random
import resource
import signal
import subprocess
import sys

import httpx
import pytest

from foldin import Recommender
from foldin.server.warmup import warm_up
from tests.server.running import (
    Server,
    environment,
    load,
    refusal,
    serve_command,
    stored_in,
    wait_until,
)

KILLS = int(os.environ.get("FOLDIN_KILLS", 3))


def test_every_acknowledged_rating_outlives_a_kill(copy_of_films):
    model, rng, promised = copy_of_films(), random.Random(0), set()
    for kill in range(KILLS):
        with Server(model) as server, load(server, kill) as acknowledged:
            enough = rng.randint(50, 400)
            wait_until(lambda: len(acknowledged) >= enough)  # noqa: B023
            if kill % 2:
                server.post("/refresh")
                enough += rng.randint(0, 60)
                wait_until(lambda: len(acknowledged) >= enough)  # noqa: B023
            server.kill()
        promised.update(acknowledged)
        assert promised <= stored_in(model)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains_and_leaves_one_whole_file(copy_of_films, films_file, stop):
    with Server(copy_of_films()) as server, load(server, "late") as acknowledged:
        wait_until(lambda: len(acknowledged) >= 100)
        server.process.send_signal(stop)
        assert server.process.wait(60) == 0
    assert "Traceback" not in server.log
    assert stored_in(server.model) - stored_in(films_file) == set(acknowledged)
    assert not list(server.model.parent.glob("*-wal"))


def test_reads_writes_and_a_backup_go_on_through_refreshes(copy_of_films, tmp_path):
    with Server(copy_of_films()) as server:
        held = server.get("/info")["ratings"]
        with load(server, "busy") as acknowledged:
            wait_until(lambda: server.post("/refresh") and server.get("/info")["refreshes"] >= 2)
            wait_until(lambda: acknowledged)
            before_backup = set(acknowledged)
            backup = [sys.executable, "-m", "foldin", "backup", server.model, tmp_path / "copy"]
            subprocess.run(backup, check=True)
        assert server.get("/info")["ratings"] == held + len(acknowledged)
        assert server.metric("foldin_refreshes_total") >= 2
        assert before_backup <= stored_in(tmp_path / "copy")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_failed_disk_write_is_an_error_and_the_service_recovers(copy_of_films):
    with Server(copy_of_films()) as server:
        server.rate("ann", 1, 5)
        assert 'route="/ratings",status="503"} 0.0' in server.http.get("/metrics").text
        usual = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, usual[1]))
        failed = server.http.post("/ratings", json={"user": "ann", "item": 2, "rating": 4})
        assert refusal(failed, 503)
        assert server.ratings_of("ann") == {1: 5}
        assert refusal(server.http.get("/health"), 503)
        assert server.metric("foldin_requests_total", route="/ratings", status="503") == 1
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)
        server.rate("ann", 3, 3)
        wait_until(lambda: server.http.get("/health").is_success, 30)
    assert {row for row in stored_in(server.model) if "ann" in row} == {
        ("ann", 1, 5),
        ("ann", 3, 3),
    }


def test_a_busy_port_is_one_sentence(server, tmp_path):
    command = serve_command(tmp_path / "new.foldin", port=httpx.URL(server.url).port)
    result = subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=60)
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_the_demo_opens_its_page_and_cleans_up(tmp_path):
    command = [sys.executable, "-m", "foldin", "demo", "--serve", "--port", "0"]
    browser = f"sh -c 'echo $0 > {tmp_path}/opened' %s"
    with Server(tmp_path / "demo", command=command, BROWSER=browser, TMPDIR=str(tmp_path)) as demo:
        assert demo.get("/items", n=1)[0]["title"]
        wait_until(lambda: [f for f in tmp_path.glob("opened") if demo.url in f.read_text()])
        demo.process.terminate()
        assert demo.process.wait(60) == 0
    assert not list(tmp_path.rglob("*.foldin"))


def test_warming_up_leaves_the_model_as_it_was(films_file):
    recommender = Recommender.load(films_file)
    before = recommender.info(), recommender.recommend("viewer1")
    warm_up(recommender)
    assert (recommender.info(), recommender.recommend("viewer1")) == before
