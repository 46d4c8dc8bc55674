"""Applies a model to a table: matches the columns, then labels, scores or selects."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.execution.table import Table
from dwkmeans.jobs.arranging import for_model
from dwkmeans.jobs.inputs import Input
from dwkmeans.method.diagnostics.drift import find_drift
from dwkmeans.model.diagnostics import Drift
from dwkmeans.model.fitted import Model
from dwkmeans.model.schema import Role, Schema
from dwkmeans.model.statistics import Tally
from dwkmeans.scan.judge import Judge
from dwkmeans.sources.patterns import suggestion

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

    @cached_property
    def judge(self) -> Judge:
        model, columns = self.model, self.columns
        return Judge(model.schema.take(columns), model.clusters.take(columns), model.norms.take(columns))

    def table(self, sample_weight: Any = None) -> Table:
        return self.data.table(self.names, self.edges, sample_weight)

    def labels(self) -> Any:
        """In the form that suits the input."""
        return self.data.label(self.names, self.judge.labels, lambda: self.table().blocks)

    def verdicts(self) -> Any:
        return self.data.judge(self.names, self.judge, lambda: self.table().blocks)

    def memberships(self) -> Any:
        blocks = self.table().blocks.map(self.judge.memberships)
        if self.data.source.lazy:
            return blocks.to_dask(self.data.dtype(self.names), len(self.model.sizes))
        return np.concatenate(blocks.collect("Memberships"))

    def tally(self, sample_weight: Any = None) -> Tally:
        return self.table(sample_weight).blocks.map(self.judge.tally).reduce(Tally.merge, "Scoring")

    def drift(self, tally: Tally | None = None) -> list[Drift]:
        """A `tally` spares a pass."""
        return find_drift(self.model, self.columns, tally or self.tally())

    def take(self) -> Any:
        return self.data.take(self.names, lambda: self.edges)


def match_for_labels(model: Model, data: Input) -> Matched:
    """A column with no weight may be absent, unless it counts in the size of a row that is normalised."""
    is_sized = [
        model.settings.normalize is not None and column.role is Role.FEATURE and not column.is_category
        for column in model.schema.features
    ]
    matched = _match(model, data, model.clusters.used | is_sized, np.ones(len(model.names), bool))
    return replace(matched, data=for_model(matched.data, model, matched.columns))


def match_selected(model: Model, data: Input) -> Matched:
    return _match(model, data, model.features.selected, model.features.selected)


def _match(model: Model, data: Input, needed: np.ndarray, wanted: np.ndarray) -> Matched:
    schema, source = model.schema, data.source
    known = {column.name for column in schema.columns}
    # Another letter case will do, unless it spells another of the model's columns.
    exact = known.intersection(source.names)
    found = np.array([name in exact or (data.has(name) and data.find(name) not in exact) for name in model.names])
    could_be_the_same = schema.named or len(source.names) == len(known)
    by_name = (schema.named and source.named) or (found[needed].all() and could_be_the_same)
    if by_name:
        if absent := [model.names[column] for column in np.flatnonzero(needed & ~found)]:
            raise _lacking(absent, set(source.names) - known)
        columns = np.flatnonzero(wanted & found)
        names = [data.find(model.names[column]) for column in columns]
    else:
        features, columns = _by_position(schema, data), np.flatnonzero(wanted)
        names = [features[column] for column in columns]
    fitted = [schema.features[column]._replace(name=name) for column, name in zip(columns, names, strict=True)]
    spare = [each for column, each in zip(columns, fitted, strict=True) if not needed[column]]
    unreadable = data.unreadable_as(spare)
    columns = columns[[name not in unreadable for name in names]]
    fitted = [column for column in fitted if column.name not in unreadable]
    data = replace(data.reading_as(fitted), missing_codes=[*{*data.missing_codes, *schema.missing_codes}])
    return Matched(model, data, columns, [column.name for column in fitted])


def _by_position(schema: Schema, data: Input) -> list[str]:
    """For each of the model's features, its name in the table."""
    names = data.source.names
    # A fit may leave out what only a pass shows, such as a row counter.
    if schema.in_table_order and len(names) == len(schema.columns) and not data.unwanted:
        return [name for name, column in zip(names, schema.columns, strict=True) if column.role is not Role.LEFT_OUT]
    numbers = [column.name for column in data.source.columns(data.features) if column.dtype is not None]
    for candidates in (data.features, numbers):
        if len(candidates) == len(schema.features):
            return candidates
    raise InputError(
        f"X has {len(data.features)} features, but WKMeans is expecting {len(schema.features)} features as input. "
        "With no names to go by, the columns must be those of the fit, in the same order."
    )


def _lacking(absent: list[str], spare: set[str]) -> InputError:
    listed = ", ".join(map(repr, absent[:10])) + ", …" * (len(absent) > 10)
    hint = suggestion(absent[0], sorted(spare), otherwise="")
    return InputError(f"The model needs columns that the table lacks: {listed}. Add or rename them.{hint}")
