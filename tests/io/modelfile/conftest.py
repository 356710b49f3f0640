import pickle

import pytest

from foldin import Recommender
from foldin.io.modelfile import database
from tests.contract.samples import item_details, two_camps


@pytest.fixture(scope="session")
def pickled_model():
    return pickle.dumps(Recommender(threads=1).fit(two_camps(), item_details()))


@pytest.fixture
def path(tmp_path, pickled_model):
    """A saved model, alone in its folder."""
    pickle.loads(pickled_model).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, pickled_model):
    """A saved model in each kind of database."""
    if request.param == "sqlite":
        return request.getfixturevalue("path")
    url = request.getfixturevalue("postgres_url")
    pickle.loads(pickled_model).save(url)
    return url


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.05)
