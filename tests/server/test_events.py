"""Events of every kind, and a shop's lists, against the library on the same file."""

import random
import time

import pytest

from foldin import Recommender
from foldin.server.learning import _LIST_SHARE, _SAVED_SECONDS
from tests.server.running import Server, refusal, wait_until

DAY = 86_400
START = 1_700_000_000


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Synthetic: each customer keeps mostly to one of four brands."""
    rng, path = random.Random(0), tmp_path_factory.mktemp("shop") / "shop.foldin"
    items = [
        {"item": f"p{k}", "title": f"Product {k}", "brand": "ABCD"[k % 4], "price": 1 + k}
        for k in range(60)
    ]
    events = []
    for step in range(2000):
        user = rng.randrange(100)
        item = 4 * rng.randrange(15) + (user if rng.random() < 0.9 else step) % 4
        kind = rng.choice(["view", "view", "cart", "purchase"])
        events.append((f"c{user}", f"p{item}", kind, 1, START + step * 999))
    Recommender(auto_refresh=False).fit(events, items).save(path)
    with Server(path) as running:
        yield running


@pytest.fixture
def library(shop):
    return Recommender.load(shop.model)


def as_json(results):
    assert results
    return [pytest.approx(each._asdict()) for each in results]


def history(server, user, **query):
    rows = server.get("/events", user=user, **query)
    return [(row["item"], row["event"], row["value"]) for row in rows]


def erased(server, **query):
    return server.http.delete("/events", params=query).raise_for_status().json()["deleted"]


def test_events_with_no_time_add_up_and_a_retry_with_one_does_not(shop, user):
    for _ in range(2):
        assert shop.post("/events", {"user": user, "item": "p1"}) == {"accepted": 1}
        order = {"user": user, "item": "p2", "event": "purchase", "timestamp": START}
        shop.post("/events", [order | {"amount": 2}, order, order | {"value": -1}])
    assert sorted(history(shop, user)) == [
        *[("p1", "click", 1)] * 2,
        ("p2", "purchase", -1),
        ("p2", "purchase", 3),
    ]
    assert history(shop, user, item="p1", offset=1, n=5) == [("p1", "click", 1)]
    assert shop.get("/events", user=user)[0]["title"] == "Product 2"
    assert shop.get("/recommendations", user=user, among="p1,p2") == []


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"event": ""}, "kind"),
        ({"event": "rating"}, "needs a value"),
        ({"amount": "lots"}, "finite number"),
        ({"amount": 1, "value": 2}, "'value'"),
        ({"timestamp": "2999-01-01"}, "time"),
        ({"rating": 4}, "'rating' is not one"),
    ],
)
def test_one_bad_event_refuses_its_batch(shop, user, bad, cause):
    good = {"user": user, "item": "p1"}
    message = refusal(shop.http.post("/events", json=[good, good | bad]), 422)
    assert message.startswith("Row 2: ")
    assert cause in message
    assert history(shop, user) == []


def test_ratings_and_other_events_share_a_model(empty_server):
    server, pair = empty_server, {"user": "ann", "item": "tea"}
    server.post("/events", [pair | {"event": "view"}, pair | {"item": 7}])
    server.post("/events", pair | {"event": "rating", "value": 4})
    assert server.ratings_of("ann") == {"tea": 4, 7: None}
    assert refusal(server.http.post("/ratings", json=pair), 422)
    assert refusal(server.http.post("/ratings", json=[pair, pair]), 422)
    assert erased(server, **pair, event="rating") == 1
    assert history(server, "ann", item="tea") == [("tea", "view", 1)]


def test_erasing_one_event_many_users_and_old_events(shop):
    rows = [
        {"user": user, "item": "p1", "event": "view", "timestamp": day * DAY}
        for user in ("x", "y", "z")
        for day in (1, 2, 3)
    ]
    shop.post("/events", rows)
    assert erased(shop, user="z", item="p1", event="view", timestamp=3 * DAY) == 1
    assert erased(shop, before="1970-01-03") == 3
    assert erased(shop, user=["x", "y", "nobody"]) == 4
    assert [len(history(shop, user)) for user in "xyz"] == [0, 0, 1]


@pytest.mark.parametrize(
    "query",
    ["", "before=", "event=view", "user=c1&befor=2024-01-01", "user=c1&item="],
)
def test_an_unclear_deletion_deletes_nothing(shop, query):
    held = shop.get("/info")["events"]
    assert refusal(shop.http.delete(f"/events?{query}"), 422)
    assert shop.get("/info")["events"] == held


def test_a_guest_logs_in(shop, user):
    shop.post("/events", [{"user": "guest", "item": "p1"}, {"user": user, "item": "p2"}])
    for _ in range(2):
        assert shop.post("/merge", {"visitor": "guest", "into": user}) == {"user": user}
        assert sorted(history(shop, user)) == [("p1", "click", 1), ("p2", "click", 1)]
    assert history(shop, "guest") == []


def test_a_kinds_weight_can_be_read_and_set(shop, user):
    shop.post("/events", {"user": user, "item": "p1", "event": "share"})
    assert shop.get("/kinds")["share"] == {"weight": 1, "count": 1}
    kinds = shop.put("/kinds", {"share": 4})
    assert (kinds["share"]["weight"], kinds["purchase"]["weight"]) == (4, 5)
    assert "finite number" in refusal(shop.http.put("/kinds", json={"share": "high"}), 422)
    wait_until(lambda: shop.get("/info")["refreshes"] == 1)


@pytest.mark.parametrize(
    ("query", "rules"),
    [
        ({}, {}),
        ({"where": ["price<40", "brand=B"]}, {"where": {"price": "<40", "brand": "B"}}),
        ({"max_per": "brand=2"}, {"max_per": {"brand": 2}}),
        ({"boost": "brand=C:9"}, {"boost": {"brand=C": 9}}),
        ({"novelty": 0.5, "diversity": 0.8}, {"novelty": 0.5, "diversity": 0.8}),
        ({"n": 2, "offset": 3, "exclude": "p1,p5"}, {"n": 2, "offset": 3, "exclude": ["p1", "p5"]}),
    ],
)
def test_every_list_takes_every_rule(shop, library, query, rules):
    cart = ["p2", "p6"]
    for asked, body, expected in (
        ({}, {}, library.recommend("c1", **rules)),
        ({"again": True}, {"again": True}, library.recommend_again("c1", **rules)),
        ({"recent": "p2,p6"}, {"recent": cart}, library.recommend("c1", recent=cart, **rules)),
    ):
        assert shop.get("/recommendations", user="c1", **asked, **query) == as_json(expected)
        assert shop.post("/recommendations", {"user": "c1", **body, **rules}) == as_json(expected)
    visit = shop.post("/recommendations", {"ratings": cart, "recent": [], **rules})
    assert visit == as_json(library.recommend_for(cart, **rules))
    assert shop.get("/trending", **query) == as_json(library.trending(**rules))

    similar = [shop.get("/similar", item=item, **query) for item in cart]
    assert [row["item"] for row in similar[0]] == [
        each.item for each in library.similar_items("p2", **rules)
    ]
    assert shop.post("/similar", {"items": cart, **rules}) == [
        {"item": item, "similar": rows} for item, rows in zip(cart, similar, strict=True)
    ]


def test_an_audience_and_vectors(shop, library):
    expected = [each.id for each in library.audience("p3", 7)][2:]
    assert [row["user"] for row in shop.get("/audience", item="p3", n=5, offset=2)] == expected
    assert len(expected) == 5
    for side, (ids, vectors) in (
        ("item", library.item_vectors()),
        ("user", library.user_vectors()),
    ):
        (row,) = shop.get("/vectors", of=f"{side}s", n=1, offset=4)
        assert row == {side: ids[4], "vector": pytest.approx(vectors[4].tolist())}


def test_reasons_name_her_events_and_none_where_a_trend_chose(shop):
    hers = {(item, event) for item, event, _ in history(shop, "c1")}
    listed = shop.get("/recommendations", user="c1", reasons=2)
    named = {(each["item"], each["event"]) for row in listed for each in row["reasons"]}
    assert named
    assert named <= hers
    assert [row["reasons"] for row in shop.get("/recommendations", user="new", reasons=2)] == [
        []
    ] * 10


def test_the_live_hit_rate_judges_liked_events_with_new_items_before_learning_them(shop):
    before = shop.get("/accuracy")
    listed = [row["item"] for row in shop.get("/recommendations", user="c2", n=1000)]
    for place, kind in ((0, "cart"), (0, "purchase"), (1, "dislike"), (-1, "view")):
        time.sleep(_SAVED_SECONDS / _LIST_SHARE)  # a busy service judges only a sample
        shop.post("/events", {"user": "c2", "item": listed[place], "event": kind})
    after = shop.get("/accuracy")
    assert after["lists"] == before["lists"] + 2 == shop.metric("foldin_live_lists_total")
    hits = (before["hit_rate"] or 0) * before["lists"] + 1
    assert after["hit_rate"] == pytest.approx(hits / after["lists"])
    assert after["hit_history"][-1] == pytest.approx(shop.metric("foldin_live_recent_hit_rate"))


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/trending?where=brand<5", None, "brand"),
        ("/trending?max_per=brand", None, "brand"),
        ("/trending?diversity=2", None, "'diversity'"),
        ("/trending?offset=2000&diversity=1", None, "2,000"),
        ("/trending?offset=10001", None, "10000"),
        ("/trending?" + "where=brand=A&" * 1001, None, "1000"),
        ("/trending?among=" + "1," * 10_001, None, "10,000"),
        ("/recommendations?user=c1&again=true&include_rated=true", None, "leave out"),
        ("/recommendations", {"where": {"brand": ["A"] * 40_000}}, "1,000 values"),
        ("/recommendations", {"ratings": ["p1"], "again": True}, "need a user"),
        ("/similar", {"items": ["p1"] * 101, "n": 1000}, "in parts"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_rule_that_cannot_apply_or_is_too_large_is_refused(shop, path, body, cause):
    assert cause in refusal(shop.http.request("POST" if body else "GET", path, json=body), 422)
