"""DataFrames of other libraries than pandas: polars, Arrow, DuckDB, and whatever gives an Arrow stream."""

import hashlib
import os
from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import narwhals
import numpy as np
import pyarrow as pa

from dwkmeans.scan.block import Block
from dwkmeans.sources.columns import SourceColumn, arrow_column, is_list_of_numbers
from dwkmeans.sources.decoding import Decoder
from dwkmeans.sources.names import unique_names
from dwkmeans.sources.numbers import NumberFormat, some_cells
from dwkmeans.sources.parquet.files import ParquetFiles
from dwkmeans.sources.parquet.part import open_part
from dwkmeans.sources.rows import Chunking, Converted, InMemory, Rows
from dwkmeans.sources.scratch import Scratch
from dwkmeans.sources.source import Source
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

    def columns(self, names: Sequence[str]) -> list[SourceColumn]:
        return [
            arrow_column(name, self._table[name].type, partial(some_cells, self._table[name]), self._style)
            for name in names
        ]

    def chunking(self, names: Sequence[str]) -> Chunking:
        return Chunking(len(self._table))

    def blocks(self, columns: Sequence[SourceColumn], dtype: np.dtype) -> Rows:
        table = self._table.select([column.name for column in columns])
        slices = InMemory(lambda rows: _Slice(table[rows], rows.start))
        return Converted(partial(_to_block, Decoder(columns, dtype, self._style)), [slices])

    def records(self, names: Sequence[str]) -> Rows:
        table = self._table.select(list(names))
        return Converted(attrgetter("table"), [InMemory(lambda rows: _Slice(table[rows], rows.start))])

    def some_lists(self) -> dict[str, Any]:
        return {field.name: self._table[field.name] for field in self._table.schema if is_list_of_numbers(field.type)}

    def take(self, columns: Sequence[SourceColumn], lazy: Any = None) -> Any:
        names = [column.name for column in columns]
        return self._table.select(names) if self._frame is None else self._frame.select(names).to_native()

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for batch in self._table.to_batches():
            digest.update(batch.serialize())
        return digest.hexdigest()


class _Slice:
    """A slice of a table. Pickled as it is, it would take the buffers of the whole table to a worker."""

    def __init__(self, table: pa.Table, start: int) -> None:
        self.table, self.start = table, start

    def __reduce__(self) -> tuple[Any, ...]:
        columns = [pa.concat_arrays(column.chunks) for column in self.table.columns]
        return _Slice, (pa.table(columns, schema=self.table.schema), self.start)


def _to_block(decoder: Decoder, rows: _Slice) -> Block:
    return decoder.block(rows.table.columns, lambda row: f"in row {rows.start + row}")


class Query(ParquetFiles):
    """A lazy frame or relation. It runs once, into a temporary file, since it may not fit in memory."""

    def __init__(self, frame: narwhals.LazyFrame, style: NumberFormat) -> None:
        scratch = Scratch()
        self._frame, self._copy = frame, scratch.path / "rows.parquet"
        frame.sink_parquet(str(self._copy))
        os.chmod(self._copy, 0o600)
        super().__init__([open_part(Location.of(self._copy))], style, scratch)

    def take(self, columns: Sequence[SourceColumn], lazy: Any = None) -> Any:
        names = [column.name for column in columns]
        return self._frame.select(names).to_native()

    def fingerprint(self) -> str:
        with self._copy.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
