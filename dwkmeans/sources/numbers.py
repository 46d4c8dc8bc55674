"""Arrow columns as numbers, including numbers that are stored as text."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

type Cells = pa.Array | pa.ChunkedArray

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

    def parse(self, text: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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


def as_text(cells: Cells) -> Cells:
    """In a type that all of Arrow's functions take. Bytes that are not UTF-8 become the replacement character."""
    if pa.types.is_string(cells.type):
        return cells
    try:
        return cells.cast(pa.large_string())
    except pa.ArrowInvalid:
        decoded = [None if cell is None else cell.decode(errors="replace") for cell in cells.to_pylist()]
        return pa.array(decoded, pa.large_string())


def some_cells(column: Cells, count: int = SAMPLED_CELLS) -> pa.Array:
    """About `count` of the cells that are present, evenly spread, as text."""
    cells = pa.table([as_text(column)], ["cells"]).drop_null()["cells"]
    return cells.take(np.arange(0, len(cells), max(len(cells) // count, 1))).combine_chunks().cast(pa.large_string())


def looks_numeric(cell: str) -> bool:
    """Under either decimal mark."""
    return _NUMERIC.fullmatch(cell) is not None


def exact_integer_type(pieces: Iterable[Cells]) -> pa.DataType | None:
    """The integer type, if any, whose numbers spell all of this text exactly. The code 007 has none."""
    kinds = [pa.int64(), pa.uint64()]
    for text in map(as_text, pieces):
        kinds = [kind for kind in kinds if _spells(kind, text)]
        if not kinds:
            return None
    return kinds[0]


def _spells(kind: pa.DataType, text: Cells) -> bool:
    try:
        return text.cast(kind).cast(text.type).equals(text)
    except pa.ArrowInvalid:
        return False
