"""DataFrames of other libraries than pandas: polars, Arrow, DuckDB, and whatever gives an Arrow stream."""

import hashlib
import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import narwhals
import numpy as np
import pyarrow as pa

from dwkmeans.execution.blocks import Blocks, slices
from dwkmeans.execution.memory import BlockSize
from dwkmeans.sources.numbers import NumberFormat, arrow_column, some_cells, to_matrix
from dwkmeans.sources.parquet.files import ParquetFiles
from dwkmeans.sources.parquet.part import open_part
from dwkmeans.sources.scratch import Scratch
from dwkmeans.sources.source import Column, Source, unique_names
from dwkmeans.storage.locations import Location


def open_frame(data: Any, style: NumberFormat) -> Source:
    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        return Query(frame, style)
    if isinstance(frame, narwhals.DataFrame):
        return ArrowTable(frame, frame.to_arrow(), style)
    return ArrowTable(None, pa.table(data), style)


class ArrowTable(Source):
    """A table in memory, seen through Arrow."""

    lazy = False

    def __init__(self, frame: Any, table: pa.Table, style: NumberFormat) -> None:
        self.names = unique_names(table.column_names)
        self._frame, self._table, self._style = frame, table.rename_columns(self.names), style

    def columns(self, names: Sequence[str]) -> list[Column]:
        return [
            arrow_column(name, self._table[name].type, partial(some_cells, self._table[name]), self._style)
            for name in names
        ]

    def plan(self, names: Sequence[str], size: BlockSize) -> np.ndarray:
        return size.split(len(self._table)) if len(self._table) else np.zeros(1, int)

    def values(self, names: Sequence[str], dtype: np.dtype, edges: np.ndarray) -> Blocks:
        table = self._table.select(list(names))
        parts = Blocks.hold([_Rows(table[rows]) for rows in slices(edges)], edges)
        return parts.map(partial(_values, dtype, self._style), edges[:-1].tolist())

    def take(self, names: Sequence[str], blocks: Any = None) -> Any:
        return self._table.select(list(names)) if self._frame is None else self._frame.select(names).to_native()

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for batch in self._table.to_batches():
            digest.update(batch.serialize())
        return digest.hexdigest()


class _Rows:
    """A slice of a table. Pickled as it is, it would take the buffers of the whole table to a worker."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __reduce__(self) -> tuple[Any, ...]:
        columns = [pa.concat_arrays(column.chunks) for column in self.table.columns]
        return _Rows, (pa.table(columns, schema=self.table.schema),)


def _values(dtype: np.dtype, style: NumberFormat, rows: _Rows, start: int) -> np.ndarray:
    return to_matrix(rows.table.columns, rows.table.column_names, dtype, style, lambda row: f"in row {start + row}")


class Query(ParquetFiles):
    """A lazy frame or relation. It runs once, into a temporary file, since it may not fit in memory."""

    def __init__(self, frame: narwhals.LazyFrame, style: NumberFormat) -> None:
        scratch = Scratch()
        self._frame, self._copy = frame, scratch.path / "rows.parquet"
        frame.sink_parquet(str(self._copy))
        os.chmod(self._copy, 0o600)
        super().__init__([open_part(Location.of(self._copy))], style, scratch)

    def take(self, names: Sequence[str], blocks: Any = None) -> Any:
        return self._frame.select(names).to_native()

    def fingerprint(self) -> str:
        with self._copy.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
