import numpy as np
import pytest

from foldin import BayesianSVD, Recommender
from foldin.data.synthetic import film_catalogue
from foldin.data.tables import EventTable, IdColumn
from foldin.models.bayesian.beliefs import free_lanes

CATALOGUE = film_catalogue(viewers=200)
UNTIMED = [row[:3] for row in CATALOGUE.ratings]


def fitted():
    return Recommender(auto_refresh=False).fit(UNTIMED)


def test_beliefs_stay_finite_and_positive_definite_after_a_million_updates_to_one_user():
    rec, rng = fitted(), np.random.default_rng(0)
    user = IdColumn(np.zeros(100_000, np.int32), ["keen"])
    for batch in [*range(9), 0]:  # new items, then changes to the first of them
        first = 1000 + 100_000 * batch
        items = IdColumn(np.arange(100_000, dtype=np.int32), list(range(first, first + 100_000)))
        rec.update(EventTable(user, items, rng.integers(1, 6, 100_000).astype(float)))
    with rec._writer.reading() as engine:
        for side in engine.state.users, engine.state.items:
            free = free_lanes(side.terms.side, side.terms.size)
            assert np.isfinite(side.beliefs.mean).all()
            covariances = side.beliefs.covariance[: side.beliefs.place.max() + 1]
            covariances = covariances[:, free][:, :, free]
            assert (covariances == covariances.transpose(0, 2, 1)).all()
            assert np.isfinite(np.linalg.cholesky(covariances)).all()
    assert rec.predict("keen", -1) == pytest.approx(3, abs=0.3)


def test_a_changed_rating_leaves_next_to_nothing_of_the_old_one():
    changed, straight = fitted(), fitted()
    for item in range(1, 9):
        changed.rate("new", item, 1)
    straight.update([("new", item, 5) for item in range(1, 9)])  # as a table, so with no mood
    pairs = ["new"] * 51, range(9, 60)
    before = np.abs(changed.predict_many(*pairs) - straight.predict_many(*pairs)).mean()
    for item in range(1, 9):
        changed.rate("new", item, 5)
    after = np.abs(changed.predict_many(*pairs) - straight.predict_many(*pairs)).mean()
    assert after < 0.05 * before


def test_a_user_whose_ratings_are_all_deleted_is_a_stranger_again():
    rec = fitted()
    rec.rate("new", 1, 1)
    assert rec.predict("new", 2) < rec.predict("stranger", 2)
    rec.forget(user="new", item=1)
    assert rec.predict("new", 2) == rec.predict("stranger", 2)


def test_intervals_narrow_as_a_user_rates():
    rec = fitted()
    wide = np.diff(rec.predict_interval("new", 100, 0.5))
    rec.update([("new", item, round(rec.predict("new", item))) for item in range(1, 60)])
    assert np.diff(rec.predict_interval("new", 100, 0.5)) < 0.9 * wide


@pytest.mark.parametrize(
    ("first", "later", "scale"), [((1, 2, 3), 1e6, None), ((0.3, 0.1 + 0.2, 0.3), 0.3, (0, 1))]
)
def test_ratings_far_outside_the_fitted_spread_keep_predictions_finite(first, later, scale):
    rec = Recommender(scale=scale).fit(
        [(u, i, first[u * i % 3]) for u in range(8) for i in range(8)]
    )
    for k in range(60):
        rec.rate(k % 10, k % 13, later * (1 + k % 3))
    assert np.isfinite(rec.predict_many(np.arange(100) // 10, np.arange(100) % 10)).all()
    assert len(rec.recommend_for({1: later})) == 10


def model_bytes(rec):
    with rec._writer.reading() as engine:
        return sum(array.nbytes for array in engine.state.arrays().values())


@pytest.mark.parametrize("refit", [False, True])
def test_a_row_with_one_rating_is_small(refit):
    rec = Recommender(BayesianSVD(rank=30), auto_refresh=False).fit(UNTIMED)
    before = model_bytes(rec)
    rec.update([(f"guest {k}", f"rarity {k}", 4) for k in range(2000)])
    assert model_bytes(rec.refresh() if refit else rec) - before < 4000 * 250


def test_forgotten_users_give_their_covariances_back_and_leave_the_others_theirs():
    rec, users = fitted(), sorted({row[0] for row in UNTIMED})
    before, widths = model_bytes(rec), [np.diff(rec.predict_interval(u, 1, 0.5)) for u in users]
    rec.forget(users=users[:20])
    assert before - model_bytes(rec) > 15 * 16 * 16 * 4
    for user, width in zip(users[20:], widths[20:], strict=True):
        assert np.diff(rec.predict_interval(user, 1, 0.5)) == pytest.approx(width, rel=0.05)


def test_a_visitor_is_predicted_as_she_would_be_once_stored():
    rec, ratings = fitted(), {item: 3 + item % 3 for item in range(1, 9)}
    listed = rec.recommend_for(ratings)
    rec.update([("new", item, rating) for item, rating in ratings.items()])
    stored = [rec.predict("new", each.item) for each in listed]
    assert [each.rating for each in listed] == pytest.approx(stored, abs=0.05)
