"""CSV and TSV. DuckDB parses each file once into a temporary Parquet file, which the passes read."""

import gzip
import logging
import re
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dask.config
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from fsspec.utils import infer_compression

from dwkmeans.core.errors import InputError
from dwkmeans.io.csv_dialect import Dialect, find_decimal, read_dialect
from dwkmeans.io.locations import Location, digest, unreadable
from dwkmeans.io.numbers import NumberFormat
from dwkmeans.io.options import ReadOptions
from dwkmeans.io.parquet import ParquetFiles, open_parquet

logger = logging.getLogger(__name__)

GROUP_CELLS, MOST_GROUP_ROWS = 2_000_000, 122_880
LONGEST_LINE = 4 << 20


class Scratch:
    """A temporary folder that goes with the object that made it, and not with a copy sent to a worker."""

    def __init__(self) -> None:
        self.path = Path(
            tempfile.mkdtemp(prefix="dwkmeans-", dir=dask.config.get("temporary-directory", None))
        ).absolute()
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass
class CsvFiles(ParquetFiles):
    files: list[Location] = field(default_factory=list)
    dialect: str = ""

    def record_type(self, name: str) -> pa.DataType:
        """Whole numbers only where they spell the text exactly, so that the id 007 stays as it is."""
        if pa.types.is_string(self.types[name]) and not any(name in part.constants for part in self.reader.parts):
            column = _quoted(name)
            is_exact = f"try_cast({column} as bigint)::varchar is not distinct from {column}"
            query = f"select bool_and({is_exact}) from read_parquet(?, union_by_name = true)"
            with duckdb.connect() as connection:
                if connection.execute(query, [[part.file.path for part in self.reader.parts]]).fetchall()[0][0]:
                    return pa.int64()
        return self.types[name]

    def fingerprint(self) -> str:
        return digest([self.dialect, *(file.fingerprint() for file in self.files)])

    def facts(self) -> dict[str, str]:
        return {"format": "CSV", "files": f"{len(self.files):,}", "dialect": self.dialect}


def open_csv(files: list[Location], options: ReadOptions, verbatim: Callable[[list[str]], Sequence[str]]) -> CsvFiles:
    """`verbatim` picks, from the names, the columns whose whole numbers may be ids and must keep their spelling."""
    scratch = Scratch()
    dialects = [read_dialect(file, options, scratch.path) for file in files]
    style = NumberFormat(options.decimal or find_decimal(files[0], dialects), tuple(options.na_values))
    kinds: dict[str, str] = {}
    for dialect in dialects:
        kinds = _column_types(dialect, style, verbatim(dialect.names)) | kinds
    spools = [scratch.path / f"{index}.parquet" for index in range(len(files))]
    logger.info("Parsing %s", files[0] if len(files) == 1 else f"{len(files):,} files")
    with duckdb.connect(config={"temp_directory": str(scratch.path / "duckdb")}) as connection:
        connection.execute("set enable_progress_bar = false")
        for file, dialect, spool in zip(files, dialects, spools, strict=True):
            _parse(connection, file, dialect, style, [kinds[name] for name in dialect.names], spool)
    originals = [(file, dialect.skip + 1) for file, dialect in zip(files, dialects, strict=True)]
    parsed = open_parquet([Location.of(spool) for spool in spools], style, originals, scratch)
    source = CsvFiles(
        parsed.reader, parsed.types, parsed.gaps, parsed.indexes, files, dialects[0].describe(style.decimal)
    )
    source.named = dialects[0].names != [f"x{at}" for at in range(len(dialects[0].names))]
    return source


def _column_types(dialect: Dialect, style: NumberFormat, verbatim: Sequence[str]) -> dict[str, str]:
    """Columns that start as plain numbers are parsed as doubles, never as integers. The rest stay text for now."""
    shape = (-1, len(dialect.names))
    point = re.escape(style.decimal)
    plain, whole = (
        np.asarray(pc.match_substring_regex(dialect.cells, pattern)).reshape(shape)
        for pattern in (rf"^\s*[+-]?\d*{point}?\d+([eE][+-]?\d+)?\s*$", r"^\s*[+-]?\d+\s*$")
    )
    missing = np.asarray(pc.is_in(dialect.cells, pa.array(style.missing))).reshape(shape)
    is_number = (plain | missing).all(axis=0) & plain.any(axis=0)
    may_be_id = (whole | missing).all(axis=0) & np.isin(dialect.names, verbatim)
    return dict(zip(dialect.names, np.where(is_number & ~may_be_id, "DOUBLE", "VARCHAR").tolist(), strict=True))


def _parse(
    connection: Any, file: Location, dialect: Dialect, style: NumberFormat, kinds: list[str], spool: Path
) -> None:
    text = _as_local_utf8(file, dialect, spool.with_suffix(".csv"))
    columns = ", ".join(f"c{at} as {_quoted(name)}" for at, name in enumerate(dialect.names))
    group_rows = max(min(GROUP_CELLS // len(kinds), MOST_GROUP_ROWS), 2048)
    query = f"""
        copy (select {columns} from read_csv(
            $text, auto_detect = false, hive_partitioning = false, header = false, columns = $columns, skip = $skip,
            delim = $delimiter, quote = '"', escape = $escape, decimal_separator = $decimal, nullstr = $missing,
            max_line_size = {LONGEST_LINE}, buffer_size = {2 * LONGEST_LINE}
        )) to $spool (format parquet, compression uncompressed, dictionary_size_limit 0, row_group_size {group_rows})
    """
    arguments = {
        "text": re.sub(r"([*?[])", r"[\1]", text),  # DuckDB would take these for a glob
        "skip": dialect.skip,
        "delimiter": dialect.delimiter,
        "escape": dialect.escape,
        "decimal": style.decimal if style.decimal != dialect.delimiter else ".",
        "missing": [word for word in style.missing if dialect.delimiter not in word],
        "spool": str(spool),
    }
    try:
        try:
            connection.execute(query, arguments | {"columns": {f"c{at}": kind for at, kind in enumerate(kinds)}})
        except duckdb.ConversionException:  # a late oddity: as text, each column gets judged by itself
            connection.execute(query, arguments | {"columns": {f"c{at}": "VARCHAR" for at in range(len(kinds))}})
    except duckdb.Error as error:
        raise _explained(file, dialect, error) from None
    finally:
        spool.with_suffix(".csv").unlink(missing_ok=True)


def _as_local_utf8(file: Location, dialect: Dialect, copy: Path) -> str:
    """A path that DuckDB can read by itself."""
    if file.is_local and dialect.encoding == "utf_8" and infer_compression(file.path) is None:
        return file.path
    try:
        with (
            file.fs.open(file.path, "rt", compression="infer", encoding=dialect.encoding, newline="") as source,
            copy.open("w", encoding="utf-8", newline="") as target,
        ):
            shutil.copyfileobj(source, target, 1 << 22)
    except UnicodeError as error:
        raise _explained(file, dialect, error) from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise unreadable(file, error) from error
    return str(copy)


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


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
