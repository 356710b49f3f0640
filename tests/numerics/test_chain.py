import gc

import numpy as np
import pytest

from foldin.numerics.chain import chain, run_chain
from foldin.numerics.jit import bind, kernel
from foldin.numerics.packing import unpacked


@kernel()
def scale_and_add(packed, number):
    values, factor = unpacked(packed)
    if number < 0:
        raise ValueError("negative")
    values[0] = values[0] * factor + number


@kernel()
def run(stages, number):
    run_chain(stages, number)


def test_stages_run_in_order_until_one_raises():
    values = np.zeros(1, np.int64)
    call = bind(run, chain([(scale_and_add, values, k) for k in (1, 10, 100)], 0), then=(0,))
    gc.collect()
    call(3)
    with pytest.raises(ValueError, match="negative"):
        call(-1)
    assert values[0] == 3303
