"""One array of a table: which of its axes give the rows, and how to get them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol, runtime_checkable

import dask.base
import numpy as np

from dwkmeans.sources.rows import Chunks, Converted, InDask, InMemory, InStorage, Rows
from dwkmeans.storage.locations import Location

Region = tuple[Any, ...]  # a slice for each axis; on the feature axis, perhaps sorted positions
Features = slice | np.ndarray
ALL = slice(None)
SAMPLED_ROWS = 700  # at each of three places


@runtime_checkable
class Stored(Protocol):
    """An array that workers read from storage."""

    shape: tuple[int, ...]
    dtype: np.dtype
    place: Location | None

    def read(self, region: Region) -> np.ndarray: ...

    def row_chunks(self, axis: int, slice_rows: int) -> Chunks | None:
        """Its chunks along `axis`, on which one step is `slice_rows` rows. None if a read may start anywhere."""

    def fingerprint(self) -> str: ...

    def facts(self) -> dict[str, str]: ...


@dataclass(frozen=True)
class Variable:
    array: Any  # NumPy, Dask or `Stored`
    names: list[str]
    axis: int | None  # of the features; None where the whole array is one column

    @cached_property
    def row_axes(self) -> list[int]:
        return [axis for axis in range(len(self.array.shape)) if axis != self.axis]

    @cached_property
    def row_shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape[axis] for axis in self.row_axes)

    def slice_rows(self, depth: int) -> int:
        """The rows in one step along the row axis with this number."""
        return max(math.prod(self.row_shape[depth + 1 :]), 1)

    @property
    def is_sized(self) -> bool:
        """A Dask array that was filtered does not know its shape."""
        return not math.isnan(sum(self.array.shape))

    def chunks(self, depth: int) -> Chunks | None:
        if isinstance(self.array, Stored):
            return self.array.row_chunks(self.row_axes[depth], self.slice_rows(depth))
        if dask.base.is_dask_collection(self.array):
            return np.cumsum([0, *self.array.chunks[self.row_axes[depth]]]) * self.slice_rows(depth)
        return None

    def rows(self, positions: list[int]) -> Rows:
        """Arrays of (rows, columns) in the stored type."""
        features: Features = ALL if positions == list(range(len(self.names))) else np.array(positions)
        if isinstance(self.array, Stored):
            return InStorage(partial(self._read, features))
        slabs = InDask(self._split) if dask.base.is_dask_collection(self.array) else InMemory(self._view)
        return Converted(partial(flatten, self.axis, features), [slabs])

    def sample(self) -> np.ndarray:
        """(rows, columns) from the start, the middle and the end."""
        if not self.is_sized:
            return flatten(self.axis, ALL, self.array.blocks[0].compute())[:SAMPLED_ROWS]
        n_rows, least = math.prod(self.row_shape), self.slice_rows(0)
        step = math.ceil(SAMPLED_ROWS / least) * least
        starts = range(0, max(n_rows, 1), step)
        chosen = sorted({starts[0], starts[len(starts) // 2], starts[-1]})
        regions = [self._region(slice(start, min(start + step, n_rows))) for start in chosen]
        read = self.array.read if isinstance(self.array, Stored) else self.array.__getitem__
        return np.concatenate([flatten(self.axis, ALL, read(region)) for region in regions])

    def _depth(self, edges: Sequence[int]) -> int:
        """The first row axis whose slices these block edges do not cut."""
        step = math.gcd(*edges)
        return next(depth for depth in range(len(self.row_shape)) if step % self.slice_rows(depth) == 0)

    def _region(self, rows: slice, features: Features = ALL) -> Region:
        """A block that cuts a slice lies within it, so its rows are a box."""
        region: list[Any] = [ALL] * len(self.array.shape)
        for depth, axis in enumerate(self.row_axes[: self._depth([rows.start, rows.stop]) + 1]):
            first = rows.start // self.slice_rows(depth) % max(self.row_shape[depth], 1)
            region[axis] = slice(first, first + math.ceil((rows.stop - rows.start) / self.slice_rows(depth)))
        if self.axis is not None:
            region[self.axis] = features
        return tuple(region)

    def _view(self, rows: slice) -> np.ndarray:
        return self.array[self._region(rows)]

    def _split(self, edges: np.ndarray) -> list[Any]:
        chunks, depth = [(size,) for size in self.array.shape], self._depth(edges.tolist())
        for axis in self.row_axes[:depth]:
            chunks[axis] = (1,) * self.array.shape[axis]
        within = edges[edges <= math.prod(self.row_shape[depth:])]
        chunks[self.row_axes[depth]] = tuple((np.diff(within) // self.slice_rows(depth)).tolist())
        return list(self.array.rechunk(tuple(chunks), method="tasks").to_delayed().ravel())

    def _read(self, features: Features, rows: slice) -> np.ndarray:
        order: Features = ALL
        if not isinstance(features, slice):  # a store is read in its own order
            features, inverse = np.unique(features, return_inverse=True)
            order = ALL if (np.diff(inverse) == 1).all() else inverse
        return flatten(self.axis, order, self.array.read(self._region(rows, features)))


def flatten(axis: int | None, features: Features, slab: np.ndarray) -> np.ndarray:
    """A part of an array as (rows, columns), with NaN for a masked cell."""
    if hasattr(slab, "tocsr"):  # a Dask array need not declare that its blocks are sparse
        slab = slab.tocsr().toarray()
    if np.ma.isMaskedArray(slab):
        slab = np.ma.filled(slab.astype(np.result_type(slab.dtype, np.float32)), np.nan)
    slab = np.asarray(slab)[..., None] if axis is None else np.asarray(slab)
    if axis is not None and axis < slab.ndim - 1:
        slab = np.moveaxis(slab, axis, -1)
    slab = slab if isinstance(features, slice) else slab.take(features, axis=-1)
    return slab.reshape(-1, slab.shape[-1])
