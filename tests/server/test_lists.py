"""Each answer is what the library gives for the same file."""

import pytest

from foldin import Recommender
from tests.server.running import refusal


@pytest.fixture(scope="module")
def library(server):
    return Recommender.load(server.model)


def as_json(results):
    return [pytest.approx(each._asdict()) for each in results]


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ({}, {}),
        ({"n": 1000}, {"n": 1000}),
        ({"n": 0}, {"n": 0}),
        ({"among": [5, 6, 7, "unheard-of"]}, {"among": [5, 6, 7]}),
        ({"exclude": list(range(150))}, {"exclude": list(range(150))}),
        ({"among": "5,6,7", "exclude": "6, 7"}, {"among": [5]}),
        ({"include_rated": True}, {"include_rated": True}),
        ({"where": ["genres=crime", "genres=Family"]}, {"where": {"genres": ["Crime", "Family"]}}),
        ({"where": "year=2003"}, {"where": {"year": 2003}}),
    ],
)
def test_recommendations_with_each_option(server, library, query, options):
    expected = as_json(library.recommend("viewer1", **options))
    assert server.get("/recommendations", user="viewer1", **query) == expected
    assert server.post("/recommendations", {"user": "viewer1", **options}) == expected


def test_too_many_reasons_for_a_long_history_are_refused_at_once(empty_server, user):
    asked = {"user": user, "n": 1000, "reasons": 1}
    own = empty_server
    own.post("/ratings", [{"user": user, "item": k, "rating": 1 + k % 5} for k in range(6000)])
    own.post("/ratings", [{"user": "bo", "item": -k, "rating": 4} for k in range(1, 700)])
    assert "at most 500" in refusal(own.http.get("/recommendations", params=asked), 422)
    assert all("reasons" in row for row in own.get("/recommendations", **asked | {"n": 2}))
    assert len(own.get("/recommendations", user=user, n=1000, level=0.9)) == 699


def test_a_list_can_carry_intervals_reasons_and_details(server, library):
    for row in server.get("/recommendations", user="viewer1", level=0.5, reasons=2, details=True):
        item = row["item"]
        interval = library.predict_interval("viewer1", item, 0.5)
        assert (row["low"], row["high"]) == pytest.approx(interval)
        assert row["reasons"] == as_json(library.explain("viewer1", item, 2))
        assert row["details"]["year"] == library.details(item)["year"]


@pytest.mark.parametrize(
    "ratings", [{"1": 5, "90": 1}, [{"item": 1, "rating": 5}, {"item": 90, "rating": 1}]]
)
def test_a_visitor_gets_a_list_and_leaves_no_trace(server, library, ratings):
    before = server.get("/info")
    listed = server.post("/recommendations", {"ratings": ratings, "n": 4, "exclude": [2]})
    assert listed == as_json(library.recommend_for({1: 5, 90: 1}, 4, exclude=[2]))
    assert server.get("/info") == before


def test_a_prediction_has_its_interval(server, library):
    low, high = library.predict_interval("viewer1", 3, 0.8)
    rating = library.predict("viewer1", 3)
    assert server.get("/prediction", user="viewer1", item=3, level=0.8) == pytest.approx(
        {"user": "viewer1", "item": 3, "rating": rating, "low": low, "high": high, "level": 0.8}
    )


def test_neighbours_and_explanations(server, library):
    items = library.similar_items(3, 4, where={"genres": "Crime"})
    found = server.get("/similar", item=3, n=4, where="genres=Crime")
    assert [row["item"] for row in found] == [each.item for each in items] != []
    users = [each.user for each in library.similar_users("viewer1")]
    assert [row["user"] for row in server.get("/similar", user="viewer1")] == users != []
    best = library.recommend("viewer1")[0].item
    reasons = as_json(library.explain("viewer1", best))
    assert server.get("/explanation", user="viewer1", item=best) == reasons != []


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/recommendations", 422, "'user' is missing"),
        ("/recommendations?user=", 422, "id is empty"),
        ("/recommendations?user=a&n=1001", 422, "1000"),
        ("/recommendations?user=a&n=-1", 422, "'n'"),
        ("/recommendations?user=a&exlude=3", 422, "'exlude'"),
        ("/recommendations?user=a&where=Comedy", 422, "COLUMN=VALUE"),
        ("/recommendations?user=a&where=colour=red", 422, "no detail named 'colour'"),
        ("/prediction?user=a&item=1&level=nan", 422, "level"),
        ("/similar", 422, "either an item or a user"),
        ("/similar?item=unheard-of", 404, "not known"),
        ("/explanation?user=a&item=unheard-of", 404, "not known"),
        ("/nowhere", 404, "no such route"),
        ("/scale", 405, "does not take GET"),
    ],
)
def test_a_mistake_gets_its_status_and_a_plain_message(server, path, status, cause):
    assert cause in refusal(server.http.get(path), status)


def test_metrics_count_and_time_requests_by_route(server):
    def counts():
        return [
            server.metric("foldin_requests_total", route="/similar", status="200"),
            server.metric("foldin_request_duration_seconds_count", route="/similar"),
            server.metric("foldin_requests_total", route="other", status="404"),
        ]

    before = counts()
    server.get("/similar", item=3)
    server.http.get("/made-up-path")
    assert counts() == [count + 1 for count in before]
    assert "made-up-path" not in server.http.get("/metrics").text
