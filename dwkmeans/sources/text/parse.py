"""Has DuckDB parse a text file into Parquet."""

import contextlib
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from dwkmeans.errors import InputError
from dwkmeans.sources.numbers import NumberFormat
from dwkmeans.sources.scratch import OWNER_ONLY
from dwkmeans.sources.text.dialect import Dialect
from dwkmeans.sources.text.head import BYTE_ORDER_MARK, compression_of, open_bytes
from dwkmeans.storage.locations import Location

GROUP_CELLS, FEWEST_GROUP_ROWS, MOST_GROUP_ROWS = 2_000_000, 2048, 122_880
#: DuckDB's buffers grow with the longest row that it must allow, so the larger limit is for a second try.
USUAL_ROW_BYTES, MOST_ROW_BYTES = 4 << 20, 128 << 20
#: A double holds every whole number below this, which has 16 digits.
EXACT_LIMIT, LONG_WHOLE = 2**53, r"[+-]?\d{16,}"
#: How a column is parsed. In words, only an empty cell is missing: NA may be Namibia.
NUMBERS, TEXT, WORDS = "numbers", "text", "words"


class _Text(NamedTuple):
    """A local file in UTF-8."""

    path: str
    row_bytes: int = USUAL_ROW_BYTES


@contextlib.contextmanager
def connect(scratch: Path) -> Iterator[Any]:
    with duckdb.connect(config={"temp_directory": str(scratch / "duckdb")}) as connection:
        with contextlib.suppress(duckdb.Error):  # in a notebook with no ipywidgets, which has no bar to hide
            connection.execute("set enable_progress_bar = false")
        yield connection


def parse_csv(
    connection: Any, file: Location, dialect: Dialect, style: NumberFormat, kinds: list[str], spool: Path
) -> list[str]:
    """`kinds` says how to try each column. Returns the names of those in which a whole number was rounded."""

    def parse(text: _Text) -> list[str]:
        try:
            _copy(connection, text, dialect, style, kinds, spool)
            return _rounded(connection, text, dialect, kinds, spool)
        except duckdb.ConversionException:  # a late oddity: as text, each column gets judged by itself
            _copy(connection, text, dialect, style, without_numbers(kinds), spool)
            return []

    tidy = spool.with_suffix(".csv")
    try:
        if _is_ready_to_parse(file, dialect):
            with contextlib.suppress(duckdb.InvalidInputException):  # perhaps only mixed line ends
                return parse(_Text(file.path))
        _write_tidy(file, dialect, tidy)
        with contextlib.suppress(duckdb.InvalidInputException):  # perhaps only a very long cell
            return parse(_Text(str(tidy)))
        row_bytes = min(tidy.stat().st_size + USUAL_ROW_BYTES, MOST_ROW_BYTES)
        return parse(_Text(str(tidy), row_bytes))
    except (duckdb.Error, UnicodeError) as error:
        raise _explained(file, dialect, error) from None
    finally:
        tidy.unlink(missing_ok=True)


def _is_ready_to_parse(file: Location, dialect: Dialect) -> bool:
    # DuckDB skips rows and not lines, so the two must be the same above the data.
    is_plain = dialect.has_plain_top and dialect.encoding == "utf_8" and not dialect.syntax.aligned
    return is_plain and file.is_local and compression_of(file) is None


def _write_tidy(file: Location, dialect: Dialect, tidy: Path) -> None:
    """In UTF-8. The lines above the data stay as fillers, so that errors count rightly."""
    tidy.touch(OWNER_ONLY)
    with tidy_lines(file, dialect) as lines, tidy.open("w", encoding="utf-8", newline="") as target:
        target.write("-\n" * dialect.skip)
        target.writelines(lines)


@contextlib.contextmanager
def tidy_lines(file: Location, dialect: Dialect) -> Iterator[Iterator[str]]:
    """The lines of data, with one kind of line end."""
    with open_bytes(file) as stream:
        source = io.TextIOWrapper(stream, dialect.encoding)
        lines = chain([source.readline().removeprefix(BYTE_ORDER_MARK)], source)
        yield dialect.syntax.tidy(islice(lines, dialect.skip, None))


def without_numbers(kinds: list[str]) -> list[str]:
    return [TEXT if kind == NUMBERS else kind for kind in kinds]


def group_rows(width: int, fewest: int = FEWEST_GROUP_ROWS) -> int:
    return max(min(GROUP_CELLS // width, MOST_GROUP_ROWS), fewest)


def marks_of(dialect: Dialect, style: NumberFormat, kinds: list[str]) -> tuple[str, list[str]]:
    """The decimal mark and those of a missing cell. DuckDB's reader takes none that holds the delimiter."""
    if WORDS in kinds:  # the query applies them
        return style.decimal, style.missing
    decimal = style.decimal if style.decimal != dialect.delimiter else "."
    return decimal, [word for word in style.missing if dialect.delimiter not in word]


def _reading(text: _Text, dialect: Dialect, types: list[str], more: str = "") -> tuple[str, dict[str, Any]]:
    """The call that reads the text, and its arguments. Columns are c0, c1, …, since SQL ignores case."""
    call = f"""read_csv(
        $text, auto_detect = false, hive_partitioning = false, header = false, columns = $columns, skip = $skip,
        delim = $delimiter, quote = '"', escape = $escape,
        max_line_size = {text.row_bytes}, buffer_size = {2 * text.row_bytes} {more}
    )"""
    return call, {
        "text": _no_glob(text.path),
        "columns": {f"c{at}": stored for at, stored in enumerate(types)},
        "skip": dialect.skip,
        "delimiter": dialect.delimiter,
        "escape": dialect.syntax.escape,
    }


def _no_glob(path: str) -> str:
    return re.sub(r"([*?[])", r"[\1]", path)


def _copy(connection: Any, text: _Text, dialect: Dialect, style: NumberFormat, kinds: list[str], spool: Path) -> None:
    # The reader's marks for a missing cell hold for all columns or none, so beside words the query applies them.
    has_words = WORDS in kinds
    selection = ", ".join(_converted(f"c{at}", kind, style) for at, kind in enumerate(kinds)) if has_words else "*"
    types = ["DOUBLE" if kind == NUMBERS and not has_words else "VARCHAR" for kind in kinds]
    reading, arguments = _reading(text, dialect, types, ", decimal_separator = $decimal, nullstr = $missing")
    # DuckDB plans a test for those marks as a join, after which it keeps the order of the rows only if it is told to.
    query = f"""
        copy (select {selection} from {reading}) to $spool (
            format parquet, compression uncompressed, dictionary_size_limit 0,
            row_group_size {group_rows(len(kinds))}, use_tmp_file false, preserve_order true
        )
    """
    decimal, missing = marks_of(dialect, style, kinds)
    arguments |= {
        "decimal": "." if has_words else decimal,
        "missing": "" if has_words else missing,
        "spool": str(spool),
    }
    spool.touch(OWNER_ONLY)  # DuckDB writes into it, and it keeps its mode
    connection.execute(query, arguments | ({"marks": missing} if "$marks" in selection else {}))


def _rounded(connection: Any, text: _Text, dialect: Dialect, kinds: list[str], spool: Path) -> list[str]:
    """The copy's statistics clear nearly every column. Only for the others is the text read again."""
    query = f"""
        select distinct column_id from parquet_metadata(?)
        where type = 'DOUBLE' and coalesce(stats_null_count, 0) < num_values and not coalesce(
            try_cast(stats_min_value as double) > -{EXACT_LIMIT}
            and try_cast(stats_max_value as double) < {EXACT_LIMIT},
            false
        )
    """
    large = [at for (at,) in connection.execute(query, [_no_glob(str(spool))]).fetchall()]
    if not large:
        return []
    reading, arguments = _reading(text, dialect, ["VARCHAR"] * len(kinds))
    tests = ", ".join(f"bool_or(regexp_full_match(trim(c{at}), '{LONG_WHOLE}'))" for at in large)
    found = connection.execute(f"select {tests} from {reading}", arguments).fetchone()
    return [dialect.names[at] for at, is_whole in zip(large, found, strict=True) if is_whole]


def _converted(name: str, kind: str, style: NumberFormat) -> str:
    cell = name if kind == WORDS else f"if({name} in $marks, null, {name})"
    if kind == NUMBERS:
        cell = f"{cell}::double" if style.decimal == "." else f"translate({cell}, ',.', '.,')::double"
    return f"{cell} as {name}"


def _explained(file: Location, dialect: Dialect, error: Exception) -> Exception:
    text = str(error)
    line = f"line {found[1]} of " if (found := re.search(r"on Line: (\d+)", text)) else ""
    if isinstance(error, UnicodeError) or "unicode" in text.lower():
        return InputError(
            f"Some of {line}{file} is not {dialect.encoding} as its start is. "
            "Name its encoding, such as --encoding cp1252."
        )
    if found := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", text):
        return InputError(
            f"There are {'more' if int(found[2]) > int(found[1]) else 'fewer'} than {found[1]} fields on {line}{file}. "
            "Correct or remove that line, or give the right --delimiter."
        )
    if isinstance(error, duckdb.IOException):
        return OSError(text)
    reason = re.split(r"\n\s*Possible", text)[0].strip().splitlines()[-1]
    return InputError(f"Cannot parse {line}{file}: {reason}")
