"""The page, in headless Chromium, against a real server."""

import re

import pytest
from playwright.sync_api import expect

from foldin import Recommender
from tests.server.running import KEY, Server

expect.set_options(timeout=30_000)

ROWS = "#recommendations > li:has(.title)"


def pick_user(page, user):
    page.get_by_role("button", name="Pick a user").click()
    page.get_by_label("User id").fill(str(user))
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text(str(user))


def titles(page):
    return page.locator(f"{ROWS} .title").all_inner_texts()


def rate(row, rating, of=5):
    row.get_by_role("button", name=f"{rating} of {of}", exact=True).click()


def test_a_newcomer_rates_sees_the_list_change_and_undoes_it(server, visit):
    page = visit(server)
    expect(page.locator(ROWS)).to_have_count(10)
    user, first = page.locator("h1 bdi").inner_text(), titles(page)[0]
    rate(page.locator(ROWS).first, 5)
    expect(page.locator("#toast")).to_contain_text(f"Rated {first}")
    listed = server.get("/recommendations", user=user, level=0.9)
    assert titles(page) == [row["title"] for row in listed]
    assert first not in titles(page)
    expect(page.locator("#recommendations")).to_contain_text(f"Because you rated {first}")
    estimate = page.locator(".estimate").first
    expect(estimate).to_have_text("{rating:.1f}{low:.1f} – {high:.1f}".format(**listed[0]))
    expect(page.locator("#chart polyline")).to_be_attached()

    page.get_by_role("button", name="Undo").click()
    expect(page.locator("h1")).to_contain_text("Welcome")
    assert server.ratings_of(user) == {}


def test_undoing_a_change_or_a_removal_restores_the_rating_and_its_time(server, visit, user):
    server.post("/ratings", {"user": user, "item": 1, "rating": 2, "timestamp": 1_700_000_000})
    before, page = server.get("/ratings", user=user), visit(server)
    pick_user(page, user)
    for button, stored in (("5 of 5", {1: 5}), ("Remove your rating", {})):
        page.locator("#rated").get_by_role("button", name=button).click()
        expect(page.locator("#undo")).to_be_visible()
        assert server.ratings_of(user) == stored
        page.locator("#undo").click()
        expect(page.locator("#toast")).to_contain_text("Undone")
        assert server.get("/ratings", user=user) == before


def test_searching_and_rating_a_similar_item(server, visit):
    page, (film,) = visit(server), server.get("/items", item=3)
    page.get_by_label("Search the catalogue").fill(film["title"].upper())
    page.locator("#catalogue").get_by_role("button", name=film["title"], exact=True).click()
    similar = server.get("/similar", item=3, n=8)
    expect(page.locator("#similar .title")).to_have_text([row["title"] for row in similar])
    rate(page.locator("#similar li").first, 4)
    expect(page.locator("#similar-dialog #undo")).to_be_visible()
    assert server.ratings_of(page.locator("h1 bdi").inner_text()) == {similar[0]["item"]: 4}


def test_it_works_by_keyboard_alone(server, visit):
    page = visit(server)
    expect(page.locator(ROWS)).to_have_count(10)
    for key in ["Tab"] * 6 + ["ArrowRight"] * 3 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#toast")).to_be_visible()
    user = page.locator("h1 bdi").inner_text()
    assert list(server.ratings_of(user).values()) == [4]
    expect(page.locator(ROWS).first.locator(".star").first).to_be_focused()
    page.keyboard.press("Control+z")
    expect(page.locator("#toast")).to_contain_text("Undone")
    assert server.ratings_of(user) == {}


def test_large_ids_stay_exact_and_markup_stays_text(server, visit):
    user, item, title = 2**53 + 1, 2**62 + 1, '<img src=x onerror="alert(1)"> \\"9007199254740993'
    server.put("/items", {"item": item, "title": title})
    server.rate(user, 1, 3)
    page = visit(server)
    page.get_by_role("button", name="Pick a user").click()
    page.get_by_label("User id").fill("900719925")
    page.get_by_role("button", name=f"{user} 1 rating").click()
    page.get_by_label("Search the catalogue").fill("onerror")
    expect(page.locator("#catalogue .title")).to_have_text([title])
    rate(page.locator("#catalogue"), 5)
    expect(page.locator("#toast")).to_contain_text(title)
    assert server.ratings_of(user) == {1: 3, item: 5}
    pick_user(page, "<img src=y>")
    expect(page.locator("img")).to_have_count(1)  # the logo
    server.http.delete("/ratings", params={"item": item})


@pytest.mark.parametrize(
    ("scale", "step", "offered"),
    [
        ([1, 5], 1, [1, 2, 3, 4, 5]),
        ([0.5, 4], 0.5, [0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4]),
        ([0, 10], 1, list(range(11))),
        ([0, 1], 1, [0, 1]),
        ([0, 1], None, [0, 0.25, 0.5, 0.75, 1]),
        ([-10, 10], None, [-10, -5, 0, 5, 10]),
        ([1, 100], 1, [1, 26, 51, 75, 100]),
    ],
)
def test_the_stars_fit_the_scale(server, visit, scale, step, offered):
    page, info = visit(server), server.get("/info") | {"scale": scale, "step": step}
    page.route("**/info", lambda route: route.fulfill(json=info))
    page.reload()
    buttons = page.locator(ROWS).first.locator(".stars button")
    expect(buttons).to_have_count(len(offered))
    assert [float(button.get_attribute("title").split()[1]) for button in buttons.all()] == offered


def test_an_empty_model_says_so_and_takes_first_ratings(empty_server, visit):
    page = visit(empty_server)
    expect(page.locator("#recommendations")).to_contain_text("This model is empty")
    for item, rating in (("Tea", 4), ("Jam", 2)):
        page.get_by_label("Search the catalogue").fill(item)
        rate(page.get_by_role("group", name=f"Rate {item}"), rating)
        expect(page.locator("#toast")).to_contain_text(item)
    assert empty_server.ratings_of(page.locator("h1 bdi").inner_text()) == {"Tea": 4, "Jam": 2}


def test_a_model_of_clicks_has_picks_in_place_of_stars(tmp_path, visit):
    Recommender().fit([("ann", "tea"), ("bo", "tea"), ("bo", "jam")]).save(tmp_path / "shop.foldin")
    with Server(tmp_path / "shop.foldin") as server:
        page = visit(server)
        page.locator(ROWS).get_by_role("button", name="Pick tea").click()
        expect(page.locator(f"{ROWS} .title")).to_have_text(["jam"])
        expect(page.locator(".stars, .estimate")).to_have_count(0)


def test_loading_then_failing_then_trying_again(server, visit):
    page, held = visit(server), []
    expect(page.locator(ROWS)).to_have_count(10)
    page.route("**/recommendations?*", lambda route: held.append(route))
    with page.expect_request("**/recommendations?*"):
        page.reload()
    expect(page.locator("#recommendations")).to_have_attribute("aria-busy", "true")
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.unroute("**/recommendations?*")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(ROWS)).to_have_count(10)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_it_asks_for_the_key_until_it_has_the_right_one(locked_server, visit):
    page = visit(locked_server)
    page.get_by_label("API key", exact=True).fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not the right one")
    page.get_by_label("API key", exact=True).fill(KEY)
    page.keyboard.press("Enter")
    expect(page.locator(ROWS)).to_have_count(10)
    assert KEY not in locked_server.log


def test_it_fits_a_phone_and_follows_dark_mode(server, visit):
    page = visit(server, viewport={"width": 340, "height": 700}, color_scheme="dark")
    pick_user(page, "viewer1")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 40


def test_the_api_reference_lists_every_route_and_sends_requests(server, visit):
    page = visit(server, "/docs")
    operations = sum(map(len, server.get("/openapi.json")["paths"].values()))
    expect(page.locator("details")).to_have_count(operations)
    card = page.locator("#predict")
    card.locator("summary").click()
    card.locator("[name=user]").fill("viewer1")
    card.locator("[name=item]").fill("3")
    card.get_by_role("button", name="Send").click()
    expect(card.get_by_role("status")).to_contain_text('200 OK\n{"user":"viewer1","item":3')
