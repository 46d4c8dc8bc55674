"""What kind of values a column holds, told from its NumPy or Arrow type."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dwkmeans.model.schema import Kind, Reason
from dwkmeans.sources.dates import is_date
from dwkmeans.sources.numbers import NumberFormat, as_text, is_bytes, is_text
from dwkmeans.sources.text_kinds import judge_text

_NUMPY_KINDS = dict.fromkeys("biuf", Kind.NUMBER) | {"M": Kind.DATE, "m": Kind.DURATION, "c": Kind.COMPLEX}


class SourceColumn(NamedTuple):
    name: str
    stored: str  # the name of its type in the source, for people to read
    kind: Kind
    dtype: np.dtype | None = None  # that holds its numbers, if it can be read as numbers
    reason: Reason | None = Reason.KIND  # why it is not read, or None if it is
    stored_as_text: bool = False  # whether its cells must be parsed
    stored_as_float: bool = False  # whether its numbers are floats already, so that reading rounds none
    units: tuple[str, ...] = ()
    decimal: str | None = None  # the mark of its numbers with a unit
    date_format: str | None = None  # of its text
    vector: tuple[str, int] | None = None  # the column of lists that it is an element of, and its place in them

    def read_as(self, kind: Kind) -> SourceColumn:
        return self._replace(kind=kind, reason=None)

    @property
    def fits_float32(self) -> bool:
        if self.kind is Kind.NUMBER:
            return self.dtype is not None and np.can_cast(self.dtype, np.float32)
        return self.kind is Kind.CATEGORY


def kind_of(dtype: Any) -> Kind:
    """Of a NumPy or pandas type. Text has yet to be judged by its cells."""
    return _NUMPY_KINDS.get(dtype.kind, Kind.TEXT)


def is_number(dtype: Any) -> bool:
    return kind_of(dtype) is Kind.NUMBER


def is_list_of_numbers(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return is_list and (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type))


def numpy_column(name: str, dtype: np.dtype, *, in_matrix: bool = False) -> SourceColumn:
    """Booleans are a category, except in a matrix."""
    column = SourceColumn(name, *_column_of(dtype)[1:])
    return column.read_as(Kind.CATEGORY) if dtype.kind == "b" and not in_matrix else column


@functools.cache
def _column_of(dtype: np.dtype) -> SourceColumn:
    """Kept, since a wide array asks for thousands of columns of one type."""
    if not is_number(dtype):
        return SourceColumn("", str(dtype), kind_of(dtype), reason=None if dtype.kind == "M" else Reason.KIND)
    native = dtype.newbyteorder("=")
    return SourceColumn("", dtype.name, Kind.NUMBER, native, reason=None, stored_as_float=dtype.kind == "f")


def arrow_column(name: str, stored: pa.DataType, cells: Callable[[], pa.Array], style: NumberFormat) -> SourceColumn:
    """`cells` gives some of the column's values, and is called only for text and bytes."""
    if pa.types.is_integer(stored) or pa.types.is_floating(stored) or pa.types.is_boolean(stored):
        return numpy_column(name, np.dtype(stored.to_pandas_dtype()))
    if pa.types.is_decimal(stored):
        return SourceColumn(name, "decimal", Kind.NUMBER, np.dtype(float), reason=None)
    if is_date(stored):
        return SourceColumn(name, str(stored), Kind.DATE, reason=None)
    if pa.types.is_temporal(stored):
        return SourceColumn(name, str(stored), Kind.DURATION if pa.types.is_duration(stored) else Kind.DATE)
    if pa.types.is_dictionary(stored):
        return declared_category(arrow_column(name, stored.value_type, cells, style))
    if pa.types.is_null(stored):
        return SourceColumn(name, str(stored), Kind.UNKNOWN, reason=Reason.EMPTY)
    if is_text(stored) or is_bytes(stored):
        return _text_column(name, stored, cells, style)
    return SourceColumn(name, str(stored), Kind.OTHER)


def declared_category(values: SourceColumn) -> SourceColumn:
    """A column that its source calls a category is one, whatever its values look like."""
    return values.read_as(Kind.CATEGORY)._replace(stored="category")


def _text_column(name: str, stored: pa.DataType, cells: Callable[[], pa.Array], style: NumberFormat) -> SourceColumn:
    try:
        found = judge_text(as_text(cells()), style)
    except pa.ArrowInvalid:  # bytes that the source itself could not give as text
        return SourceColumn(name, str(stored), Kind.OTHER)
    return SourceColumn(
        name,
        "numbers as text" if found.kind is Kind.NUMBER else "text" if is_text(stored) else str(stored),
        found.kind,
        np.dtype(float) if found.has_numbers else None,
        found.reason,
        stored_as_text=True,
        units=found.units,
        decimal=found.decimal,
        date_format=found.date_format,
    )
