"""A failure at any step of a write leaves all of it or none, and a model that can be kept."""

import copy
import functools
import pickle

import numpy as np
import pytest

from foldin import FoldinError, Recommender
from foldin.data.dataset import Dataset
from foldin.data.details import Details
from foldin.data.features import Features
from foldin.data.ids import Ids
from foldin.data.kinds import Kinds
from foldin.data.store import Store
from foldin.engine import admission
from foldin.engine.estimators import Estimators
from foldin.errors import FitError
from foldin.models.baseline.model import BaselineState
from tests.contract.samples import assert_same, item_details, later_ratings, two_camps

WRITES = {
    "rate": lambda rec: rec.rate("ann", "tea", 4),
    "record": lambda rec: rec.record("ann", 3, "poke", timestamp=5),
    "update": lambda rec: rec.update(
        later_ratings(900),
        items=[{"item": 1, "genres": "Mime", "shelf": 2}, {"item": "new", "genres": "Mime"}],
        users=[{"user": "ann", "town": "Ely"}],
        scale=(0, 5),
    ),
    "forget": lambda rec: rec.forget(users=[1, 2]),
    "merge": lambda rec: rec.merge_users(1, into="ann"),
}
STEPS = [
    (admission, "check_table"),
    (Store, "reserve"),
    (Dataset, "grow"),
    (Estimators, "grow"),
    (Estimators, "learners"),
    (Ids, "extend"),
    (Details, "put"),
    (Kinds, "add"),
    (Features, "encode"),
    (Store, "sort_edits"),
    (Estimators, "erase"),
]


@functools.cache
def fitted():
    return Recommender("baseline", auto_refresh=False).fit(two_camps(), item_details())


def told(rec):
    return rec.events().rows(), rec.item_table(), rec.user_table(), rec.scale


def fail_once(monkeypatch, owner, name, after):
    real = getattr(owner, name)

    def failing(*arguments, **keywords):
        monkeypatch.setattr(owner, name, real)
        if after:
            real(*arguments, **keywords)
        raise MemoryError

    monkeypatch.setattr(owner, name, failing)


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("step", STEPS, ids=lambda step: f"{step[0].__name__}.{step[1]}")
def test_a_write_is_all_or_nothing(step, after, monkeypatch):
    for name, write in WRITES.items():
        rec, whole = copy.deepcopy(fitted()), copy.deepcopy(fitted())
        write(whole)
        with monkeypatch.context() as patch:
            fail_once(patch, *step, after)
            try:
                write(rec)
                expected = whole
            except MemoryError:
                expected = fitted()
        assert told(rec) == told(expected), name
        if expected is not whole:
            assert_same(rec, expected)
        assert_same(pickle.loads(pickle.dumps(rec)), rec)
        assert len(rec.recommend(900, where={"genres": "Drama"})) == 10


def test_a_learner_that_fails_is_made_up_for_by_a_fit(monkeypatch, caplog):
    def failing():
        raise MemoryError

    rec = copy.deepcopy(fitted())
    with monkeypatch.context() as patch:
        patch.setattr(BaselineState, "learner", lambda _: failing)
        rec.rate("ann", 3, 5)
    assert "learned again" in caplog.text
    assert rec.predict("ann", 4) == Recommender("baseline").fit(rec.ratings()).predict("ann", 4)


def test_a_huge_label_in_a_filtered_column_is_just_a_label():
    rec = copy.deepcopy(fitted())
    rec.recommend(0, where={"genres": "Drama", "year": ">0"})
    rec.update([("ann", 1, 4)], items=[{"item": 1, "genres": "9" * 400}])
    assert [each.item for each in rec.recommend(900, where={"genres": "9" * 400})] == [1]


def test_a_fit_that_is_not_finite_replaces_no_model(monkeypatch):
    rec = copy.deepcopy(fitted())
    with monkeypatch.context() as patch:
        patch.setattr(BaselineState, "predict", lambda _, users, __: np.full(len(users), np.nan))
        for refit in (rec.refresh, lambda: rec.fit(later_ratings())):
            with pytest.raises(FitError, match="not finite"):
                refit()
    assert issubclass(FitError, FoldinError)
    assert_same(rec, fitted())
