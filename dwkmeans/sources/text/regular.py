"""Has Arrow parse small and wide text files, since DuckDB spends milliseconds on each file and each column.

It takes only text that the two read alike. The rest, and every error, is left to DuckDB.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from dwkmeans.sources.numbers import NumberFormat
from dwkmeans.sources.parquet.part import Part
from dwkmeans.sources.spool import Spool
from dwkmeans.sources.text.dialect import Dialect
from dwkmeans.sources.text.parse import EXACT_LIMIT, NUMBERS, WORDS, group_rows, marks_of, tidy_lines, without_numbers
from dwkmeans.storage.locations import Location, unreadable

#: Beyond so many columns, DuckDB's fixed cost for each outweighs its threads.
WIDE = 1000
FEWEST_GROUP_ROWS = 256


class _Irregular(ValueError):
    """Text that DuckDB might read otherwise."""


@dataclass(frozen=True, kw_only=True)
class SpooledPart(Part):
    spool: Spool

    def _read(self, stored: list[str], rows: slice, coded: list[str]) -> pa.Table:
        try:
            return self.spool.read(stored, rows)
        except OSError as error:
            raise unreadable(self.file, error) from error


def parse_regular(
    file: Location, dialect: Dialect, style: NumberFormat, kinds: list[str], spools: Location
) -> tuple[Part, pa.Schema] | None:
    """Appends the rows to the file `spools`. None if the text is one for DuckDB."""
    if not _suits(dialect):
        return None
    names = dialect.names
    schema = pa.schema(
        (name, pa.float64() if kind == NUMBERS else pa.string()) for name, kind in zip(names, kinds, strict=True)
    )
    try:
        spool = Spool.append(Path(spools.path), _groups(file, dialect, style, kinds, schema))
    except (_Irregular, pa.ArrowException, UnicodeError) as error:
        is_late_word = _is_about_a_word(error, marks_of(dialect, style, kinds)[0]) and NUMBERS in kinds
        return parse_regular(file, dialect, style, without_numbers(kinds), spools) if is_late_word else None
    return SpooledPart(spools, str(file), "", spool.edges, {name: name for name in names}, {}, spool=spool), schema


def _suits(dialect: Dialect) -> bool:
    syntax, width = dialect.syntax, len(dialect.names)
    may_have_blank_rows = width == 1 or (syntax.delimiter == " " and not syntax.aligned)
    is_usual = syntax.escape == '"' and syntax.delimiter.isascii() and not may_have_blank_rows
    return is_usual and (dialect.is_small or width > WIDE)


def _is_about_a_word(error: Exception, decimal: str) -> bool:
    """Whether Arrow met a cell that is no number to DuckDB either, which also reads such ones as 1_000."""
    found = re.search(r"conversion error to double: invalid value '(.*)'$", str(error))
    return found is not None and not re.search(rf"inf|nan|^[\d\s_e{decimal}+-]*$", found[1], re.IGNORECASE)


def _groups(
    file: Location, dialect: Dialect, style: NumberFormat, kinds: list[str], schema: pa.Schema
) -> Iterator[pa.Table]:
    decimal, missing = marks_of(dialect, style, kinds)
    parsing = csv.ParseOptions(delimiter=dialect.delimiter)
    converting = csv.ConvertOptions(column_types=schema, null_values=missing, decimal_point=decimal)
    marks = {kind: pa.array([""] if kind == WORDS else missing) for kind in set(kinds) - {NUMBERS}}
    with tidy_lines(file, dialect) as lines:
        for group in batched(lines, group_rows(len(kinds), FEWEST_GROUP_ROWS), strict=False):
            text = pa.array(["".join(group)], pa.large_string())
            _check_quotes(text, dialect.delimiter)
            content = text.buffers()[2]
            reading = csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=dialect.names)
            cells = csv.read_csv(pa.BufferReader(content), reading, parsing, converting).columns
            numbers = [column for column, kind in zip(cells, kinds, strict=True) if kind == NUMBERS]
            _check_is_exact(text, numbers)
            columns = [
                column if kind == NUMBERS else pc.if_else(pc.is_in(column, marks[kind]), None, column)
                for column, kind in zip(cells, kinds, strict=True)
            ]
            if len(columns[0]):
                yield pa.table(columns, schema=schema)


def _check_quotes(text: pa.Array, delimiter: str) -> None:
    """Quotes must enclose whole cells, with no line break. Arrow would also drop a leading byte-order mark."""
    mark = re.escape(delimiter)
    cell = rf'("([^"\n]|"")*"|[^"\n\x{{feff}}{mark}]*)'
    if _has(text, '["\ufeff]') and not _has(text, rf"^({cell}[\n{mark}])*{cell}$"):
        raise _Irregular


def _check_is_exact(text: pa.Array, numbers: list[pa.ChunkedArray]) -> None:
    """A long whole number may have been rounded."""
    cells = pa.chunked_array([chunk for column in numbers for chunk in column.chunks], pa.float64())
    is_small = pc.all(pc.less(pc.abs(cells.combine_chunks()), float(EXACT_LIMIT)), min_count=0).as_py()
    if not is_small and _has(text, r"(^|[^\d.])\d{16}"):
        raise _Irregular


def _has(text: pa.Array, pattern: str) -> bool:
    return pc.match_substring_regex(text, pattern)[0].as_py()
