"""Arrays as tables. One axis, or a list of arrays, gives the columns; the other axes give the rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import dask.base
import numpy as np
import pyarrow as pa

from dwkmeans.sources.arrays.variable import ALL, Stored, Variable, flatten
from dwkmeans.sources.columns import SourceColumn, numpy_column
from dwkmeans.sources.rows import Chunking, Converted, Rows, UserChunks, side_by_side
from dwkmeans.sources.source import LazyValues, Source
from dwkmeans.sources.watch import Watch
from dwkmeans.storage.layout import Layout
from dwkmeans.storage.locations import Location


@dataclass
class Grid(Source):
    variables: list[Variable]
    named: bool = True
    layout: Layout | None = None
    others: list[SourceColumn] = field(default_factory=list)  # arrays that do not fit the table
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

    def columns(self, names: Sequence[str]) -> list[SourceColumn]:
        others = {column.name: column for column in self.others}
        return [
            others.get(name) or numpy_column(name, self.variables[self._places[name][0]].array.dtype) for name in names
        ]

    def unsized_arrays(self) -> list[Any]:
        # Dask notes the sizes in the array itself, and the user's own must stay as it is.
        self.variables = [each if each.is_sized else replace(each, array=each.array.copy()) for each in self.variables]
        return [variable.array for variable in self.variables if not variable.is_sized]

    def chunking(self, names: Sequence[str]) -> Chunking:
        used = [self.variables[index] for index in self._positions(names)]
        chunks = [own for variable in used if (own := variable.chunks()) is not None]
        return Chunking(math.prod(used[0].row_shape), chunks, used[0].slice_rows)

    def values(self, names: Sequence[str], dtype: np.dtype) -> Rows:
        return Converted(partial(_to_values, dtype), self._rows(names))

    def records(self, names: Sequence[str]) -> Rows:
        return Converted(partial(_to_arrow, list(names)), self._rows(names))

    def user_chunks(self, names: Sequence[str], dtype: np.dtype) -> UserChunks | None:
        array = self.variables[0].array
        if self.layout or not dask.base.is_dask_collection(array):
            return None
        whole_rows = array.rechunk({1: -1}, method="tasks")
        return UserChunks(whole_rows[:, self._positions(names)[0]], partial(_chunk_to_values, dtype))

    def label_shape(self, n_rows: int) -> tuple[int, ...]:
        return self.variables[0].row_shape

    def wrap_labels(self, labels: Any) -> Any:
        if not self.layout:
            return labels
        import xarray

        # Dask keeps the blocks as they are only if the axis that they cut comes first.
        variable = self.variables[0]
        features_come_first = variable.axis is not None and variable.axis < variable.row_axis
        leading = variable.row_axis - features_come_first
        shaped = labels.reshape(variable.row_shape[leading:])[(np.newaxis,) * leading]
        return xarray.DataArray(shaped, dims=self.layout.dims, coords=self.layout.coords, name="cluster")

    def take(self, names: Sequence[str], lazy_values: LazyValues) -> Any:
        if self.subset:
            return self.subset(list(names))
        variable = self.variables[0]
        if not isinstance(variable.array, Stored):
            before = (slice(None),) * (variable.axis or 0)
            return variable.array[(*before, self._positions(names)[0])]
        return lazy_values(np.result_type(*{column.dtype for column in self.columns(names)}))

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

    def _rows(self, names: Sequence[str]) -> list[Rows]:
        return [self.variables[index].rows(own) for index, own in self._positions(names).items()]

    def _positions(self, names: Sequence[str]) -> dict[int, list[int]]:
        """For each variable, which of its columns. There is one variable, or one column in each."""
        positions: dict[int, list[int]] = {}
        for name in names:
            positions.setdefault(self._places[name][0], []).append(self._places[name][1])
        return positions


def _to_values(dtype: np.dtype, *parts: np.ndarray) -> np.ndarray:
    if len(parts) == 1:
        return np.require(parts[0], dtype, ["C", "A"])
    return side_by_side([part[:, 0] for part in parts], dtype)


def _chunk_to_values(dtype: np.dtype, chunk: np.ndarray) -> np.ndarray:
    return _to_values(dtype, flatten(1, ALL, chunk))


def _to_arrow(names: list[str], *parts: np.ndarray) -> Any:
    columns = [
        column
        for part in parts
        for column in np.ascontiguousarray(part.T, part.dtype.newbyteorder("=") if part.dtype.kind in "iuf" else None)
    ]
    return pa.table(
        [pa.array(column.tolist() if column.dtype.kind == "T" else column) for column in columns], names=names
    )
