"""Arrays as tables. One axis, or a list of arrays, gives the columns; the other axes give the rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import dask.base
import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.execution.blocks import Blocks, slices
from dwkmeans.execution.memory import BlockSize
from dwkmeans.sources.arrays.axes import FeatureDim, feature_axis
from dwkmeans.sources.arrays.sparse_refusal import refuse_sparse_cells
from dwkmeans.sources.source import Column, Label, Source, side_by_side, stored_column
from dwkmeans.sources.watch import Watch
from dwkmeans.storage.locations import Location

Region = tuple[Any, ...]  # a slice for each axis; on the feature axis, perhaps sorted positions


@runtime_checkable
class Stored(Protocol):
    """An array that workers read from storage."""

    shape: tuple[int, ...]
    dtype: np.dtype
    place: Location | None

    def read(self, region: Region) -> np.ndarray: ...

    def row_edges(self, axis: int, line: int, size: BlockSize) -> np.ndarray | None:
        """Where its chunks start along `axis`, or None if it can be read from anywhere."""

    def fingerprint(self) -> str: ...

    def facts(self) -> dict[str, str]: ...


@dataclass(frozen=True)
class Variable:
    array: Any  # NumPy, Dask or `Stored`
    names: list[str]
    axis: int | None  # of the features; None where the whole array is one column

    @property
    def row_axis(self) -> int:
        """Along which blocks are cut. Leading axes of length 1 are passed over: they would make a single slice."""
        axes = [axis for axis in range(len(self.array.shape)) if axis != self.axis]
        return next((axis for axis in axes if self.array.shape[axis] != 1), axes[-1])

    @property
    def row_shape(self) -> tuple[int, ...]:
        return tuple(size for axis, size in enumerate(self.array.shape) if axis != self.axis)

    @property
    def line(self) -> int:
        """The rows in one step along the row axis."""
        later = (size for axis, size in enumerate(self.array.shape) if axis > self.row_axis and axis != self.axis)
        return max(math.prod(later), 1)

    def region(self, rows: slice, features: Any = slice(None)) -> Region:
        region: list[Any] = [slice(None)] * len(self.array.shape)
        region[self.row_axis] = slice(rows.start // self.line, rows.stop // self.line)
        if self.axis is not None:
            region[self.axis] = features
        return tuple(region)

    def blocks(self, positions: list[int], edges: np.ndarray) -> Blocks:
        """(rows, columns) arrays of the stored type."""
        features = slice(None) if positions == list(range(len(self.names))) else np.array(positions)
        if isinstance(self.array, Stored):
            return Blocks.read(partial(_read, self, features), edges)
        flatten = partial(_flatten, self.axis, features)
        if not dask.is_dask_collection(self.array):
            return Blocks.hold([self.array[self.region(rows)] for rows in slices(edges)], edges).map(flatten)
        chunks = [(size,) for size in self.array.shape]
        chunks[self.row_axis] = tuple((np.diff(edges) // self.line).tolist())
        return Blocks.of_collection(self.array.rechunk(tuple(chunks), method="tasks"), edges).map(flatten)


class Layout(NamedTuple):
    """The dimensions and coordinates that the labels of a cube get."""

    dims: tuple[str, ...]
    coords: Any


@dataclass
class Grid(Source):
    variables: list[Variable]
    named: bool = True
    layout: Layout | None = None
    others: list[Column] = field(default_factory=list)  # arrays that do not fit the table
    subset: Callable[[list[str]], Any] | None = None  # takes columns from the user's own object
    identity: list[Any] = field(default_factory=list)  # what else a checkpoint depends on, beside the arrays
    tabular = False

    def __post_init__(self) -> None:
        self._places = {
            name: (index, at) for index, each in enumerate(self.variables) for at, name in enumerate(each.names)
        }
        self.names = [*self._places, *(column.name for column in self.others)]
        first = self.variables[0].array
        self.lazy = not isinstance(first, np.ndarray)
        plain = len(self.variables) == 1 and not self.lazy and first.flags.c_contiguous and first.dtype.char in "fd"
        self.worth_caching = getattr(first, "worth_caching", not plain)

    def columns(self, names: Sequence[str]) -> list[Column]:
        others = {column.name: column for column in self.others}
        return [
            others.get(name) or stored_column(name, self.variables[self._places[name][0]].array.dtype) for name in names
        ]

    def plan(self, names: Sequence[str], size: BlockSize) -> np.ndarray:
        self.variables = [_sized(variable) for variable in self.variables]
        used = [self.variables[index] for index in self._positions(names)]
        n_rows, line = math.prod(used[0].row_shape), used[0].line
        if not n_rows:
            return np.zeros(1, int)
        stored = [edges for variable in used if (edges := _row_edges(variable, size)) is not None]
        return size.plan(min(stored, key=len) * line, line) if stored else size.split(n_rows, line)

    def values(self, names: Sequence[str], dtype: np.dtype, edges: np.ndarray) -> Blocks:
        positions = self._positions(names)
        first, *rest = (self.variables[index].blocks(own, edges) for index, own in positions.items())
        return first.map(partial(_join, dtype), *rest)

    def records(self, names: Sequence[str], edges: np.ndarray) -> Blocks:
        first, *rest = (self.variables[index].blocks(own, edges) for index, own in self._positions(names).items())
        return first.map(partial(_to_arrow, list(names)), *rest)

    def label(self, names: Sequence[str], dtype: np.dtype, label: Label, blocks: Callable[[], Blocks]) -> Any:
        variable = self.variables[0]
        if dask.is_dask_collection(variable.array) and not self.layout:
            # In the caller's own row chunks, whose sizes may be unknown.
            values = variable.array.rechunk({1: -1}, method="tasks")[:, self._positions(names)[0]]
            return values.map_blocks(partial(_label, label, dtype), drop_axis=1, meta=np.empty(0, np.int32))
        labels = super().label(names, dtype, label, blocks)
        if not self.layout:
            return labels
        import xarray

        # Dask keeps the blocks as they are only if the axis that they cut comes first.
        leading = variable.row_axis - (variable.axis is not None and variable.axis < variable.row_axis)
        shaped = labels.reshape(variable.row_shape[leading:])[(np.newaxis,) * leading]
        return xarray.DataArray(shaped, dims=self.layout.dims, coords=self.layout.coords, name="cluster")

    def take(self, names: Sequence[str], blocks: Callable[[np.dtype], Blocks]) -> Any:
        if self.subset:
            return self.subset(list(names))
        variable = self.variables[0]
        if not isinstance(variable.array, Stored):
            before = (slice(None),) * (variable.axis or 0)
            return variable.array[(*before, self._positions(names)[0])]
        dtype = np.result_type(*{column.dtype for column in self.columns(names)})
        return blocks(dtype).to_dask(dtype, len(names))

    def fingerprint(self) -> str:
        arrays = [variable.array for variable in self.variables]
        parts = [each.fingerprint() if isinstance(each, Stored) else each for each in arrays]
        return dask.base.tokenize([*parts, *(each() if callable(each) else each for each in self.identity)])

    def watching(self, watch: Watch | None) -> "Grid":
        self.watch = watch
        return self

    def places(self) -> list[Location]:
        array = self.variables[0].array
        return [array.place] if isinstance(array, Stored) and array.place else []

    def facts(self) -> dict[str, str]:
        shape = {"grid": " × ".join(self.layout.dims)} if self.layout and len(self.layout.dims) > 1 else {}
        facts = [each.array.facts() if isinstance(each.array, Stored) else {} for each in self.variables]
        # A fact that holds for all arrays stands once, and the others under their columns' names.
        shared = {key: fact for key, fact in facts[0].items() if all(own.get(key) == fact for own in facts)}
        others = {
            f"{key} of {variable.names[0]}": own[key]
            for variable, own in zip(self.variables, facts, strict=True)
            for key in own.keys() - shared.keys()
        }
        return shape | shared | others

    def _positions(self, names: Sequence[str]) -> dict[int, list[int]]:
        """For each variable, which of its columns. There is one variable, or one column in each."""
        positions: dict[int, list[int]] = {}
        for name in names:
            positions.setdefault(self._places[name][0], []).append(self._places[name][1])
        return positions


def open_matrix(array: Any, names: Sequence[str] | None = None, feature_dim: FeatureDim = None) -> Grid:
    """An array with no dimension names: rows by columns, unless `feature_dim` gives the axis of the features."""
    refuse_sparse_cells(array)
    rank = len(array.shape)
    if rank < 2:
        raise InputError(
            f"Expected a 2D array of rows by columns, got shape {array.shape}. "
            "Reshape your data with reshape(-1, 1) if it is one column."
        )
    axis = feature_axis(array.shape, (), feature_dim)
    identity: list[Any] = [] if (rank, axis) == (2, 1) else [axis]
    if (rank, axis) == (2, 0) and not isinstance(array, Stored):
        array, axis = array.T, 1
    if math.isnan(array.shape[1] if rank == 2 else sum(array.shape)):
        array = array.copy().compute_chunk_sizes()
    positions = [f"x{position}" for position in range(array.shape[axis])]
    layout = Layout(tuple(f"dim_{each}" for each in range(rank) if each != axis), {}) if rank > 2 else None
    grid = Grid([Variable(array, list(names or positions), axis)], names is not None, layout, identity=identity)
    if dask.is_dask_collection(array):
        from dwkmeans.sources.arrays.backing import watch_backing

        watch_backing(grid, [array])
    return grid


def _sized(variable: Variable) -> Variable:
    unknown = math.isnan(sum(variable.array.shape))
    return replace(variable, array=variable.array.copy().compute_chunk_sizes()) if unknown else variable


def _row_edges(variable: Variable, size: BlockSize) -> np.ndarray | None:
    if isinstance(variable.array, Stored):
        return variable.array.row_edges(variable.row_axis, variable.line, size)
    if dask.is_dask_collection(variable.array):
        return np.cumsum([0, *variable.array.chunks[variable.row_axis]])
    return None


def _read(variable: Variable, features: Any, rows: slice) -> np.ndarray:
    order: Any = slice(None)
    if not isinstance(features, slice):
        features, order = np.unique(features, return_inverse=True)
        order = slice(None) if (np.diff(order) == 1).all() else order
    return _flatten(variable.axis, order, variable.array.read(variable.region(rows, features)))


def _flatten(axis: int | None, features: Any, slab: np.ndarray) -> np.ndarray:
    refuse_sparse_cells(slab)  # a Dask array need not declare what its blocks are
    if np.ma.isMaskedArray(slab):
        slab = np.ma.filled(slab.astype(np.result_type(slab.dtype, np.float32)), np.nan)
    slab = np.asarray(slab)[..., None] if axis is None else np.moveaxis(np.asarray(slab), axis, -1)
    slab = slab if isinstance(features, slice) else slab.take(features, axis=-1)
    return slab.reshape(-1, slab.shape[-1])


def _join(dtype: np.dtype, *parts: np.ndarray) -> np.ndarray:
    if len(parts) == 1:
        return np.require(parts[0], dtype, ["C", "A"])
    return side_by_side([part[:, 0] for part in parts], dtype)


def _label(label: Label, dtype: np.dtype, slab: np.ndarray) -> np.ndarray:
    return label(_join(dtype, _flatten(1, slice(None), slab)))


def _to_arrow(names: list[str], *parts: np.ndarray) -> Any:
    import pyarrow as pa

    columns = [
        column
        for part in parts
        for column in np.ascontiguousarray(part.T, part.dtype.newbyteorder("=") if part.dtype.kind in "iuf" else None)
    ]
    return pa.table(
        [pa.array(column.tolist() if column.dtype.kind == "T" else column) for column in columns], names=names
    )
