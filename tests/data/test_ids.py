import numpy as np
import pytest

from foldin.data.ids import Ids
from foldin.errors import InputError


def one_by_one(ids, values):
    return [ids.find(value) for value in values]


@pytest.mark.parametrize("spread", [1, 2**20, 2**56])
def test_an_array_of_integers_finds_what_each_finds_alone(spread):
    random, ids = np.random.default_rng(0), Ids("user", ["ann", "007"])
    numbers = np.r_[np.arange(-100, 100) * spread, -(2**63), 2**63 - 1]
    for step, number in enumerate(random.permutation(numbers).tolist()):
        ids.add(str(number) if step % 3 == 0 else number)
        if step % 50 == 49:
            ids.remove(step)
        assert ids.find_many(numbers).tolist() == one_by_one(ids, numbers)
    assert len(set(ids.find_many(numbers))) == len(numbers) - 4 + 1


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint64, ">i8"])
def test_any_kind_of_integer_array_is_found(dtype):
    numbers = np.arange(100, dtype=dtype)[::-2]
    assert Ids("item", range(60)).find_many(numbers).tolist() == numbers.clip(max=60).tolist()


def test_an_integer_beyond_64_bits_is_not_taken_for_a_negative_one():
    ids = Ids("item", [-1, str(2**64 - 1)])
    assert set(ids.find_many(np.full(40, 2**64 - 1, np.uint64))) == {1}


def test_a_long_list_follows_the_rules_for_one_id():
    ids = Ids("user", [1, "ann", "196", "é"])
    values = [1, "1", " ann", 196, "e\u0301", "bo", 7] * 10
    assert ids.find_many(values).tolist() == [0, 0, 1, 2, 3, 4, 4] * 10
    for bad in (True, ""):
        with pytest.raises(InputError):
            ids.find_many([*values, bad])
