"""Has DuckDB parse a text file into Parquet."""

import contextlib
import gzip
import re
import zlib
from pathlib import Path
from typing import Any

import duckdb
from fsspec.utils import infer_compression

from dwkmeans.core.errors import InputError
from dwkmeans.io.csv_dialect import Dialect
from dwkmeans.io.locations import Location, unreadable
from dwkmeans.io.numbers import NumberFormat

GROUP_CELLS, MOST_GROUP_ROWS = 2_000_000, 122_880
LONGEST_LINE = 4 << 20
#: How a column is parsed. In words, only an empty cell is missing: NA may be Namibia.
NUMBERS, TEXT, WORDS = "numbers", "text", "words"


def parse_csv(
    connection: Any, file: Location, dialect: Dialect, style: NumberFormat, kinds: list[str], spool: Path
) -> None:
    """`kinds` says how to try each column. Columns are stored as c0, c1, …, since SQL ignores case."""

    def parse(text: str | Path) -> None:
        try:
            _copy(connection, str(text), dialect, style, kinds, spool)
        except duckdb.ConversionException:  # a late oddity: as text, each column gets judged by itself
            _copy(connection, str(text), dialect, style, [TEXT if kind == NUMBERS else kind for kind in kinds], spool)

    tidy = spool.with_suffix(".csv")
    try:
        if file.is_local and dialect.encoding == "utf_8" and infer_compression(file.path) is None:
            with contextlib.suppress(duckdb.InvalidInputException):  # perhaps only mixed line ends
                return parse(file.path)
        with (
            file.fs.open(file.path, "rt", compression="infer", encoding=dialect.encoding) as source,
            tidy.open("w", encoding="utf-8", newline="") as target,
        ):
            target.writelines(line if line.strip(" \n") else "\n" for line in source)
        return parse(tidy)
    except (duckdb.Error, UnicodeError) as error:
        raise _explained(file, dialect, error) from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise unreadable(file, error) from error
    finally:
        tidy.unlink(missing_ok=True)


def _copy(connection: Any, text: str, dialect: Dialect, style: NumberFormat, kinds: list[str], spool: Path) -> None:
    group_rows = max(min(GROUP_CELLS // len(kinds), MOST_GROUP_ROWS), 2048)
    # The reader's marks for a missing cell hold for all columns or none, so beside words the query applies them.
    has_words = WORDS in kinds
    selection = ", ".join(_converted(f"c{at}", kind, style) for at, kind in enumerate(kinds)) if has_words else "*"
    query = f"""
        copy (select {selection} from read_csv(
            $text, auto_detect = false, hive_partitioning = false, header = false, columns = $columns, skip = $skip,
            delim = $delimiter, quote = '"', escape = $escape, decimal_separator = $decimal, nullstr = $missing,
            max_line_size = {LONGEST_LINE}, buffer_size = {2 * LONGEST_LINE}
        )) to $spool (format parquet, compression uncompressed, dictionary_size_limit 0, row_group_size {group_rows})
    """
    types = ["DOUBLE" if kind == NUMBERS and not has_words else "VARCHAR" for kind in kinds]
    arguments = {
        "text": re.sub(r"([*?[])", r"[\1]", text),  # DuckDB would take these for a glob
        "columns": {f"c{at}": stored for at, stored in enumerate(types)},
        "skip": dialect.skip,
        "delimiter": dialect.delimiter,
        "escape": dialect.escape,
        "decimal": style.decimal if style.decimal != dialect.delimiter else ".",
        "missing": "" if has_words else [word for word in style.missing if dialect.delimiter not in word],
        "spool": str(spool),
    }
    connection.execute(query, arguments | ({"marks": style.missing} if "$marks" in selection else {}))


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
