"""Clients that are silent, slow or many, against a server whose limits are set low."""

import json
import socket
import sys
import uuid
from contextlib import ExitStack

import httpx
import pytest

from foldin.server import limits, process
from tests.server.running import Server, wait_until

CONNECTIONS = 20
GET = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
POST = b"POST /ratings HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"


@pytest.fixture(scope="module")
def strict(copy_of_films):
    """It runs on asyncio's own loop, as it would where uvloop is missing."""
    model = copy_of_films()
    program = (
        "import sys; sys.modules['uvloop'] = None\n"
        "from foldin.server import limits\n"
        f"limits.STALL_SECONDS, limits.CONNECTIONS = 2, {CONNECTIONS}\n"
        "from foldin.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "serve", str(model), "--port", "0"]
    with Server(model, command=command) as running:
        yield running
        assert "Traceback" not in running.log


def connect(server, sent=b""):
    connection = socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=60)
    connection.sendall(sent)
    return connection


def last_words(connection):
    with connection, connection.makefile("rb") as stream:
        return stream.read()


def test_a_request_that_never_arrives_is_dropped_and_an_idle_client_is_kept(strict):
    with connect(strict, GET) as idle:
        half_sent = b"", GET[:20], POST + b"Content-Length: 50\r\n\r\n[", GET + GET[:20]
        for connection in [connect(strict, sent) for sent in half_sent]:
            assert b"HTTP/1.1 408" in last_words(connection)
        idle.sendall(GET.replace(b"\r\n\r\n", b"\r\nConnection: close\r\n\r\n"))
        assert last_words(idle).count(b"HTTP/1.1 200") == 2


def test_a_client_that_trickles_or_never_reads_is_dropped(strict):
    def is_dropped(connection):
        try:
            connection.send(b"x")
        except ConnectionError:
            return True
        return False

    with connect(strict, GET[:-2] + b"Padding: ") as trickling:
        wait_until(lambda: is_dropped(trickling), 60)

    def open_files():
        return strict.metric("process_open_fds")

    before = open_files()
    with connect(strict, GET.replace(b"health", b"openapi.json") * 1000):
        wait_until(lambda: open_files() > before, 60)
        wait_until(lambda: open_files() <= before, 60)


def test_connections_are_limited_and_waiting_ones_make_room(strict):
    with ExitStack() as stack:
        idle = [stack.enter_context(connect(strict, GET)) for _ in range(CONNECTIONS - 1)]
        for connection in idle:
            assert b"200" in connection.recv(12)

        def is_answered():
            with strict.client() as one, strict.client() as another:
                try:
                    return one.get("/health").is_success and another.get("/health").is_success
                except httpx.TransportError:
                    return False

        wait_until(is_answered, 60)
        for _ in range(5 * CONNECTIONS):
            stack.enter_context(connect(strict))
        assert wait_until(is_answered, 60)
        assert strict.metric("process_open_fds") < 3 * CONNECTIONS


def test_a_query_can_hold_as_many_ids_as_a_body(server):
    def answer(count):
        ids = ",".join(["3", *(str(uuid.UUID(int=k)) for k in range(count - 1))])
        head = f"GET /recommendations?user=new&among={ids} HTTP/1.0\r\nHost: localhost\r\n\r\n"
        head, _, body = last_words(connect(server, head.encode())).partition(b"\r\n\r\n")
        return int(head.split()[1]), json.loads(body)

    status, listed = answer(limits.BATCH)
    assert (status, [row["item"] for row in listed]) == (200, [3])
    assert answer(2 * limits.BATCH)[0] == 414


def test_endless_headers_end_the_connection(server):
    with connect(server, GET[:-2] + b"Padding: ") as connection, pytest.raises(ConnectionError):
        connection.sendall(b"x" * (64 << 20))


def test_the_socket_names_tcp_so_that_asyncio_sends_without_delay():
    with process.Address.of("127.0.0.1", 0).reserved() as listener:
        assert listener.proto == socket.IPPROTO_TCP
