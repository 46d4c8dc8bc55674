"""A sparse matrix as a table, wherever its rows come from."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.base
import numpy as np
import pyarrow as pa
from scipy import sparse

from dwkmeans.errors import InputError
from dwkmeans.model.schema import Kind
from dwkmeans.model.sparse_rows import SparseRows
from dwkmeans.scan.block import Block
from dwkmeans.scan.sparse_kernels import has_repeats
from dwkmeans.sources.columns import SourceColumn, is_number, numpy_column
from dwkmeans.sources.rows import Chunking, Converted, InDask, InMemory, Rows
from dwkmeans.sources.source import Lazy, Source

#: Of a stored cell in a block, beside the cell itself.
INDEX_BYTES = 4


class SparseMatrix(Source):
    tabular, is_sparse = False, True

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, names: Sequence[str] | None) -> None:
        if len(shape) != 2 or not is_number(dtype):
            raise InputError(f"Expected a 2D matrix of real numbers, got shape {shape} of {dtype}.")
        self.names, self.named = list(names or (f"x{at}" for at in range(shape[1]))), names is not None
        self._column = numpy_column("", np.dtype(dtype), in_matrix=True)
        self._n_rows, self._cell_bytes = shape[0], max(np.dtype(dtype).itemsize, 4) + INDEX_BYTES
        self._starts = np.zeros(1, int)

    def rows(self) -> Rows:
        """Sound CSR arrays of all columns."""
        raise NotImplementedError

    def columns(self, names: Sequence[str]) -> list[SourceColumn]:
        return [SourceColumn(name, *self._column[1:]) for name in names]

    def chunking(self, names: Sequence[str]) -> Chunking:
        return Chunking(self._n_rows, stored_bytes=self._starts.astype(np.int64) * self._cell_bytes)

    def blocks(self, columns: Sequence[SourceColumn], dtype: np.dtype) -> Rows:
        if others := [column.name for column in columns if column.kind is not Kind.NUMBER]:
            raise InputError(
                f"Column {others[0]!r} is part of a sparse matrix, and can only be a number. Give a dense table."
            )
        return Converted(partial(_to_block, self._positions([column.name for column in columns]), dtype), [self.rows()])

    def records(self, names: Sequence[str]) -> Rows:
        return Converted(partial(_to_arrow, self._positions(names), list(names)), [self.rows()])

    def take(self, columns: Sequence[SourceColumn], lazy: Lazy) -> Any:
        return lazy.sparse_array()

    def facts(self) -> dict[str, str]:
        filled = (
            {} if self.stored_per_row is None else {"filled": f"{self.stored_per_row / max(len(self.names), 1):.2%}"}
        )
        return {"format": "sparse matrix"} | filled

    def _starting_at(self, starts: np.ndarray) -> None:
        self._starts, self.stored_per_row = starts, int(starts[-1]) / max(self._n_rows, 1)

    def _positions(self, names: Sequence[str]) -> np.ndarray | None:
        """None for all the columns, in their order."""
        if names == self.names:
            return None
        positions = {name: at for at, name in enumerate(self.names)}
        return np.array([positions[name] for name in names], int)


class MatrixInMemory(SparseMatrix):
    lazy, worth_caching = False, False

    def __init__(self, matrix: Any, names: Sequence[str] | None = None) -> None:
        super().__init__(matrix.shape, matrix.dtype, names)
        self._given, self._matrix = matrix, sound(matrix, "The matrix")
        self._starting_at(self._matrix.indptr)

    def rows(self) -> Rows:
        return InMemory(self._view)

    def take(self, columns: Sequence[SourceColumn], lazy: Lazy) -> Any:
        taken = _chosen(self._matrix, self._positions([column.name for column in columns])).copy()
        return sparse.csr_matrix(taken) if isinstance(self._given, sparse.spmatrix) else taken

    def fingerprint(self) -> str:
        return dask.base.tokenize(self._matrix.data, self._matrix.indices, self._matrix.indptr)

    def _view(self, rows: slice) -> sparse.csr_array:
        """Slicing would copy the cells, and so would the constructor."""
        whole, view = (
            self._matrix,
            sparse.csr_array((rows.stop - rows.start, self._matrix.shape[1]), dtype=self._matrix.dtype),
        )
        starts = whole.indptr[rows.start : rows.stop + 1]
        view.data, view.indices, view.indptr = (
            whole.data[starts[0] : starts[-1]],
            whole.indices[starts[0] : starts[-1]],
            starts - starts[0],
        )
        return view


class DaskMatrix(SparseMatrix):
    def __init__(self, array: Any, names: Sequence[str] | None = None) -> None:
        super().__init__(array.shape, array.dtype, names)
        self._array = array.copy()  # Dask notes the sizes in the array itself, and the user's own must stay as it is

    def unsized_arrays(self) -> list[Any]:
        return [self._array] if np.isnan(self._array.shape[0]) else []

    def chunking(self, names: Sequence[str]) -> Chunking:
        edges = np.cumsum([0, *self._array.chunks[0]])
        return Chunking(int(edges[-1]), fixed_edges=edges)

    def rows(self) -> Rows:
        chunks = self._array.to_delayed()
        return Converted(_side_by_side, [InDask(partial(_always, list(column))) for column in chunks.T])

    def fingerprint(self) -> str:
        return dask.base.tokenize(self._array)


def sound(matrix: Any, title: str) -> sparse.csr_array:
    """As CSR with no cell stored twice. The kernels trust its indices, so those are checked here."""
    try:
        matrix = sparse.csr_array(matrix.tocsr() if hasattr(matrix, "tocsr") else matrix)
        matrix.check_format()
    except ValueError as error:
        raise InputError(f"{title} is damaged: {error}.") from error
    if not matrix.has_canonical_format and has_repeats(matrix.indices, matrix.indptr, np.full(matrix.shape[1], -1)):
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _always(parts: list[Any], edges: np.ndarray) -> list[Any]:
    return parts


def _side_by_side(*chunks: Any) -> sparse.csr_array:
    parts = [sound(chunk, "A chunk of the matrix") for chunk in chunks]
    return parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr")


def _chosen(matrix: sparse.csr_array, positions: np.ndarray | None) -> sparse.csr_array:
    return matrix if positions is None else matrix[:, positions]


def _to_block(positions: np.ndarray | None, dtype: np.dtype, matrix: sparse.csr_array) -> Block:
    rows = SparseRows.of(_chosen(matrix, positions))
    return Block(
        rows if rows.dtype == dtype else SparseRows.of(rows.with_stored(rows.matrix.data.astype(dtype)).matrix)
    )


def _to_arrow(positions: np.ndarray | None, names: list[str], matrix: sparse.csr_array) -> pa.Table:
    return pa.table(list(_chosen(matrix, positions).T.toarray(order="C")), names=names)
