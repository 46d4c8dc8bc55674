"""Parquet files as one table, matched by column name."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from dwkmeans.errors import InputError
from dwkmeans.model.schema import Kind, Reason
from dwkmeans.scan.block import Block
from dwkmeans.sources.columns import SourceColumn, arrow_column, declared_category, is_list_of_numbers
from dwkmeans.sources.decoding import Decoder, joined
from dwkmeans.sources.listing import Partition
from dwkmeans.sources.names import name_finder
from dwkmeans.sources.numbers import NumberFormat, exact_integer_type
from dwkmeans.sources.parquet.long_groups import LongPart, with_long_parts
from dwkmeans.sources.parquet.part import Part, open_part
from dwkmeans.sources.parquet.samples import Samples, groups_with
from dwkmeans.sources.rows import SAMPLED_LISTS, Chunking, InStorage, Rows
from dwkmeans.sources.scratch import Scratch
from dwkmeans.sources.source import Lazy, Source
from dwkmeans.sources.spool import covering
from dwkmeans.storage.locations import Location, digest

INDEX_PREFIXES = ("__index_level_", "__null_dask_index__")


@dataclass(frozen=True)
class Reader:
    """What a worker needs to read any rows."""

    parts: list[Part]
    style: NumberFormat
    anchor: Any  # keeps temporary files alive for as long as a lazy result needs them

    @cached_property
    def file_edges(self) -> np.ndarray:
        return np.cumsum([0, *(part.n_rows for part in self.parts)])

    def pieces(self, rows: slice) -> Iterator[tuple[Part, slice]]:
        edges = self.file_edges
        for index in range(*covering(edges, rows)):
            start, stop = edges[index : index + 2].tolist()
            if stop > start:
                yield self.parts[index], slice(max(rows.start, start) - start, min(rows.stop, stop) - start)

    def block(self, decoder: Decoder, rows: slice) -> Block:
        names = [column.name for column in decoder.columns]
        coded = [column.name for column in decoder.columns if column.kind is Kind.CATEGORY]
        pieces = self.pieces(rows)
        return joined(
            [decoder.block(part.read(names, own, coded), partial(part.where, own.start)) for part, own in pieces]
        )

    def records(self, schema: pa.Schema, rows: slice) -> pa.Table:
        pieces = (pa.table(part.read(schema.names, own), names=schema.names) for part, own in self.pieces(rows))
        return pa.concat_tables([piece.cast(schema) for piece in pieces])


class ParquetFiles(Source):
    def __init__(self, files: Sequence[tuple[Part, pa.Schema]], style: NumberFormat, anchor: Any = None) -> None:
        self._types = _column_types(files)
        self.names = list(self._types)
        self._reader = Reader(_matched([part for part, _ in files], self._types), style, anchor)
        saved = (files[0][1].pandas_metadata or {}).get("index_columns", [])
        self._indexes = {name for name in self.names if name in saved or name.startswith(INDEX_PREFIXES)}
        self._coded = _coded_columns(files[0][1])
        self._described: dict[str, SourceColumn] = {}

    def columns(self, names: Sequence[str]) -> list[SourceColumn]:
        new = [name for name in names if name not in self._described]
        samples = Samples(self._reader.parts, {name: self._types[name] for name in new})
        self._described |= {name: self._column(name, samples) for name in new}
        return [self._described[name] for name in names]

    def chunking(self, names: Sequence[str]) -> Chunking:
        file_edges = self._reader.file_edges
        edges = [part.chunk_edges + start for part, start in zip(self._reader.parts, file_edges, strict=False)]
        return Chunking(int(file_edges[-1]), [np.concatenate(edges)])

    def blocks(self, columns: Sequence[SourceColumn], dtype: np.dtype) -> Rows:
        reader = self._reader_of([column.name for column in columns])
        return InStorage(partial(reader.block, Decoder(columns, dtype, reader.style)))

    def records(self, names: Sequence[str]) -> Rows:
        reader = self._reader_of(names)
        schema = pa.schema([(name, self._record_type(name)) for name in names])
        return InStorage(partial(reader.records, schema))

    def some_lists(self) -> dict[str, Any]:
        found = {}
        for name in (name for name, kind in self._types.items() if is_list_of_numbers(kind)):
            heads = (
                part.read([name], slice(rows.start, min(rows.stop, rows.start + SAMPLED_LISTS)))[0]
                for part, rows in groups_with(self._reader.parts, name)
            )
            found[name] = next((head for head in heads if head.null_count < len(head)), pa.array([], self._types[name]))
        return found

    def take(self, columns: Sequence[SourceColumn], lazy: Lazy) -> Any:
        return lazy.frame()

    def origins(self, rows: slice) -> list[tuple[str, slice]]:
        return [(part.title, own) for part, own in self._reader.pieces(rows)]

    def fingerprint(self) -> str:
        return digest([part.stamp for part in self._reader.parts])

    def places(self) -> list[Location]:
        return [self._reader.parts[0].file, self._reader.parts[-1].file]

    def facts(self) -> dict[str, str]:
        groups = sum(len(part.group_edges) - 1 for part in self._reader.parts)
        return {"format": "Parquet", "files": f"{len(self._reader.parts):,}, with {groups:,} row groups"}

    def _column(self, name: str, samples: Samples) -> SourceColumn:
        column = arrow_column(name, self._types[name], partial(samples.cells, name), self._reader.style)
        if name in self._indexes:
            return column._replace(reason=Reason.ROW_INDEX)
        if self._coded.get(name) is Kind.CATEGORY:
            return declared_category(column)
        if name in self._coded:  # periods, counted in steps that only pandas knows
            return SourceColumn(name, column.stored, Kind.DATE)
        return column

    def _record_type(self, name: str) -> pa.DataType:
        kind = self._types[name]
        return kind.value_type if pa.types.is_dictionary(kind) else kind  # each file has categories of its own

    def _reader_of(self, names: Sequence[str]) -> Reader:
        self._check_everywhere(names)
        reader = self._reader
        parts = [
            part.with_copy(names, reader.anchor.path) if isinstance(part, LongPart) else part for part in reader.parts
        ]
        self._reader = replace(reader, parts=parts)
        return self._reader

    def _check_everywhere(self, names: Sequence[str]) -> None:
        wanted = set(names)
        for part in self._reader.parts:
            if part.n_rows and (lacking := wanted - part.stored.keys() - part.constants.keys()):
                raise InputError(
                    f"{part.title} has no column {min(lacking)!r}, which other files have. Leave it out with --exclude."
                )


def open_parquet(
    files: list[Location], style: NumberFormat, partitions: Sequence[Partition], declared: Sequence[str]
) -> ParquetFiles:
    """A column that a table's log has `declared` is empty in the files from before it was added."""
    with ThreadPoolExecutor(1 if files[0].has_folders else 16) as pool:
        opened = list(pool.map(open_part, files))
    parts = []
    for (part, _), partition in zip(opened, partitions, strict=True):
        absent = dict.fromkeys(name for name in declared if name not in part.stored)
        parts.append(replace(part, constants=absent | partition))
    parts = with_long_parts(parts)
    scratch = Scratch() if any(isinstance(part, LongPart) for part in parts) else None
    return ParquetFiles([(part, schema) for part, (_, schema) in zip(parts, opened, strict=True)], style, scratch)


def _coded_columns(schema: pa.Schema) -> dict[str, Kind]:
    """Parquet stores pandas' integer categories and periods as plain integers."""
    found = {}
    for column in (schema.pandas_metadata or {}).get("columns", []):
        if column["pandas_type"] == "categorical":
            found[column["field_name"]] = Kind.CATEGORY
        elif str(column["numpy_type"]).startswith("period"):
            found[column["field_name"]] = Kind.DATE
    return found


def _column_types(files: Sequence[tuple[Part, pa.Schema]]) -> dict[str, pa.DataType]:
    """The columns of all files, each spelt as the first file that has it spells it, then the Hive columns."""
    types: dict[str, pa.DataType] = {}
    for at, (_, schema) in enumerate(files):
        if at and schema.equals(files[at - 1][1]):
            continue
        known, own = name_finder(list(types)), set(schema.names)
        for column in schema:
            name = known(column.name)
            name = column.name if name is None or name in own else name
            types[name] = _common_type(types.get(name, column.type), column.type)
    for name in dict.fromkeys(name for part, _ in files for name in part.constants):
        values = pa.array([part.constants.get(name) for part, _ in files], pa.string())
        types.setdefault(name, exact_integer_type([values]) or pa.string())
    return types


def _matched(parts: list[Part], types: dict[str, pa.DataType]) -> list[Part]:
    """The parts under the table's names. Like files share one mapping, which keeps the graph small."""
    matched, stored = [], {}
    for at, part in enumerate(parts):
        if not at or part.stored != parts[at - 1].stored:
            find = name_finder(list(part.stored))
            stored = {
                name: part.stored[own] for name in types if (own := find(name)) and (own == name or own not in types)
            }
        constants = {
            name: int(value) if value and pa.types.is_integer(types[name]) and value.lstrip("-").isdecimal() else value
            for name, value in part.constants.items()
        }
        matched.append(replace(part, stored=stored, constants=constants))
    return matched


def _common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    if first == second:
        return first
    try:
        schemas = [pa.schema([("cells", kind)]) for kind in (first, second)]
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.string()
