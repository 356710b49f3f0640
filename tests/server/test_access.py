import subprocess

import pytest

from foldin import FoldinError
from foldin.server.access import Access, read_key
from tests.server.running import KEY, environment, refusal, serve_command

BEARER = {"authorization": f"Bearer {KEY}"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "0.0.0.0"], "needs an API key"),
        (["--allow-host", "films.example.com"], "needs an API key"),
        (["--api-key-file", "missing.txt"], "Cannot read the key file"),
        (["--scale", 5, 1], "from low to high"),
        (["--refresh-every", "nightly"], "such as 30m"),
        (["--read-only", "--refresh-every", "1h"], "--read-only forbids"),
        (["--read-only", "--workers", 2], "new.foldin"),
    ],
)
def test_it_refuses_to_start_and_makes_no_file(tmp_path, options, cause):
    command = serve_command("new.foldin", *options)
    variables = environment(FOLDIN_API_KEY="")
    result = subprocess.run(
        command, capture_output=True, text=True, cwd=tmp_path, env=variables, timeout=60
    )
    assert result.returncode == 1
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.7", "::ffff:192.0.2.7"])
def test_any_address_but_loopback_needs_a_key(address):
    with pytest.raises(FoldinError, match="needs an API key"):
        Access(address)
    headers = {b"host": b"films.internal:8000", b"x-api-key": KEY.encode()}
    assert Access(address, KEY).refusal(headers, public=False) is None
    assert Access(address, KEY).refusal({b"host": b"films.internal"}, public=False).status == 401
    assert Access(address, KEY, ["other.internal"]).refusal(headers, public=False).status == 403


def test_a_key_file_as_an_editor_saves_it(tmp_path):
    file = tmp_path / "key.txt"
    file.write_bytes(f"\ufeff{KEY}\r\n".encode())
    assert read_key(file) == KEY
    for text in ("\n", f"{KEY}\nmore"):
        file.write_text(text)
        with pytest.raises(FoldinError, match="one line") as raised:
            read_key(file)
        assert KEY not in str(raised.value)


@pytest.mark.parametrize("host", ["localhost:1", "LOCALHOST", "127.0.0.1:8000", "[::1]:8000"])
def test_local_names_are_answered(server, host):
    assert server.http.get("/info", headers={"host": host, "origin": f"http://{host}"}).is_success


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example", "origin": "http://rebound.example"},
        {"host": "localhost.example"},
        {"host": "127.0.0.1.example"},
        {"host": "localhost@rebound.example"},
        {"origin": "https://elsewhere.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_a_page_elsewhere_can_neither_read_nor_write(server, user, headers):
    rating = {"user": user, "item": 1, "rating": 5}
    for method in ("GET", "POST", "DELETE", "OPTIONS"):
        request = {"json": rating} if method == "POST" else {"params": {"user": "viewer1"}}
        response = server.http.request(method, "/ratings", headers=headers, **request)
        assert refusal(response, 403)
        assert "access-control-allow-origin" not in response.headers
    assert server.ratings_of(user) == {}
    assert server.ratings_of("viewer1")


def test_every_route_but_health_needs_the_key(locked_server):
    paths = locked_server.get("/openapi.json")["paths"]
    assert locked_server.get("/health") == {"status": "ok"}
    assert "security" not in paths.pop("/health")["get"]
    for path, operations in paths.items():
        for method, operation in operations.items():
            assert operation["security"]
            for headers in ({}, {"authorization": f"Bearer {KEY[:-1]}"}, {"x-api-key": b"\xe9"}):
                response = locked_server.http.request(method, path, headers=headers)
                assert "API key" in refusal(response, 401)


def test_a_probe_is_answered_whatever_its_host(locked_server):
    for method in ("GET", "HEAD"):
        probe = locked_server.http.request(method, "/health", headers={"host": "10.1.2.3:8000"})
        assert probe.status_code == 200


def test_the_key_opens_it_and_is_never_logged(locked_server):
    for headers in (BEARER, {"x-api-key": KEY}):
        assert (
            KEY not in locked_server.http.get("/metrics", headers=headers).raise_for_status().text
        )
    assert "GET /metrics" in locked_server.log
    assert KEY not in locked_server.log


@pytest.mark.parametrize("host", ["films.example.com", "127.0.0.1:8000"])
def test_it_works_behind_a_tls_proxy_whether_or_not_that_keeps_the_host(locked_server, host):
    for origin, status in (("https://films.example.com", 200), ("https://example.com", 403)):
        headers = BEARER | {"host": host, "origin": origin}
        assert locked_server.http.post("/ratings", json=[], headers=headers).status_code == status


def test_pages_carry_a_security_policy_and_answers_are_not_cached(server):
    for path in ("/", "/docs"):
        policy = server.http.get(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
    assert server.http.get("/info").headers["cache-control"] == "no-store"
