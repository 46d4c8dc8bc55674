"""An opened input with its choice of columns, and the numeric table that it makes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.execution.blocks import Blocks
from dwkmeans.execution.counting import count_partitions, with_known_columns
from dwkmeans.execution.labelling import Label, label_blocks, label_user_chunks
from dwkmeans.execution.memory import BlockSize, block_size, measure_capacity
from dwkmeans.execution.planning import plan_blocks
from dwkmeans.execution.reading import read_records, read_values
from dwkmeans.execution.row_weights import weight_blocks
from dwkmeans.execution.table import Table, checked_weights
from dwkmeans.execution.workers import check_workers
from dwkmeans.model.schema import Column, Kind, Reason, Role, Schema
from dwkmeans.report import reasons
from dwkmeans.scan.block import Block
from dwkmeans.sources.columns import SourceColumn
from dwkmeans.sources.missing_codes import as_stored, without_codes
from dwkmeans.sources.names import name_finder
from dwkmeans.sources.opening import open_source
from dwkmeans.sources.options import ReadOptions, split_na_values
from dwkmeans.sources.patterns import matching, suggestion
from dwkmeans.sources.records import with_codes_as_nulls, with_parsed_numbers
from dwkmeans.sources.source import Source
from dwkmeans.storage.locations import Options, outages_as_os_errors

Patterns = str | Sequence[str] | None


@dataclass(frozen=True)
class Input:
    """What `open_table` returns. `WKMeans` takes it wherever it takes a table."""

    source: Source
    unwanted: dict[str, Reason]  # the columns that the user has ruled out
    asked_for: frozenset[str] = frozenset()  # by their exact names
    missing_codes: list[float] = field(default_factory=list)
    storage_options: Options = field(default=None, repr=False)
    raw: frozenset[str] = frozenset()  # the columns to take as they are

    @property
    def features(self) -> list[str]:
        return list(self.schema.names)

    @property
    def left_out(self) -> dict[str, str]:
        return reasons.left_out(Schema(self._columns))

    @cached_property
    def schema(self) -> Schema:
        """Every column with its kind and role. Nothing is transformed or scaled yet."""
        for column in self._columns:
            if column.reason and column.name in self.asked_for and column.name not in self.unwanted:
                raise _not_numeric(column)
        schema = Schema(self._columns, self.source.named, tuple(self.missing_codes))
        if not schema.features:
            listed = "; ".join(f"{name}: {why}" for name, why in list(self.left_out.items())[:5])
            raise InputError(f"The table has no numeric columns to cluster ({listed or 'it has no columns'}).")
        return schema

    def weighted_by(self, sample_weight: Any) -> "Input":
        if not isinstance(sample_weight, str):
            return self
        return replace(self, unwanted=self.unwanted | {self.find(sample_weight): Reason.ROW_WEIGHTS})

    def find(self, name: str) -> str:
        found = self._finder(name)
        if found is None:
            raise InputError(f"The table has no column {name!r}.{suggestion(name, self.source.names)}")
        return found

    def has(self, name: str) -> bool:
        return self._finder(name) is not None

    def check_numeric(self, names: Sequence[str]) -> None:
        for column in self.source.columns(names) if self.source.is_cheap_to_describe else ():
            if column.reason not in (None, Reason.EMPTY):
                raise _not_numeric(_in_schema(column))

    def dtype(self, names: Sequence[str]) -> np.dtype:
        return self.source.float_type(names)

    def block_size(self, names: Sequence[str], k: int) -> BlockSize:
        return block_size(measure_capacity().thread_bytes, len(names), self.dtype(names).itemsize, k)

    def plan(self, names: Sequence[str], size: BlockSize) -> np.ndarray:
        check_workers(self.source.places())
        edges = plan_blocks(self.source, names, size)
        if not edges[-1]:
            raise InputError("The table has no rows (0 sample(s)). Check the input, and any filter on it.")
        return edges

    def values(self, names: Sequence[str], edges: np.ndarray, dtype: np.dtype | None = None) -> Blocks:
        dtype = dtype or self.dtype(names)
        codes = self._codes(names) if dtype.kind == "f" else None  # whole numbers have no NaN
        return read_values(self.source, names, dtype, edges, codes)

    def label(self, names: Sequence[str], label: Label, blocks: Callable[[], Blocks]) -> Any:
        """`label` applied to all rows, in the form that suits the input. `blocks` gives those of `table`."""
        if chunks := self.source.user_chunks(names, self.dtype(names)):
            return label_user_chunks(chunks, self._codes(names), label)
        return label_blocks(self.source, blocks(), label)

    def kept(self, keep: Sequence[str], edges: np.ndarray) -> Blocks:
        """Arrow tables of these columns as they are stored."""
        return read_records(self.source, keep, edges)

    def records(self, names: Sequence[str], keep: Sequence[str], edges: np.ndarray) -> Blocks:
        """Arrow tables of the kept columns as they are, then of `names` with text and missing codes decoded."""
        records = self.kept([*(name for name in keep if name not in names), *names], edges)
        if texts := [column.name for column in self.source.columns(names) if column.stored_as_text]:
            records = records.map(partial(with_parsed_numbers, texts), self.values(texts, edges))
        if (codes := self._codes(names)) is not None:
            records = records.map(partial(with_codes_as_nulls, list(names), codes))
        return records

    def table(self, names: list[str], edges: np.ndarray, sample_weight: Any = None) -> Table:
        values, dtype = self.values(names, edges), self.dtype(names)
        if sample_weight is None:
            return Table(values.map(Block), names, dtype)
        weights = self._weights(sample_weight, edges).map(checked_weights)
        return Table(values.map(Block, weights), names, dtype, weights)

    def take(self, names: Sequence[str], edges: Callable[[], np.ndarray]) -> Any:
        """These columns as the same kind of object as the input, with each missing code as a missing cell."""

        def lazy_values(dtype: np.dtype) -> Any:
            return self.values(names, edges(), dtype).to_dask(dtype, len(names))

        taken = self.source.take(names, lazy_values)
        return without_codes(taken, self.missing_codes) if self.missing_codes else taken

    @cached_property
    def _columns(self) -> tuple[Column, ...]:
        """An unwanted column is not looked at, since telling its kind may mean reading it."""
        wanted = [name for name in self.source.names if name not in self.unwanted]
        columns = {column.name: _in_schema(column) for column in self.source.columns(wanted)}
        columns |= {name: Column(name, Kind.UNKNOWN, Role.LEFT_OUT, reason) for name, reason in self.unwanted.items()}
        return tuple(columns[name] for name in self.source.names)

    @cached_property
    def _finder(self) -> Callable[[str], str | None]:
        return name_finder(self.source.names)

    def _codes(self, names: Sequence[str]) -> np.ndarray | None:
        if not self.missing_codes:
            return None
        return as_stored(self.missing_codes, (column.dtype for column in self.source.columns(names)))

    def _weights(self, weights: Any, edges: np.ndarray) -> Blocks:
        if not isinstance(weights, str):
            return weight_blocks(weights, edges)
        (column,) = self.source.columns([self.find(weights)])
        if column.reason:
            raise _not_numeric(_in_schema(column))
        return self.values([column.name], edges, np.dtype(float))


def open_table(
    data: Any,
    *,
    columns: Patterns = None,
    exclude: Patterns = None,
    keep: Patterns = None,
    raw: Patterns = None,
    **options: Any,
) -> Input:
    """Open a table with options. Without any, `WKMeans` does this by itself.

    Parameters
    ----------
    data
        A path, glob or URL, a list of those, an array, a DataFrame, or a Zarr or xarray object.
    columns, exclude
        Names or globs of the columns to use, and to leave out.
    keep
        Columns of a text file whose spelling must be kept, such as ids.
    raw
        Columns to take as they are, with no log and no value set aside.
    **options
        `feature_dim`, `strict`, `delimiter`, `decimal`, `encoding`, `header`, `skip_rows`, `na_values` and
        `storage_options`, as docs/inputs.md describes them.
    """
    columns, exclude, keep, raw, na_values = (
        [each] if isinstance(each, str) else list(() if each is None else each)
        for each in (columns, exclude, keep, raw, options.pop("na_values", None))
    )
    reading = ReadOptions(na_values=split_na_values(na_values, options.get("decimal")), **options)
    with outages_as_os_errors():
        source = open_source(with_known_columns(data, reading.feature_dim), reading, keep, count_partitions)
    chosen = set(matching(columns, source.names, "columns") if columns else source.names)
    unwanted = {name: Reason.NOT_CHOSEN for name in source.names if name not in chosen}
    unwanted |= dict.fromkeys(matching(exclude, source.names, "exclude"), Reason.EXCLUDED)
    asked_for = frozenset(part.strip() for pattern in columns for part in (pattern, *pattern.split(",")))
    return Input(
        source,
        unwanted,
        asked_for,
        reading.missing_codes,
        reading.storage_options,
        frozenset(matching(raw, source.names, "raw")),
    )


def as_input(data: Any) -> Input:
    return data if isinstance(data, Input) else open_table(data)


def _in_schema(column: SourceColumn) -> Column:
    role = Role.LEFT_OUT if column.reason else Role.FEATURE
    return Column(column.name, column.kind, role, column.reason)


def _not_numeric(column: Column) -> InputError:
    holds = reasons.why_left_out(column)
    return InputError(f"Column {column.name!r} holds {holds}, not numbers. Convert it, or leave it out.")
