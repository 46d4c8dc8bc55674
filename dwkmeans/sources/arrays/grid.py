"""Arrays as tables. One axis, or a list of arrays, gives the columns; the other axes give the rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import dask.base
import numpy as np
import pyarrow as pa

from dwkmeans.model.schema import Kind
from dwkmeans.scan.block import Block
from dwkmeans.sources.arrays.variable import ALL, Stored, Variable, flatten
from dwkmeans.sources.columns import SourceColumn, arrow_column, declared_category, is_number, numpy_column
from dwkmeans.sources.decoding import Decoder
from dwkmeans.sources.numbers import NumberFormat, some_cells
from dwkmeans.sources.rows import Chunking, Converted, Rows, UserChunks, side_by_side
from dwkmeans.sources.source import Lazy, Source
from dwkmeans.sources.watch import Watch
from dwkmeans.storage.layout import Layout
from dwkmeans.storage.locations import Location

#: Of NumPy: strings of a fixed and of any length, bytes, and objects.
TEXT_KINDS = "UTSO"


@dataclass
class Grid(Source):
    variables: list[Variable]
    named: bool = True
    layout: Layout | None = None
    others: list[SourceColumn] = field(default_factory=list)  # arrays that do not fit the table
    subset: Callable[[list[str]], Any] | None = None  # takes columns from the user's own object
    identity: list[Any] = field(default_factory=list)  # what else a checkpoint depends on, beside the arrays
    categories: Collection[str] = ()  # the columns that the store declares as such
    style: NumberFormat = field(default_factory=NumberFormat)  # of its text
    tabular = False

    def __post_init__(self) -> None:
        self._places = {
            name: (index, at) for index, each in enumerate(self.variables) for at, name in enumerate(each.names)
        }
        self.names = [*self._places, *(column.name for column in self.others)]
        self._samples: dict[int, np.ndarray] = {}
        first = self.variables[0].array
        self.lazy = not isinstance(first, np.ndarray)
        plain = len(self.variables) == 1 and not self.lazy and first.flags.c_contiguous and first.dtype.char in "fd"
        self.worth_caching = getattr(first, "worth_caching", not plain)

    def columns(self, names: Sequence[str]) -> list[SourceColumn]:
        others = {column.name: column for column in self.others}
        return [others.get(name) or self._column(name) for name in names]

    def unsized_arrays(self) -> list[Any]:
        # Dask notes the sizes in the array itself, and the user's own must stay as it is.
        self.variables = [each if each.is_sized else replace(each, array=each.array.copy()) for each in self.variables]
        return [variable.array for variable in self.variables if not variable.is_sized]

    def chunking(self, names: Sequence[str]) -> Chunking:
        return _chunking([self.variables[index] for index in self._positions(names)], 0)

    def blocks(self, columns: Sequence[SourceColumn], dtype: np.dtype) -> Rows:
        return Converted(self._conversion(columns, dtype), self._rows([column.name for column in columns]))

    def records(self, names: Sequence[str]) -> Rows:
        return Converted(partial(_to_arrow, list(names)), self._rows(names))

    def user_chunks(self, columns: Sequence[SourceColumn], dtype: np.dtype) -> UserChunks | None:
        array = self.variables[0].array
        if self.layout or not dask.base.is_dask_collection(array):
            return None
        whole_rows = array.rechunk({1: -1}, method="tasks")
        chosen = whole_rows[:, self._positions([column.name for column in columns])[0]]
        return UserChunks(chosen, partial(_convert_chunk, self._conversion(columns, dtype)))

    def label_shape(self, n_rows: int) -> tuple[int, ...]:
        return self.variables[0].row_shape

    def wrap_labels(self, labels: Any) -> Any:
        if not self.layout:
            return labels
        import xarray

        shaped = _shaped(labels, self.variables[0].row_shape)
        return xarray.DataArray(shaped, dims=self.layout.dims, coords=self.layout.coords, name="cluster")

    def take(self, columns: Sequence[SourceColumn], lazy: Lazy) -> Any:
        names = [column.name for column in columns]
        if self.subset:
            return self.subset(names)
        variable = self.variables[0]
        if not isinstance(variable.array, Stored):
            before = (slice(None),) * (variable.axis or 0)
            return variable.array[(*before, self._positions(names)[0])]
        if any(column.kind is not Kind.NUMBER for column in columns):
            return lazy.frame()
        return lazy.array(np.result_type(*{column.dtype or float for column in columns}))

    def fingerprint(self) -> str:
        arrays = [variable.array for variable in self.variables]
        parts = [each.fingerprint() if isinstance(each, Stored) else each for each in arrays]
        return dask.base.tokenize([*parts, *(each() if callable(each) else each for each in self.identity)])

    def watching(self, watch: Watch | None) -> Grid:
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

    def _column(self, name: str) -> SourceColumn:
        index, at = self._places[name]
        variable = self.variables[index]
        if variable.array.dtype.kind not in TEXT_KINDS:
            return numpy_column(name, variable.array.dtype, in_matrix=variable.axis is not None)
        if index not in self._samples:
            self._samples[index] = variable.sample()
        column = arrow_column(name, pa.string(), lambda: some_cells(_cells(self._samples[index][:, at])), self.style)
        return declared_category(column) if name in self.categories else column

    def _conversion(self, columns: Sequence[SourceColumn], dtype: np.dtype) -> Callable[..., Block]:
        used = self._positions([column.name for column in columns])
        is_plain = all(is_number(self.variables[index].array.dtype) for index in used)
        if is_plain and all(column.kind is Kind.NUMBER for column in columns):
            return partial(_plain_block, dtype)
        return partial(_decoded_block, Decoder(columns, dtype, self.style))

    def _rows(self, names: Sequence[str]) -> list[Rows]:
        return [self.variables[index].rows(own) for index, own in self._positions(names).items()]

    def _positions(self, names: Sequence[str]) -> dict[int, list[int]]:
        """For each variable, which of its columns. There is one variable, or one column in each."""
        positions: dict[int, list[int]] = defaultdict(list)
        for index, at in map(self._places.__getitem__, names):
            positions[index].append(at)
        return positions


def _chunking(variables: list[Variable], depth: int) -> Chunking:
    shape = variables[0].row_shape[depth:]
    within = _chunking(variables, depth + 1) if len(shape) > 1 else None
    if within and shape[0] == 1:
        return within
    chunks = [own for variable in variables if (own := variable.chunks(depth)) is not None]
    return Chunking(math.prod(shape), chunks, variables[0].slice_rows(depth), within_slice=within)


def _shaped(labels: Any, shape: tuple[int, ...]) -> Any:
    """Dask would join the blocks that cut a slice, however large it is."""
    step = math.prod(shape[1:])
    if isinstance(labels, np.ndarray) or math.gcd(*labels.chunks[0]) % step == 0:
        return labels.reshape(shape)
    return np.stack([_shaped(labels[start : start + step], shape[1:]) for start in range(0, len(labels), step)])


def _plain_block(dtype: np.dtype, *parts: np.ndarray) -> Block:
    if len(parts) == 1:
        return Block(np.require(parts[0], dtype, ["C", "A"]))
    return Block(side_by_side([part[:, 0] for part in parts], dtype))


def _decoded_block(decoder: Decoder, *parts: np.ndarray) -> Block:
    return decoder.block(_arrow_columns(parts))


def _convert_chunk(convert: Callable[..., Block], chunk: np.ndarray) -> Block:
    return convert(flatten(1, ALL, chunk))


def _to_arrow(names: list[str], *parts: np.ndarray) -> Any:
    return pa.table(_arrow_columns(parts), names=names)


def _arrow_columns(parts: Sequence[np.ndarray]) -> list[pa.Array]:
    return [_cells(column) for part in parts for column in np.ascontiguousarray(part.T)]


def _cells(column: np.ndarray) -> pa.Array:
    if column.dtype.kind in "TO":
        objects = column.astype(object)
        try:
            is_binary = len(objects) and isinstance(objects[0], bytes)
            return pa.array(objects, pa.binary() if is_binary else pa.string(), from_pandas=True)
        except pa.ArrowTypeError, pa.ArrowInvalid:  # not all of them are text
            return pa.array([None if cell is None else str(cell) for cell in objects], pa.string())
    if column.dtype.kind == "M" and np.datetime_data(column.dtype)[0] not in ("s", "ms", "us", "ns"):
        return pa.array(column.astype("M8[s]"))
    return pa.array(column.astype(column.dtype.newbyteorder("="), copy=False))
