"""pandas and Dask DataFrames."""

import contextlib
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import dask.base
import numpy as np
import pandas as pd
import pyarrow as pa

from dwkmeans.errors import InputError
from dwkmeans.model.schema import Kind
from dwkmeans.scan.block import Block
from dwkmeans.sources.columns import (
    SourceColumn,
    arrow_column,
    declared_category,
    is_list_of_numbers,
    is_number,
    kind_of,
    numpy_column,
)
from dwkmeans.sources.decoding import Decoder
from dwkmeans.sources.names import unique_names
from dwkmeans.sources.numbers import SAMPLED_CELLS, NumberFormat, as_text
from dwkmeans.sources.rows import SAMPLED_LISTS, Chunking, Converted, InDask, InMemory, Rows, UserChunks
from dwkmeans.sources.source import PartitionPass, Source

FEWEST_CELLS = 5  # that are sampled from a column of one partition


class Frame(Source):
    lazy = False

    def __init__(self, frame: Any, style: NumberFormat) -> None:
        self._frame, self._style = frame, style
        self.index = None if self.lazy else frame.index
        self.names = unique_names(frame.columns)
        self.named = any(not isinstance(label, int | np.integer) for label in frame.columns)
        self._positions = {name: at for at, name in enumerate(self.names)}

    def columns(self, names: Sequence[str]) -> list[SourceColumn]:
        dtypes = list(self._frame.dtypes)
        return [self._column(name, dtypes[self._positions[name]]) for name in names]

    def chunking(self, names: Sequence[str]) -> Chunking:
        return Chunking(len(self._frame))

    def blocks(self, columns: Sequence[SourceColumn], dtype: np.dtype) -> Rows:
        positions = [self._positions[column.name] for column in columns]
        chosen = Converted(partial(_take, positions), [self._rows()])
        return Converted(self._conversion(columns, dtype), [chosen])

    def records(self, names: Sequence[str]) -> Rows:
        chosen = Converted(partial(_take, [self._positions[name] for name in names]), [self._rows()])
        return Converted(partial(_to_records, list(names)), [chosen])

    def some_lists(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, dtype in zip(self.names, self._frame.dtypes, strict=True):
            if not self.lazy and dtype.kind == "O" and (isinstance(dtype, pd.ArrowDtype) or dtype == np.dtype(object)):
                series = self._frame.iloc[:, self._positions[name]]
                with contextlib.suppress(pa.ArrowException, TypeError):
                    head = pa.array(series.iloc[:SAMPLED_LISTS], from_pandas=True)
                    lists = head if head.null_count < len(head) else pa.array(series.dropna().iloc[:SAMPLED_LISTS])
                    found |= {name: lists} if is_list_of_numbers(lists.type) else {}
        return found

    def take(self, columns: Sequence[SourceColumn], lazy: Any = None) -> Any:
        return _take([self._positions[column.name] for column in columns], self._frame)

    def fingerprint(self) -> str:
        return dask.base.tokenize(self._frame)

    def _rows(self) -> Rows:
        return InMemory(lambda rows: self._frame.iloc[rows])

    def _conversion(self, columns: Sequence[SourceColumn], dtype: np.dtype) -> Callable[[pd.DataFrame], Block]:
        return partial(_to_block, Decoder(columns, dtype, self._style))

    def _column(self, name: str, dtype: Any) -> SourceColumn:
        if isinstance(dtype, pd.CategoricalDtype):
            return declared_category(self._column(name, dtype.categories.dtype))
        if isinstance(dtype, pd.PeriodDtype):
            return SourceColumn(name, str(dtype), Kind.DATE, reason=None)
        if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
            return declared_category(self._column(name, pd.ArrowDtype(dtype.pyarrow_dtype.value_type)))
        if kind_of(dtype) is Kind.TEXT:
            return arrow_column(name, pa.large_string(), partial(self._cells, self._positions[name]), self._style)
        plain = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
        return numpy_column(name, plain if isinstance(plain, np.dtype) else np.dtype("M8[s]"))

    def _cells(self, position: int) -> pa.Array:
        return _some_cells(SAMPLED_CELLS, self._frame.iloc[:, position])


class PartitionSummary(NamedTuple):
    n_rows: int
    cells: dict[int, pa.Array]  # by position, a sample of each column that may be text


class DaskFrame(Frame):
    lazy = True

    def __init__(self, frame: Any, style: NumberFormat, partition_pass: PartitionPass) -> None:
        """`partition_pass` is called at most once, and only if the lengths or a text column must be known."""
        super().__init__(frame, style)
        self._partition_pass = partition_pass

    def chunking(self, names: Sequence[str]) -> Chunking:
        edges = np.cumsum([0, *(summary.n_rows for summary in self._summaries)])
        return Chunking(int(edges[-1]), fixed_edges=edges)

    def take(self, columns: Sequence[SourceColumn], lazy: Any = None) -> Any:
        return self._frame[[self._frame.columns[self._positions[column.name]] for column in columns]]

    def glance(self, names: Sequence[str]) -> list[SourceColumn]:
        dtypes = dict(zip(self.names, self._frame.dtypes, strict=True))
        return [
            SourceColumn(name, "text", Kind.UNKNOWN, reason=None, stored_as_text=True)
            if kind_of(dtypes[name]) is Kind.TEXT
            else self._column(name, dtypes[name])
            for name in names
        ]

    def user_chunks(self, columns: Sequence[SourceColumn], dtype: np.dtype) -> UserChunks:
        return UserChunks(self.take(columns), self._conversion(columns, dtype))

    def _rows(self) -> Rows:
        return InDask(lambda edges: self._partitions)

    def _cells(self, position: int) -> pa.Array:
        no_cells = pa.array([], pa.large_string())
        return pa.concat_arrays([summary.cells.get(position, no_cells) for summary in self._summaries])

    @cached_property
    def _partitions(self) -> list[Any]:
        """Fixed once: Dask may join partitions anew for each choice of columns, and the lengths would not hold."""
        return self._frame.to_delayed()

    @cached_property
    def _summaries(self) -> list[PartitionSummary]:
        n_cells = max(SAMPLED_CELLS // len(self._partitions), FEWEST_CELLS)
        return self._partition_pass(partial(_summarise, n_cells), self._partitions)


def _as_text(series: pd.Series) -> pa.Array:
    try:
        text = pa.array(series.astype("string[pyarrow]"), pa.large_string())
    except UnicodeError, pa.ArrowInvalid:  # bytes that are not UTF-8
        text = as_text(pa.array(series))
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def _some_cells(count: int, series: pd.Series) -> pa.Array:
    present = series.dropna()
    return _as_text(present.iloc[:: max(len(present) // count, 1)])


def _summarise(n_cells: int, frame: pd.DataFrame) -> PartitionSummary:
    may_be_text = [at for at, dtype in enumerate(frame.dtypes) if not is_number(dtype)]
    return PartitionSummary(len(frame), {at: _some_cells(n_cells, frame.iloc[:, at]) for at in may_be_text})


def _take(positions: list[int], frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[:, positions]


def _to_records(names: list[str], frame: pd.DataFrame) -> pa.Table:
    try:
        columns = [pa.array(series, from_pandas=True) for _, series in frame.items()]
    except pa.ArrowException as error:
        raise InputError(f"One of the columns {', '.join(names)} mixes kinds of cell ({error}). Correct it.") from None
    return pa.table(
        [each.dictionary_decode() if pa.types.is_dictionary(each.type) else each for each in columns], names=names
    )


def _to_block(decoder: Decoder, frame: pd.DataFrame) -> Block:
    is_plain = all(isinstance(stored, np.dtype) and is_number(stored) for stored in frame.dtypes)
    if is_plain and all(column.kind is Kind.NUMBER for column in decoder.columns):
        return Block(np.ascontiguousarray(frame.to_numpy(decoder.dtype)))
    return decoder.block([_to_arrow(series) for _, series in frame.items()], lambda row: f"at index {frame.index[row]}")


def _to_arrow(series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        return pa.DictionaryArray.from_arrays(codes, _to_arrow(series.cat.categories.to_series()), mask=codes < 0)
    if isinstance(series.dtype, pd.PeriodDtype):
        return pa.array(series.dt.to_timestamp())
    if isinstance(series.dtype, pd.SparseDtype):
        return _to_arrow(series.sparse.to_dense())
    if kind_of(series.dtype) in (Kind.NUMBER, Kind.DATE):
        is_swapped = isinstance(series.dtype, np.dtype) and not series.dtype.isnative
        return pa.array(series.astype(series.dtype.newbyteorder("=")) if is_swapped else series)
    return _as_text(series)
