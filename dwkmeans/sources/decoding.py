"""Turns Arrow columns into a block, each in the way that its kind asks for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dwkmeans.errors import InputError
from dwkmeans.model.schema import Kind
from dwkmeans.scan.block import Block
from dwkmeans.sources import categories, dates
from dwkmeans.sources.columns import SourceColumn
from dwkmeans.sources.numbers import Cells, NumberFormat, as_text, is_bytes, is_text, some_cells
from dwkmeans.sources.rows import side_by_side
from dwkmeans.sources.units import same_unit, units_in, without_unit

#: Says in words where a row is.
Where = Callable[[int], str]


@dataclass(frozen=True)
class Decoder:
    columns: Sequence[SourceColumn]
    dtype: np.dtype
    style: NumberFormat

    def block(self, stored: Sequence[Cells], where: Where = "in row {} of a block".format) -> Block:
        arrays, dictionaries = [], {}
        for at, (column, cells) in enumerate(zip(self.columns, stored, strict=True)):
            if column.kind is Kind.CATEGORY:
                values, dictionaries[at] = categories.encode(cells, self.style)
            else:
                cells = cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
                read = _seconds if column.kind is Kind.DATE else _numbers
                values = read(cells, column, self.style, where)
            arrays.append(values)
        return Block(side_by_side(arrays, self.dtype), None, dictionaries)


def joined(pieces: Sequence[Block]) -> Block:
    """The rows of all pieces, with one dictionary for each category."""
    if len(pieces) == 1:
        return pieces[0]
    values = np.concatenate([piece.values for piece in pieces])
    dictionaries: dict[int, list[str]] = {at: [] for at in pieces[0].dictionaries}
    start = 0
    for piece in pieces:
        for at, texts in dictionaries.items():
            values[start : start + len(piece.values), at] += len(texts)
            texts.extend(piece.dictionaries[at])
        start += len(piece.values)
    return Block(values, None, dictionaries)


def other_unit(name: str, expected: str, found: str, place: str = "") -> InputError:
    return InputError(
        f"Column {name!r} should be in {expected}, but has {found}{place and ' '}{place}. "
        "Convert it to one unit, or leave the column out of the fit with --exclude."
    )


def _numbers(cells: Cells, column: SourceColumn, style: NumberFormat, where: Where) -> np.ndarray:
    if is_text(cells.type) or is_bytes(cells.type):
        text = without_unit(as_text(cells), column.units[0]) if column.units else cells
        numbers, _, others = replace(style, decimal=column.decimal or style.decimal).parse(text)
        if column.units and style.na_values:  # a mark may be given with its unit, or end as the unit does
            is_marked = ~categories.is_level(categories.spelt(cells, style), style)
            numbers, others = np.where(is_marked, np.nan, numbers), others & ~is_marked
        if others.any():
            row = int(others.argmax())
            raise _no_number(cells[row].as_py(), column, where(row))
        return numbers
    if pa.types.is_temporal(cells.type) or pa.types.is_nested(cells.type):
        raise InputError(f"Column {column.name!r} should hold numbers, but has {cells.type} {where(0)}.")
    if not (pa.types.is_floating(cells.type) or (pa.types.is_integer(cells.type) and not cells.null_count)):
        cells = cells.cast(pa.float64(), safe=False)
    return cells.to_numpy(zero_copy_only=False)


def _no_number(cell: str | bytes, column: SourceColumn, place: str) -> InputError:
    for expected, found in zip(column.units, units_in(as_text(pa.array([cell]))), strict=False):
        if not same_unit(expected, found):
            return other_unit(column.name, expected, found, place)
    return InputError(
        f"Column {column.name!r} should hold numbers, but has {cell!r} {place}. Correct it, "
        "mark it as missing with --na-values, or leave the column out with --exclude "
        "(in Python, these are options of open_table)."
    )


def _seconds(cells: Cells, column: SourceColumn, style: NumberFormat, where: Where) -> np.ndarray:
    if dates.is_date(cells.type):
        return dates.to_seconds(cells)
    if not (is_text(cells.type) or is_bytes(cells.type)):  # empty, or counted in a calendar that NumPy lacks
        return np.full(len(cells), np.nan)
    seconds = dates.parse_dates(cells, column.date_format or _own_format(cells, column.name, style, where))
    if style.na_values:
        return np.where(categories.is_level(categories.spelt(cells, style), style), seconds, np.nan)
    return seconds


def _own_format(cells: Cells, name: str, style: NumberFormat, where: Where) -> str:
    """For a column that was not sampled when the table was opened."""
    sample = some_cells(cells)
    words = sample.filter(style.parse(sample)[2])
    if found := dates.find_format(words) if len(words) else dates.ISO:
        return found
    raise InputError(f"Column {name!r} should hold dates, but their format is unclear {where(0)}. Write 2024-12-31.")
