"""An opened input with its choice of columns, and the numeric table that it makes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.execution.blocks import Blocks, slices
from dwkmeans.execution.memory import BlockSize, block_size, measure_capacity
from dwkmeans.execution.table import Table, checked_weights
from dwkmeans.execution.workers import check_workers
from dwkmeans.model.schema import Column as SchemaColumn
from dwkmeans.model.schema import Kind, Reason, Role, Schema
from dwkmeans.report import reasons
from dwkmeans.scan.block import Block
from dwkmeans.sources.missing_codes import without_codes
from dwkmeans.sources.opening import open_source
from dwkmeans.sources.options import ReadOptions, split_na_values
from dwkmeans.sources.patterns import matching, suggestion
from dwkmeans.sources.source import Column, Label, Source, name_finder
from dwkmeans.storage.locations import Options, outages_as_os_errors

Patterns = str | Sequence[str] | None


@dataclass(frozen=True)
class Input:
    """What `open_table` returns. `WKMeans` takes it wherever it takes a table."""

    source: Source
    unwanted: dict[str, str]  # name → why
    asked_for: frozenset[str] = frozenset()  # by their exact names
    missing_codes: list[float] = field(default_factory=list)
    storage_options: Options = field(default=None, repr=False)

    @cached_property
    def candidates(self) -> list[Column]:
        return self.source.columns([name for name in self.source.names if name not in self.unwanted])

    @property
    def features(self) -> list[str]:
        for column in self.candidates:
            if column.dtype is None and column.name in self.asked_for:
                raise _not_numeric(column)
        names = [column.name for column in self.candidates if column.dtype is not None]
        if not names:
            whys = "; ".join(f"{name}: {why}" for name, why in list(self.left_out.items())[:5])
            raise InputError(f"The table has no numeric columns to cluster ({whys or 'it has no columns'}).")
        return names

    @property
    def left_out(self) -> dict[str, str]:
        why = self.unwanted | {column.name: column.why_not for column in self.candidates if column.dtype is None}
        return {name: why[name] for name in self.source.names if name in why}

    @cached_property
    def schema(self) -> Schema:
        """Every column with its kind and role. Nothing is transformed or scaled yet."""
        kinds = {words: kind for kind, words in reasons.KINDS.items()}
        causes = {words: reason for reason, words in reasons.REASONS.items()}
        used, why = set(self.features), self.left_out
        columns = [
            SchemaColumn(name)
            if name in used
            else SchemaColumn(
                name, kinds.get(why[name], Kind.UNKNOWN), Role.LEFT_OUT, causes.get(why[name], Reason.KIND)
            )
            for name in self.source.names
        ]
        return Schema(tuple(columns), self.source.named, tuple(self.missing_codes))

    def weighted_by(self, sample_weight: Any) -> "Input":
        if not isinstance(sample_weight, str):
            return self
        return replace(self, unwanted=self.unwanted | {self.find(sample_weight): "the row weights"})

    def find(self, name: str) -> str:
        found = self._finder(name)
        if found is None:
            raise InputError(f"The table has no column {name!r}.{suggestion(name, self.source.names)}")
        return found

    def has(self, name: str) -> bool:
        return self._finder(name) is not None

    def check_numeric(self, names: Sequence[str]) -> None:
        for column in self.source.columns(names) if self.source.is_cheap_to_judge else ():
            if column.dtype is None and column.why_not != "empty":
                raise _not_numeric(column)

    def dtype(self, names: Sequence[str]) -> np.dtype:
        return self.source.float_type(names)

    def block_size(self, names: Sequence[str], k: int) -> BlockSize:
        return block_size(measure_capacity().thread_bytes, len(names), self.dtype(names).itemsize, k)

    def plan(self, names: Sequence[str], size: BlockSize) -> np.ndarray:
        check_workers(self.source.places())
        edges = self.source.plan(names, size)
        if not edges[-1]:
            raise InputError("The table has no rows (0 sample(s)). Check the input, and any filter on it.")
        return edges

    def values(self, names: Sequence[str], edges: np.ndarray, dtype: np.dtype | None = None) -> Blocks:
        dtype = dtype or self.dtype(names)
        blocks = self.source.values(names, dtype, edges).map(_of_length, np.diff(edges).tolist())
        if self.missing_codes and dtype.kind == "f":
            blocks = blocks.map(partial(_blank, self._codes(names)))
        return replace(self._watched(blocks), row_bytes=len(names) * dtype.itemsize)

    def label(self, names: Sequence[str], label: Label, values: Callable[[], Blocks]) -> Any:
        """`label` applied to all rows, in the form that suits the input."""
        if self.missing_codes:  # a Dask collection is labelled in its own chunks, and not through `values`
            label = partial(_label_blanked, label, self._codes(names))
        return self.source.label(names, self.dtype(names), label, values)

    def records(self, names: Sequence[str], keep: Sequence[str], edges: np.ndarray) -> Blocks:
        """Arrow tables of the kept columns as they are, then of `names` with text and missing codes decoded."""
        texts = [column.name for column in self.source.columns(names) if column.stored == "numbers as text"]
        order = [*(name for name in keep if name not in names), *names]
        records = self._watched(self.source.records(order, edges))
        if texts:
            records = records.map(partial(_with_numbers, texts), self.values(texts, edges))
        return records.map(partial(_with_nulls, list(names), self._codes(names))) if self.missing_codes else records

    def table(self, names: list[str], edges: np.ndarray, sample_weight: Any = None) -> Table:
        values, dtype = self.values(names, edges), self.dtype(names)
        if sample_weight is None:
            return Table(values.map(Block), names, dtype)
        weights = self._weights(sample_weight, edges).map(checked_weights)
        return Table(values.map(Block, weights), names, dtype, weights)

    def take(self, names: Sequence[str], edges: Callable[[], np.ndarray]) -> Any:
        """These columns as the same kind of object as the input, with each missing code as a missing cell."""
        taken = self.source.take(names, lambda dtype: self.values(names, edges(), dtype))
        return without_codes(taken, self.missing_codes) if self.missing_codes else taken

    def _watched(self, blocks: Blocks) -> Blocks:
        return replace(blocks, guard=self.source.watch.check) if self.source.watch else blocks

    @cached_property
    def _finder(self) -> Any:
        return name_finder(self.source.names)

    def _codes(self, names: Sequence[str]) -> np.ndarray:
        """(codes, columns) as each column stores them: −9.9 is another number in float32."""
        kinds = (each.dtype if each.dtype and each.dtype.kind == "f" else float for each in self.source.columns(names))
        with np.errstate(over="ignore"):
            return np.array([np.array(self.missing_codes, kind) for kind in kinds], float).T

    def _weights(self, weights: Any, edges: np.ndarray) -> Blocks:
        if isinstance(weights, str):
            (column,) = self.source.columns([self.find(weights)])
            if column.dtype is None:
                raise _not_numeric(column)
            return self.values([column.name], edges, np.dtype(float))
        if hasattr(weights, "to_dask_array"):
            weights = weights.to_dask_array()
        is_lazy = hasattr(weights, "compute_chunk_sizes")
        weights = weights.copy() if is_lazy else np.asarray(weights, dtype=float)
        if np.isnan(weights.shape).any():
            weights.compute_chunk_sizes()
        if weights.shape not in ((edges[-1],), ()):
            raise InputError(
                f"sample_weight has shape {weights.shape}, and the table has {edges[-1]} rows. Give one for each."
            )
        if is_lazy:
            return Blocks.of_collection(weights.rechunk((tuple(np.diff(edges).tolist()),), method="tasks"), edges)
        return Blocks.hold([np.broadcast_to(weights, edges[-1])[rows] for rows in slices(edges)], edges)


def open_table(
    data: Any, *, columns: Patterns = None, exclude: Patterns = None, keep: Patterns = None, **options: Any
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
    **options
        `feature_dim`, `strict`, `delimiter`, `decimal`, `encoding`, `header`, `skip_rows`, `na_values` and
        `storage_options`, as docs/inputs.md describes them.
    """
    columns, exclude, keep, na_values = (
        [each] if isinstance(each, str) else list(() if each is None else each)
        for each in (columns, exclude, keep, options.pop("na_values", None))
    )
    reading = ReadOptions(na_values=split_na_values(na_values, options.get("decimal")), **options)
    with outages_as_os_errors():
        source = open_source(data, reading, keep)
    chosen = set(matching(columns, source.names, "columns") if columns else source.names)
    unwanted = {name: "not chosen" for name in source.names if name not in chosen}
    unwanted |= dict.fromkeys(matching(exclude, source.names, "exclude"), "excluded")
    asked_for = frozenset(part.strip() for pattern in columns for part in (pattern, *pattern.split(",")))
    return Input(source, unwanted, asked_for, reading.missing_codes, reading.storage_options)


def as_input(data: Any) -> Input:
    return data if isinstance(data, Input) else open_table(data)


def _not_numeric(column: Column) -> InputError:
    return InputError(f"Column {column.name!r} holds {column.why_not}, not numbers. Convert it, or leave it out.")


def _with_numbers(names: list[str], records: Any, values: np.ndarray) -> Any:
    from pyarrow.types import is_integer

    for name, column in zip(names, values.T, strict=True):
        if not is_integer(records[name].type):  # whole numbers are exact already, and a float may not be
            records = records.set_column(records.column_names.index(name), name, [column])
    return records


def _with_nulls(names: list[str], codes: np.ndarray, records: Any) -> Any:
    import pyarrow.compute as pc

    for name, own in zip(names, codes.T, strict=True):
        is_code = np.isin(records[name].cast("double", safe=False), own)
        records = records.set_column(records.column_names.index(name), name, pc.if_else(is_code, None, records[name]))
    return records


def _blank(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(np.any([values == code for code in codes], axis=0), np.nan, values)


def _label_blanked(label: Label, codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return label(_blank(codes, values))


def _of_length(values: np.ndarray, length: int) -> np.ndarray:
    if len(values) != length:
        raise InputError(
            f"A block had {length} rows and now has {len(values)}. The input must not change during a job."
        )
    return values
