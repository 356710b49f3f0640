from typing import NamedTuple

import numpy as np
import pytest

from foldin.numerics.jit import bind, kernel
from foldin.numerics.packing import by_address, pack, unpacked


class Part(NamedTuple):
    table: np.ndarray
    factor: float


class Whole(NamedTuple):
    row: int
    parts: tuple[Part, Part]
    out: np.ndarray


@kernel()
def scaled(part, row):
    return part.table[row, part.table.shape[1] - 1] * part.factor


@kernel()
def add_up(whole, extra):
    whole.out[0] = scaled(whole.parts[0], whole.row) + scaled(whole.parts[1], 0) + extra


@kernel()
def add_up_packed(packed):
    whole, extra = unpacked(packed)
    add_up(whole, extra)


def test_a_kernel_reads_the_same_by_value_and_by_address():
    table = np.arange(6.0).reshape(2, 3)
    whole = Whole(1, (Part(table, 2.0), Part(table * 10, 0.5)), np.zeros(1))
    calls = [
        lambda: add_up(whole, 100),
        bind(add_up, by_address(whole), 100),
        bind(add_up_packed, pack(whole, 100)),
    ]
    for call in calls:
        table[1, 2] += 1
        call()
        assert whole.out[0] == table[1, 2] * 2 + 10 + 100


def test_an_array_with_gaps_cannot_be_packed():
    with pytest.raises(TypeError, match="cannot pack"):
        pack(np.zeros(4)[::2])
