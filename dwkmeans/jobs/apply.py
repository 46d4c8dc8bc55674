"""Applies a model to a table: matches the columns, then labels, scores or selects."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.execution.blocks import Blocks, slices
from dwkmeans.execution.table import Table
from dwkmeans.jobs.inputs import Input
from dwkmeans.model.fitted import Labeller, Model
from dwkmeans.scan.scanner import Assignment, ClusterStats, Rows
from dwkmeans.sources.arrays.grid import Grid
from dwkmeans.sources.patterns import suggestion
from dwkmeans.storage.locations import Location

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Matched:
    """Some of a model's columns, and their names in a table."""

    model: Model
    data: Input
    columns: np.ndarray
    names: list[str]

    @cached_property
    def edges(self) -> np.ndarray:
        return self.data.plan(self.names, self.data.block_size(self.names, len(self.model.sizes)))

    @property
    def labeller(self) -> Labeller:
        return self.model.labeller.take(self.columns)

    def table(self, sample_weight: Any = None) -> Table:
        return self.data.table(self.names, self.edges, sample_weight)

    def labels(self, table: Table | None = None) -> Any:
        """In the form that suits the input. `table` spares reading it again."""

        def values() -> Blocks:
            return table.blocks.map(_values) if table else self.data.values(self.names, self.edges)

        return self.data.label(self.names, self.labeller.labels, values)

    def stats(self, sample_weight: Any = None) -> ClusterStats:
        return self.table(sample_weight).blocks.map(self.labeller.sweep).reduce(ClusterStats.merge, "Scoring")

    def take(self) -> Any:
        return self.data.take(self.names, lambda: self.edges)


def match_for_labels(model: Model, data: Input) -> Matched:
    """A column with no weight may be absent."""
    return _match(model, data, model.labeller.factors > 0, np.ones(len(model.names), bool))


def match_selected(model: Model, data: Input) -> Matched:
    return _match(model, data, model.columns.selected, model.columns.selected)


def _match(model: Model, data: Input, needed: np.ndarray, wanted: np.ndarray) -> Matched:
    source, width = data.source, len(model.names) + len(model.left_out.keys() - set(model.names))
    # Another letter case will do, unless it spells another of the model's columns.
    others = {*model.names, *model.left_out} & set(source.names)
    found = np.array([name in others or (data.has(name) and data.find(name) not in others) for name in model.names])
    by_name = (model.named and source.named) or (found[needed].all() and (model.named or len(source.names) == width))
    if by_name:
        if absent := [model.names[column] for column in np.flatnonzero(needed & ~found)]:
            raise _lacking(absent, set(source.names) - {*model.names, *model.left_out})
        columns = np.flatnonzero(wanted & found)
        names = [data.find(model.names[column]) for column in columns]
    else:
        features = data.features
        if len(features) != len(model.names):
            raise InputError(
                f"X has {len(features)} features, but WKMeans is expecting {len(model.names)} features as input. "
                "With no names to go by, the columns must be those of the fit, in the same order."
            )
        columns = np.flatnonzero(wanted)
        names = [features[column] for column in columns]
    data.check_numeric(names)
    return Matched(model, replace(data, missing_codes=[*{*data.missing_codes, *model.missing_codes}]), columns, names)


def _lacking(absent: list[str], spare: set[str]) -> InputError:
    listed = ", ".join(map(repr, absent[:10])) + ", …" * (len(absent) > 10)
    hint = suggestion(absent[0], sorted(spare), otherwise="")
    return InputError(f"The model needs columns that the table lacks: {listed}. Add or rename them.{hint}")


def write_labels(matched: Matched, table: Table, keep: Sequence[str], place: Location) -> ClusterStats:
    """One pass that writes a label for each row, to Zarr or Parquet as `place` is named."""
    source, blocks = matched.data.source, table.blocks
    kept = [source.records(keep, blocks.edges)] if keep else []
    results = blocks.map(partial(_measure, matched.labeller), *kept).stream("Labels")
    total: list[ClusterStats] = []

    def assignments() -> Any:
        for found, stats, records in results:
            total[:] = [ClusterStats.merge([*total, stats])]
            yield found, records

    if place.name.endswith(".zarr"):
        from dwkmeans.storage import zarr_output

        shape, layout = (
            (source.variables[0].row_shape, source.layout) if isinstance(source, Grid) else ((table.n_rows,), None)
        )
        zarr_output.write_labels(place, (found.labels for found, _ in assignments()), shape, layout)
    else:
        from dwkmeans.storage.parquet_output import OWN_COLUMNS, label_table, own_name, write_parquet

        for name in OWN_COLUMNS:
            if (renamed := own_name(name, keep)) != name:
                logger.warning("A kept column is called %r, so the labels have ours as %r.", name, renamed)
        parts = zip(assignments(), slices(blocks.edges), strict=True)
        write_parquet(place, (label_table(source.origins(rows), *part) for part, rows in parts))
    return total[0]


def write_columns(data: Input, names: list[str], keep: Sequence[str], place: Location) -> int:
    """Copy columns to Zarr or Parquet, and return the number of rows."""
    edges = data.plan(names, data.block_size(names, 1))
    if place.name.endswith(".zarr"):
        from dwkmeans.jobs.zarr_copy import copy_to_zarr

        copy_to_zarr(data, names, keep, edges, place)
    else:
        from dwkmeans.storage.parquet_output import write_parquet

        write_parquet(place, data.records(names, keep, edges).stream("Copying"))
    return int(edges[-1])


def _values(rows: Rows) -> np.ndarray:
    return rows.values


def _measure(labeller: Labeller, rows: Rows, records: Any = None) -> tuple[Assignment, ClusterStats, Any]:
    return *labeller.measure(rows), records
