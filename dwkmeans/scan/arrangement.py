"""Gives a block the layout that a job wants, whichever it was stored in, and normalises its rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from dwkmeans.errors import InputError
from dwkmeans.model.sparse_rows import SparseRows, Values, dense
from dwkmeans.scan.block import Block, frozen
from dwkmeans.scan.sparse_kernels import compress

#: Counts are scaled to this total before their log is taken, as is usual for single cells.
COUNT_TOTAL = 10_000


class Arrangement(NamedTuple):
    is_sparse: bool = False
    normalize: str | None = None
    beside: tuple[int, ...] = ()  # the features that take no part in either: categories, and those that only describe

    def apply(self, block: Block) -> Block:
        values = self._compressed(block.values) if self.is_sparse else dense(block.values)
        return block._replace(values=self._normalized(values) if self.normalize else values)

    def _compressed(self, values: Values) -> SparseRows:
        places = np.array(self.beside, int)
        if isinstance(values, SparseRows):
            if np.array_equal(values.places, places):
                return values
            moved = np.setdiff1d(values.places, places)  # from beside the matrix into it
            own = values.with_stored(
                np.where(np.isin(values.matrix.indices, places), 0, values.matrix.data)
            ).matrix.copy()
            own.eliminate_zeros()
            spread = sparse.csr_array(
                (np.ones(len(moved), values.dtype), (np.arange(len(moved)), moved)), (len(moved), own.shape[1])
            )
            return SparseRows(own + sparse.csr_array(values.take(moved)) @ spread, places, values.take(places))
        count = np.count_nonzero(values) + 1
        cells, columns, starts = (
            np.empty(count, values.dtype),
            np.empty(count, np.int32),
            np.zeros(len(values) + 1, np.int32),
        )
        compress(frozen(values), self._is_inside(values), (cells, columns, starts))
        return SparseRows(
            sparse.csr_array((cells[: starts[-1]], columns[: starts[-1]], starts), values.shape),
            places,
            values.take(places, axis=1),
        )

    def _normalized(self, values: Values) -> Values:
        """A row of zeros stays one, and a missing cell stays missing."""
        is_sparse = isinstance(values, SparseRows)
        cells = values.matrix.data if is_sparse else values[:, self._is_inside(values)] if self.beside else values
        if self.normalize == "log" and (cells < 0).any():
            raise InputError(
                f'normalize="log" is for raw counts, and the table has the value {np.nanmin(cells):g}. '
                "Choose the layer with the counts, or leave the option out."
            )
        parts = np.square(cells, dtype=float) if self.normalize == "unit" else cells.astype(float)
        parts[np.isnan(parts)] = 0
        totals = values.with_stored(parts).matrix.sum(axis=1) if is_sparse else parts.sum(axis=1)
        sizes = np.sqrt(totals) if self.normalize == "unit" else totals / COUNT_TOTAL
        sizes = np.where((sizes > 0) & (sizes < np.inf), sizes, 1).astype(cells.dtype)
        cells = cells / (sizes.repeat(np.diff(values.matrix.indptr)) if is_sparse else sizes[:, None])
        cells = np.log1p(cells, out=cells) if self.normalize == "log" else cells
        if is_sparse:
            return values.with_stored(cells)
        if not self.beside:
            return cells
        (result := values.copy())[:, self._is_inside(values)] = cells
        return result

    def _is_inside(self, values: Values) -> np.ndarray:
        return np.bincount(np.array(self.beside, int), minlength=values.shape[1]) == 0
