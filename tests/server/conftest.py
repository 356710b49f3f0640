import shutil

import pytest

from foldin import Recommender
from foldin.data.synthetic import film_catalogue
from tests.server.running import KEY, Server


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
