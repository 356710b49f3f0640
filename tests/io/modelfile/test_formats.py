"""Files that an earlier release wrote must always open."""

import shutil

import pytest

from foldin import Recommender
from foldin.io import modelfile
from foldin.io.modelfile.database import FORMAT
from foldin.models import MODELS
from tests.io.modelfile.make_formats import FOLDER, checkpointed, journalled


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_kept_file_opens_and_goes_on_learning(version, name, tmp_path):
    """If this fails after a change to a model's arrays, raise that model's `layout`."""
    path = shutil.copy(FOLDER / f"{version}-{name}.foldin", tmp_path)
    modelfile.check(path)
    expected = journalled(checkpointed(name))
    with Recommender.open(path) as rec:
        assert rec.model.name == name
        assert rec.ratings().equals(expected.ratings())
        assert (rec.scale, rec.details("007")) == ((0, 5), expected.details("007"))
        pairs = rec.ratings()["user"], rec.ratings()["item"]
        assert abs(rec.predict_many(*pairs) - expected.predict_many(*pairs)).mean() < 0.25
        rec.rate("ann", 2, 5)
        listed = {each.item for each in rec.recommend("ann", 20)}
        assert listed == {0, 1, 3, 4, 8, 9, 10, 11, "007"}
