"""Rows that are mostly zeros."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class SparseRows:
    """They index as an (n, p) array does. A stored NaN is a missing cell, and no cell is stored twice."""

    matrix: sparse.csr_array  # (n, p) with nothing stored in `places`
    places: np.ndarray  # (m,) rising: the features that only describe, such as categories
    beside: np.ndarray  # (n, m) their cells

    @staticmethod
    def of(matrix: sparse.csr_array) -> SparseRows:
        return SparseRows(matrix, np.empty(0, int), np.empty((matrix.shape[0], 0), matrix.dtype))

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def dtype(self) -> np.dtype:
        return self.matrix.dtype

    @property
    def nbytes(self) -> int:
        return self.matrix.data.nbytes + self.matrix.indices.nbytes + self.matrix.indptr.nbytes + self.beside.nbytes

    def __len__(self) -> int:
        return self.shape[0]

    def __sizeof__(self) -> int:
        return self.nbytes  # Dask would take this for a few bytes

    def __getitem__(self, rows: Any) -> SparseRows:
        return SparseRows(self.matrix[rows], self.places, self.beside[rows])

    def take(self, features: np.ndarray, axis: int = 1) -> np.ndarray:
        """These columns, as a dense array."""
        cells, is_beside = self.matrix[:, features].toarray(), np.isin(features, self.places)
        cells[:, is_beside] = self.beside[:, self.places.searchsorted(features[is_beside])]
        return cells

    def toarray(self) -> np.ndarray:
        cells = self.matrix.toarray()
        cells[:, self.places] = self.beside
        return cells

    def copy(self) -> SparseRows:
        """Of the cells beside the matrix, which are the ones that are ever changed."""
        return replace(self, beside=self.beside.copy())

    def with_stored(self, cells: np.ndarray) -> SparseRows:
        return replace(self, matrix=sparse.csr_array((cells, self.matrix.indices, self.matrix.indptr), self.shape))


#: The cells of some rows. Most code needs only the functions below, `take` and a choice of rows.
Values = Any


def dense(values: Values) -> np.ndarray:
    return values.toarray() if isinstance(values, SparseRows) else values


def codes_of(values: Values, category: int) -> np.ndarray:
    """A view of one category's cells."""
    return (
        values.beside[:, values.places.searchsorted(category)]
        if isinstance(values, SparseRows)
        else values[:, category]
    )


def holes_of(values: Values) -> Any:
    """1 for each missing cell that may count in a distance, as a matrix to multiply with."""
    return (
        values.with_stored(np.isnan(values.matrix.data)).matrix if isinstance(values, SparseRows) else np.isnan(values)
    )


def stacked(parts: Sequence[Values]) -> Values:
    if not isinstance(parts[0], SparseRows):
        return np.vstack(parts)
    matrix = sparse.vstack([part.matrix for part in parts], format="csr")
    return SparseRows(matrix, parts[0].places, np.vstack([part.beside for part in parts]))
