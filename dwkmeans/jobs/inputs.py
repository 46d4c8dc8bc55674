"""An opened input with its choice of columns, and the table that it makes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.execution.blocks import Blocks
from dwkmeans.execution.labelling import Label, judge_blocks, judge_partitions, label_blocks, label_user_chunks
from dwkmeans.execution.lazy_columns import LazyColumns, values_of
from dwkmeans.execution.memory import BlockSize, block_size, measure_capacity
from dwkmeans.execution.planning import plan_blocks
from dwkmeans.execution.reading import read_blocks, read_records
from dwkmeans.execution.row_weights import weight_blocks
from dwkmeans.execution.table import Table, checked_weights
from dwkmeans.execution.workers import check_workers
from dwkmeans.jobs import kinds
from dwkmeans.model.schema import Column, Kind, Reason, Role, Schema
from dwkmeans.report import reasons
from dwkmeans.scan.arrangement import Arrangement
from dwkmeans.scan.block import Block
from dwkmeans.scan.judge import Judge
from dwkmeans.sources.columns import SourceColumn
from dwkmeans.sources.missing_codes import blank_block, for_columns, without_codes
from dwkmeans.sources.names import name_finder
from dwkmeans.sources.patterns import suggestion
from dwkmeans.sources.records import with_codes_as_nulls, with_decoded
from dwkmeans.sources.rows import UserChunks
from dwkmeans.sources.source import Source
from dwkmeans.storage.locations import Options


@dataclass(frozen=True)
class Input:
    """What `open_table` returns. `WKMeans` takes it wherever it takes a table."""

    source: Source
    unwanted: dict[str, Reason]  # the columns that the user has ruled out
    asked_for: frozenset[str] = frozenset()  # by their exact names
    missing_codes: list[float] = field(default_factory=list)
    storage_options: Options = field(default=None, repr=False)
    raw: frozenset[str] = frozenset()  # the columns to take as they are
    categorical: frozenset[str] = frozenset()
    numeric: frozenset[str] = frozenset()
    describe_only: frozenset[str] = frozenset()
    missing_words: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict, repr=False)  # as they were given, with no secret
    as_fitted: dict[str, SourceColumn] = field(default_factory=dict, repr=False)  # read as a model has them
    fixed_schema: Schema | None = field(default=None, repr=False)  # by the model that a refit starts from
    arrangement: Arrangement = field(default_factory=Arrangement, repr=False)  # of the blocks of `table`
    stored_per_row: float | None = field(default=None, repr=False)  # if the table is wide and mostly zeros

    @property
    def features(self) -> list[str]:
        return list(self.schema.names)

    @property
    def left_out(self) -> dict[str, str]:
        return reasons.left_out(Schema(self._columns))

    @cached_property
    def schema(self) -> Schema:
        """Every column with its kind and role. Nothing is transformed or scaled yet."""
        if self.fixed_schema:
            return self.fixed_schema
        for column in self._columns:
            if column.role is Role.LEFT_OUT and column.name in self.asked_for and column.name not in self.unwanted:
                raise kinds.unusable(self.readings([column.name])[0], "numbers or categories")
        schema = Schema(self._columns, self.source.named, tuple(self.missing_codes), missing_words=self.missing_words)
        if not any(column.role is Role.FEATURE for column in schema.columns):
            listed = "; ".join(f"{name}: {why}" for name, why in list(self.left_out.items())[:5])
            raise InputError(
                f"The table has no numeric columns or categories to cluster ({listed or 'it has no columns'})."
            )
        return schema

    @property
    def no_ids(self) -> frozenset[str]:
        """The columns whose kind the user has settled."""
        return self.numeric | self.categorical | self.raw

    def weighted_by(self, sample_weight: Any) -> Input:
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

    def reading_as(self, columns: Sequence[Column]) -> Input:
        """These columns get the kinds and units that a model has for them, whatever they look like here."""
        source = self.source.with_spelling([column.name for column in columns if column.is_category])
        stored = source.glance([column.name for column in columns])
        as_fitted = {own.name: kinds.as_in_model(own, fitted) for own, fitted in zip(stored, columns, strict=True)}
        return replace(self, source=source, as_fitted=self.as_fitted | as_fitted)

    def unreadable_as(self, columns: Sequence[Column]) -> set[str]:
        """Those that `reading_as` would refuse, or cannot vouch for without a pass."""
        stored = self.source.glance([column.name for column in columns])
        return {own.name for own, fitted in zip(stored, columns, strict=True) if not kinds.is_readable(own, fitted)}

    def readings(self, names: Sequence[str]) -> list[SourceColumn]:
        """How each of these columns is read."""
        known = self._readings
        if unknown := [name for name in names if name not in known]:
            known |= {column.name: self._as_asked(column) for column in self.source.columns(unknown)}
        return [known[name] for name in names]

    def dtype(self, names: Sequence[str]) -> np.dtype:
        """float32 where that holds each of these columns exactly."""
        return np.dtype(np.float32 if all(column.fits_float32 for column in self.readings(names)) else np.float64)

    def block_size(self, names: Sequence[str], k: int) -> BlockSize:
        is_sparse = self.arrangement.is_sparse
        held = len(self.arrangement.beside) if is_sparse and self.source.is_sparse else None  # stored cells count apart
        return block_size(
            measure_capacity().thread_bytes,
            len(names),
            self.dtype(names).itemsize,
            k,
            is_sparse=is_sparse,
            held_per_row=held,
        )

    def arranged(self, **changes: Any) -> Input:
        """With the same columns, which need not be looked at again."""
        result = replace(self, **changes)
        result.__dict__.update(
            {name: self.__dict__[name] for name in ("schema", "_columns", "_readings") if name in self.__dict__}
        )
        return result

    def plan(self, names: Sequence[str], size: BlockSize) -> np.ndarray:
        check_workers(self.source.places())
        edges = plan_blocks(self.source, names, size)
        if not edges[-1]:
            raise InputError("The table has no rows (0 sample(s)). Check the input, and any filter on it.")
        return edges

    def values(self, names: Sequence[str], edges: np.ndarray, dtype: np.dtype | None = None) -> Blocks:
        """The matrices alone, in which the codes of a category would mean nothing."""
        return self._blocks(self.readings(names), edges, dtype or self.dtype(names)).map(values_of)

    def label(self, names: Sequence[str], label: Label, blocks: Callable[[], Blocks]) -> Any:
        """`label` applied to all rows, in the form that suits the input. `blocks` gives those of `table`."""
        columns = self.readings(names)
        if chunks := self.source.user_chunks(columns, self.dtype(names)):
            return label_user_chunks(self._arranged(chunks, columns), label)
        return label_blocks(self.source, blocks(), label)

    def judge(self, names: Sequence[str], judge: Judge, blocks: Callable[[], Blocks]) -> Any:
        """As `label`, but a frame of all the verdicts."""
        columns, dtype = self.readings(names), self.dtype(names)
        if self.source.tabular and (chunks := self.source.user_chunks(columns, dtype)):
            return judge_partitions(self._arranged(chunks, columns), judge, dtype)
        return judge_blocks(self.source, blocks(), judge, dtype)

    def kept(self, keep: Sequence[str], edges: np.ndarray) -> Blocks:
        """Arrow tables of these columns as they are stored."""
        return read_records(self.source, keep, edges)

    def records(self, names: Sequence[str], keep: Sequence[str], edges: np.ndarray) -> Blocks:
        """Arrow tables of the kept columns as they are, then of `names` with text and missing codes decoded."""
        records = self.kept([*(name for name in keep if name not in names), *names], edges)
        columns = self.readings(names)
        if coded := [column for column in columns if column.stored_as_text or column.kind is Kind.CATEGORY]:
            records = records.map(partial(with_decoded, coded), self._blocks(coded, edges, np.dtype(float)))
        numbers = [column for column in columns if column.kind is Kind.NUMBER]
        if (codes := for_columns(self.missing_codes, numbers)) is not None:
            records = records.map(partial(with_codes_as_nulls, [column.name for column in numbers], codes))
        return records

    def table(self, names: list[str], edges: np.ndarray, sample_weight: Any = None) -> Table:
        dtype = self.dtype(names)
        blocks, cells_per_row = self.stored_blocks(names, edges).map(self.arrangement.apply), 0
        if self.arrangement.is_sparse:
            # Each stored cell has an index too. A power of two keeps estimates of one matrix from giving two samples.
            cells_per_row = 2 ** math.ceil(
                math.log2(max(self.stored_per_row or 0, 1) * 2 + len(self.arrangement.beside))
            )
            blocks = replace(blocks, row_bytes=round((self.stored_per_row or 0) * (dtype.itemsize + 4)))
        if sample_weight is None:
            return Table(blocks, names, dtype, None, cells_per_row)
        weights = self._weights(sample_weight, edges).map(checked_weights)
        return Table(blocks.map(_weighted, weights), names, dtype, weights, cells_per_row)

    def stored_blocks(self, names: Sequence[str], edges: np.ndarray) -> Blocks:
        """Sparse or dense as the source has them, and not normalised."""
        return self._blocks(self.readings(names), edges, self.dtype(names))

    def take(self, names: Sequence[str], edges: Callable[[], np.ndarray]) -> Any:
        """These columns as the same kind of object as the input, with each missing code as a missing cell."""
        columns = self.readings(names)
        lazy = LazyColumns(columns, self.dtype(names), lambda dtype: self._blocks(columns, edges(), dtype))
        taken = self.source.take(columns, lazy)
        return without_codes(taken, self.missing_codes) if self.missing_codes else taken

    @cached_property
    def _columns(self) -> tuple[Column, ...]:
        """An unwanted column is not looked at, since telling its kind may mean reading it."""
        wanted = [name for name in self.source.names if name not in self.unwanted]
        columns = {
            column.name: self._with_role(kinds.in_schema(column, self._decimal)) for column in self.readings(wanted)
        }
        kinds.warn_of_mixed_units(columns.values())
        columns |= {name: Column(name, Kind.UNKNOWN, Role.LEFT_OUT, reason) for name, reason in self.unwanted.items()}
        return tuple(columns[name] for name in self.source.names)

    @cached_property
    def _readings(self) -> dict[str, SourceColumn]:
        return dict(self.as_fitted)

    @cached_property
    def _finder(self) -> Callable[[str], str | None]:
        return name_finder(self.source.names)

    @property
    def _decimal(self) -> str:
        return self.options.get("decimal", ".")

    def _as_asked(self, column: SourceColumn) -> SourceColumn:
        if column.name in self.categorical:
            return kinds.as_category(column)
        return kinds.as_measure(column) if column.name in self.numeric else column

    def _with_role(self, column: Column) -> Column:
        if column.role is Role.LEFT_OUT:
            return column
        if column.name in self.describe_only:
            return column._replace(role=Role.DESCRIBES, reason=Reason.DESCRIBE_ONLY)
        if column.kind is Kind.DATE and column.name not in self.numeric:
            return column._replace(role=Role.DESCRIBES, reason=Reason.KIND)
        return column

    def _blocks(self, columns: Sequence[SourceColumn], edges: np.ndarray, dtype: np.dtype) -> Blocks:
        codes = for_columns(self.missing_codes, columns) if dtype.kind == "f" else None  # whole numbers have no NaN
        return read_blocks(self.source, columns, dtype, edges, codes)

    def _arranged(self, chunks: UserChunks, columns: Sequence[SourceColumn]) -> UserChunks:
        return chunks._replace(
            convert=partial(_converted, chunks.convert, for_columns(self.missing_codes, columns), self.arrangement)
        )

    def _weights(self, weights: Any, edges: np.ndarray) -> Blocks:
        if not isinstance(weights, str):
            return weight_blocks(weights, edges)
        (column,) = self.source.columns([self.find(weights)])
        if column.reason:
            raise kinds.unusable(column, "numbers")
        return self._blocks([kinds.as_number(column)], edges, np.dtype(float)).map(values_of)


def _weighted(block: Block, weights: np.ndarray) -> Block:
    return block._replace(weights=weights)


def _converted(
    convert: Callable[[Any], Block], codes: np.ndarray | None, arrangement: Arrangement, chunk: Any
) -> Block:
    return arrangement.apply(blank_block(codes, convert(chunk)))
