"""Details as numbers, for models and ranking to use."""

import zlib
from collections.abc import Iterable, Mapping
from typing import ClassVar

import numpy as np

from foldin.data.details import Details
from foldin.data.saved import checked
from foldin.data.tables import Cell
from foldin.data.text import folded, words
from foldin.numerics.arrays import F32, I32, I64, Array, Arrays, grown, zeros
from foldin.numerics.sparse import Rows, product
from foldin.numerics.svd import scaled_svd, widened
from foldin.numerics.threads import Workers

WIDTH = 32
_FEWEST_ROWS = 2  # a token that one row has says nothing about any other
_COMMON = 10  # rarer tokens count for less: there is little to learn their effect from
_WORDY = 1 / 6  # a column of many tokens counts less, or titles' words crowd out the rarer genres
_QUANTILES = np.linspace(0, 1, 9)[1:-1]


class Features:
    """`matrix[row]` is a unit vector, close to those of rows with like details; else all zero.

    Labels, words and bands of numbers become hashed tokens, and a truncated SVD of the
    row × token table gives the vectors. The width is zero where there are no details.
    """

    layout: ClassVar[int] = 1
    """Raise this when `arrays` or the tokens change: older files are then fitted again."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.matrix: F32 = arrays["matrix"]
        self._tokens: I64 = arrays["tokens"]  # sorted
        self._projection: F32 = arrays["projection"]  # a row for each token
        self._numeric: I64 = arrays["numeric"]  # hashed names of the numeric columns
        self._bands: F32 = arrays["bands"]  # the edges of each one's bands

    @classmethod
    def fit(cls, details: Details, seed: int, workers: Workers) -> Features:
        numbers = {
            _hash(name): values
            for name, cells in details.columns.items()
            if (values := [cell for cell in cells.values() if isinstance(cell, int | float)])
        }
        edges = [_band_edges(np.array(values, float)) for values in numbers.values()]
        features = cls(
            {
                "matrix": zeros((len(details.described), 0), np.float32),
                "tokens": np.zeros(0, np.int64),
                "projection": np.zeros((0, WIDTH), np.float32),
                "numeric": np.array(list(numbers), np.int64),
                "bands": np.array(edges, np.float64).reshape(-1, len(_QUANTILES)),
            }
        )
        rows = np.flatnonzero(details.described).astype(np.int32)
        owners, tokens = features._tokenised(details, rows)
        distinct, counts = np.unique(tokens, return_counts=True)
        shared = (counts >= _FEWEST_ROWS) & (counts < len(rows))
        if shared.any():
            features._tokens = distinct[shared]
            by_row = features._table(owners, tokens, len(rows))
            features._projection = _projection(
                by_row, features._tokens, counts[shared], seed, workers
            )
            features.matrix = zeros((len(details.described), WIDTH), np.float32)
            features.matrix[rows] = unit_rows(product(by_row, features._projection, workers))
        return features

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], rows: int) -> Features:
        """Undo `arrays`."""
        tokens = len(checked(arrays, "tokens", np.int64, None))
        checked(arrays, "projection", np.float32, tokens, WIDTH)
        checked(arrays, "matrix", np.float32, rows, WIDTH if tokens else 0)
        numeric = len(checked(arrays, "numeric", np.int64, None))
        checked(arrays, "bands", np.float64, numeric, len(_QUANTILES))
        return cls(arrays)

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    def grow(self, capacity: int) -> None:
        self.matrix = grown(self.matrix, capacity)

    def encode(self, details: Details, rows: I32) -> None:
        """Follow a change to the details of `rows`."""
        if self.width and len(rows):
            by_row = self._table(*self._tokenised(details, rows), len(rows))
            self.matrix[rows] = unit_rows(product(by_row, self._projection, Workers(1)))

    def arrays(self, rows: int) -> Arrays:
        return {
            "matrix": self.matrix[:rows],
            "tokens": self._tokens,
            "projection": self._projection,
            "numeric": self._numeric,
            "bands": self._bands,
        }

    def _tokenised(self, details: Details, rows: I32) -> tuple[I64, I64]:
        """Pairs of a place in `rows` and a token."""
        owners: list[int] = []
        tokens: list[int] = []
        bands = dict(zip(self._numeric.tolist(), self._bands, strict=True))
        for name, cells in details.columns.items():
            column = _hash(name)
            known: dict[Cell, set[int]] = {None: set()}
            for place, row in enumerate(rows.tolist()):
                cell = cells.get(row)
                if cell not in known:
                    known[cell] = {_hash(t, column) for t in _tokens(cell, bands.get(column))}
                tokens += known[cell]
                owners += [place] * len(known[cell])
        return np.array(owners, np.int64), np.array(tokens, np.int64)

    def _table(self, owners: I64, tokens: I64, rows: int) -> Rows:
        columns = np.searchsorted(self._tokens, tokens).clip(max=len(self._tokens) - 1)
        known = self._tokens[columns] == tokens
        return Rows.grouped(owners[known], columns[known], rows)


def unit_rows(table: F32) -> F32:
    lengths = np.sqrt(np.einsum("ij,ij->i", table, table))
    unit: F32 = table / np.maximum(lengths, np.float32(1e-6))[:, None]
    return unit


def _projection(by_row: Rows, tokens: I64, counts: I64, seed: int, workers: Workers) -> F32:
    rows = len(by_row.count)
    _, column, vocabulary = np.unique(tokens >> 32, return_inverse=True, return_counts=True)
    rarity = np.sqrt(np.log1p(rows / counts)) * vocabulary[column] ** -_WORDY
    weight = (rarity * counts / (counts + min(_COMMON, rows / 50))).astype(np.float32)
    by_token = Rows.grouped(by_row.other, np.repeat(np.arange(rows), by_row.count), len(counts))
    row_scale = ((by_row.count + 1) ** -0.5).astype(np.float32)
    svd = scaled_svd(by_row, by_token, row_scale, weight, WIDTH, seed, workers)
    return widened(svd.right * weight[:, None])


def _band_edges(values: Array) -> Array:
    """Quantiles, rounded so that none is somebody's exact value."""
    edges = np.quantile(values, _QUANTILES)
    step = 10 ** np.floor(np.log10((edges[-1] / 20 - edges[0] / 20) or abs(edges[0]) or 1))
    rounded: Array = (np.floor(edges / step) + 0.5) * step
    return rounded


def _tokens(cell: Cell, edges: F32 | None) -> Iterable[str]:
    if isinstance(cell, str):
        return words(cell) if " " in cell else [folded(cell)]
    if isinstance(cell, tuple):
        return map(folded, cell)
    if cell is None or edges is None:
        return ()
    # Overlapping bands, so that near numbers share a token; the value itself, in case it is a code.
    band = int(np.searchsorted(edges, cell))
    return f"#{band // 2}", f"##{(band + 1) // 2}", f"{cell:g}"


def _hash(text: str, within: int = 0) -> int:
    """Hashed, so that no detail's text outlives its owner in a model file."""
    return (within & 0x7FFFFFFF) << 32 | zlib.crc32(text.encode(errors="surrogatepass"))
