"""pandas and Dask DataFrames."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import dask.base
import numpy as np
import pandas as pd
import pyarrow as pa

from dwkmeans.execution.blocks import Blocks, slices
from dwkmeans.execution.memory import BlockSize
from dwkmeans.sources.numbers import JUDGED_CELLS, NumberFormat, arrow_column, as_text, to_matrix
from dwkmeans.sources.source import Column, Label, Source, stored_column, unique_names


class Frame(Source):
    lazy = False

    def __init__(self, frame: Any, style: NumberFormat) -> None:
        self._frame, self._style = frame, style
        self.names = unique_names(frame.columns)
        self.named = any(not isinstance(label, int | np.integer) for label in frame.columns)
        self._positions = {name: at for at, name in enumerate(self.names)}

    def columns(self, names: Sequence[str]) -> list[Column]:
        dtypes = list(self._frame.dtypes)
        return [self._column(name, dtypes[self._positions[name]]) for name in names]

    def plan(self, names: Sequence[str], size: BlockSize) -> np.ndarray:
        return size.split(len(self._frame)) if len(self._frame) else np.zeros(1, int)

    def values(self, names: Sequence[str], dtype: np.dtype, edges: np.ndarray) -> Blocks:
        positions = [self._positions[name] for name in names]
        return self._parts(edges).map(partial(_take, positions)).map(partial(_values, list(names), dtype, self._style))

    def take(self, names: Sequence[str], blocks: Any = None) -> Any:
        return self._frame.iloc[:, [self._positions[name] for name in names]]

    def fingerprint(self) -> str:
        return dask.base.tokenize(self._frame)

    def _parts(self, edges: np.ndarray) -> Blocks:
        return Blocks.hold([self._frame.iloc[rows] for rows in slices(edges)], edges)

    def _column(self, name: str, dtype: Any) -> Column:
        if isinstance(dtype, pd.CategoricalDtype):
            return Column(name, "category", None, "categories")
        if isinstance(dtype, pd.PeriodDtype):
            return Column(name, str(dtype), None, "dates")
        if _is_number(dtype) or dtype.kind in "Mmc":
            plain = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
            return stored_column(name, plain if isinstance(plain, np.dtype) else np.dtype("M8[s]"))
        return arrow_column(name, pa.large_string(), partial(self._cells, self._positions[name]), self._style)

    def _cells(self, position: int) -> pa.Array:
        return _some_cells(JUDGED_CELLS, self._frame.iloc[:, position])


class DaskFrame(Frame):
    lazy, is_cheap_to_judge = True, False

    def plan(self, names: Sequence[str], size: BlockSize) -> np.ndarray:
        return np.cumsum([0, *(length for length, _ in self._census)])

    def take(self, names: Sequence[str], blocks: Any = None) -> Any:
        return self._frame[[self._frame.columns[self._positions[name]] for name in names]]

    def float_type(self, names: Sequence[str]) -> np.dtype:
        # Judging a text column would compute the frame.
        return super().float_type(names) if all(map(_is_number, self.take(names).dtypes)) else np.dtype(float)

    def label(self, names: Sequence[str], dtype: np.dtype, label: Label, blocks: Callable[[], Blocks]) -> Any:
        convert = partial(_values, list(names), dtype, self._style)
        return self.take(names).map_partitions(partial(_label_series, label, convert), meta=("cluster", "int32"))

    def _parts(self, edges: np.ndarray) -> Blocks:
        return replace(self._partitions, edges=edges)

    def _cells(self, position: int) -> pa.Array:
        return pa.concat_arrays([cells[position] for _, cells in self._census])

    @cached_property
    def _partitions(self) -> Blocks:
        """Fixed once: Dask may join partitions anew for each choice of columns, and the lengths would not hold."""
        return Blocks.of_collection(self._frame, np.zeros(1, int))

    @cached_property
    def _census(self) -> list[tuple[int, dict[int, pa.Array]]]:
        """One pass for each partition's length and a few cells of each column that may be text."""
        count = max(JUDGED_CELLS // len(self._partitions.nodes), 5)
        return self._partitions.map(partial(_count, count)).collect("Counting rows")


def _is_number(dtype: Any) -> bool:
    return dtype.kind in "biuf"


def _as_text(series: pd.Series) -> pa.Array:
    try:
        text = pa.array(series.astype("string[pyarrow]"), pa.large_string())
    except (UnicodeError, pa.ArrowInvalid):  # bytes that are not UTF-8
        text = as_text(pa.array(series))
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def _some_cells(count: int, series: pd.Series) -> pa.Array:
    present = series.dropna()
    return _as_text(present.iloc[:: max(len(present) // count, 1)])


def _count(cells: int, frame: pd.DataFrame) -> tuple[int, dict[int, pa.Array]]:
    text = [at for at, dtype in enumerate(frame.dtypes) if not _is_number(dtype)]
    return len(frame), defaultdict(_no_cells, {at: _some_cells(cells, frame.iloc[:, at]) for at in text})


def _no_cells() -> pa.Array:
    return pa.array([], pa.large_string())


def _take(positions: list[int], frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[:, positions]


def _values(names: list[str], dtype: np.dtype, style: NumberFormat, frame: pd.DataFrame) -> np.ndarray:
    if all(isinstance(kind, np.dtype) and _is_number(kind) for kind in frame.dtypes):
        return np.ascontiguousarray(frame.to_numpy(dtype))
    columns = [
        pa.array(series.to_numpy(dtype, na_value=np.nan)) if _is_number(series.dtype) else _as_text(series)
        for _, series in frame.items()
    ]
    return to_matrix(columns, names, dtype, style, lambda row: f"at index {frame.index[row]}")


def _label_series(label: Label, convert: Callable[[pd.DataFrame], np.ndarray], frame: pd.DataFrame) -> pd.Series:
    return pd.Series(label(convert(frame)), index=frame.index, name="cluster")
