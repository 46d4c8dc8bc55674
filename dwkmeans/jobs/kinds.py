"""Reads a column as the kind that the user or a model asks for, where its cells allow that."""

import logging
from collections.abc import Iterable

from dwkmeans.errors import InputError
from dwkmeans.model.schema import Cells, Column, Kind, Reason, Role
from dwkmeans.report import reasons
from dwkmeans.sources.columns import SourceColumn
from dwkmeans.sources.decoding import other_unit
from dwkmeans.sources.units import same_unit

logger = logging.getLogger(__name__)


def in_schema(column: SourceColumn, decimal: str = ".") -> Column:
    units, role = column.units if column.kind is Kind.NUMBER else (), Role.LEFT_OUT if column.reason else Role.FEATURE
    return Column(
        column.name, column.kind, role, column.reason, units=units, cells=_cells(column, decimal), vector=column.vector
    )


def _cells(column: SourceColumn, decimal: str) -> Cells:
    if column.stored_as_text:
        return Cells.TEXT_WITH_COMMA if (column.decimal or decimal) == "," else Cells.TEXT
    return Cells.BOOLEANS if column.stored == "bool" else Cells.PLAIN


def warn_of_mixed_units(columns: Iterable[Column]) -> None:
    for column in columns:
        if column.reason is Reason.MIXED_UNITS:
            logger.warning("Column %r mixes %s and %s, and is left out. Convert it to one.", column.name, *column.units)


def as_category(column: SourceColumn) -> SourceColumn:
    if column.kind in (Kind.OTHER, Kind.COMPLEX) or column.reason is Reason.OTHER_SHAPE:
        raise unusable(column, "categories")
    return column.read_as(Kind.CATEGORY)


def as_number(column: SourceColumn) -> SourceColumn:
    if column.dtype is None and column.kind is not Kind.UNKNOWN:
        raise unusable(column, "numbers")
    return column.read_as(Kind.NUMBER)


def as_date(column: SourceColumn) -> SourceColumn:
    is_readable = column.date_format or (column.kind is Kind.DATE and column.reason in (None, Reason.ROW_INDEX))
    if not is_readable and column.kind is not Kind.UNKNOWN:
        raise unusable(column, "dates in a clear format, such as 2024-12-31")
    return column.read_as(Kind.DATE)


def as_measure(column: SourceColumn) -> SourceColumn:
    """What `numeric` makes of a column."""
    return as_date(column) if column.kind is Kind.DATE else as_number(column)


def as_in_model(column: SourceColumn, fitted: Column) -> SourceColumn:
    if fitted.is_category:
        return as_category(column)
    if fitted.kind is Kind.DATE:
        return as_date(column)
    for found in column.units if fitted.units else ():
        if not same_unit(fitted.units[0], found):
            raise other_unit(column.name, fitted.units[0], found)
    return as_number(column)._replace(units=fitted.units or column.units)


def is_readable(column: SourceColumn, fitted: Column) -> bool:
    try:
        as_in_model(column, fitted)
    except InputError:
        return False
    was_looked_at = column.kind is not Kind.UNKNOWN or column.reason is Reason.EMPTY
    return was_looked_at or fitted.is_category


def unusable(column: SourceColumn, wanted: str) -> InputError:
    is_words = column.kind is Kind.CATEGORY and column.stored == "text"
    holds = "text" if is_words else reasons.why_left_out(in_schema(column))
    return InputError(f"Column {column.name!r} holds {holds}, not {wanted}. Convert it, or leave it out.")
