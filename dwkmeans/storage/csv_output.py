"""Writes CSV files that are safe to open in a spreadsheet."""

import itertools
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dwkmeans.errors import InputError
from dwkmeans.storage.locations import Location

#: Text that a spreadsheet would run as a formula.
FORMULA = r"^( *[=+\-@\t\r])"


def write_csv(file: Location, tables: Iterator[pa.Table]) -> None:
    first = _inert(next(tables))
    with file.fs.open(file.path, "wb") as sink, pyarrow.csv.CSVWriter(sink, first.schema) as writer:
        for table in itertools.chain([first], map(_inert, tables)):
            writer.write_table(table)


def _inert(table: pa.Table) -> pa.Table:
    """With an apostrophe before any formula."""
    columns = [_inert_cells(name, cells) for name, cells in zip(table.column_names, table.columns, strict=True)]
    return pa.table(columns, names=_inert_cells("", pa.array(table.column_names)).to_pylist())


def _inert_cells(name: str, cells: pa.Array) -> pa.Array:
    if pa.types.is_primitive(cells.type) or pa.types.is_decimal(cells.type):
        return cells
    try:
        return pc.replace_substring_regex(cells.cast(pa.string()), FORMULA, r"'\1")
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        raise InputError(f"Column {name!r} holds {cells.type}, which CSV cannot. Write Parquet instead.") from None
