import numpy as np
import pytest
from scipy import sparse

from foldin.numerics.jit import kernel
from foldin.numerics.lanes import lane_starts
from foldin.numerics.small import add_gram, invert, mirror, times
from foldin.numerics.sparse import Rows, product
from foldin.numerics.svd import scaled_svd
from foldin.numerics.threads import Workers


def both_ways(matrix):
    entries = sparse.coo_array(matrix)
    return (
        Rows.grouped(entries.row, entries.col, matrix.shape[0], entries.data),
        Rows.grouped(entries.col, entries.row, matrix.shape[1], entries.data),
    )


def svd_of(matrix, rank):
    scales = (np.ones(size, np.float32) for size in matrix.shape)
    return scaled_svd(*both_ways(matrix), *scales, rank, 0, Workers(1))


@pytest.mark.parametrize("width", [16, 48])
def test_sparse_product_matches_numpy(width):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(40, 30)) * (rng.random((40, 30)) < 0.2)
    dense = rng.normal(size=(30, width)).astype(np.float32)
    rows = both_ways(matrix)[0]
    assert product(rows, dense, Workers(1)) == pytest.approx(matrix @ dense, abs=1e-4)
    pattern = product(rows.pattern(), dense, Workers(1))
    assert pattern == pytest.approx((matrix != 0) @ dense, abs=1e-4)


def test_svd_finds_the_leading_components():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(200, 5)) @ rng.normal(size=(5, 90)) + 0.1 * rng.normal(size=(200, 90))
    left, values, right = svd_of(matrix, 5)
    u, s, vt = np.linalg.svd(matrix, full_matrices=False)
    assert values == pytest.approx(s[:5], rel=1e-4)
    assert (left * values) @ right.T == pytest.approx((u[:, :5] * s[:5]) @ vt[:5], abs=1e-2)


def test_svd_pads_what_a_small_matrix_lacks_with_zeros():
    matrix = np.array([[1.0, 2.0], [2.0, 4.0], [0.0, 0.0]])
    left, values, right = svd_of(matrix, 8)
    assert values == pytest.approx([5, 0, 0, 0, 0, 0, 0, 0], abs=1e-5)
    assert (left * values) @ right.T == pytest.approx(matrix, abs=1e-5)


@pytest.mark.parametrize(("width", "size"), [(16, 3), (16, 16), (48, 40)])
def test_gram_inverse_and_product_match_numpy(width, size):
    rng = np.random.default_rng(0)
    vectors = np.zeros((100, width), np.float32)
    vectors[:, 1:size] = rng.normal(size=(100, size - 1))  # lane 0 is left out, as a constant is
    gram = np.zeros((width, width), np.float32)
    add_gram(vectors, 90, gram)
    mirror(gram)
    expected = vectors[:90].T.astype(float) @ vectors[:90]
    assert gram == pytest.approx(expected, abs=1e-3)

    out = np.zeros(width, np.float32)
    times(gram, vectors[99], out)
    assert out == pytest.approx(vectors[99] @ expected, abs=1e-3)

    invert(gram, size, np.eye(width, dtype=np.float32), out)
    assert gram == pytest.approx(np.linalg.pinv(expected), abs=1e-6)
    assert (gram == gram.T).all()


@kernel()
def _mark_lane_starts(width, marks):
    for _ in range(2):
        for lane in lane_starts(width):
            marks[lane] += 1


@pytest.mark.parametrize("width", [0, 1, 16, 17, 160])
def test_lane_starts_are_those_of_a_range(width):
    marks, expected = np.zeros((2, 200), np.int64)
    _mark_lane_starts(width, marks)
    expected[:width:16] = 2
    assert marks.tolist() == expected.tolist()
