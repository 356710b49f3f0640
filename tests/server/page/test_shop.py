"""A model of events."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from foldin import Recommender
from tests.server.page.using import (
    PHONE,
    ROWS,
    button,
    expect_saved,
    expect_titles,
    first_row,
)
from tests.server.running import Server


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Synthetic: each customer keeps to one aisle, and to its first products above all."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("shop") / "shop.foldin"
    products = [
        {"item": k, "title": f"Product {k}", "aisle": "abc"[k % 3], "price": k + 0.5}
        for k in range(60)
    ]
    events = [
        {
            "user": f"customer{turn % 60}",
            "item": turn % 3 + 3 * int(20 * rng.random() ** 2),
            "event": str(rng.choice(["view", "purchase", "return"], p=[0.6, 0.38, 0.02])),
            "timestamp": 1_700_000_000 + 600 * turn,
        }
        for turn in range(900)
    ]
    Recommender().fit(events, items=products).save(path)
    with Server(path) as running:
        yield running


def kinds_of(shop, user):
    return [each["event"] for each in shop.get("/events", user=user)]


def test_the_shelves_are_those_of_the_api_and_fit_a_phone(shop, visit):
    page, user = visit(shop, "customer1", **PHONE), "customer1"
    expect_titles(page, "recommendations", shop.get("/recommendations", user=user, n=6))
    expect_titles(page, "trending", shop.get("/trending", n=3))
    expect_titles(page, "again", shop.get("/recommendations", user=user, again=True, n=3))
    expect(page.locator(f"{ROWS} .details").first).to_contain_text(re.compile(r"price: \d+\.5"))
    expect(page.locator(".stars, .estimate")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_a_read_only_service_shows_everything_and_offers_no_change(shop, visit, tmp_path):
    link = tmp_path / "shop.foldin"  # for a log of its own
    link.symlink_to(shop.model)
    with Server(link, "--read-only") as reader:
        page = visit(reader, "customer2")
        expect(page.locator("#counts")).to_contain_text("read-only")
        expect_titles(page, "recommendations", shop.get("/recommendations", user="customer2", n=6))
        expect(page.locator("#add")).to_be_hidden()
        row, title = first_row(page)
        expect(button(row, f"purchase: {title}")).to_be_disabled()
        button(row, f"In the cart: {title}").click()
        expect(page.locator("#cart .title")).to_have_text([title])
        shop.post("/events", {"user": "customer2", "item": 59, "event": "view"})
        expect(page.locator("#history .title").first).to_have_text("Product 59")
        expect(page.locator("#history button.acts")).to_have_count(0)
        page.close()


def test_buttons_record_the_models_own_kinds_and_undo_takes_back_one_event(shop, visit, user):
    page = visit(shop, user)
    row, title = first_row(page)
    expect(row.locator(".kinds button")).to_have_text(["view", "purchase", "Add to cart"])
    row.locator(".title").click()
    for kind in ("purchase", "purchase", "return"):
        with page.expect_response(lambda response: response.request.method == "POST"):
            button(page.locator("#item"), f"{kind}: {title}").dblclick()
        expect_saved(page, f"Saved: {title}, {kind}.")
    assert kinds_of(shop, user) == ["purchase", "purchase", "return"]
    for kind in ("return", "purchase"):
        button(page, "Undo").click()
        expect_saved(page, f"Undone: {title}, {kind}.")
    assert kinds_of(shop, user) == ["purchase"]
    expect(page.locator("#accuracy h2")).to_have_text("Live hit rate")
    rate = shop.get("/accuracy")["recent_hit_rate"]
    expect(page.locator("#accuracy-now")).to_have_text(f"{int(100 * rate + 0.5)}%")


def test_a_purchase_whose_answer_was_lost_counts_once_when_it_is_sent_again(shop, visit, user):
    page = visit(shop, user)
    row, title = first_row(page)
    page.route("**/events", lambda route: (route.fetch(), route.abort()), times=1)
    button(row, f"purchase: {title}").click()
    button(page, "Try again").click()
    expect_saved(page, f"Saved: {title}, purchase.")
    assert kinds_of(shop, user) == ["purchase"]
    button(page, "Undo").click()
    expect_saved(page, f"Undone: {title}, purchase.")
    assert kinds_of(shop, user) == []


def test_the_cart_shows_what_goes_with_it_and_stores_nothing(shop, visit, user):
    page = visit(shop, user)
    row, title = first_row(page)
    button(row, f"In the cart: {title}").click()
    page.reload()
    expect(page.locator("#cart .title")).to_have_text([title])
    recent = title.removeprefix("Product ")
    expect_titles(page, "companions", shop.get("/recommendations", user=user, recent=recent, n=3))
    button(page, f"Take {title} out of the cart").click()
    expect(page.locator("#goes-with")).to_be_hidden()
    assert kinds_of(shop, user) == []


def test_filters_and_sliders_rule_the_shelves(shop, visit):
    page, rules = visit(shop, "customer2"), {}

    def add_filter(column, comparison, value):
        page.get_by_label("Detail to filter on").select_option(column)
        page.get_by_label("Comparison").select_option(comparison)
        page.get_by_label("Value to filter by").fill(value)
        button(page, "Filter").click()

    def expect_change(**change):
        old = shop.get("/recommendations", user="customer2", n=6, **rules)
        rules.update(change)
        new = shop.get("/recommendations", user="customer2", n=6, **rules)
        assert [each["item"] for each in new] != [each["item"] for each in old]
        expect_titles(page, "recommendations", new)
        expect_titles(page, "trending", shop.get("/trending", n=3, **rules))

    add_filter("price", ">", "40")
    expect_change(where="price>40")
    add_filter("aisle", "<", "3")
    expect(page.get_by_role("alert")).to_contain_text("aisle")
    button(page, "Remove the filter price>40").click()
    expect_change(where=[])
    for name in ("diversity", "novelty"):
        page.get_by_label(name).press("End")
        expect_change(**{name: 1})


def test_with_ratings_and_events_together_a_removal_takes_only_its_own_row(scratch, visit, user):
    scratch.put("/scale", {"low": 1, "high": 5})
    scratch.post("/events", {"user": user, "item": "tea", "event": "cart", "timestamp": 1e9})
    scratch.rate(user, "tea", 4)
    page = visit(scratch, user)
    expect(page.locator("#again .lit")).to_have_count(4)
    button(page, "Remove your rating of tea").click()
    expect_saved(page, "Saved: tea, rating removed.")
    assert kinds_of(scratch, user) == ["cart"]
    button(page.locator("#again"), "cart: tea").click()  # the model's own kind fills the cart too
    expect_saved(page, "Saved: tea, cart.")
    expect(page.locator("#cart .title")).to_have_text(["tea"])
    assert kinds_of(scratch, user) == ["cart", "cart"]
