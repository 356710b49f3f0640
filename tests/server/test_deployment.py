"""The examples of docs/deployment.md, run as they stand but for their paths and addresses."""

import os
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from foldin import Recommender
from tests.conftest import CHECKOUT
from tests.postgres import PASSWORD
from tests.server.running import KEY, Server, environment, load, refusal, stored_in, wait_until

PROGRAMS = Path(sys.executable).parent
BEARER = {"authorization": f"Bearer {KEY}"}


def example(holding, replaced=None):
    page = (CHECKOUT / "docs" / "deployment.md").read_text()
    (block,) = (b for b in re.findall(r"```\w+\n(.*?)```", page, re.DOTALL) if holding in b)
    for old, new in (replaced or {}).items():
        assert old in block
        block = block.replace(old, str(new))
    return block


def words(command):
    program, *arguments = shlex.split(command.replace("\\\n", ""), comments=True)
    return [str(PROGRAMS / program), *arguments]


def run_script(script, folder):
    variables = environment(PATH=f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    subprocess.run(["sh", "-ec", script], cwd=folder, env=variables, check=True)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def listening(command, port, **options):
    def is_up():
        assert process.poll() is None
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(command, **options) as process:
        try:
            wait_until(is_up)
            yield process
        finally:
            process.terminate()


@pytest.fixture
def shop(films_file, tmp_path):
    return Path(shutil.copy(films_file, tmp_path / "shop.foldin"))


@pytest.mark.parametrize("options", [[], ["--preload", "--threads", "2"]])
def test_flask_under_gunicorn_answers_alike_from_every_worker(shop, options):
    folder, port = shop.parent, free_port()
    (folder / "app.py").write_text(example("# app.py"))
    command = words(example("gunicorn app:app", {"8000": port, "--workers 4": "--workers 2"}))
    variables = environment(XDG_RUNTIME_DIR=str(folder))
    with (
        listening([*command, *options], port, cwd=folder, env=variables) as gunicorn,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"connection": "close"},
            trust_env=False,
            timeout=120,
        ) as http,
    ):
        bought = []
        for _ in range(20):
            picks = [row["item"] for row in http.get("/picks/ann").raise_for_status().json()]
            assert not set(picks) & set(bought)
            http.post("/buy", json={"user": "ann", "item": picks[0]}).raise_for_status()
            bought.append(picks[0])
        assert http.post("/buy", json={"user": " ", "item": 1}).status_code == 400
    assert gunicorn.returncode == 0
    assert Recommender.load(shop).events("ann")["item"].to_list() == bought


def test_the_nightly_job_loses_nothing_and_a_restore_fails_no_request(shop):
    folder = shop.parent
    (folder / "orders.csv").write_text("user,item,event,timestamp\nbo,7,purchase,2024-03-01\n")
    with Server(shop) as server:
        with load(server, "night", writers=1) as acknowledged:
            run_script(example("# nightly.sh"), folder)
        assert set(acknowledged) <= stored_in(shop)
        assert [row["event"] for row in server.get("/events", user="bo")] == ["purchase"]

        server.rate("late", 1, 5)
        (backup,) = folder.glob("shop-*.foldin")
        with load(server, "restore", writers=1):
            run_script(example("# Go back", {"shop-2025-01-31.foldin": backup.name}), folder)
        assert server.ratings_of("late") == {}
        assert server.get("/events", user="bo")
        assert server.metric("foldin_requests_total", status="503") == 0


def test_replicas_share_a_database_and_outlast_its_loss(shop, postgres, postgres_url):
    url = {"postgresql://foldin@db.internal/shop": shlex.quote(postgres_url)}
    run_script(example("# Once: copy", url), shop.parent)
    local = {"0.0.0.0 --workers 2": "127.0.0.1 --port 0"}
    command, event = words(example("# On each machine", url | local)), {"user": "ann", "item": 1}
    with (
        Server(shop.with_name("one"), command=[*command, "--access-log"]) as one,
        Server(shop.with_name("other"), command=[*command, "--read-only"]) as other,
    ):
        one.post("/events", event)
        assert len(other.get("/events", user="ann")) == 1
        with postgres.stopped():
            failed = [one.http.post("/events", json=event)]
            for replica in (one, other):
                failed.append(replica.http.get("/recommendations?user=ann"))
                wait_until(lambda: replica.http.get("/health").status_code == 503)  # noqa: B023
                assert replica.metric("foldin_requests_total", status="503") >= 2
        messages = [refusal(response, 503) for response in failed]
        one.post("/events", event)
        assert len(other.get("/events", user="ann")) == 2
        wait_until(lambda: all(each.http.get("/health").is_success for each in (one, other)))
    shown = "".join([one.log, other.log, *messages])
    assert PASSWORD not in shown
    assert "Traceback" not in shown


def test_the_systemd_unit_is_valid_and_its_command_serves_behind_nginx(shop, unavailable):
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not (nginx and shutil.which("systemd-analyze") and shutil.which("openssl")):
        unavailable("the deployment examples need nginx, openssl and systemd-analyze")
    folder, port = shop.parent, free_port()
    unit = example("[Service]", {"/opt/foldin/bin": PROGRAMS, "/var/lib/foldin": folder})
    (folder / "foldin.service").write_text(unit)
    verify = ["systemd-analyze", "verify", "--man=no", folder / "foldin.service"]
    verdict = subprocess.run(verify, capture_output=True, text=True, check=True)
    assert "foldin.service" not in verdict.stderr
    command = words(re.search(r"ExecStart=((?:.*\\\n)*.*)", unit)[1])

    certificate = folder / "shop.example.com.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=shop"
    names = "-addext subjectAltName=IP:127.0.0.1 -keyout shop.example.com.key"
    run_script(f"{request} {names} -out {certificate.name}", folder)
    with Server(shop, command=[*command, "--port", "0"], FOLDIN_API_KEY=KEY) as server:
        site = example(
            "upstream foldin",
            {
                "127.0.0.1:8000": server.url.removeprefix("http://"),
                "listen 443": f"listen 127.0.0.1:{port}",
                "/etc/ssl": folder,
                "/var/log/nginx": folder,
            },
        )
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        temporary = "".join(f"{kind}_temp_path {folder / kind};\n" for kind in kinds)
        (folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}\n"
            f"http {{\naccess_log off;\n{temporary}{site}}}"
        )
        with (
            listening([nginx, "-e", folder / "main.log", "-c", folder / "nginx.conf"], port),
            httpx.Client(
                base_url=f"https://127.0.0.1:{port}",
                headers={"host": "shop.example.com", "origin": "https://shop.example.com"},
                verify=ssl.create_default_context(cafile=certificate),
                trust_env=False,
                timeout=120,
            ) as http,
        ):
            query = {"user": "private-id", "exclude": ",".join(map(str, range(10, 9000)))}
            assert http.get("/recommendations", params=query).status_code == 401
            http.headers.update(BEARER)
            http.post("/events", json={"user": "private-id", "item": 1}).raise_for_status()
            listed = http.get("/recommendations", params=query).raise_for_status().json()
            assert {row["item"] for row in listed} - {0} == set(range(2, 10))
            server.process.terminate()
            assert server.process.wait(60) == 0
            assert http.get("/recommendations", params={"user": "private-id"}).status_code == 502
    logs = "".join(log.read_text() for log in folder.glob("*.log"))
    assert "GET /recommendations 502" in logs
    assert "private-id" not in logs
