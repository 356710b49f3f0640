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


def test_a_search_lists_the_exact_id_and_then_the_most_rated(server):
    first, *others = server.get("/users", q="viewer1", n=20)
    assert first["user"] == "viewer1"
    counts = [entry["ratings"] for entry in server.get("/users", q="viewer1", n=999)[1:]]
    assert [entry["ratings"] for entry in others] == sorted(counts, reverse=True)[:19]
    assert server.get("/users", q="viewer1", n=5, offset=10) == others[9:14]
