"""Works out from its head how a text file spells its table."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwkmeans.errors import InputError
from dwkmeans.sources.options import ReadOptions
from dwkmeans.sources.text.head import read_head
from dwkmeans.sources.text.header import read_top
from dwkmeans.sources.text.syntax import Split, Syntax, best_split
from dwkmeans.storage.locations import Location

HEAD_CELLS, FEWEST_ROWS = 40_000, 20
_EXCEL_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*[\r\n]+', re.IGNORECASE)
_JOINED_NUMBERS = re.compile(r"-?\d*\.?\d+([^\w\s.,/+-])-?\d*\.\d+(\1.*)?|-?\d+([^\w\s.,/:+-])-?\d+(\3.*)?")


class Dialect(NamedTuple):
    encoding: str
    syntax: Syntax
    header_line: int | None  # counting from 1
    skip: int  # lines above the data, the header included
    has_plain_top: bool  # each of those lines is one row, and they all end alike
    names: list[str]
    cells: pa.Array  # the first rows of data, row after row
    is_small: bool  # the head is all of it

    @property
    def delimiter(self) -> str:
        return self.syntax.delimiter

    def matches(self, pattern: str) -> np.ndarray:
        """(rows, columns) which of the first cells are spelt so, but for spaces around them."""
        return np.asarray(pc.match_substring_regex(self.cells, rf"^\s*{pattern}\s*$")).reshape(-1, len(self.names))

    def describe(self, decimal: str) -> str:
        """Checkpoints store a digest of this, so its form must stay."""
        header = f"header on line {self.header_line}" if self.header_line else "no header"
        return f"{self.encoding.replace('_', '-')}, delimiter {self.delimiter!r}, decimal {decimal!r}, {header}"


def read_dialect(file: Location, options: ReadOptions) -> Dialect:
    encoding, lines, is_whole = read_head(file, options.encoding)
    declared = _EXCEL_DELIMITER.fullmatch(lines[0]) if lines else None
    start = max(options.skip_rows or 0, 1 if declared else 0)
    split = best_split(lines, start, options.delimiter or (declared[1] if declared else None))
    if not split.rows:
        raise InputError(f"{file} has no rows.")
    if not is_whole and len(split.rows) == 2:  # the head may end inside a long cell of the first row of data
        split = split._replace(width=max(len(row.cells) for row in split.rows))
    if split.width == 1 and not options.delimiter:
        _check_is_one_column(file, split)
    top = read_top(file, split, lines, options)
    judged = top.data[: max(HEAD_CELLS // split.width, FEWEST_ROWS)]
    cells = pa.array([cell for row in judged for cell in row.cells], pa.string())
    header_line = top.header.start + 1 if top.header else None
    has_plain_top = _are_plain(lines[: top.skip + 1])
    return Dialect(encoding, split.syntax, header_line, top.skip, has_plain_top, top.names, cells, is_whole)


def _check_is_one_column(file: Location, split: Split) -> None:
    last = split.rows[-1]
    if found := _JOINED_NUMBERS.fullmatch(last.cells[0].strip()):
        raise InputError(
            f"No comma, semicolon, tab, pipe or space parts the fields of {file}, but line {last.end} has "
            f"{found[1] or found[3]!r} between numbers. Name the delimiter with --delimiter."
        )


def _are_plain(lines: list[str]) -> bool:
    line_ends = {line[len(line.rstrip("\r\n")) :] for line in lines}
    return len(line_ends) == 1 and not any(line.count('"') % 2 for line in lines)
