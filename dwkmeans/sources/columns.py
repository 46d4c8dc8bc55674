"""What kind of values a column holds, told from its NumPy or Arrow type."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwkmeans.model.schema import Kind, Reason
from dwkmeans.sources.numbers import NumberFormat, as_text, is_bytes, is_text

_NUMPY_KINDS = dict.fromkeys("biuf", Kind.NUMBER) | {"M": Kind.DATE, "m": Kind.DURATION, "c": Kind.COMPLEX}
_TEXT_PATTERNS = {
    Kind.OTHER: "\ufffd",  # stands for bytes that are not UTF-8
    Kind.DATE: r"^\s*(\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}([ T]|\s*$)|\d{1,2}:\d\d)",
    Kind.NUMBER_WITH_UNIT: r"^[\s(+-]*[$€£]?\s*-?\d[\d., ]*\s*([$€£%)]| \pL{1,4})?\s*$",
}


class SourceColumn(NamedTuple):
    name: str
    stored: str  # the name of its type in the source, for people to read
    kind: Kind
    dtype: np.dtype | None = None  # that holds its numbers, if it can be a feature
    reason: Reason | None = Reason.KIND  # why it cannot be a feature, or None if it can
    stored_as_text: bool = False  # whether its numbers must be parsed
    stored_as_float: bool = False  # whether its numbers are floats already, so that reading rounds none

    def left_out(self, reason: Reason, kind: Kind | None = None) -> "SourceColumn":
        return SourceColumn(self.name, self.stored, kind or self.kind, reason=reason)


def kind_of(dtype: Any) -> Kind:
    """Of a NumPy or pandas type. Text may yet turn out to hold numbers."""
    return _NUMPY_KINDS.get(dtype.kind, Kind.TEXT)


def is_number(dtype: Any) -> bool:
    return kind_of(dtype) is Kind.NUMBER


def numpy_column(name: str, dtype: np.dtype) -> SourceColumn:
    return SourceColumn(name, *_column_of(dtype)[1:])


@functools.cache
def _column_of(dtype: np.dtype) -> SourceColumn:
    """Kept, since a wide array asks for thousands of columns of one type."""
    if not is_number(dtype):
        return SourceColumn("", str(dtype), kind_of(dtype))
    native = dtype.newbyteorder("=")
    return SourceColumn("", dtype.name, Kind.NUMBER, native, reason=None, stored_as_float=dtype.kind == "f")


def arrow_column(name: str, stored: pa.DataType, cells: Callable[[], pa.Array], style: NumberFormat) -> SourceColumn:
    """`cells` gives some of the column's values, and is called only for text and bytes."""
    if pa.types.is_integer(stored) or pa.types.is_floating(stored) or pa.types.is_boolean(stored):
        return numpy_column(name, np.dtype(stored.to_pandas_dtype()))
    if pa.types.is_decimal(stored):
        return SourceColumn(name, "decimal", Kind.NUMBER, np.dtype(float), reason=None)
    if pa.types.is_temporal(stored):
        return SourceColumn(name, str(stored), Kind.DURATION if pa.types.is_duration(stored) else Kind.DATE)
    if pa.types.is_dictionary(stored):
        return SourceColumn(name, "category", Kind.CATEGORY)
    if pa.types.is_null(stored):
        return SourceColumn(name, str(stored), Kind.UNKNOWN, reason=Reason.EMPTY)
    if is_text(stored) or is_bytes(stored):
        return _text_column(name, stored, cells, style)
    return SourceColumn(name, str(stored), Kind.OTHER)


def _text_column(name: str, stored: pa.DataType, cells: Callable[[], pa.Array], style: NumberFormat) -> SourceColumn:
    try:
        text = as_text(cells())
    except pa.ArrowInvalid:  # bytes that the source itself could not give as text
        return SourceColumn(name, str(stored), Kind.OTHER)
    _, holds_number, holds_word = style.parse(text)
    if holds_number.sum() > holds_word.sum():
        return SourceColumn(name, "numbers as text", Kind.NUMBER, np.dtype(float), reason=None, stored_as_text=True)
    type_name = "text" if is_text(stored) else str(stored)
    if not holds_word.any():
        return SourceColumn(name, type_name, Kind.UNKNOWN, reason=Reason.EMPTY)
    return SourceColumn(name, type_name, _kind_of_words(pc.filter(text, holds_word)))


def _kind_of_words(words: pa.Array) -> Kind:
    for kind, pattern in _TEXT_PATTERNS.items():
        if np.mean(pc.match_substring_regex(words, pattern)) > 0.5:
            return kind
    return Kind.TEXT
