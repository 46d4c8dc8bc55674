"""Tells the titles, the names and the notes at the top of a text file from its data."""

import logging
import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dwkmeans.errors import InputError
from dwkmeans.sources.names import unique_names
from dwkmeans.sources.numbers import NumberFormat, looks_numeric
from dwkmeans.sources.options import ReadOptions
from dwkmeans.sources.text.syntax import Row, Split
from dwkmeans.storage.locations import Location

logger = logging.getLogger(__name__)

MOST_TITLE_ROWS, MOST_NOTE_ROWS, SAMPLED_ROWS = 50, 2, 20
INDEX_NAME = "__index_level_0__"
#: Stands in for a value, and so is no unit, even where it fills a row.
_FAILED_VALUE = re.compile(
    r"unknown|missing|error|invalid|true|false|[+-]?inf(inity)?|#\S+[!?]|[<>($€£-]*\d[\d.,]*[)%-]?"
)


class Top(NamedTuple):
    header: Row | None
    names: list[str]
    skip: int  # lines above the data
    data: list[Row]  # its first rows


def read_top(file: Location, split: Split, lines: list[str], options: ReadOptions) -> Top:
    width = split.width
    missing = {word.strip().lower() for word in NumberFormat(na_values=tuple(options.na_values)).missing}
    rows = [_as_header(row, below, width) for row, below in pairwise(split.rows[: MOST_TITLE_ROWS + 1])]
    rows += split.rows[len(rows) :]
    if options.skip_rows is None:
        rows = rows[_first_row(file, rows, width, missing) :]
    first, body = rows[0], [row for row in rows[1:] if len(row.cells) == width]
    is_short = len(first.cells) != width
    if is_short:
        first = _completed(file, first, body, split, lines)
    named = (is_short or _is_header(file, first.cells, body, missing)) if options.header is None else options.header
    if not named:
        as_written = next(row for row in split.rows if row.start == first.start)
        if len(as_written.cells) != width:
            raise _misfit(file, as_written, width)
        return Top(None, unique_names(range(width)), first.start, [first, *body])
    notes = _notes(rows[1:], body, missing)
    for row in notes:
        logger.warning("Line %d of %s has units or notes below the names, and is skipped.", row.start + 1, file)
    return Top(first, _names(first.cells), [first, *notes][-1].end, body[len(notes) :])


def _as_header(row: Row, below: Row, width: int) -> Row:
    """Without what only a header has beside its names: NumPy's leading #, or a closing delimiter."""
    cells = row.cells
    if len(cells) != width + 1 or any(map(looks_numeric, cells)):
        return row
    if cells[0] == "#" and any(map(looks_numeric, below.cells)):
        return row._replace(cells=cells[1:])
    return row if cells[-1].strip() else row._replace(cells=cells[:-1])


def _first_row(file: Location, rows: list[Row], width: int, missing: set[str]) -> int:
    """The position of the header, or else of the first row of data."""
    top = next((at for at in range(len(rows[:MOST_TITLE_ROWS])) if not _is_title(rows[at : at + 3], width)), 0)
    if not top:
        return 0
    above, first = rows[top - 1].cells, rows[top].cells
    body = [row for row in rows[top + 1 :] if len(row.cells) == width]
    if len(above) == width or _has_words_above_numbers(first, body, missing):
        return top
    # Data has begun, so a line above it that nearly fits is a header or a damaged row, and must not be dropped.
    nearly_fits = abs(len(above) - width) == 1 and (len(above) > 1 or all(map(looks_numeric, first)))
    is_data = len(above) > 1 and all(map(looks_numeric, above))
    return top - 1 if (nearly_fits or is_data) and not above[0].startswith("#") else top


def _is_title(rows: list[Row], width: int) -> bool:
    """Judges the first of these rows. A spreadsheet pads a title to the table's width, with empty cells."""
    cells, below = rows[0].cells, rows[1:]
    filled = [cell for cell in cells if cell.strip()]
    if len(cells) != width:
        return True
    if width > 1 and all(map(looks_numeric, filled)):
        return False
    if len(below) == 2 and not any(map(looks_numeric, below[0].cells)) and any(map(looks_numeric, below[1].cells)):
        stands_apart = rows[0].end < below[0].start and below[0].end == below[1].start
        if len(below[0].cells) == width and (stands_apart or cells[0].startswith("# ")):
            return True
        if len(filled) > 2 and _fills_the_gaps(cells, below[0].cells):
            return False
    return not (len(filled) > width / 2 or (width == 2 and cells[1].strip()))


def _fills_the_gaps(cells: list[str], below: list[str]) -> bool:
    """As in a survey's export, which names a question once and lists its answers below."""
    return (
        len(below) == len(cells) and not below[0] and all(own or other for own, other in zip(cells, below, strict=True))
    )


def _completed(file: Location, header: Row, body: list[Row], split: Split, lines: list[str]) -> Row:
    """A header that lacks the name of R's row names, or of the empty field after a closing delimiter."""
    if len(header.cells) == split.width - 1 and not all(map(looks_numeric, header.cells)):
        if not any(row.cells[-1].strip() for row in body):
            return header._replace(cells=[*header.cells, ""])
        if _starts_with_row_names(body, split, lines):
            return header._replace(cells=["", *header.cells])
    raise _misfit(file, header, split.width)


def _starts_with_row_names(body: list[Row], split: Split, lines: list[str]) -> bool:
    labels = [row.cells[0] for row in body]
    if len(set(labels)) < len(labels):
        return False
    if not any(map(looks_numeric, labels)) or all(lines[row.start].startswith('"') for row in body):
        return True
    # Among commas, a bare number may be the first half of one with a decimal comma.
    return split.syntax.delimiter != "," and split.width > 2 and all(label.isalnum() for label in labels)


def _misfit(file: Location, row: Row, width: int) -> InputError:
    return InputError(
        f"Line {row.start + 1} of {file} has {len(row.cells)} fields, and the rows below it have {width}. "
        "Give each column a name, or say where the table starts with --skip-rows and --delimiter."
    )


def _names(cells: list[str]) -> list[str]:
    if cells == [str(at) for at in range(len(cells))]:
        return unique_names(range(len(cells)))
    names = unique_names([name.strip().replace("\r\n", "\n") or at for at, name in enumerate(cells)])
    return names if cells[0].strip() else [INDEX_NAME, *names[1:]]


def _notes(below: list[Row], body: list[Row], missing: set[str]) -> list[Row]:
    """The rows of units or question texts that follow the names."""
    for count in range(MOST_NOTE_ROWS, 0, -1):
        notes, data = body[:count], body[count:]
        if data and notes == below[:count] and all(_is_note(row.cells, data, missing) for row in notes):
            return notes
    return []


def _is_note(cells: list[str], data: list[Row], missing: set[str]) -> bool:
    """Whether it has words, and no number, above the columns of numbers."""
    filled = {at for at, cell in enumerate(cells) if cell.strip().lower() not in missing}
    words = set()
    for at in sorted(filled):
        column = [cell for row in data[:SAMPLED_ROWS] if (cell := row.cells[at]).strip().lower() not in missing]
        if 2 * sum(map(looks_numeric, column)) <= len(column):
            continue
        is_value = looks_numeric(cells[at]) or _FAILED_VALUE.fullmatch(cells[at].strip().lower())
        if is_value or any(row.cells[at] == cells[at] for row in data):
            return False
        words.add(at)
    # One word beside a record's other cells is more likely a slip in that record.
    return len(words) > 1 or (words == filled and len(cells) > 1 and bool(words))


def _numeric_columns(body: list[Row]) -> list[int]:
    columns = zip(*(row.cells for row in body[:SAMPLED_ROWS]), strict=True)
    return [at for at, cells in enumerate(columns) if 2 * sum(map(looks_numeric, cells)) > len(cells)]


def _has_words_above_numbers(first: list[str], body: list[Row], missing: set[str]) -> bool:
    numeric = _numeric_columns(body)
    return not numeric or any(
        not looks_numeric(first[at]) and first[at].strip().lower() not in missing for at in numeric
    )


def _is_header(file: Location, first: list[str], body: list[Row], missing: set[str]) -> bool:
    if _has_words_above_numbers(first, body, missing):
        return True
    if [cell for cell in first if cell] == [str(at) for at in range(len(first) - (not first[0]))]:
        return True  # as pandas saves a frame with no names
    numeric = _numeric_columns(body)
    if (
        len(numeric) > 2
        and _rises(first, numeric)
        and not any(_rises(row.cells, numeric) for row in body[:3])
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
