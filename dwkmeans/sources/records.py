"""Decodes the numeric columns of an Arrow table that is to be copied."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwkmeans.sources.missing_codes import is_code


def with_parsed_numbers(names: Sequence[str], records: pa.Table, values: np.ndarray) -> pa.Table:
    """Replaces columns of numbers that are stored as text with their `values`."""
    for name, numbers in zip(names, values.T, strict=True):
        if not pa.types.is_integer(records[name].type):  # whole numbers are exact already, and a float may not be
            records = _replaced(records, name, [numbers])
    return records


def with_codes_as_nulls(names: Sequence[str], codes: np.ndarray, records: pa.Table) -> pa.Table:
    """`codes` has the shape (codes, columns)."""
    for name, own_codes in zip(names, codes.T, strict=True):
        is_missing = is_code(own_codes, records[name].cast("double", safe=False))
        records = _replaced(records, name, pc.if_else(is_missing, None, records[name]))
    return records


def _replaced(records: pa.Table, name: str, cells: object) -> pa.Table:
    return records.set_column(records.column_names.index(name), name, cells)
