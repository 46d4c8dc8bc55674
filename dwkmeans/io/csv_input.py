"""CSV and TSV. DuckDB parses each file once into a temporary Parquet file, which the passes read."""

import logging
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import dask.config
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwkmeans.io.csv_dialect import Dialect, find_decimal, read_dialect
from dwkmeans.io.csv_parse import parse_csv, quoted
from dwkmeans.io.locations import Location, digest
from dwkmeans.io.numbers import NumberFormat
from dwkmeans.io.options import ReadOptions
from dwkmeans.io.parquet import ParquetFiles, Part, open_parquet

logger = logging.getLogger(__name__)

TOTAL_LABELS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale"}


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
            column = quoted(name)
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
            parse_csv(connection, file, dialect, style, [kinds[name] for name in dialect.names], spool)
    originals = [(file, dialect.skip + 1) for file, dialect in zip(files, dialects, strict=True)]
    parsed = open_parquet([Location.of(spool) for spool in spools], style, originals, scratch)
    parts = [_without_total(part, dialect) for part, dialect in zip(parsed.reader.parts, dialects, strict=True)]
    source = CsvFiles(
        replace(parsed.reader, parts=parts),
        parsed.types,
        parsed.gaps,
        parsed.indexes,
        files,
        dialects[0].describe(style.decimal),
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


def _without_total(part: Part, dialect: Dialect) -> Part:
    """A spreadsheet's closing row of sums is no record."""
    end = int(part.group_edges[-1])
    last = [column[0].as_py() for column in part.read(dialect.names[:3], slice(end - 1, end))] if end > 1 else []
    labels = [cell for cell in last if str(cell).strip(" :").lower() in TOTAL_LABELS]
    if not labels or pc.sum(pc.equal(dialect.cells, labels[0])).as_py() > 1:
        return part
    logger.warning("The last row of %s is marked %r, and is left out.", part.title, labels[0])
    return replace(part, group_edges=np.unique(part.group_edges.clip(max=end - 1)))
