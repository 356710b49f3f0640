import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server.running import Server

PATIENCE_MS = 120_000  # only a failing test waits this long

_CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="package")
def scratch_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("scratch") / "new.foldin") as running:
        yield running


@pytest.fixture
def scratch(scratch_server):
    """A service with no items, whose scale a test may declare."""
    yield scratch_server
    for entry in scratch_server.get("/items", n=1000):
        scratch_server.http.delete("/ratings", params={"item": entry["item"]}).raise_for_status()


@pytest.fixture(scope="package")
def browser(unavailable):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        unavailable("the page's tests need chromium on PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=_CHROMIUM_FLAGS)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails on a script error, a policy breach or a request elsewhere."""
    contexts, faults = [], []

    def open_page(server, user=None, path="/", **options):
        contexts.append(browser.new_context(**options))
        contexts[-1].set_default_timeout(PATIENCE_MS)
        page = contexts[-1].new_page()
        page.clock.install()  # it runs as usual until a test stops or winds it
        if user:
            page.add_init_script(f"sessionStorage['foldin-user'] ??= {json.dumps(user)}")
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(server.url) or faults.append(sent.url))
        page.goto(server.url + path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
