from tests.server.running import refusal


def ids(entries):
    return [entry["item"] for entry in entries]


def test_details_left_out_of_a_row_stay_and_null_clears(server):
    server.put("/items", [{"item": k, "title": k.upper(), "year": 1900} for k in ("p", "q")])
    server.put("/items", [{"item": "p", "name": "New"}, {"item": "q", "year": None}])
    assert server.get("/items", item="p")[0]["details"] == {"title": "New", "year": 1900}
    assert server.get("/items", item="q")[0]["details"] == {"title": "Q"}


def test_a_batch_of_items_is_all_or_nothing(server):
    for bad in ({"title": "No id"}, {"item": "other", "hidden": True}):
        assert refusal(server.http.put("/items", json=[{"item": "never"}, bad]), 422)
    assert refusal(server.http.get("/items?item=never"), 404)


def test_a_nested_object_is_refused(server):
    for side in ("item", "user"):
        for nested in ({"width": 1}, [{"name": "a"}], [["a"]]):
            response = server.http.put(f"/{side}s", json={side: "nested", "size": nested})
            assert "'size' is nested" in refusal(response, 422)
    assert refusal(server.http.get("/items?item=nested"), 404)


def test_a_hidden_item_leaves_every_list_and_comes_back(server):
    listed = ids(server.get("/recommendations", user="viewer2"))
    hidden = server.http.put("/hidden", params={"item": listed[0]})
    assert hidden.json() == {"item": listed[0], "hidden": True}
    assert listed[0] not in ids(server.get("/recommendations", user="viewer2", n=1000))
    assert server.get("/items", item=listed[0])[0]["hidden"]
    server.http.delete("/hidden", params={"item": listed[0]})
    assert ids(server.get("/recommendations", user="viewer2")) == listed


def test_users_take_details_too(server, user):
    server.put("/users", {"user": user, "name": "Quentin Quill", "age": 34})
    assert [entry["user"] for entry in server.get("/users", q="quill")] == [user]
