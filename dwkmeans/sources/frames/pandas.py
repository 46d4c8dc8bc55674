"""pandas and Dask DataFrames."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import dask.base
import numpy as np
import pandas as pd
import pyarrow as pa

from dwkmeans.model.schema import Kind
from dwkmeans.sources.columns import SourceColumn, arrow_column, is_number, kind_of, numpy_column
from dwkmeans.sources.names import unique_names
from dwkmeans.sources.numbers import SAMPLED_CELLS, NumberFormat, as_text, to_matrix
from dwkmeans.sources.rows import Chunking, Converted, InDask, InMemory, Rows, UserChunks
from dwkmeans.sources.source import PartitionPass, Source

FEWEST_CELLS = 5  # that are sampled from a column of one partition


class Frame(Source):
    lazy = False

    def __init__(self, frame: Any, style: NumberFormat) -> None:
        self._frame, self._style = frame, style
        self.names = unique_names(frame.columns)
        self.named = any(not isinstance(label, int | np.integer) for label in frame.columns)
        self._positions = {name: at for at, name in enumerate(self.names)}

    def columns(self, names: Sequence[str]) -> list[SourceColumn]:
        dtypes = list(self._frame.dtypes)
        return [self._column(name, dtypes[self._positions[name]]) for name in names]

    def chunking(self, names: Sequence[str]) -> Chunking:
        return Chunking(len(self._frame))

    def values(self, names: Sequence[str], dtype: np.dtype) -> Rows:
        positions = [self._positions[name] for name in names]
        chosen = Converted(partial(_take, positions), [self._rows()])
        return Converted(self._conversion(names, dtype), [chosen])

    def take(self, names: Sequence[str], lazy_values: Any = None) -> Any:
        return _take([self._positions[name] for name in names], self._frame)

    def fingerprint(self) -> str:
        return dask.base.tokenize(self._frame)

    def _rows(self) -> Rows:
        return InMemory(lambda rows: self._frame.iloc[rows])

    def _conversion(self, names: Sequence[str], dtype: np.dtype) -> Callable[[pd.DataFrame], np.ndarray]:
        return partial(_to_values, list(names), dtype, self._style)

    def _column(self, name: str, dtype: Any) -> SourceColumn:
        if isinstance(dtype, pd.CategoricalDtype):
            return SourceColumn(name, "category", Kind.CATEGORY)
        if isinstance(dtype, pd.PeriodDtype):
            return SourceColumn(name, str(dtype), Kind.DATE)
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
    lazy, is_cheap_to_describe = True, False

    def __init__(self, frame: Any, style: NumberFormat, partition_pass: PartitionPass) -> None:
        """`partition_pass` is called at most once, and only if the lengths or a text column must be known."""
        super().__init__(frame, style)
        self._partition_pass = partition_pass

    def chunking(self, names: Sequence[str]) -> Chunking:
        edges = np.cumsum([0, *(summary.n_rows for summary in self._summaries)])
        return Chunking(int(edges[-1]), fixed_edges=edges)

    def take(self, names: Sequence[str], lazy_values: Any = None) -> Any:
        return self._frame[[self._frame.columns[self._positions[name]] for name in names]]

    def float_type(self, names: Sequence[str]) -> np.dtype:
        # Describing a text column would compute the frame.
        return super().float_type(names) if all(map(is_number, self.take(names).dtypes)) else np.dtype(float)

    def user_chunks(self, names: Sequence[str], dtype: np.dtype) -> UserChunks:
        return UserChunks(self.take(names), self._conversion(names, dtype))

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
    except (UnicodeError, pa.ArrowInvalid):  # bytes that are not UTF-8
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


def _to_values(names: list[str], dtype: np.dtype, style: NumberFormat, frame: pd.DataFrame) -> np.ndarray:
    if all(isinstance(stored, np.dtype) and is_number(stored) for stored in frame.dtypes):
        return np.ascontiguousarray(frame.to_numpy(dtype))
    columns = [
        pa.array(series.to_numpy(dtype, na_value=np.nan)) if is_number(series.dtype) else _as_text(series)
        for _, series in frame.items()
    ]
    return to_matrix(columns, names, dtype, style, lambda row: f"at index {frame.index[row]}")
