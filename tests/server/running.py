"""A real `foldin serve` process on loopback, and a client for it."""

import itertools
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
from prometheus_client.parser import text_string_to_metric_families

from foldin import Recommender

KEY = "correct-horse-battery"


def serve_command(model, *options, port=0):
    return [sys.executable, "-m", "foldin", "serve", *map(str, [model, "--port", port, *options])]


def environment(**variables):
    inherited = {name: value for name, value in os.environ.items() if name != "FOLDIN_API_KEY"}
    return inherited | variables


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


class Server:
    def __init__(self, model, *options, command=None, **variables):
        self.model, self._log = model, model.with_name(f"{model.name}.log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command or serve_command(model, *options),
                stdout=log,
                stderr=log,
                env=environment(**variables),
            )
        try:
            self.url = wait_until(self._announced_url)
        except BaseException:
            self.kill()
            raise
        self.http = self.client()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.kill()

    @property
    def log(self):
        return self._log.read_text()

    def client(self):
        return httpx.Client(base_url=self.url, trust_env=False, timeout=120)

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def post(self, path, body=None):
        return self.http.post(path, json=body).raise_for_status().json()

    def put(self, path, body):
        return self.http.put(path, json=body).raise_for_status().json()

    def rate(self, user, item, rating):
        return self.post("/ratings", {"user": user, "item": item, "rating": rating})

    def ratings_of(self, user):
        return {row["item"]: row["rating"] for row in self.get("/ratings", user=user)}

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _announced_url(self):
        assert self.process.poll() is None, self.log
        found = re.search(r" at (http://[\d.]+:\d+)[.,] ", self.log)
        return found and found[1]


def refusal(response, status):
    """The message of a response that must have failed with `status`."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/json"
    (message,) = response.json().values()
    assert isinstance(message, str)
    return message


@contextmanager
def load(server, name, writers=8):
    """Yields the acknowledged ratings so far. Each writer checks that it reads its own writes."""
    acknowledged, ended = [], []

    def write(writer):
        with server.client() as http, suppress(httpx.TransportError):
            for count in itertools.takewhile(lambda _: not ended, itertools.count()):
                user, item, rating = (
                    f"{name}-{writer}-{count // 20}",
                    1 + count % 200,
                    1 + count % 5,
                )
                body = {"user": user, "item": item, "rating": rating}
                http.post("/ratings", json=body).raise_for_status()
                acknowledged.append((user, item, rating))
                if count % 4 == 0:
                    unrated = http.get("/recommendations", params={"user": user, "among": item})
                    assert unrated.json() == []

    with ThreadPoolExecutor(writers) as pool:
        running = [pool.submit(write, writer) for writer in range(writers)]
        try:
            yield acknowledged
        finally:
            ended.append(True)
            for each in running:
                each.result()


def stored_in(model):
    return set(Recommender.load(model).ratings().select("user", "item", "rating").rows())
