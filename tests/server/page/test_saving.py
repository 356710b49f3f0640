"""The page stores what the user meant, once, and says truly whether it did."""

import pytest
from playwright.sync_api import expect

from tests.server.page.using import (
    PHONE,
    ROWS,
    button,
    centre,
    cut,
    expect_saved,
    first_row,
    hang,
    star,
    stop_time,
)


@pytest.mark.parametrize("by", ["click", "tap", "Enter"])
def test_a_second_press_does_not_rate_the_item_that_slid_under_it(server, visit, user, by):
    page = visit(server, user, **(PHONE if by == "tap" else {}))
    row, title = first_row(page)
    place = centre(star(row, 4))
    star(row, 1).focus()
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    press = {
        "click": lambda: page.mouse.click(*place),
        "tap": lambda: page.touchscreen.tap(*place),
        "Enter": lambda: page.keyboard.press("Enter"),
    }[by]
    stop_time(page)
    press()
    expect(row).to_have_count(0)
    if by != "Enter":
        place = star(page.locator(ROWS).first, 4).bounding_box()
        place = place["x"] + 5, place["y"] + 5
    press()
    page.clock.resume()
    expect_saved(page, f"Saved: {title}, rated 4.")
    assert list(server.ratings_of(user).values()) == [4]
    page.keyboard.press("Control+z")
    expect_saved(page, f"Undone: {title}, rated 4.")
    assert server.ratings_of(user) == {}


def test_undo_goes_back_several_steps_even_after_an_hour_and_a_reload(server, visit, user):
    server.post(
        "/ratings",
        [{"user": user, "item": k, "rating": 2, "timestamp": 1e9 + k} for k in (1, 2, 3)],
    )
    before, page = server.get("/events", user=user), visit(server, user)
    _, second, third = (each["title"] for each in before)
    button(page, f"Remove your rating of {third}").dblclick()
    expect_saved(page, f"Saved: {third}, rating removed.")
    star(page.locator("#history li").first, 5).click()
    expect_saved(page, f"Saved: {second}, rated 5.")
    assert server.ratings_of(user) == {1: 2, 2: 5}
    page.clock.fast_forward("01:00:00")
    page.reload()
    button(page, "Undo").dblclick()
    expect_saved(page, f"Undone: {second}, rated 5.")
    assert server.ratings_of(user) == {1: 2, 2: 2}
    button(page, "Undo").click()
    expect_saved(page, f"Undone: {third}, rating removed.")
    assert server.get("/events", user=user) == before
    expect(button(page, "Undo")).to_be_hidden()


@pytest.mark.parametrize("by", ["tap", "Enter"])
def test_a_failed_save_is_named_is_not_lit_and_can_be_sent_again(server, visit, user, by):
    page = visit(server, user, **PHONE)
    row, title = first_row(page)
    page.route("**/ratings", lambda route: route.fulfill(status=503, json={"detail": "No room."}))
    star(row, 4).tap() if by == "tap" else star(row, 4).press("Enter")
    expect(page.get_by_role("alert")).to_have_text(f"Not saved: {title}, rated 4. No room.")
    expect(row).to_contain_text("Not saved")
    expect(row.locator(".lit, .wanted, [aria-pressed=true]")).to_have_count(0)
    page.unroute("**/ratings")
    page.reload()
    assert server.ratings_of(user) == {}
    button(page, "Try again").click()
    expect_saved(page, f"Saved: {title}, rated 4.")
    expect(page.locator("#history .lit")).to_have_count(4)
    assert list(server.ratings_of(user).values()) == [4]


def test_a_retry_never_brings_back_a_rating_that_was_changed_since(server, visit, user):
    page = visit(server, user)
    row, title = first_row(page)
    cut(page, "**/ratings")
    star(row, 1).click()
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    page.unroute("**/ratings")
    star(row, 5).click()
    expect_saved(page, f"Saved: {title}, rated 5.")
    expect(button(page, "Try again")).to_have_count(0)


def test_ratings_behind_a_hung_request_show_as_pending_and_survive_a_reload(server, visit, user):
    page = visit(server, user)
    _, title = first_row(page)
    hang(page, "**/ratings")
    stop_time(page)
    for place in range(3):
        star(page.locator(ROWS).nth(place), place + 1).click()
    expect(page.locator("#recommendations .status")).to_have_text(["Saving…"] * 3)
    expect_saved(page, f"Saving: {title}, rated 1, and 2 more…")
    expect(page.locator(".lit")).to_have_count(0)
    page.route("**/ratings", lambda route: route.continue_())
    page.reload()
    expect(page.locator("#history-count")).to_have_text("3")
    assert sorted(server.ratings_of(user).values()) == [1, 2, 3]


def test_a_hung_request_fails_in_the_end_and_can_be_discarded(server, visit, user):
    page = visit(server, user)
    row, title = first_row(page)
    hang(page, "**/ratings")
    with page.expect_request("**/ratings"):
        star(row, 3).click()
    page.clock.fast_forward(20_000)
    expect(page.locator("#failed")).to_contain_text(f"{title}, rated 3. The service did not answer")
    button(page, "Discard").click()
    expect(page.locator("#failed li, .status")).to_have_count(0)
    assert server.ratings_of(user) == {}


def test_the_banner_shows_while_the_service_is_away_and_then_clears_by_itself(server, visit):
    page = visit(server)
    expect(page.locator(ROWS)).to_have_count(10)
    cut(page, "**/info")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.reload()
    expect(page.locator("#recommendations")).to_have_text("Not loaded.")
    page.unroute("**/info")
    expect(page.locator(ROWS)).to_have_count(10)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_the_api_reference_sends_requests_and_never_shows_a_stale_answer(server, visit):
    page = visit(server, path="/docs")
    operations = sum(map(len, server.get("/openapi.json")["paths"].values()))
    expect(page.locator("details")).to_have_count(operations)
    expect(page.locator("#key")).to_contain_text("Authorization: Bearer KEY")
    card = page.locator("#predict")
    card.locator("summary").click()
    card.locator("[name=user]").fill("viewer1")
    card.locator("[name=item]").fill("3")
    button(card, "Send").click()
    expect(card.get_by_role("status")).to_contain_text('200 OK\n{"user":"viewer1","item":3')
    hang(page, "**/prediction?*")
    button(card, "Send").click()
    expect(card.get_by_role("status")).to_have_text("Sending…")
