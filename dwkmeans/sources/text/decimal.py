"""Works out whether text files have decimal points or decimal commas."""

import re

import numpy as np
import pyarrow as pa

from dwkmeans.errors import InputError
from dwkmeans.sources.numbers import NumberFormat
from dwkmeans.sources.text.dialect import Dialect
from dwkmeans.sources.units import without_known_units
from dwkmeans.storage.locations import Location

SAMPLED_FILES = 8


def find_decimal(files: list[Location], dialects: list[Dialect]) -> str:
    """The decimal mark. Files that differ in their delimiter were saved apart, and are judged apart."""
    marks = {}
    for delimiter in dict.fromkeys(dialect.delimiter for dialect in dialects):
        alike = [at for at, dialect in enumerate(dialects) if dialect.delimiter == delimiter][:SAMPLED_FILES]
        marks[_decimal_mark(files[alike[0]], [_bare(dialects[at]) for at in alike])] = files[alike[0]]
    if "." in marks and "," in marks:
        raise InputError(f"{marks['.']} has decimal points and {marks[',']} has decimal commas. Save them alike.")
    return "," if "," in marks else "."


def _bare(dialect: Dialect) -> Dialect:
    """Money shows the mark as well as any number."""
    return dialect._replace(cells=without_known_units(dialect.cells))


class _Evidence:
    """What the first cells of each column say about the two marks."""

    def __init__(self, dialects: list[Dialect]) -> None:
        self.cells = pa.concat_arrays([dialect.cells for dialect in dialects])
        numbers: dict[str, int] = {}
        columns = [[numbers.setdefault(name, len(numbers)) for name in each.names] for each in dialects]
        tiled = [np.resize(own, len(each.cells)) for own, each in zip(columns, dialects, strict=True)]
        self._column_of = np.concatenate(tiled)
        (by_point, is_point, not_point), (by_comma, is_comma, not_comma) = (
            NumberFormat(mark).parse(self.cells) for mark in ".,"
        )
        is_numeric = self._count(is_point | is_comma) > self._count(not_point & not_comma)
        counts = is_numeric[self._column_of]
        self.values = {".": by_point, ",": by_comma}
        #: The cells that are a number under this mark alone.
        self.proofs = {".": counts & is_point & ~is_comma, ",": counts & is_comma & ~is_point}
        #: The cells that are a number under both, but not the same one.
        self.unclear = counts & is_point & is_comma & (by_point != by_comma)

    def favoured(self) -> str | None:
        """The mark that most columns prove, and then most cells."""
        points, commas = ((self.firm_columns(mark), self.proofs[mark].sum()) for mark in ".,")
        return "," if commas > points else "." if any(points) else None

    def inflated_columns(self, mark: str) -> int:
        """How many columns would be a thousand times larger under this mark, on the word of other columns."""
        other = "," if mark == "." else "."
        is_larger = self.unclear & (abs(self.values[mark]) > abs(self.values[other]))
        return int(((self._count(is_larger) > 0) & (self._count(self.proofs[mark]) == 0)).sum())

    def firm_columns(self, mark: str) -> int:
        """How many have more proof than one stray cell, or than lists of choices such as 1,3."""
        proofs = self.proofs[mark]
        is_no_list = proofs.copy()
        if mark == ",":
            is_no_list[proofs] = [not _may_list_choices(cell) for cell in self.cells.filter(proofs).to_pylist()]
        return int(((self._count(proofs) > 1) & (self._count(is_no_list) > 0)).sum())

    def _count(self, cells: np.ndarray) -> np.ndarray:
        return np.bincount(self._column_of, cells)


def _decimal_mark(file: Location, dialects: list[Dialect]) -> str | None:
    """None if it makes no difference."""
    delimiter = dialects[0].delimiter
    if delimiter == "," and not any(dialect.matches(r"[+-]?[\d.]+,\d+").any() for dialect in dialects):
        return "." if any(dialect.matches(r"[+-]?\d*\.\d+").any() for dialect in dialects) else None
    if not any(len(dialect.cells) for dialect in dialects):
        return None
    evidence = _Evidence(dialects)
    mark = evidence.favoured()
    if not evidence.unclear.any():
        return mark
    may_group = _may_group_thousands(dialects[0])
    if mark:
        inflated = evidence.inflated_columns(mark)
        # Points that are always followed by three digits look like decimal points, and each such column counts.
        needed = inflated if mark == "," and not may_group else min(inflated, 1)
        if evidence.firm_columns(mark) >= needed:
            return mark
    at = int(evidence.unclear.argmax())
    cell = evidence.cells[at].as_py()
    if delimiter == "," or (delimiter != ";" and "." in cell and not may_group):
        return "."
    raise InputError(
        f"In {file}, {cell!r} could be {evidence.values['.'][at]:g} or {evidence.values[','][at]:g}. "
        "Say which mark is the decimal one, with --decimal . or --decimal ,"
    )


def _may_list_choices(cell: str) -> bool:
    found = re.fullmatch(r"([1-9]\d?),([1-9]\d?)", cell.strip())
    return found is not None and int(found[1]) < int(found[2])


def _may_group_thousands(dialect: Dialect) -> bool:
    """Whether some column has both 966 and 1.567. With three fixed decimals it would have 966.000."""
    bare, dotted = (dialect.matches(pattern).any(axis=0) for pattern in (r"[+-]?\d+", r"[+-]?\d+\.\d{3}"))
    return bool((bare & dotted).any())
