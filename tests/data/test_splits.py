import numpy as np

from foldin.data.splits import held_out, latest, time_order, user_folds


def pairs(seed=0):
    cells = np.random.default_rng(seed).choice(40 * 30, 500, replace=False)
    return cells // 30 * 2, cells % 30


def test_folds_follow_their_definition():
    users, items = pairs()
    rng, expected = np.random.default_rng(0), {}
    for user in sorted(set(users)):
        rated = sorted(items[users == user])
        folds = (rng.permutation(len(rated)) + rng.integers(5)) % 5
        expected |= {(user, item): fold for item, fold in zip(rated, folds, strict=True)}
    found = user_folds(users, items)
    assert dict(zip(zip(users, items, strict=True), found, strict=True)) == expected


def test_each_users_ratings_are_spread_evenly():
    users, items = pairs()
    folds = user_folds(users, items, folds=3, seed=7)
    for user in set(users):
        assert np.ptp(np.bincount(folds[users == user], minlength=3)) <= 1


def test_no_ratings_have_no_folds():
    assert len(user_folds(np.zeros(0, int), np.zeros(0, int))) == 0


def test_a_random_share_has_the_size_asked_for_and_follows_its_seed():
    assert held_out(1000, 0.2).sum() == 200
    assert (held_out(1000, 0.2, 1) == held_out(1000, 0.2, 1)).all()
    assert (held_out(1000, 0.2, 1) != held_out(1000, 0.2, 2)).any()


def test_time_order_keeps_ties_and_puts_undated_rows_last():
    assert time_order(np.array([5, np.nan, 2, 5, 2])).tolist() == [2, 4, 0, 3, 1]


def test_a_seed_shuffles_ties_and_nothing_else():
    times = np.array([np.nan] * 5 + [2.0] * 20 + [1.0])
    order = time_order(times, seed=0).tolist()
    assert (order[0], order[21:]) == (25, [0, 1, 2, 3, 4])
    assert order[1:21] == [row for row in np.random.default_rng(0).permutation(26) if 5 <= row < 25]


def test_the_rows_of_one_pair_share_a_fold():
    users, items = pairs()
    twice = user_folds(np.tile(users, 2), np.tile(items, 2))
    assert twice.tolist() == user_folds(users, items).tolist() * 2


def test_one_moment_is_never_cut_in_two():
    times = np.array([9.0, 1, 2, 3, 4, 5, 6, 8, 8, 8])
    assert times[latest(times, 0.2)].tolist() == [9, 8, 8, 8]


def test_the_earliest_moment_always_stays_in_training():
    times = np.array([1.0] * 9 + [2.0])
    assert times[latest(times, 0.5)].tolist() == [2]
