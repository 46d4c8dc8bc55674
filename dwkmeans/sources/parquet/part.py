"""One Parquet file of a table."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dwkmeans.errors import InputError
from dwkmeans.sources.watch import changed
from dwkmeans.storage.locations import Location, unreadable

BATCH_ROWS = 16_384


@dataclass(frozen=True)
class Part:
    file: Location
    title: str  # the file as the user knows it
    stamp: str  # tells this state of the file from another
    group_edges: np.ndarray
    stored: dict[str, str]  # a column's name in the table → its name in this file
    constants: dict[str, Any]  # from Hive folders such as month=7
    first_line: int | None = None  # of the data, if it was parsed from a text file

    @property
    def n_rows(self) -> int:
        return int(self.group_edges[-1])

    def where(self, start: int, offset: int) -> str:
        row = start + offset
        line = f", near line {self.first_line + row}" if self.first_line else ""
        return f"in {self.title}, row {row} (counting from 0){line}"

    def read(self, names: Sequence[str], rows: slice, coded: Sequence[str] = ()) -> list[pa.ChunkedArray]:
        """Text among the `coded` columns comes as it is stored, with a dictionary, which spares decoding it."""
        stored = [self.stored[name] for name in names if name in self.stored]
        first = int(self.group_edges.searchsorted(rows.start, "right")) - 1
        end = int(self.group_edges.searchsorted(rows.stop))
        skip, length = rows.start - int(self.group_edges[first]), rows.stop - rows.start
        with _opened(self.file) as file:
            if self.file.fingerprint() != self.stamp:  # the footer that is kept would point into other bytes
                raise changed(self.file)
            footer = _footer(self.file, self.stamp)
            own_coded = [self.stored[name] for name in coded if name in self.stored]
            reader = functools.partial(pq.ParquetFile, file, metadata=footer, read_dictionary=own_coded or None)
            if self.group_edges[end] - self.group_edges[first] == length:
                parquet = reader(pre_buffer=not self.file.is_local)
                table = parquet.read_row_groups(range(first, end), stored, use_threads=False).slice(0, length)
            else:  # part of a row group that is too large to hold
                parquet = reader(buffer_size=1 << 18, pre_buffer=False)
                batches = parquet.iter_batches(BATCH_ROWS, range(first, end), stored, use_threads=False)
                table = pa.Table.from_batches(_window(batches, skip, length))
        return [
            table[self.stored[name]]
            if name in self.stored
            else pa.chunked_array([pa.repeat(self.constants[name], length)])
            for name in names
        ]


def open_part(file: Location, source: Location | None = None) -> tuple[Part, pa.Schema]:
    """`source` is the text file that it was parsed from."""
    source = source or file
    with _opened(file):
        footer = _footer(file, stamp := file.fingerprint())
    edges = np.cumsum([0, *(footer.row_group(group).num_rows for group in range(footer.num_row_groups))])
    schema = footer.schema.to_arrow_schema()
    return Part(file, str(source), stamp, edges, {name: name for name in schema.names}, {}), schema


@functools.lru_cache(8)
def _footer(file: Location, stamp: str) -> pq.FileMetaData:
    """Kept, or a file of many row groups would have its long footer parsed again for each of them."""
    with _opened(file) as opened:
        return pq.read_metadata(opened)


@contextmanager
def _opened(file: Location) -> Iterator[Any]:
    try:
        with pa.OSFile(file.path) if file.is_local else file.fs.open(file.path, cache_type="none") as opened:
            yield opened
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise unreadable(file, error) from error


def _window(batches: Iterator[pa.RecordBatch], skip: int, length: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        if skip < len(batch):
            yield (part := batch.slice(skip, length))
            length -= len(part)
        skip = max(skip - len(batch), 0)
        if not length:
            return
