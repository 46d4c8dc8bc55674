"""Arrow columns as numbers, including numbers that are stored as text."""

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwkmeans.errors import InputError
from dwkmeans.sources.rows import side_by_side

MISSING = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "None", "<NA>", "#N/A", "#NA", "?", "-", ".")
#: Cells of a text column from which its kind is told.
SAMPLED_CELLS = 2000
#: Booleans, and the negatives of typesetters and accountants.
_SPELLINGS = {"^true$": "1", "^false$": "0", "−": "-", r"^\((.+)\)$|^(.+)-$": r"-\1\2"}
_NUMERIC = re.compile(r"\s*[+\-−(]?[.,]?\d([\d.,]|[' \u00a0\u202f]\d{3}(?!\d))*([eE][+-]?\d+)?[)-]?\s*")


@dataclass(frozen=True)
class NumberFormat:
    decimal: str = "."
    na_values: tuple[str, ...] = ()

    @property
    def missing(self) -> list[str]:
        return [*MISSING, *self.na_values]

    def parse(self, text: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The numbers, a mask of the cells that hold one, and a mask of those that hold something else."""
        text = as_text(text)
        if self == NumberFormat():
            with contextlib.suppress(pa.ArrowInvalid):  # plain numbers need none of the patterns below
                numbers = np.asarray(text.cast(pa.float64()))
                return numbers, ~np.isnan(numbers), np.zeros(len(text), bool)
        text = pc.utf8_lower(pc.utf8_trim_whitespace(text))
        empty = pc.or_(pc.is_null(text), pc.is_in(text, pa.array([each.strip().lower() for each in self.missing])))
        point, groups = (r"\.", "[,' \u00a0\u202f]") if self.decimal == "." else (",", "[.' \u00a0\u202f]")
        for old, new in _SPELLINGS.items():
            text = pc.replace_substring_regex(text, old, new)
        whole = rf"(\d+|[1-9]\d{{0,2}}({groups}\d{{3}})+)"
        valid = pc.match_substring_regex(text, rf"^[+-]?(({whole}({point}\d*)?|{point}\d+)(e[+-]?\d+)?|inf|infinity)$")
        valid = pc.and_(valid.fill_null(False), pc.invert(empty))
        plain = pc.replace_substring(pc.replace_substring_regex(text, rf"{groups}|^\+", ""), ",", ".")
        numbers = pc.if_else(valid, plain, None).cast(pa.float64())
        return np.asarray(numbers), np.asarray(valid), ~(np.asarray(valid) | np.asarray(empty))


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def is_bytes(kind: pa.DataType) -> bool:
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind)


def as_text(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """In a type that all of Arrow's functions take. Bytes that are not UTF-8 become the replacement character."""
    if pa.types.is_string(cells.type):
        return cells
    try:
        return cells.cast(pa.large_string())
    except pa.ArrowInvalid:
        decoded = [None if cell is None else cell.decode(errors="replace") for cell in cells.to_pylist()]
        return pa.array(decoded, pa.large_string())


def some_cells(column: pa.Array | pa.ChunkedArray, count: int = SAMPLED_CELLS) -> pa.Array:
    """About `count` of the cells that are present, evenly spread, as text."""
    cells = pa.table([as_text(column)], ["cells"]).drop_null()["cells"]
    return cells.take(np.arange(0, len(cells), max(len(cells) // count, 1))).combine_chunks().cast(pa.large_string())


def looks_numeric(cell: str) -> bool:
    """Under either decimal mark."""
    return _NUMERIC.fullmatch(cell) is not None


def exact_integer_type(pieces: Iterable[pa.Array | pa.ChunkedArray]) -> pa.DataType | None:
    """The integer type, if any, whose numbers spell all of this text exactly. The code 007 has none."""
    kinds = [pa.int64(), pa.uint64()]
    for text in map(as_text, pieces):
        kinds = [kind for kind in kinds if _spells(kind, text)]
        if not kinds:
            return None
    return kinds[0]


def _spells(kind: pa.DataType, text: pa.Array | pa.ChunkedArray) -> bool:
    try:
        return text.cast(kind).cast(text.type).equals(text)
    except pa.ArrowInvalid:
        return False


def to_matrix(
    columns: Sequence[pa.Array | pa.ChunkedArray],
    names: Sequence[str],
    dtype: np.dtype,
    style: NumberFormat,
    where: Callable[[int], str],
) -> np.ndarray:
    """(rows, columns), in C order. `where` says in words where a row is."""
    arrays = [_numbers(column, name, style, where) for column, name in zip(columns, names, strict=True)]
    return side_by_side(arrays, dtype)


def _numbers(
    column: pa.Array | pa.ChunkedArray, name: str, style: NumberFormat, where: Callable[[int], str]
) -> np.ndarray:
    if is_text(column.type) or is_bytes(column.type):
        numbers, _, others = style.parse(column)
        if others.any():
            row = int(others.argmax())
            raise InputError(
                f"Column {name!r} should hold numbers, but has {column[row].as_py()!r} {where(row)}. Correct it, "
                "mark it as missing with --na-values, or leave the column out with --exclude "
                "(in Python, these are options of open_table)."
            )
        return numbers
    if pa.types.is_temporal(column.type) or pa.types.is_nested(column.type):
        raise InputError(f"Column {name!r} should hold numbers, but has {column.type} {where(0)}.")
    if not (pa.types.is_floating(column.type) or (pa.types.is_integer(column.type) and not column.null_count)):
        column = column.cast(pa.float64(), safe=False)
    return column.to_numpy(zero_copy_only=False)
