"""Randomised SVD (Halko, Martinsson and Tropp) of a matrix that is known only by its products."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F32, F64, Array, zeros
from foldin.numerics.lanes import padded
from foldin.numerics.sparse import Rows, product
from foldin.numerics.threads import Workers

EXTRA_COLUMNS = 16
_NEGLIGIBLE = 1e-6  # of the largest squared singular value: below it, float32 gives only noise

Product = Callable[[F32], F32]


class Svd(NamedTuple):
    """A ≈ left · diag(values) · rightᵀ. Components that the matrix lacks are all zero."""

    left: F32
    values: F32
    right: F32


class PowerIteration:
    """`right_vectors` a pass at a time: set `image` to AᵀA `next_basis()`, as often as needed."""

    def __init__(self, columns: int, rank: int, seed: int, start: F32 | None = None) -> None:
        self._rank, width = rank, padded(rank + EXTRA_COLUMNS)
        image = np.random.default_rng(seed).random((columns, width), np.float32) - np.float32(0.5)
        if start is not None:
            image[:, : start.shape[1]] = start
            image[:, start.shape[1] :] /= np.sqrt(max(columns, 1))
        self.image = image

    def next_basis(self) -> F32:
        self._basis = _orthonormal(self.image)
        return self._basis

    def result(self) -> tuple[F32, F32]:
        # Nyström: AᵀA ≈ image (basisᵀ image)⁻¹ imageᵀ, which gains half a pass for free.
        image, rank = self.image, self._rank
        whiten = _inverse_root((self._basis.T @ image).astype(np.float64))
        squares, turn = _eigen(whiten.T @ _inner(image) @ whiten)
        values = np.sqrt(squares[:rank])
        right = image @ (whiten @ turn[:, :rank] * reciprocal(values)).astype(np.float32)
        return values.astype(np.float32), right


def right_vectors(
    gram: Product, columns: int, rank: int, seed: int, passes: int = 3, start: F32 | None = None
) -> tuple[F32, F32]:
    """A's largest singular values and right vectors, given `gram(X)` = AᵀA X.

    Only column-sized tables pass through here, so A's rows may live on other machines.
    `start` holds vectors that are close to the answer.
    """
    iteration = PowerIteration(columns, rank, seed, start)
    for _ in range(passes):
        iteration.image = gram(iteration.next_basis())
    return iteration.result()


def randomised_svd(
    times: Product,
    transposed_times: Product,
    columns: int,
    rank: int,
    seed: int,
    passes: int = 3,
    start: F32 | None = None,
) -> Svd:
    """The SVD of A, given `times(X)` = A X and `transposed_times(Y)` = Aᵀ Y."""
    values, right = right_vectors(
        lambda table: transposed_times(times(table)), columns, rank, seed, passes, start
    )
    left = times(widened(right * reciprocal(values)))
    return Svd(np.ascontiguousarray(left[:, :rank]), values, right)


def scaled_svd(
    by_row: Rows,
    by_column: Rows,
    row_scale: F32,
    column_scale: F32,
    rank: int,
    seed: int,
    workers: Workers,
    passes: int = 3,
    start: F32 | None = None,
) -> Svd:
    """The SVD of diag(row_scale) · sparse matrix · diag(column_scale)."""

    def through(rows: Rows, before: F32, after: F32) -> Product:
        def times(table: F32) -> F32:
            scaled = np.multiply(table, before[:, None], out=zeros(table.shape, np.float32))
            result = product(rows, scaled, workers)
            result *= after[:, None]
            return result

        return times

    return randomised_svd(
        through(by_row, column_scale, row_scale),
        through(by_column, row_scale, column_scale),
        len(column_scale),
        rank,
        seed,
        passes,
        start,
    )


def widened(table: F32) -> F32:
    """A copy, aligned, with zero columns added up to whole vectors."""
    wide = zeros((len(table), padded(table.shape[1])), np.float32)
    wide[:, : table.shape[1]] = table
    return wide


def _inner(table: F32) -> F64:
    wide = table.astype(np.float64)
    return wide.T @ wide


def _eigen(symmetric: F64, floor: float = _NEGLIGIBLE) -> tuple[F64, F64]:
    """Largest first, with negligible eigenvalues set to zero."""
    values, vectors = np.linalg.eigh((symmetric + symmetric.T) / 2)
    values, vectors = values[::-1], vectors[:, ::-1]
    return np.where(values > floor * max(values[0], 0), values, 0), vectors


def reciprocal(values: Array) -> Array:
    """1 / values, with zero for zero."""
    inverse: Array = np.divide(1, values, out=np.zeros_like(values), where=values > 0)
    return inverse


def _inverse_root(symmetric: F64, floor: float = _NEGLIGIBLE) -> F64:
    values, vectors = _eigen(symmetric, floor)
    return vectors * reciprocal(np.sqrt(values))


def _orthonormal(table: F32) -> F32:
    # Through the small Gram matrix: several times faster than QR, and safe at low rank.
    return table @ _inverse_root(_inner(table), _NEGLIGIBLE**2).astype(np.float32)
