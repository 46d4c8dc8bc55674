"""One Parquet file of a table."""

import functools
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dwkmeans.errors import InputError
from dwkmeans.sources.spool import covering
from dwkmeans.sources.watch import changed
from dwkmeans.storage.locations import Location, unreadable

BATCH_ROWS = 16_384
CELL_BYTES = 4  # the least that a cell takes in a block


@dataclass(frozen=True)
class Part:
    file: Location
    title: str  # the file as the user knows it
    stamp: str  # tells this state of the file from another
    group_edges: np.ndarray
    stored: dict[str, str]  # a column's name in the table → its name in this file
    constants: dict[str, Any]  # from Hive folders such as month=7
    first_line: int | None = None  # of the data, if it was parsed from a text file
    group_bytes: Sequence[int] = ()  # roughly, once decoded

    @property
    def n_rows(self) -> int:
        return int(self.group_edges[-1])

    @property
    def chunk_edges(self) -> np.ndarray:
        """Where a read can start cheaply."""
        return self.group_edges

    def where(self, start: int, offset: int) -> str:
        row = start + offset
        line = f", near line {self.first_line + row}" if self.first_line else ""
        return f"in {self.title}, row {row} (counting from 0){line}"

    def read(self, names: Sequence[str], rows: slice, coded: Sequence[str] = ()) -> list[pa.ChunkedArray]:
        """Text among the `coded` columns comes as it is stored, with a dictionary, which spares decoding it."""
        stored, own_coded = ([self.stored[name] for name in each if name in self.stored] for each in (names, coded))
        table = self._read(stored, rows, own_coded)
        return [
            table[self.stored[name]]
            if name in self.stored
            else pa.chunked_array([pa.repeat(self.constants[name], rows.stop - rows.start)])
            for name in names
        ]

    def batches(
        self, stored: list[str], size: int, groups: range | None = None, coded: Sequence[str] = ()
    ) -> Generator[pa.RecordBatch]:
        """For row groups that are too large to hold."""
        with self._parquet(coded, buffer_size=1 << 18, pre_buffer=False) as parquet:
            yield from parquet.iter_batches(size, groups, stored, use_threads=False)

    def _read(self, stored: list[str], rows: slice, coded: list[str]) -> pa.Table:
        first, end = covering(self.group_edges, rows)
        skip, length = rows.start - int(self.group_edges[first]), rows.stop - rows.start
        if self.group_edges[end] - self.group_edges[first] == length:
            with self._parquet(coded, pre_buffer=not self.file.is_local) as parquet:
                return parquet.read_row_groups(range(first, end), stored, use_threads=False).slice(0, length)
        with closing(self.batches(stored, BATCH_ROWS, range(first, end), coded)) as batches:
            return pa.Table.from_batches(_window(batches, skip, length))

    def _check_unchanged(self) -> None:
        """The footer that is kept would point into other bytes."""
        if self.file.fingerprint() != self.stamp:
            raise changed(self.file)

    @contextmanager
    def _parquet(self, coded: Sequence[str], **options: Any) -> Iterator[pq.ParquetFile]:
        with _opened(self.file) as file:
            self._check_unchanged()
            yield pq.ParquetFile(
                file, metadata=_footer(self.file, self.stamp), read_dictionary=coded or None, **options
            )


def open_part(file: Location, source: Location | None = None) -> tuple[Part, pa.Schema]:
    """`source` is the text file that it was parsed from."""
    source = source or file
    with _opened(file):
        footer = _footer(file, stamp := file.fingerprint())
    groups = [footer.row_group(at) for at in range(footer.num_row_groups)]
    edges = np.cumsum([0, *(group.num_rows for group in groups)])
    # The footer's size is of encoded cells, which may take a bit each.
    sizes = [max(group.total_byte_size, group.num_rows * group.num_columns * CELL_BYTES) for group in groups]
    schema = footer.schema.to_arrow_schema()
    return Part(file, str(source), stamp, edges, {name: name for name in schema.names}, {}, group_bytes=sizes), schema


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
