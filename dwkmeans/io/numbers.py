"""Arrow columns as numbers, including numbers that are stored as text."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwkmeans.core.errors import InputError
from dwkmeans.io.source import Column, side_by_side

MISSING = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "None", "<NA>", "#N/A", "#NA", "?", "-", ".")
#: Cells of a text column by which it is judged.
JUDGED_CELLS = 2000
#: Booleans, and the negatives of typesetters and accountants.
_SPELLINGS = {"^true$": "1", "^false$": "0", "−": "-", r"^\((.+)\)$|^(.+)-$": r"-\1\2"}


@dataclass(frozen=True)
class NumberFormat:
    decimal: str = "."
    na_values: tuple[str, ...] = ()

    @property
    def missing(self) -> list[str]:
        return [*MISSING, *self.na_values]

    def parse(self, text: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The numbers, a mask of the cells that hold one, and a mask of those that hold something else."""
        if self == NumberFormat():
            with contextlib.suppress(pa.ArrowInvalid):  # plain numbers need none of the patterns below
                numbers = np.asarray(text.cast(pa.float64()))
                return numbers, ~np.isnan(numbers), np.zeros(len(text), bool)
        text = pc.utf8_lower(pc.utf8_trim_whitespace(text.cast(pa.large_string())))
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


def arrow_column(name: str, kind: pa.DataType, cells: Callable[[], pa.Array], style: NumberFormat) -> Column:
    """`cells` gives some of the column's values, and is called only for text."""
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return Column(name, (dtype := np.dtype(kind.to_pandas_dtype())).name, dtype)
    if pa.types.is_decimal(kind):
        return Column(name, "decimal", np.dtype(float))
    if pa.types.is_temporal(kind):
        return Column(name, str(kind), None, "durations" if pa.types.is_duration(kind) else "dates")
    if not is_text(kind):
        reason = "categories" if pa.types.is_dictionary(kind) else "empty" if pa.types.is_null(kind) else "not numbers"
        return Column(name, "category" if pa.types.is_dictionary(kind) else str(kind), None, reason)
    text = cells()
    _, numbers, others = style.parse(text)
    if numbers.sum() > others.sum():
        return Column(name, "numbers as text", np.dtype(float))
    if not others.any():
        return Column(name, "text", None, "empty")
    sample = pc.filter(text, others).cast(pa.large_string())
    if (
        np.mean(pc.match_substring_regex(sample, r"^\s*(\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}([ T]|\s*$)|\d{1,2}:\d\d)"))
        > 0.5
    ):
        return Column(name, "text", None, "dates")
    if np.mean(pc.match_substring_regex(sample, r"^[\s(+-]*[$€£]?\s*-?\d[\d., ]*\s*([$€£%)]| \pL{1,4})?\s*$")) > 0.5:
        return Column(
            name, "text", None, f"numbers with a unit or mark that is not read, such as {sample[0].as_py()!r}"
        )
    return Column(name, "text", None, "text")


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
    if is_text(column.type):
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
