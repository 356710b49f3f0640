from foldin import Recommender
from foldin.server.directory import Directory
from tests.server.running import refusal


def ids(entries):
    return [entry["item"] for entry in entries]


def test_a_described_item_is_found_and_recommended_at_once(server):
    assert server.get("/items", q="eclair") == []
    server.put("/items", {"item": "cake", "title": "L'Éclair (1.5)", "genres": ["Baking"]})
    for text in ("eclair", "ÉCLAIR l", "(1.5)", "cak"):
        assert ids(server.get("/items", q=text, where="genres=Baking")) == ["cake"]
    assert ids(server.get("/recommendations", user="viewer1", where="genres=baking")) == ["cake"]
    server.put("/items", {"item": "cake", "title": "Strudel"})
    assert server.get("/items", q="eclair") == server.get("/items", q=".*") == []
    assert ids(server.get("/items", q="strudel")) == ["cake"]
    server.http.delete("/ratings", params={"item": "cake"})
    assert server.get("/items", q="strudel") == []
    assert "not known" in refusal(server.http.get("/items?item=cake"), 404)


def test_details_left_out_of_a_row_stay_and_null_clears(server):
    server.put("/items", [{"item": k, "title": k.upper(), "year": 1900} for k in ("p", "q")])
    server.put("/items", [{"item": "p", "name": "New"}, {"item": "q", "year": None}])
    assert server.get("/items", item="p")[0]["details"] == {"title": "New", "year": 1900}
    assert server.get("/items", item="q")[0]["details"] == {"title": "Q"}


def test_a_batch_of_items_is_all_or_nothing(server):
    for bad in ({"title": "No id"}, {"item": "other", "hidden": True}):
        assert refusal(server.http.put("/items", json=[{"item": "never"}, bad]), 422)
    assert refusal(server.http.get("/items?item=never"), 404)


def test_a_hidden_item_leaves_every_list_and_comes_back(server):
    listed = ids(server.get("/recommendations", user="viewer2"))
    hidden = server.http.put("/hidden", params={"item": listed[0]})
    assert hidden.json() == {"item": listed[0], "hidden": True}
    assert listed[0] not in ids(server.get("/recommendations", user="viewer2", n=1000))
    assert server.get("/items", item=listed[0])[0]["hidden"]
    server.http.delete("/hidden", params={"item": listed[0]})
    assert ids(server.get("/recommendations", user="viewer2")) == listed


def test_a_search_lists_the_exact_id_and_then_the_most_rated(server):
    first, *others = server.get("/users", q="viewer1", n=20)
    assert first["user"] == "viewer1"
    counts = [entry["ratings"] for entry in server.get("/users", q="viewer1", n=999)[1:]]
    assert [entry["ratings"] for entry in others] == sorted(counts, reverse=True)[:19]


def test_users_take_details_too(server, user):
    server.put("/users", {"user": user, "name": "Quentin Quill", "age": 34})
    assert [entry["user"] for entry in server.get("/users", q="quill")] == [user]


def test_a_search_follows_a_large_catalogue_through_growth_and_a_refresh():
    items = [{"item": item, "title": f"Part {item}x"} for item in range(20_000)]
    recommender = Recommender("baseline", auto_refresh=False).fit([("ann", 0, 5)], items)
    directory = Directory(recommender, "item")
    assert ids(directory.search("19999x", 5, None)) == [19_999]
    recommender.update(items=[{"item": "late", "title": "Part 19999x, again"}])
    assert ids(directory.search("19999x", 5, None)) == [19_999, "late"]
    recommender.forget(item=3)
    recommender.rate("ann", "late", 4)
    recommender.refresh()
    assert ids(directory.search("19999x", 5, None)) == ["late", 19_999]
