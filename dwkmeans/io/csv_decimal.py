"""Works out whether text files have decimal points or decimal commas."""

import pyarrow as pa

from dwkmeans.core.errors import InputError
from dwkmeans.io.csv_dialect import Dialect
from dwkmeans.io.locations import Location
from dwkmeans.io.numbers import NumberFormat

JUDGED_FILES = 8


def find_decimal(files: list[Location], dialects: list[Dialect]) -> str:
    """The decimal mark. Files that differ in their delimiter were saved apart, and are judged apart."""
    marks = {}
    for delimiter in dict.fromkeys(dialect.delimiter for dialect in dialects):
        alike = [at for at, dialect in enumerate(dialects) if dialect.delimiter == delimiter][:JUDGED_FILES]
        marks[_decimal_mark(files[alike[0]], [dialects[at] for at in alike])] = files[alike[0]]
    if "." in marks and "," in marks:
        raise InputError(f"{marks['.']} has decimal points and {marks[',']} has decimal commas. Save them alike.")
    return "," if "," in marks else "."


def _decimal_mark(file: Location, dialects: list[Dialect]) -> str | None:
    """From cells that are a number under only one of the two marks; None if it makes no difference."""
    delimiter = dialects[0].delimiter
    if delimiter == "," and not any(dialect.matches(r"[+-]?[\d.]+,\d+").any() for dialect in dialects):
        return "." if any(dialect.matches(r"[+-]?\d*\.\d+").any() for dialect in dialects) else None
    cells = pa.concat_arrays([dialect.cells for dialect in dialects])
    (by_point, is_point, _), (by_comma, is_comma, _) = (NumberFormat(mark).parse(cells) for mark in ".,")
    points, commas = (is_point & ~is_comma).sum(), (is_comma & ~is_point).sum()
    unclear = is_point & is_comma & (by_point != by_comma)
    if points or commas or not unclear.any():
        return "," if commas > points else "." if points else None
    cell = cells[int(unclear.argmax())].as_py()
    if delimiter == "," or (delimiter != ";" and "." in cell and not _may_group_thousands(dialects[0])):
        return "."
    raise InputError(
        f"In {file}, {cell!r} could be {by_point[unclear][0]:g} or {by_comma[unclear][0]:g}. "
        "Say which mark is the decimal one, with --decimal . or --decimal ,"
    )


def _may_group_thousands(dialect: Dialect) -> bool:
    """Whether some column has both 966 and 1.567. With three fixed decimals it would have 966.000."""
    bare, dotted = (dialect.matches(pattern).any(axis=0) for pattern in (r"[+-]?\d+", r"[+-]?\d+\.\d{3}"))
    return bool((bare & dotted).any())
