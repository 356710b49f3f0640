"""A model of ratings."""

import re

import pytest
from playwright.sync_api import expect

from tests.server.page.using import (
    PHONE,
    ROWS,
    button,
    centre,
    expect_saved,
    expect_titles,
    first_row,
    hang,
    search,
    shown_user,
    star,
)
from tests.server.running import KEY


def test_a_newcomer_rates_and_sees_her_list_change_with_honest_reasons(server, visit):
    page = visit(server)
    expect(page.locator(".reason")).to_have_text(["Here because it is popular or trending"] * 10)
    user, (row, title) = shown_user(page), first_row(page)
    star(row, 5).click()
    expect_saved(page, f"Saved: {title}, rated 5.")
    listed = server.get("/recommendations", user=user, level=0.9, reasons=2)
    expect_titles(page, "recommendations", listed)
    expect(page.locator(".reason")).to_contain_text(
        [f"Because you rated {title}" if each["reasons"] else "popular" for each in listed]
    )
    estimate = page.locator(".estimate").first
    expect(estimate).to_have_text("{rating:.1f}{low:.1f} – {high:.1f}".format(**listed[0]))
    expect(page.locator("#chart svg")).to_have_accessible_name(re.compile("Live error"))
    expect(page.get_by_role("heading", name="Trending")).to_be_hidden()


def test_a_newcomer_who_closes_the_tab_returns_as_herself(server, visit):
    page = visit(server)
    user = shown_user(page)
    button(page, "Pick a user").click()
    page.get_by_label("User id").fill("viewer1")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Recommended for viewer1")
    button(page, "Pick a user").click()
    page.get_by_role("button", name=user).click()
    expect(page.locator("h1")).to_have_text(f"Welcome, {user}")
    later = page.context.new_page()
    page.close()
    later.goto(server.url)
    assert shown_user(later) == user


def test_an_item_shows_its_id_its_named_details_its_like_and_its_audience(server, visit, user):
    page, (film,) = visit(server, user), server.get("/items", item=3)
    search(page, film["title"].upper())
    row = page.locator("#catalogue li").filter(has=button(page, film["title"]))
    expect(row).to_contain_text(f"year: {film['details']['year']}")
    row.locator(".title").click()
    expect(page.locator("#item dl")).to_contain_text("id3")
    similar = server.get("/similar", item=3, n=6)
    expect_titles(page, "similar", similar)
    star(page.locator("#similar li").first, 4).click()
    expect(page.locator("#item-dialog #undo")).to_be_visible()
    assert server.ratings_of(user) == {similar[0]["item"]: 4}
    audience = [each["user"] for each in server.get("/audience", item=3, n=6)]
    expect(page.locator("#audience button")).to_have_text(audience)
    button(page, audience[0]).click()
    expect(page.locator("h1")).to_have_text(f"Recommended for {audience[0]}")


def test_a_dialog_closes_by_back_backdrop_or_escape_and_the_focus_returns(server, visit):
    page = visit(server)
    title, dialog = first_row(page)[0].locator(".title"), page.locator("#item-dialog")
    for close in (page.go_back, lambda: page.mouse.click(3, 3), lambda: dialog.press("Escape")):
        title.dblclick()
        expect(dialog.get_by_label("Close")).to_be_enabled()
        close()
        expect(dialog).to_be_hidden()
        expect(title).to_be_focused()
        page.wait_for_function("() => history.state === null")
    page.keyboard.press("/")
    expect(page.get_by_label("Search the catalogue")).to_be_focused()


def test_many_ratings_have_pages_and_a_filter(server, visit, user):
    films = server.get("/items", n=12)
    server.post("/ratings", [{"user": user, "item": f["item"], "rating": 3} for f in films])
    page, latest = visit(server, user), server.get("/events", user=user)[::-1]
    expect_titles(page, "history", latest[:5])
    button(page.locator("#history-pages"), "Next").click()
    expect_titles(page, "history", latest[5:10])
    expect(page.locator("#history-pages")).to_contain_text("6–10 of 12")
    page.get_by_label("Filter your own").fill(latest[-1]["title"].upper())
    expect_titles(page, "history", latest[-1:])


def test_a_search_has_more_results(server, visit):
    page, found = visit(server), server.get("/items", q="the", n=10)
    search(page, "the")
    expect_titles(page, "catalogue", found[:5])
    button(page.locator("#catalogue-pages"), "Next").click()
    expect_titles(page, "catalogue", found[5:])


def test_slow_searches_leave_the_browser_a_connection_to_save_with(server, visit):
    page, ended = visit(server), []
    first_row(page)
    hang(page, "**/items?*")
    page.on("requestfailed", lambda request: ended.append(request.url))
    with page.expect_request("**/items?q=a&*"):
        search(page, "a")
    with page.expect_event("requestfailed"):
        search(page, "ab")
    assert "q=ab" not in ended[0]
    expect(page.get_by_role("alert")).to_be_hidden()


def test_it_notices_changes_made_through_the_api(server, visit, user):
    page = visit(server, user)
    expect(page.locator("h1")).to_have_text(f"Welcome, {user}")
    server.rate(user, 1, 4)
    expect(star(page.locator("#history"), 4)).to_have_attribute("aria-pressed", "true")
    expect_titles(page, "recommendations", server.get("/recommendations", user=user))


def test_an_item_is_only_added_on_purpose_even_if_its_name_is_part_of_another(scratch, visit):
    page = visit(scratch)
    expect(page.locator("#recommendations")).to_contain_text("foldin update MODEL ratings.csv")
    search(page, "Teapot")
    expect(page.locator("#catalogue")).to_have_text("Nothing matches.")
    expect(page.locator("#catalogue button")).to_have_count(0)
    for name, found in (("Teapot", ["Teapot"]), ("Tea", ["Tea", "Teapot"])):
        search(page, name)
        button(page, "Add an item").click()
        button(page, "Add it").click()
        expect(page.locator("#add-dialog")).to_be_hidden()
        expect(page.locator("#catalogue .title")).to_have_text(found)
    button(page, "Add an item").click()
    page.get_by_label("Id", exact=True).fill("Teapot")
    button(page, "Add it").click()
    expect(page.get_by_role("alert")).to_contain_text("already an item with the id Teapot")
    assert [each["title"] for each in scratch.get("/items")] == ["Teapot", "Tea"]
    assert scratch.get("/info")["events"] == 0


@pytest.mark.parametrize(
    ("scale", "stored", "offered", "typed"),
    [
        ((1, 5), 4, [1, 2, 3, 4, 5], 2.3),
        ((1, 5), 3.7, [1, 2, 3, 4, 5], 2.25),
        ((0.5, 3), 1.5, [0.5, 1, 1.5, 2, 2.5, 3], 2.75),
        ((1, 10), 7.5, list(range(1, 11)), 8.5),
        ((0, 1), 1, [0, 1], 0.3),
        ((0, 100), 73, [], 38),
        ((-10, 10), -7.25, [], 0.5),
    ],
)
def test_the_stored_rating_is_shown_and_any_can_be_entered(
    scratch, visit, user, scale, stored, offered, typed
):
    scratch.put("/scale", dict(zip(("low", "high"), scale, strict=True)))
    scratch.rate(user, "tea", stored)
    page = visit(scratch, user)
    row = page.locator("#history li:has(.title)")
    if stored in offered:
        expect(row.locator("[aria-pressed=true]")).to_have_accessible_name(
            f"{stored} of {scale[1]}"
        )
    else:
        expect(row.get_by_role("spinbutton")).to_have_value(str(stored))
    titles = row.locator(".stars button").evaluate_all("all => all.map((each) => each.title)")
    assert titles == [f"Rate {value}" for value in offered]
    assert (row.locator(".star").count() == 0) == (len(offered) <= 2)
    row.locator(".title").click()
    page.locator("#item").get_by_role("spinbutton").fill(str(typed))
    page.keyboard.press("Enter")
    expect_saved(page, f"Saved: tea, rated {typed}.")
    assert scratch.ratings_of(user) == {"tea": typed}
    expect(row.locator("[type=number]")).to_have_value(str(typed))


def test_a_slider_stores_nothing_until_its_button_is_pressed(scratch, visit, user):
    scratch.put("/scale", {"low": 0, "high": 100})
    scratch.rate("ann", "tea", 50)
    page = visit(scratch, user)
    row = first_row(page)[0]
    x, y = centre(row.locator("[type=range]"))
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 200, y, steps=4)
    page.mouse.up()
    expect(row.get_by_role("spinbutton")).to_have_value("100")
    expect(page.locator("#saved")).to_be_empty()
    button(row, "Rate").click()
    expect_saved(page, "Saved: tea, rated 100.")
    assert scratch.ratings_of(user) == {"tea": 100}


def _luminance(colour):
    channels = [int(each) / 255 for each in re.findall(r"\d+", colour)[:3]]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_on_a_phone_half_stars_fit_a_thumb_and_unlit_ones_stand_out(scratch, visit, theme):
    scratch.put("/scale", {"low": 0.5, "high": 5})
    scratch.rate("ann", "tea", 3.5)
    page = visit(scratch, color_scheme=theme, **PHONE)
    half = star(page.locator(ROWS), 2.5)
    box = half.bounding_box()
    assert box["width"] >= 24
    assert box["height"] >= 44
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    edge = _luminance(half.evaluate("star => getComputedStyle(star, '::before').backgroundColor"))
    card = _luminance(half.evaluate("star => getComputedStyle(star.closest('ol')).backgroundColor"))
    assert (max(edge, card) + 0.05) / (min(edge, card) + 0.05) >= 3
    assert (card < 0.1) == (theme == "dark")


def test_large_ids_stay_exact_and_markup_stays_text(scratch, visit):
    user, item, title = 2**53 + 1, 2**62 + 1, '<img src=x onerror="alert(1)"> \\"9007199254740993'
    scratch.put("/scale", {"low": 1, "high": 5})
    scratch.put("/items", {"item": item, "title": title, "<img src=z>": "<img src=z>"})
    scratch.rate(user, 1, 3)
    page = visit(scratch)
    button(page, "Pick a user").click()
    page.get_by_label("User id").fill("900719925")
    button(page, f"{user} 1 rating").click()
    search(page, "onerror")
    expect(page.locator("#catalogue .title")).to_have_text([title])
    star(page.locator("#catalogue"), 5).click()
    expect_saved(page, f"Saved: {title}, rated 5.")
    assert scratch.ratings_of(user) == {1: 3, item: 5}
    search(page, "Item 1")
    expect(page.locator("#catalogue .title").first).to_have_text("Item 1")
    button(page, "Pick a user").click()
    page.get_by_label("User id").fill("<img src=y>")
    page.keyboard.press("Enter")
    first_row(page)
    expect(page.locator("h1")).to_have_text("Welcome, <img src=y>")
    expect(page.locator("img")).to_have_count(1)  # the logo


def test_it_asks_for_the_key_until_it_has_the_right_one(locked_server, visit):
    page = visit(locked_server)
    page.get_by_label("API key", exact=True).fill("wrong")
    button(page, "Continue").click()
    expect(page.get_by_role("alert")).to_contain_text("not the right one")
    page.get_by_label("API key", exact=True).fill(KEY)
    button(page, "Continue").click()
    expect(page.locator(ROWS)).to_have_count(10)
    assert KEY not in locked_server.log
