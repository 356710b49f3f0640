import json
from typing import NamedTuple

import pytest

from foldin import Recommender
from foldin.cli.app import run
from foldin.data.synthetic import film_catalogue


class Result(NamedTuple):
    status: int
    out: str
    err: str


class CommandLine:
    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, *arguments):
        status = run([str(each) for each in arguments])
        out, err = self._capsys.readouterr()
        notices = (line for line in err.splitlines(True) if not line.startswith("Compiling"))
        return Result(status, out, "".join(notices))

    def __call__(self, *arguments):
        result = self.run(*arguments)
        assert result.status == 0, result.err
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--format", "json").out)

    def refused(self, *arguments):
        """The one line that says why."""
        status, out, err = self.run(*arguments)
        assert status != 0
        assert out == ""
        *notes, error = err.splitlines()
        assert error.startswith("Error: ")
        assert not any(note.startswith("Error") for note in notes)
        return error


@pytest.fixture
def foldin(capsys, tmp_path, monkeypatch):
    """Runs commands in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return CommandLine(capsys)


@pytest.fixture(scope="session")
def catalogue():
    return film_catalogue(viewers=120)


@pytest.fixture(scope="session")
def films_bytes(catalogue, tmp_path_factory):
    path = tmp_path_factory.mktemp("films") / "films.foldin"
    items = [film._asdict() for film in catalogue.films]
    Recommender().fit(catalogue.ratings, items=items).save(path)
    return path.read_bytes()


@pytest.fixture
def films(films_bytes, tmp_path):
    """A model file of its own for each test: users viewer1 to viewer120, items 1 to 240."""
    path = tmp_path / "films.foldin"
    path.write_bytes(films_bytes)
    return path


@pytest.fixture
def write(tmp_path):
    def written(name, text, encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        return name

    return written
