"""Writes one Parquet file from a stream of row blocks."""

import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dwkmeans.model.schema import own_name
from dwkmeans.scan.judge import Verdicts
from dwkmeans.storage.locations import Location
from dwkmeans.storage.ownership import MARK

OWN_COLUMNS = ("source_file", "source_row", *Verdicts._fields)


def write_parquet(file: Location, tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    # A dictionary costs most of the time of writing numbers that do not repeat.
    deltas = {column.name: "DELTA_BINARY_PACKED" for column in first.schema if pa.types.is_int64(column.type)}
    repeating = [
        column.name for column in first.schema if not (pa.types.is_floating(column.type) or column.name in deltas)
    ]
    with (
        pa.OSFile(file.path, "wb") if file.is_local else file.fs.open(file.path, "wb") as sink,
        pq.ParquetWriter(sink, first.schema, use_dictionary=repeating, column_encoding=deltas) as writer,
    ):
        for table in itertools.chain([first], tables):
            writer.write_table(table)
        writer.add_key_value_metadata({MARK: "result"})


def label_table(origins: list[tuple[str, slice]], found: Verdicts, kept: pa.Table | None) -> pa.Table:
    """Labels beside what it takes to join them back."""
    lengths = [rows.stop - rows.start for _, rows in origins]
    files = pa.DictionaryArray.from_arrays(
        np.repeat(np.arange(len(origins), dtype=np.int32), lengths), [name for name, _ in origins]
    )
    rows = np.concatenate([np.arange(rows.start, rows.stop) for _, rows in origins])
    verdicts = [pa.array(column, from_pandas=True) for column in found]
    names = kept.column_names if kept else []
    own = [own_name(name, names) for name in OWN_COLUMNS]
    columns = [files, rows, *(kept.columns if kept else ()), *verdicts]
    return pa.table(columns, names=[*own[:2], *names, *own[2:]])
