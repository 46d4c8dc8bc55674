"""CSV and TSV. Each file is parsed once into a temporary copy, which the passes read."""

import logging
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import dask.config
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwkmeans.sources.dates import LOOKS_LIKE_DATE
from dwkmeans.sources.names import name_finder, unique_names
from dwkmeans.sources.numbers import NumberFormat, exact_integer_type, is_text
from dwkmeans.sources.options import ReadOptions
from dwkmeans.sources.parquet.files import ParquetFiles
from dwkmeans.sources.parquet.part import Part, open_part
from dwkmeans.sources.parquet.samples import groups_with
from dwkmeans.sources.patterns import matching
from dwkmeans.sources.scratch import Scratch
from dwkmeans.sources.text.decimal import find_decimal
from dwkmeans.sources.text.dialect import Dialect, read_dialect
from dwkmeans.sources.text.parse import LONG_WHOLE, NUMBERS, TEXT, WORDS, connect, parse_csv
from dwkmeans.sources.text.regular import parse_regular
from dwkmeans.sources.watch import Watch
from dwkmeans.storage.locations import Location, digest

logger = logging.getLogger(__name__)

_NUMBER_OR_DATE = rf"([-+−(]?[\d.,' ]*[)-]?|{LOOKS_LIKE_DATE}.*)"
CLOSING_ROWS = 1000
TOTAL_LABELS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale"}


class CsvFiles(ParquetFiles):
    def __init__(
        self,
        files: list[Location],
        options: ReadOptions,
        verbatim: Callable[[list[str]], Sequence[str]],
        partitions: Sequence[dict[str, str | None]] = (),
    ) -> None:
        """`verbatim` picks, from the names, the columns that must keep their spelling, such as ids.

        `partitions` has the Hive columns of each file.
        """
        watch, scratch = Watch.of(files, copied=True), Scratch()
        dialects = [read_dialect(file, options) for file in files]
        style = NumberFormat(options.decimal or find_decimal(files, dialects), tuple(options.na_values))
        kinds: dict[str, str] = {}
        for dialect in dialects:
            if not kinds.keys() >= set(dialect.names):  # the first file that has a column decides
                kinds = _column_types(dialect, style, verbatim(dialect.names)) | kinds
        logger.info("Parsing %s", files[0] if len(files) == 1 else f"{len(files):,} files")
        parts = _parse_all(files, dialects, style, kinds, scratch.path)
        if partitions:
            parts = [
                (replace(part, constants=own), schema) for (part, schema), own in zip(parts, partitions, strict=True)
            ]
        super().__init__(parts, style, scratch)
        self.watch, self._verbatim = watch, verbatim(list(kinds))
        self._reopen = partial(CsvFiles, files, options, partitions=partitions)
        self._respelt = {name for name, kind in kinds.items() if kind != WORDS} - set(self._verbatim)
        self.named = dialects[0].names != unique_names(range(len(dialects[0].names)))
        self._files, self._dialect = files, dialects[0].describe(style.decimal)

    def with_spelling(self, names: Sequence[str]) -> CsvFiles:
        if self._respelt.isdisjoint(names):
            return self
        verbatim = [*self._verbatim, *names]
        with dask.config.set({"temporary-directory": self._reader.anchor.path.parent}):
            return self._reopen(partial(matching, verbatim))

    def fingerprint(self) -> str:
        style = self._reader.style
        # Checkpoints store this digest, so the text that goes into it must stay.
        numbers = _Unquoted(f"NumberFormat(decimal={style.decimal!r}, na_values={style.na_values!r})")
        return digest([self._dialect, numbers, *(file.fingerprint() for file in self._files)])

    def facts(self) -> dict[str, str]:
        return {"format": "CSV", "files": f"{len(self._files):,}", "dialect": self._dialect}

    def _record_type(self, name: str) -> pa.DataType:
        if not is_text(self._types[name]):
            return self._types[name]
        groups = (part.read([name], rows)[0] for part, rows in groups_with(self._reader.parts, name))
        return exact_integer_type(groups) or self._types[name]


class _Unquoted(str):
    def __repr__(self) -> str:
        return str(self)


def _parse_all(
    files: list[Location], dialects: list[Dialect], style: NumberFormat, kinds: dict[str, str], scratch: Path
) -> list[tuple[Part, pa.Schema]]:
    """A column that has a long whole number in any file is text in all of them."""
    spools, rounded = Location.of(scratch / "rows.arrow"), set[str]()

    def parse(index: int) -> tuple[Part, pa.Schema]:
        file, dialect = files[index], dialects[index]
        own = [kinds[name] for name in dialect.names]
        if regular := parse_regular(file, dialect, style, own, spools):
            return regular
        rounded.update(parse_csv(connection(), file, dialect, style, own, spool := scratch / f"{index}.parquet"))
        part, schema = open_part(Location.of(spool), file)
        stored = dict(zip(dialect.names, schema.names, strict=True))
        return replace(part, stored=stored), pa.schema(zip(dialect.names, schema.types, strict=True))

    with ExitStack() as stack:
        connection = cache(lambda: stack.enter_context(connect(scratch)))
        parsed = [*map(parse, range(len(files)))]
        if rounded:
            is_rounded = name_finder(sorted(rounded))
            kinds = {name: TEXT if kind == NUMBERS and is_rounded(name) else kind for name, kind in kinds.items()}
            spools.remove()
            parsed = [*map(parse, range(len(files)))]
    return [
        (_without_total(replace(part, first_line=dialect.skip + 1), dialect), schema)
        for (part, schema), dialect in zip(parsed, dialects, strict=True)
    ]


def _column_types(dialect: Dialect, style: NumberFormat, verbatim: Sequence[str]) -> dict[str, str]:
    """Columns that start as plain numbers are parsed as doubles, never as integers. The rest stay text for now."""
    plain = dialect.matches(rf"[+-]?\d*{re.escape(style.decimal)}?\d+([eE][+-]?\d+)?")
    whole = dialect.matches(r"[+-]?\d+")
    missing = np.asarray(pc.is_in(dialect.cells, pa.array(style.missing))).reshape(plain.shape)
    is_number = (plain | missing).all(axis=0) & plain.any(axis=0)
    is_long = dialect.matches(LONG_WHOLE).any(axis=0)  # a double could round it
    may_be_id, kept = (whole | missing).all(axis=0), np.isin(dialect.names, verbatim)
    has_words = (~missing & ~dialect.matches(_NUMBER_OR_DATE)).sum(axis=0) > plain.sum(axis=0)
    kinds = np.select(
        [has_words | (kept & ~is_number), is_number & ~is_long & ~(kept & may_be_id)], [WORDS, NUMBERS], TEXT
    )
    return dict(zip(dialect.names, kinds.tolist(), strict=True))


def _without_total(part: Part, dialect: Dialect) -> Part:
    """A spreadsheet's closing row of sums is no record, and neither are the empty rows below it."""
    if part.n_rows < 2:
        return part
    start = max(part.n_rows - CLOSING_ROWS, 1)
    rows = zip(*(column.to_pylist() for column in part.read(dialect.names[:3], slice(start, part.n_rows))), strict=True)
    filled = [(at, row) for at, row in enumerate(rows, start) if any(cell is not None for cell in row)]
    at, last = filled[-1] if filled else (0, ())
    labels = [cell for cell in last if str(cell).strip(" :").lower() in TOTAL_LABELS]
    if not labels or pc.sum(pc.equal(dialect.cells, labels[0])).as_py() > 1:
        return part
    if at + 1 < part.n_rows and any(
        column.null_count < len(column) for column in part.read(dialect.names, slice(at + 1, part.n_rows))
    ):
        return part
    logger.warning("The last row of %s is marked %r, and is left out.", part.title, labels[0])
    return replace(part, group_edges=np.unique(part.group_edges.clip(max=at)))
