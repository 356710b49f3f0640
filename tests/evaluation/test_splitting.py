import random

import pytest

from foldin import FoldinError
from foldin.evaluation.splitting import against, by_folds, by_time, without_repeats
from foldin.io.tables import rating_table
from tests.evaluation.samples import pairs_of, tastes


def held_out_pairs(rows):
    return [set(pairs_of(test)) for _, test in by_folds(rating_table(rows))]


def test_every_pair_is_tested_once_and_never_sits_on_both_sides():
    rows = tastes()
    table = without_repeats(rating_table(rows + rows[:300]))
    tested = []
    for train, test in by_folds(table):
        assert not set(pairs_of(train)) & set(pairs_of(test))
        assert len(train) + len(test) == len(rows)
        tested += pairs_of(test)
    assert sorted(tested) == sorted(row[:2] for row in rows)


def test_folds_do_not_depend_on_the_order_of_rows():
    rows = tastes()
    assert held_out_pairs(rows) == held_out_pairs(random.Random(0).sample(rows, len(rows)))


def test_whole_numbers_as_text_get_the_folds_of_the_numbers():
    rows = tastes()
    as_text = held_out_pairs([(str(u), str(i), r) for u, i, r, _ in rows])
    assert [{(int(u), int(i)) for u, i in fold} for fold in as_text] == held_out_pairs(rows)


def test_ids_may_mix_numbers_and_text():
    rows = [(u if u % 2 else f"u{u}", i, r) for u, i, r, _ in tastes()]
    assert sum(map(len, held_out_pairs(rows))) == len(rows)


def test_the_latest_of_a_repeated_pair_is_kept():
    table = without_repeats(rating_table([("a", "x", 1, 20), ("a", "x", 5, 10), ("b", "x", 3, 5)]))
    assert dict(zip(pairs_of(table), table.values, strict=True)) == {("a", "x"): 1, ("b", "x"): 3}


def test_a_split_by_time_tests_only_what_came_later():
    train, test = by_time(rating_table(tastes()[::-1]), 0.25)
    assert len(test) == 300
    assert train.times.max() < test.times.min()


@pytest.mark.parametrize(
    ("rows", "cause"),
    [([(1, 1, 3), (1, 2, 4)], "timestamp"), ([(1, 1, 3, 9), (1, 2, 4, 9)], "more than one moment")],
)
def test_a_split_by_time_needs_times(rows, cause):
    with pytest.raises(FoldinError, match=cause):
        by_time(rating_table(rows))


def test_pairs_in_given_test_data_are_taken_out_of_training():
    rows = tastes()
    given = [(str(u), i, r) for u, i, r, _ in rows[:200]] + [("new", "unseen", 3)]
    train, test = against(rating_table(rows), rating_table(given))
    assert pairs_of(train) == [row[:2] for row in rows[200:]]
    assert len(test) == 201
