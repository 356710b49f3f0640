import shutil

import pytest

from foldin import Recommender
from foldin.data.synthetic import film_catalogue
from tests.server.running import KEY, Server

_CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def films_file(tmp_path_factory):
    """The synthetic demo catalogue, fitted. Copy it before serving it."""
    catalogue, path = film_catalogue(), tmp_path_factory.mktemp("films") / "films.foldin"
    films = [film._asdict() for film in catalogue.films]
    Recommender(scale=(1, 5)).fit(catalogue.ratings, items=films).save(path)
    return path


@pytest.fixture(scope="session")
def copy_of_films(films_file, tmp_path_factory):
    def copy():
        path = tmp_path_factory.mktemp("served") / "films.foldin"
        shutil.copy(films_file, path)
        return path

    return copy


@pytest.fixture(scope="session")
def server(copy_of_films):
    """Shared: a test that writes to it uses ids of its own."""
    with Server(copy_of_films()) as running:
        yield running


@pytest.fixture(scope="session")
def locked_server(copy_of_films):
    options = "--allow-host", "films.example.com", "--access-log"
    with Server(copy_of_films(), *options, FOLDIN_API_KEY=KEY) as running:
        yield running


@pytest.fixture
def empty_server(tmp_path):
    with Server(tmp_path / "new.foldin") as running:
        yield running


@pytest.fixture
def user(request):
    """An id that no other test has."""
    return request.node.name


@pytest.fixture(scope="module")
def browser(unavailable):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        unavailable("the page's tests need chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=_CHROMIUM_FLAGS)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails on a script error, a policy breach or a request elsewhere."""
    contexts, faults = [], []

    def open_page(server, path="/", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(server.url) or faults.append(sent.url))
        page.goto(server.url + path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
