import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from foldin.server import limits
from tests.server.running import refusal, wait_until

JSON = {"content-type": "application/json"}


def test_an_acknowledged_rating_is_in_the_next_answer(server, user):
    before = server.get("/recommendations", user=user)
    assert {row["source"] for row in before} == {"popular"}
    assert server.rate(user, before[0]["item"], 5) == {"accepted": 1}
    after = server.get("/recommendations", user=user)
    assert {row["source"] for row in after} == {"personal"}
    assert before[0]["item"] not in [row["item"] for row in after]


def test_a_request_sent_twice_changes_nothing_more(server, user):
    batch = [{"user": user, "item": item, "rating": 4} for item in (1, 2, 3)]

    def state():
        counts = map(server.metric, ("foldin_ratings_learned_total", "foldin_live_mae"))
        return server.get("/recommendations", user=user), server.ratings_of(user), [*counts]

    first = server.post("/ratings", batch), state()
    assert (server.post("/ratings", batch), state()) == first


def test_the_latest_timestamp_wins(server, user):
    learned = server.metric("foldin_ratings_learned_total")
    for rating, time in ((2, "2024-01-02T00:00:00Z"), (5, 1_000_000_000)):
        server.post("/ratings", {"user": user, "item": 1, "rating": rating, "timestamp": time})
    (stored,) = server.get("/ratings", user=user)
    assert (stored["rating"], stored["timestamp"]) == (2, 1_704_153_600)
    assert server.metric("foldin_ratings_learned_total") == learned + 1


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"rating": 9}, "off the scale"),
        ({"rating": "good"}, "finite number"),
        ({"rating": True}, "finite number"),
        ({"rating": float("nan")}, "finite number"),
        ({"rating": None}, "rating is missing"),
        ({"item": " "}, "item id is empty"),
        ({"item": None}, "item id is missing"),
        ({"item": 1.5}, "whole number"),
        ({"item": 1e18}, "too large to be exact"),
        ({"timestamp": "3-4-24"}, "ISO 8601"),
        ({"stars": 3}, "'stars' is not one"),
    ],
)
def test_one_bad_row_refuses_the_whole_batch(server, user, bad, cause):
    good = {"user": user, "item": 1, "rating": 4}
    body = json.dumps([good, good | {"item": 2} | bad])
    message = refusal(server.http.post("/ratings", content=body, headers=JSON), 422)
    assert message.startswith("Row 2: ")
    assert cause in message
    assert server.ratings_of(user) == {}


@pytest.mark.parametrize(
    "body", [b"", b"{", b"null", b"[[]]", b"\xff", b"[" * 100_000, b'{"user": "\\ud800"}']
)
def test_a_broken_body_is_the_callers_mistake(server, body):
    assert refusal(server.http.post("/ratings", content=body, headers=JSON), 422)


def test_a_body_must_be_declared_as_json(server, user):
    body = json.dumps({"user": user, "item": 1, "rating": 4})
    response = server.http.post("/ratings", content=body, headers={"content-type": "text/plain"})
    assert "Content-Type" in refusal(response, 415)


@pytest.mark.parametrize("name", ["a/b?c&d=e#f+g %", "007", "Zoë 映画", 2**63 - 1, str(2**70)])
def test_any_id_works_in_a_body_and_in_a_query(server, name):
    server.rate(name, 1, 4)
    assert [row["user"] for row in server.get("/ratings", user=name)] == [name]
    assert server.http.delete("/ratings", params={"user": name}).json() == {"deleted": 1}


def test_a_number_and_its_text_are_one_id(server, user):
    for item, rating in ((7, 1), ("7", 2), (7.0, 3)):
        server.rate(user, item, rating)
    assert server.ratings_of(user) == {7: 3}


def test_deleting_a_rating_an_item_and_a_user(server, user):
    rows = [{"user": user, "item": item, "rating": 3} for item in (1, 2, 3, "doomed")]
    server.post("/ratings", rows)
    for query, deleted, left in (
        ({"user": user, "item": 1}, 1, [2, 3, "doomed"]),
        ({"user": user, "item": 1}, 0, [2, 3, "doomed"]),
        ({"item": "doomed"}, 1, [2, 3]),
        ({"user": user}, 2, []),
    ):
        assert server.http.delete("/ratings", params=query).json() == {"deleted": deleted}
        assert list(server.ratings_of(user)) == left


@pytest.mark.parametrize(
    "query", ["", "user=viewer1&item=", "user=viewer1&itme=3", "user=viewer1&user=x", "user=%ff"]
)
def test_an_unclear_deletion_deletes_nothing(server, query):
    held = server.get("/info")["ratings"]
    assert refusal(server.http.delete(f"/ratings?{query}"), 422)
    assert server.get("/info")["ratings"] == held


def test_a_deletion_with_an_id_in_its_body_deletes_nothing(server, user):
    server.rate(user, 1, 4)
    response = server.http.request("DELETE", "/ratings", params={"user": user}, json={"item": 2})
    assert "query" in refusal(response, 422)
    assert server.ratings_of(user) == {1: 4}


def test_limits_on_a_batch_and_a_body(server, user):
    rows = [{"user": user, "item": 1, "rating": 4}] * limits.BATCH
    assert "10,000" in refusal(server.http.post("/ratings", json=[*rows, rows[0]]), 413)
    padded = [b" " * limits.BODY_BYTES, b"[]"]
    for content in (b"".join(padded), iter(padded)):  # with a length, and in chunks
        assert "MiB" in refusal(server.http.post("/ratings", content=content, headers=JSON), 413)
    assert server.ratings_of(user) == {}
    assert server.post("/ratings", rows) == {"accepted": limits.BATCH}
    assert server.post("/ratings", []) == {"accepted": 0}


def test_a_new_path_starts_empty_and_scores_each_prediction_before_learning(empty_server):
    server = empty_server
    assert "starts as an empty model" in server.log
    assert server.get("/recommendations", user="ann") == server.get("/items", q="tea") == []
    server.rate("ann", "tea", 5)
    assert server.get("/accuracy")["mae"] is None  # there was nothing to predict from
    errors = []
    for user, item, rating in (("bo", "tea", 2), ("bo", "jam", 4), ("ann", "jam", 1)):
        errors.append(server.get("/prediction", user=user, item=item)["rating"] - rating)
        server.rate(user, item, rating)
    server.rate("ann", "jam", 3)  # a pair that it has seen
    mae, rmse = sum(map(abs, errors)) / 3, (sum(error**2 for error in errors) / 3) ** 0.5
    assert server.get("/accuracy")["history"][::2] == pytest.approx([abs(errors[0]), mae], 1e-5)
    assert server.metric("foldin_live_mae") == pytest.approx(mae, 1e-5)
    assert server.metric("foldin_live_rmse") == pytest.approx(rmse, 1e-5)
    assert server.metric("foldin_ratings_learned_total") == 5

    assert "stored ratings" in refusal(server.http.put("/scale", json={"low": 1, "high": 3}), 422)
    server.put("/scale", {"low": 0, "high": 10})
    assert server.get("/info")["scale"] == [0, 10]


def test_a_model_of_clicks(empty_server):
    server, clicks = empty_server, [("ann", "tea"), ("bo", "tea"), ("bo", "jam")]
    server.post("/ratings", [{"user": user, "item": item} for user, item in clicks])
    (listed,) = server.get("/recommendations", user="ann", level=0.9)
    assert (listed["item"], listed["rating"]) == ("jam", None)
    assert [row["item"] for row in server.post("/recommendations", {"ratings": ["tea"]})] == ["jam"]
    assert server.ratings_of("ann") == {"tea": None}
    assert "clicks" in refusal(server.http.get("/prediction?user=ann&item=jam"), 422)
    server.rate("ann", "jam", 4)
    assert server.ratings_of("ann") == {"tea": None, "jam": 4}


def test_an_erasure_that_waits_for_a_backup_holds_no_other_write_back(empty_server):
    server = empty_server
    server.rate("ann", 1, 5)
    with ThreadPoolExecutor() as pool, server.client() as http:
        with closing(sqlite3.connect(server.model, isolation_level=None)) as backup:
            backup.executescript("BEGIN; SELECT * FROM tip")
            erasing = pool.submit(http.delete, "/events?user=ann")
            wait_until(lambda: not server.ratings_of("ann"))
            server.rate("bo", 1, 4)
            assert not erasing.done()
        assert erasing.result().json() == {"deleted": 1}
