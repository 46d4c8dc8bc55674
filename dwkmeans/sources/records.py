"""Decodes the columns of an Arrow table that is to be copied."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwkmeans.model.schema import Kind
from dwkmeans.scan.block import Block
from dwkmeans.sources import categories, dates
from dwkmeans.sources.columns import SourceColumn
from dwkmeans.sources.missing_codes import is_code


def decoded_columns(columns: Sequence[SourceColumn], block: Block) -> list[pa.Array]:
    """Categories as text, dates as timestamps, and numbers as floats."""

    def decoded(at: int, kind: Kind) -> pa.Array:
        cells = block.values[:, at]
        if kind is Kind.CATEGORY:
            return categories.decode(cells, list(block.dictionaries[at]))
        return dates.to_timestamps(cells) if kind is Kind.DATE else pa.array(cells)

    return [decoded(at, column.kind) for at, column in enumerate(columns)]


def with_decoded(columns: Sequence[SourceColumn], records: pa.Table, block: Block) -> pa.Table:
    """Replaces these columns with what the `block` has of them."""
    for column, cells in zip(columns, decoded_columns(columns, block), strict=True):
        # Whole numbers are exact already, and a float may not be.
        if not (column.kind is Kind.NUMBER and pa.types.is_integer(records[column.name].type)):
            records = _replaced(records, column.name, cells)
    return records


def with_codes_as_nulls(names: Sequence[str], codes: np.ndarray, records: pa.Table) -> pa.Table:
    """`codes` has the shape (codes, columns)."""
    for name, own_codes in zip(names, codes.T, strict=True):
        is_missing = is_code(own_codes, records[name].cast("double", safe=False))
        records = _replaced(records, name, pc.if_else(is_missing, None, records[name]))
    return records


def _replaced(records: pa.Table, name: str, cells: object) -> pa.Table:
    return records.set_column(records.column_names.index(name), name, cells)
