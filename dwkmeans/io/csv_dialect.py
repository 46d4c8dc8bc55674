"""Works out from its head how a text file spells its table."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwkmeans.core.errors import InputError
from dwkmeans.io.locations import Location, unreadable
from dwkmeans.io.numbers import MISSING, NumberFormat
from dwkmeans.io.options import ReadOptions
from dwkmeans.io.source import unique_names

HEAD_BYTES, HEAD_ROWS, HEAD_CELLS = 4 << 20, 2000, 40_000
#: What Excel saves.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class Dialect(NamedTuple):
    encoding: str
    delimiter: str
    escape: str
    skip: int  # lines above the data, the header included
    names: list[str]
    named: bool
    cells: pa.Array  # the first rows of data, row after row

    def matches(self, pattern: str) -> np.ndarray:
        """(rows, columns) which of the first cells are spelt so, but for spaces around them."""
        return np.asarray(pc.match_substring_regex(self.cells, rf"^\s*{pattern}\s*$")).reshape(-1, len(self.names))

    def describe(self, decimal: str) -> str:
        header = f"header on line {self.skip}" if self.named else "no header"
        return f"{self.encoding.replace('_', '-')}, delimiter {self.delimiter!r}, decimal {decimal!r}, {header}"


def read_dialect(file: Location, options: ReadOptions, scratch: Path) -> Dialect:
    encoding, text = _read_head(file, options.encoding)
    lines = io.StringIO(text, newline="").readlines()[options.skip_rows or 0 :]
    delimiter, escape = _sniff(lines, options.delimiter, scratch)
    reader = csv.reader(lines, delimiter=delimiter, escapechar=escape if escape != '"' else None)
    rows = [(reader.line_num, row) for row in islice(reader, HEAD_ROWS) if any(cell.strip() for cell in row)]
    if not rows:
        raise InputError(f"{file} has no rows.")
    width = Counter(len(row) for _, row in reversed(rows)).most_common(1)[0][0]
    top = _first_row(rows, width) if options.skip_rows is None else 0
    (line, first), body = rows[top], [row for _, row in rows[top + 1 :] if len(row) == width]
    # A line with one field too few is a header and no title, such as one name above numbers with decimal commas.
    lacks_a_name = top and len(rows[top - 1][1]) == width - 1 and (width > 2 or all(map(_looks_numeric, first)))
    if len(first) != width or lacks_a_name:
        line, first = (line, first) if len(first) != width else rows[top - 1]
        raise InputError(
            f"Line {line} of {file} has {len(first)} fields, and the rows below it have {width}. "
            "Give each column a name, or say where the table starts with --skip-rows and --delimiter."
        )
    body = body[: max(HEAD_CELLS // width, 20)]
    named = _is_header(file, first, body) if options.header is None else options.header
    names = unique_names([name.strip() or at for at, name in enumerate(first)] if named else range(width))
    if named and first == [str(at) for at in range(width)]:
        names = unique_names(range(width))
    if named and not first[0].strip():
        names[0] = "__index_level_0__"
    skip = (options.skip_rows or 0) + (line if named else line - 1)
    cells = pa.array([cell for row in (body if named else [first, *body]) for cell in row], pa.string())
    return Dialect(encoding, delimiter, escape, skip, names, named, cells)


def _read_head(file: Location, encoding: str | None) -> tuple[str, str]:
    try:
        with file.fs.open(file.path, compression="infer") as stream:
            head = stream.read(HEAD_BYTES)
    except (OSError, EOFError) as error:
        raise unreadable(file, error) from error
    if len(head) == HEAD_BYTES:  # end on a whole line, and so on a whole character
        end = head.rfind(b"\n") + 1 or len(head)
        head = head[: end + (head[end : end + 1] == b"\0" and end % 2)]
    if not encoding:
        guess = charset_normalizer.from_bytes(head, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False)
        encoding = min((match.encoding for match in guess), key=ENCODINGS.index, default="")
    try:
        text = head.decode(encoding)
    except (LookupError, UnicodeError):
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"{file} is not Parquet, Zarr, npy, or text in {encoding or 'a usual encoding'}. "
            "Save it as one of those, or name its encoding with --encoding."
        )
    return encoding, text.removeprefix("\ufeff")


def _sniff(lines: list[str], delimiter: str | None, scratch: Path) -> tuple[str, str]:
    """The delimiter, and the character that escapes a quote."""
    head = scratch / "head.csv"
    head.write_text("".join(line.rstrip("\r\n") + "\n" for line in lines[:200] if line.strip()), encoding="utf-8")
    given = ", delim = ?" if delimiter else ""
    query = f"""
        select Delimiter, Escape, len(Columns)
        from sniff_csv(?, all_varchar = true, strict_mode = false, ignore_errors = ? {given})
    """
    try:
        with duckdb.connect(config={"threads": 1}) as connection:
            for lenient in (False, True):  # one ragged row makes the whole file look like a single column
                arguments = [str(head), lenient, *([delimiter] if delimiter else [])]
                found, escape, width = connection.execute(query, arguments).fetchall()[0]
                if width > 1:
                    break
    except duckdb.Error:  # the rows will show what is wrong, and where
        found, escape = delimiter or ",", '"'
    return found, escape if escape == "\\" else '"'


def _first_row(rows: list[tuple[int, list[str]]], width: int) -> int:
    """Skips titles. A spreadsheet pads them to the table's width, so they are known by their empty cells."""
    for index, (_, row) in enumerate(rows[:50]):
        filled = [cell for cell in row if cell.strip()]
        is_data = width > 1 and all(map(_looks_numeric, filled))
        if len(row) == width and (is_data or len(filled) > width / 2 or (width == 2 and row[1].strip())):
            return index
    return 0


def _is_header(file: Location, first: list[str], body: list[list[str]]) -> bool:
    numeric = [at for at in range(len(first)) if 2 * sum(_looks_numeric(row[at]) for row in body[:20]) > len(body[:20])]
    missing = {word.lower() for word in MISSING}
    if not numeric or any(not _looks_numeric(first[at]) and first[at].strip().lower() not in missing for at in numeric):
        return True
    if [cell for cell in first if cell] == [str(at) for at in range(len(first) - (not first[0]))]:
        return True  # as pandas saves a frame with no names
    if (
        len(numeric) > 2
        and _rises(first, numeric)
        and not any(_rises(row, numeric) for row in body[:3])
        and (len(numeric) > 5 or all(first[at].strip().isdecimal() for at in numeric))
    ):
        raise InputError(
            f"The first row of {file} ({', '.join(first[:4])}, …) could be names or data. "
            "Say which, with --header or --no-header."
        )
    return False


def _rises(row: list[str], columns: list[int]) -> bool:
    numbers = NumberFormat().parse(pa.array([row[at].replace(",", ".") for at in columns]))[0]
    return bool((np.diff(numbers) > 0).all())


def _looks_numeric(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*[+\-−]?[.,]?\d[\d.,]*([eE][+-]?\d+)?\s*", cell))
