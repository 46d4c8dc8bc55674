"""A sparse matrix in a Zarr group of `data`, `indices` and `indptr`. Its chunks cut across its rows."""

import itertools
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask.base
import numpy as np
import zarr
from scipy import sparse

from dwkmeans.errors import InputError
from dwkmeans.sources.arrays.zarr.address import Address
from dwkmeans.sources.arrays.zarr.array import ZarrArray
from dwkmeans.sources.arrays.zarr.watch import open_watched, watch_over
from dwkmeans.sources.rows import Chunking, InStorage, Rows
from dwkmeans.sources.scratch import Scratch
from dwkmeans.sources.sparse.matrix import SparseMatrix, sound
from dwkmeans.storage.locations import Location

logger = logging.getLogger(__name__)

PARTS = ("data", "indices", "indptr")
#: A matrix that is stored by columns is read, and sorted into files of rows, in portions of this many cells.
PORTION_CELLS = 4_000_000


def is_sparse_group(node: Any) -> bool:
    return isinstance(node, zarr.Group) and all(part in node for part in PARTS)


@dataclass(frozen=True)
class Lines:
    """The rows of a CSR matrix, or the columns of a CSC one."""

    cells: ZarrArray
    places: ZarrArray
    starts: ZarrArray
    width: int
    title: str

    def read(self, lines: slice) -> sparse.csr_array:
        starts = self.starts.read((slice(lines.start, lines.stop + 1),)).astype(np.int64)
        own = (slice(int(starts[0]), int(starts[-1])),)
        cells, places = (
            part.read(own) if starts[-1] > starts[0] else np.empty(0, part.dtype) for part in (self.cells, self.places)
        )
        matrix = sparse.csr_array((len(starts) - 1, self.width))
        matrix.data = cells.astype(np.result_type(cells.dtype.newbyteorder("="), np.float32), copy=False)
        matrix.indices, matrix.indptr = places.astype(np.int32, copy=False), (starts - starts[0]).astype(np.int32)
        return sound(matrix, self.title)


class StoredMatrix(SparseMatrix):
    def __init__(self, group: zarr.Group, address: Address, names: Sequence[str] | None, *, strict: bool) -> None:
        shape: Any = group.attrs.get("shape")
        arrays = [(address / part, (address / part).open(group.metadata.zarr_format)) for part in PARTS]
        self.watch = watch = watch_over(arrays)
        self._parts = cells, places, starts = [open_watched(array, own, watch, strict=strict) for own, array in arrays]
        kind = group.attrs.get("encoding-type")
        by_columns = kind == "csc_matrix" or (kind is None and shape and shape[0] != starts.shape[0] - 1)
        if not shape or len(shape) != 2 or shape[bool(by_columns)] != starts.shape[0] - 1:
            raise InputError(
                f"{address} needs the attribute shape, with a number of rows or columns that fits its indptr."
            )
        super().__init__(tuple(shape), cells.dtype, names)
        edges = starts.read((slice(None),))
        if edges[0] or (edges[1:] < edges[:-1]).any() or not edges[-1] == cells.shape[0] == places.shape[0]:
            raise InputError(
                f"{address} is damaged: its indptr does not fit its data and indices. Restore or rewrite it."
            )
        self._starting_at(edges)
        self._lines = Lines(cells, places, starts, shape[not by_columns], str(address))
        self._by_rows = _sort_into_rows(self._lines, edges) if by_columns else None

    def chunking(self, names: Sequence[str]) -> Chunking:
        return (
            Chunking(self._n_rows, stored_bytes=self._by_rows.starts * self._cell_bytes)
            if self._by_rows
            else super().chunking(names)
        )

    def rows(self) -> Rows:
        return InStorage((self._by_rows or self._lines).read)

    def fingerprint(self) -> str:
        return dask.base.tokenize([part.fingerprint() for part in self._parts])

    def places(self) -> list[Location]:
        if self._by_rows:
            return [Location.of(self._by_rows.scratch.path)]
        return [place] if (place := self._lines.cells.place) else []


@dataclass(frozen=True)
class RowFiles:
    """The cells of a matrix, in a temporary file for each `step` rows."""

    scratch: Scratch
    step: int
    starts: np.ndarray
    record: np.dtype
    width: int

    def path(self, file: int) -> Path:
        return self.scratch.path / str(file)

    def read(self, rows: slice) -> sparse.csr_array:
        files = range(rows.start // self.step, -(-rows.stop // self.step))
        parts = (np.fromfile(self.path(file), self.record) for file in files)
        own = np.concatenate([part[(part["row"] >= rows.start) & (part["row"] < rows.stop)] for part in parts])
        return sparse.csr_array(
            (own["cell"], (own["row"] - np.int32(rows.start), own["column"])), (rows.stop - rows.start, self.width)
        )


def _sort_into_rows(columns: Lines, edges: np.ndarray) -> RowFiles:
    """One read of a matrix that is stored by columns, in bounded memory."""
    logger.info("Sorting the cells of %s by row", columns.title)
    n_rows, n_portions = columns.width, max(math.ceil(edges[-1] / PORTION_CELLS), 1)
    record = np.dtype(
        [
            ("row", np.int32),
            ("column", np.int32),
            ("cell", np.result_type(columns.cells.dtype.newbyteorder("="), np.float32)),
        ]
    )
    files = RowFiles(
        Scratch(), max(math.ceil(n_rows / (4 * n_portions)), 1), np.zeros(n_rows + 1, np.int64), record, len(edges) - 1
    )
    cuts = np.unique([0, *edges.searchsorted(np.linspace(0, edges[-1], n_portions + 1)), len(edges) - 1])
    for first, last in itertools.pairwise(cuts.tolist()):
        part = columns.read(slice(first, last)).T.tocsr()
        records = np.empty(part.nnz, record)
        records["row"], records["column"], records["cell"] = (
            np.arange(n_rows).repeat(np.diff(part.indptr)),
            part.indices + first,
            part.data,
        )
        files.starts[:] += part.indptr
        for file, own in enumerate(np.split(records, part.indptr[files.step : n_rows : files.step])):
            with files.path(file).open("ab") as opened:
                own.tofile(opened)
    return files
