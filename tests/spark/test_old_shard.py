"""A shard cannot be fitted again, so one that release 0.1.0 wrote must be migrated. No Spark runs.

`saved` holds what 0.1.0 made of synthetic ratings, in which 40 users like the 20 items of their own
parity: a Spark model, a shard of users 0 to 3 with two ratings in its journal, and its predictions.
"""

import json
import shutil
from pathlib import Path

import pytest

from foldin import Recommender

SAVED = Path(__file__).parent / "saved"
PAIRS = [(user, item) for user in (0, 1, 2, 3, 99) for item in (*range(20), 99)]
PREDICTED = json.loads((SAVED / "0.1.0-predictions.json").read_text())


@pytest.fixture
def path(tmp_path):
    return shutil.copy(SAVED / "0.1.0-shard.foldin", tmp_path)


def test_it_predicts_and_lists_as_it_did(path):
    shard = Recommender.load(path)
    assert [shard.predict(*pair) for pair in PAIRS] == pytest.approx(PREDICTED["shard"], abs=0.05)
    assert {each.item % 2 for each in shard.recommend(2, 3)} == {0}
    assert len(shard.recommend("a stranger", 30)) == 20
    assert shard.scale == (1, 5)


def test_it_goes_on_learning_and_deleting_undoes(path):
    with Recommender.open(path) as shard:
        before = shard.predict(2, 4)
        shard.update([(f"troll {k}", item, 1) for k in range(200) for item in (1, 4)])
        lowered = shard.predict(2, 4)
    assert lowered < before - 0.3
    with Recommender.open(path) as shard:
        assert shard.predict(2, 4) == lowered
        shard.forget(users=[f"troll {k}" for k in range(200)])
        assert shard.predict(2, 4) == pytest.approx(before, abs=0.02)
        shard.forget(users=[0, 1, 2, 3, 50])
    assert len(Recommender.load(path).recommend_for({4: 5})) == 10
