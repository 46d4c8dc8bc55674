"""The ways to split lines into fields, and the choice of the one that splits a file consistently."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from dwkmeans.sources.numbers import looks_numeric

#: A tie goes to the first: commas and spaces also occur inside numbers and prose.
DELIMITERS = "\t;|, "
HEAD_ROWS, SAMPLED_ROWS, SAMPLED_FIELDS = 2000, 20, 200
#: A delimiter stays in the running if it fits this share of the rows that the best one fits.
NEARLY_AS_MANY = 0.8
LONGEST_CELL = 2**31 - 1
_QUOTED_OR_GAP = re.compile(r'("(?:[^"\\]|\\.)*")|[ \t]+')
_SEVERAL_NUMBERS = re.compile(r",\d{0,2}[.,]|\.\d{0,2},|,\s*$")
_GROUPED_BY_SPACES = re.compile(r"[+-]?\d{1,3}( \d{3})*(\.\d+)?")


class Row(NamedTuple):
    start: int  # the number of lines above it
    end: int  # the number of its last line, counting from 1
    cells: list[str]


class Syntax(NamedTuple):
    delimiter: str
    escape: str = '"'
    aligned: bool = False  # a run of spaces and tabs is one delimiter

    def rows(self, lines: list[str], start: int, *, strict: bool = False) -> list[Row]:
        """The first rows that are not empty, below `start` lines."""
        csv.field_size_limit(LONGEST_CELL)
        reader = csv.reader(
            self.tidy(islice(lines, start, None)) if self.aligned else islice(lines, start, None),
            delimiter=self.delimiter,
            escapechar=None if self.escape == '"' else self.escape,
            skipinitialspace=self.delimiter != " ",
            strict=strict,
        )
        rows, above = [], start
        for cells in islice(reader, HEAD_ROWS):
            end = start + reader.line_num
            if any(cell.strip() for cell in cells):
                rows.append(Row(above, end, cells))
            above = end
        return rows

    def tidy(self, lines: Iterable[str]) -> Iterator[str]:
        """The same number of lines, with no padding that a parser would take for fields."""
        if self.aligned:
            return (_QUOTED_OR_GAP.sub(lambda found: found[1] or " ", line.strip(" \t\r\n")) + "\n" for line in lines)
        return (line if line.strip(" \n") else "\n" for line in lines)


class Split(NamedTuple):
    """The head of a file under one syntax."""

    syntax: Syntax
    rows: list[Row]
    width: int  # of most rows

    @property
    def fitting(self) -> list[list[str]]:
        return [row.cells for row in self.rows if len(row.cells) == self.width]


def best_split(lines: list[str], start: int, delimiter: str | None) -> Split:
    """Rows that do not fit the winner are left for the parser, which names their line."""
    text = "".join(lines[start : start + HEAD_ROWS])
    if delimiter and delimiter != " ":
        return _split(Syntax(delimiter), lines, start, text)
    marks = delimiter or [mark for mark in DELIMITERS if mark in text]
    splits = [
        _split_on_spaces(lines, start, text, is_given=bool(delimiter))
        if mark == " "
        else _split(Syntax(mark), lines, start, text)
        for mark in marks
    ]
    tables = [split for split in splits if delimiter or (split.width > 1 and not _is_one_grouped_column(split))]
    if not tables:  # one column, for which the delimiter makes no difference
        return _split(Syntax(","), lines, start, text)
    most = max(len(split.fitting) for split in tables)
    close = [split for split in tables if len(split.fitting) + 1 >= NEARLY_AS_MANY * most]
    return close[0] if len(close) == 1 else max(close, key=_merit)


def _split(syntax: Syntax, lines: list[str], start: int, text: str) -> Split:
    if '\\"' in text:
        backslashed = syntax._replace(escape="\\")
        syntax = next((each for each in (syntax, backslashed) if _quotes_pair_up(each, lines, start)), syntax)
    rows = syntax.rows(lines, start)
    # Of two widths that are as common, the later one is the table's and the earlier a title's.
    widths = Counter(len(row.cells) for row in reversed(rows))
    return Split(syntax, rows, max(widths, key=widths.__getitem__, default=0))


def _quotes_pair_up(syntax: Syntax, lines: list[str], start: int) -> bool:
    with contextlib.suppress(csv.Error):
        syntax.rows(lines, start, strict=True)
        return True
    return False


def _split_on_spaces(lines: list[str], start: int, text: str, *, is_given: bool) -> Split:
    """Two spaces in a row are padding, unless an empty cell between them is what makes the rows equally long."""
    aligned, single = (_split(Syntax(" ", aligned=runs), lines, start, text) for runs in (True, False))
    gain = len(single.fitting) - len(aligned.fitting)
    is_padded = not any(all(cells) for cells in single.fitting)
    return single if not is_padded and (gain > 0 or (is_given and gain == 0)) else aligned


def _is_one_grouped_column(split: Split) -> bool:
    """Such as 987 and 1 234 below one name."""
    if split.syntax.delimiter != " " or len(split.rows[0].cells) > 1:
        return False
    body = [row.cells for row in split.rows[1:]]
    is_wide_table = split.width > 2 and all(len(cells) == split.width for cells in body)
    return not is_wide_table and all(_GROUPED_BY_SPACES.fullmatch(" ".join(cells)) for cells in body)


def _merit(split: Split) -> tuple[bool, bool, float]:
    """The right delimiter gives a row of names, and leaves the fewest digits stuck in text."""
    first, *others = (cells[:SAMPLED_FIELDS] for cells in split.fitting)
    judged = others[-SAMPLED_ROWS:] or [first]
    cells = [cell for row in judged for cell in row]
    numbers = [cell for cell in cells if looks_numeric(cell) and not _SEVERAL_NUMBERS.search(cell)]
    is_spaced = split.syntax.delimiter == " "
    if is_spaced and len(numbers) <= len(judged):  # as in Room 12,3, where the space is part of a name
        numbers = []
    share_in_numbers = _count_digits(numbers) / max(_count_digits(cells), 1)
    has_names = any(_is_name_above_numbers(*column) for column in zip(first, *others[-SAMPLED_ROWS:], strict=True))
    return has_names, has_names and not is_spaced, share_in_numbers


def _is_name_above_numbers(name: str, *cells: str) -> bool:
    is_word = any(map(str.isalpha, name)) and not looks_numeric(name)
    return is_word and 2 * sum(map(looks_numeric, cells)) > len(cells)


def _count_digits(cells: Iterable[str]) -> int:
    return len(re.sub(r"\D+", "", "".join(cells)))
