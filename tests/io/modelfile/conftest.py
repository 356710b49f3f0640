import pytest

from foldin import Recommender
from foldin.io.modelfile import locking
from tests.contract.samples import item_details, two_camps


@pytest.fixture
def path(tmp_path):
    """A saved model, alone in its folder."""
    Recommender(threads=1).fit(two_camps(), item_details()).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(locking, "WAIT_SECONDS", 0.05)
