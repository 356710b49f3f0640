"""What a user does on the page, and what the network does to her."""

from playwright.sync_api import expect

ROWS = "#recommendations > li:has(.title)"
PHONE = {"viewport": {"width": 340, "height": 700}, "has_touch": True, "is_mobile": True}


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def star(row, rating, of=5):
    return button(row, f"{rating} of {of}")


def shown_user(page):
    return page.locator("h1 bdi").inner_text()


def first_row(page):
    """The top of her list, and its title. It stays that item's row when the list moves."""
    row = page.locator(ROWS).first
    title = row.locator(".title").inner_text()
    return page.locator(ROWS).filter(has=button(page, title)), title


def expect_saved(page, text):
    expect(page.locator("#saved")).to_have_text(text)


def expect_titles(page, list_id, entries):
    assert entries
    expect(page.locator(f"#{list_id} .title")).to_have_text([each["title"] for each in entries])


def search(page, text):
    page.get_by_label("Search the catalogue").fill(text)


def centre(locator):
    expect(locator).to_be_enabled()
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def stop_time(page):
    """What follows then happens at once, as far as the page can tell, however slow the machine."""
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 10)


def hang(page, pattern):
    """Returns the requests that are held, and never reach the service."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def cut(page, pattern):
    page.route(pattern, lambda route: route.abort())
