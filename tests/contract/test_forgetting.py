"""No model keeps a forgotten user's id, details or ratings among its own arrays."""

import pytest

from tests.contract.traces import TRACES, USER, introduce, traces


@pytest.mark.parametrize("in_the_fit", [False, True])
def test_a_forgotten_user_is_a_stranger_and_in_no_byte_of_the_file(rec, in_the_fit, tmp_path):
    path = tmp_path / "model"
    introduce(rec)
    if in_the_fit:
        rec.refresh()
    rec.save(path)
    assert traces(path) == TRACES
    assert rec.forget(user=USER) == 8
    rec.save(path)
    assert traces(path) == []
    assert rec.recommend(USER) == rec.recommend("stranger")
    assert USER not in [each.user for each in rec.similar_users(0, 1000)]
