"""Parquet files as one table, matched by column name."""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dwkmeans.chunked.blocks import Blocks
from dwkmeans.chunked.memory import BlockSize
from dwkmeans.core.errors import InputError
from dwkmeans.io.locations import Location, digest, unreadable
from dwkmeans.io.numbers import JUDGED_CELLS, NumberFormat, arrow_column, to_matrix
from dwkmeans.io.source import Column, Source, name_finder

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
BATCH_ROWS = 16_384


@dataclass(frozen=True)
class Part:
    """One file."""

    file: Location
    title: str  # as the user knows it
    group_edges: np.ndarray
    stamp: str  # tells this state of the file from another
    spelling: dict[str, str]  # the table's name → this file's, where they differ
    constants: dict[str, str | None]  # from Hive folders such as month=7
    first_line: int | None = None  # of the data, if it came from a text file

    def where(self, start: int, offset: int) -> str:
        row = start + offset
        line = f", near line {self.first_line + row}" if self.first_line else ""
        return f"in {self.title}, row {row} (counting from 0){line}"

    def read(self, names: Sequence[str], rows: slice) -> list[Any]:
        stored = [self.spelling.get(name, name) for name in names if name not in self.constants]
        first, end = (
            int(self.group_edges.searchsorted(rows.start, "right")) - 1,
            int(self.group_edges.searchsorted(rows.stop)),
        )
        skip, length = rows.start - int(self.group_edges[first]), rows.stop - rows.start
        with self.opened() as parquet:
            if self.group_edges[end] - self.group_edges[first] == length:
                table = parquet.read_row_groups(range(first, end), stored, use_threads=False).slice(0, length)
            else:  # part of a row group that is too large to hold
                batches = parquet.iter_batches(BATCH_ROWS, range(first, end), stored, use_threads=False)
                table = pa.Table.from_batches(_window(batches, skip, length))
        return [
            pa.chunked_array([pa.repeat(pa.scalar(self.constants[name], pa.string()), length)])
            if name in self.constants
            else table[self.spelling.get(name, name)]
            for name in names
        ]

    @contextmanager
    def opened(self) -> Iterator[pq.ParquetFile]:
        with _opened(self.file) as file:
            if self.file.fingerprint() != self.stamp:
                raise InputError(f"{self.file} changed while the job ran. Run it again.")
            yield pq.ParquetFile(file, metadata=_footer(self.file, self.stamp), buffer_size=1 << 20, pre_buffer=False)


@dataclass(frozen=True)
class Reader:
    parts: list[Part]
    style: NumberFormat
    anchor: Any = None  # keeps temporary files alive for as long as a lazy result needs them

    @functools.cached_property
    def file_edges(self) -> np.ndarray:
        return np.cumsum([0, *(part.group_edges[-1] for part in self.parts)])

    def pieces(self, rows: slice) -> Iterator[tuple[Part, slice]]:
        for index in range(
            self.file_edges.searchsorted(rows.start, "right") - 1, self.file_edges.searchsorted(rows.stop)
        ):
            start, stop = self.file_edges[index : index + 2].tolist()
            if stop > start:
                yield self.parts[index], slice(max(rows.start, start) - start, min(rows.stop, stop) - start)

    def values(self, names: list[str], dtype: np.dtype, rows: slice) -> np.ndarray:
        pieces = [
            to_matrix(part.read(names, own), names, dtype, self.style, functools.partial(part.where, own.start))
            for part, own in self.pieces(rows)
        ]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def records(self, schema: pa.Schema, rows: slice) -> pa.Table:
        pieces = (pa.table(part.read(schema.names, own), names=schema.names) for part, own in self.pieces(rows))
        return pa.concat_tables([piece.cast(schema) for piece in pieces])


@dataclass
class ParquetFiles(Source):
    reader: Reader
    types: dict[str, pa.DataType]
    gaps: dict[str, str]  # a column that some file lacks → such a file
    indexes: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.names = list(self.types)

    def columns(self, names: Sequence[str]) -> list[Column]:
        return [
            Column(name, str(self.types[name]), None, "a saved row index")
            if name in self.indexes
            else arrow_column(name, self.types[name], functools.partial(self._cells, name), self.reader.style)
            for name in names
        ]

    def plan(self, names: Sequence[str], size: BlockSize) -> np.ndarray:
        starts = self.reader.file_edges
        stored = np.concatenate(
            [part.group_edges + start for part, start in zip(self.reader.parts, starts, strict=False)]
        )
        return size.plan(stored)

    def values(self, names: Sequence[str], dtype: np.dtype, edges: np.ndarray) -> Blocks:
        self._check_everywhere(names)
        return Blocks.read(functools.partial(self.reader.values, list(names), dtype), edges)

    def records(self, names: Sequence[str], edges: np.ndarray) -> Blocks:
        self._check_everywhere(names)
        return Blocks.read(
            functools.partial(self.reader.records, pa.schema([(name, self.record_type(name)) for name in names])), edges
        )

    def record_type(self, name: str) -> pa.DataType:
        kind = self.types[name]
        return kind.value_type if pa.types.is_dictionary(kind) else kind  # each file has categories of its own

    def take(self, names: Sequence[str], blocks: Callable[[np.dtype], Blocks]) -> Any:
        import dask.dataframe as dd

        dtype = self.float_type(names)
        return dd.from_dask_array(blocks(dtype).to_dask(dtype, len(names)), columns=list(names))

    def origins(self, rows: slice) -> list[tuple[str, slice]]:
        return [(part.title, own) for part, own in self.reader.pieces(rows)]

    def fingerprint(self) -> str:
        return digest([part.stamp for part in self.reader.parts])

    def places(self) -> list[Location]:
        return [self.reader.parts[0].file, self.reader.parts[-1].file]

    def facts(self) -> dict[str, str]:
        groups = sum(len(part.group_edges) - 1 for part in self.reader.parts)
        return {"format": "Parquet", "files": f"{len(self.reader.parts):,}, with {groups:,} row groups"}

    def _check_everywhere(self, names: Sequence[str]) -> None:
        for name in names:
            if name in self.gaps:
                raise InputError(
                    f"{self.gaps[name]} has no column {name!r}, which other files have. Leave it out with --exclude."
                )

    def _cells(self, name: str) -> pa.Array:
        """Cells from the start, middle and end of the table, and from further on if those are empty."""
        groups = [(part, group) for part in self.reader.parts for group in range(len(part.group_edges) - 1)]
        found, count = [pa.array([], pa.large_string())], 0
        for tried, at in enumerate(
            dict.fromkeys([0, len(groups) // 2, len(groups) - 1, *range(len(groups))]) if groups else ()
        ):
            if tried >= 3 and count:
                break
            part, group = groups[at]
            start, stop = part.group_edges[group : group + 2].tolist()
            if part.spelling.get(name, name):
                cells = (
                    part.read([name], slice(start, min(stop, start + 1_000_000)))[0].drop_null()
                    if stop > start
                    else found[0]
                )
                picked = cells.take(np.arange(0, len(cells), max(len(cells) // JUDGED_CELLS, 1)))
                found.append(pa.chunked_array(picked).combine_chunks().cast(pa.large_string()))
                count += len(picked)
        return pa.concat_arrays(found)


def open_parquet(
    files: list[Location],
    style: NumberFormat,
    originals: Sequence[tuple[Location, int | None]] = (),
    anchor: Any = None,
) -> ParquetFiles:
    """`originals` has the text file that each of `files` was made from, and its first line of data."""
    with ThreadPoolExecutor(1 if files[0].is_local else 16) as pool:
        outlines = list(pool.map(_outline, files))
    sources = originals or [(file, None) for file in files]
    hives = [_hive_values(source) for source, _ in sources]
    types: dict[str, pa.DataType] = {}
    for schema in {id(schema): schema for schema, _, _ in outlines}.values():
        known = name_finder(list(types))
        for column in schema:
            name = (
                column.name
                if column.name in types or known(column.name) in schema.names
                else known(column.name) or column.name
            )
            types[name] = _common_type(types.get(name, column.type), column.type)
    for name in dict.fromkeys(name for hive in hives for name in hive):
        whole = all((hive.get(name) or "0").removeprefix("-").isdecimal() for hive in hives)
        types.setdefault(name, pa.int64() if whole else pa.string())

    parts, gaps = [], {}
    for file, (source, first_line), (schema, edges, stamp), hive in zip(files, sources, outlines, hives, strict=True):
        find = name_finder(schema.names)
        constants = {name: value for name, value in hive.items() if name not in schema.names}
        spelling = {name: find(name) or "" for name in types if find(name) != name and name not in constants}
        gaps.update({name: str(source) for name, own in spelling.items() if not own and edges[-1]})
        parts.append(Part(file, str(source), edges, stamp, spelling, constants, first_line))
    indexes = {name for name in types if name.startswith(("__index_level_", "__null_dask_index__"))}
    saved = (outlines[0][0].pandas_metadata or {}).get("index_columns", [])
    indexes |= {name for name in saved if isinstance(name, str)}
    return ParquetFiles(Reader(parts, style, anchor), types, gaps, indexes)


def _common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    try:
        schemas = [pa.schema([("cells", kind)]) for kind in (first, second)]
        return first if first == second else pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.string()


def _hive_values(file: Location) -> dict[str, str | None]:
    folders = [part.partition("=") for part in file.parent.path.split("/")]
    return {unquote(name): None if value == HIVE_NULL else unquote(value) for name, sign, value in folders if sign}


def _outline(file: Location) -> tuple[pa.Schema, np.ndarray, str]:
    with _opened(file):
        footer = _footer(file, stamp := file.fingerprint())
    edges = np.cumsum([0, *(footer.row_group(group).num_rows for group in range(footer.num_row_groups))])
    return footer.schema.to_arrow_schema(), edges, stamp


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
    except (OSError, pa.ArrowInvalid) as error:
        raise unreadable(file, error) from error


def _window(batches: Iterator[pa.RecordBatch], skip: int, length: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        if skip < len(batch):
            yield (part := batch.slice(skip, length))
            length -= len(part)
        skip = max(skip - len(batch), 0)
        if not length:
            return
