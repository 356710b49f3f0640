import numpy as np

from foldin.numerics.arrays import grown, zeros_with_room


def test_an_array_with_room_grows_in_place_once_and_no_other_view_does():
    array = zeros_with_room((10, 2), np.dtype(np.float32))
    array[:] = 1
    assert grown(array[:5], 8).sum() == 10
    larger = grown(array, 12, fill=2)
    assert np.shares_memory(larger, array)
    assert larger.sum() == 28
    assert grown(array, 12).sum() == 20
    assert grown(zeros_with_room((10,), np.dtype(np.int32)), 1000).shape == (1000,)
