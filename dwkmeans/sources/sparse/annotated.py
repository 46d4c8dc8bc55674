"""AnnData: a matrix whose columns have names, with a table `obs` beside its rows."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import dask.base
import numpy as np
import pandas as pd

from dwkmeans.errors import InputError
from dwkmeans.sources.columns import SourceColumn
from dwkmeans.sources.frames.pandas import Frame
from dwkmeans.sources.names import unique_names
from dwkmeans.sources.numbers import NumberFormat
from dwkmeans.sources.patterns import matching, suggestion
from dwkmeans.sources.rows import Chunking, Converted, Rows
from dwkmeans.sources.source import Lazy, Source
from dwkmeans.sources.wrapped import Wrapped, interleaved, with_columns

ROW_NAMES = "obs_names"


class Annotated(Wrapped):
    row_names = (ROW_NAMES,)

    def __init__(
        self,
        matrix: Source,
        obs: dict[str, Any],
        names: Callable[[], Any],
        style: NumberFormat,
        subset: Callable[[list[int]], Any] | None = None,
    ) -> None:
        """`obs` has the columns that were asked for, `names` reads those of the rows, and `subset` takes columns."""
        super().__init__(matrix)
        self.names, self._read_names, self._subset, self._style = (
            unique_names([*matrix.names, *obs]),
            names,
            subset,
            style,
        )
        self.annotations = self.names[len(matrix.names) :]
        self._obs = Frame(pd.DataFrame(dict(zip(self.annotations, obs.values(), strict=True))), style)
        self.index = None if self.lazy else names()

    def columns(self, names: Sequence[str]) -> list[SourceColumn]:
        own, beside = self._split(names)
        found = {column.name: column for column in (*self.inner.columns(own), *self._obs.columns(beside))}
        return [found[name] for name in names]

    def chunking(self, names: Sequence[str]) -> Chunking:
        return self.inner.chunking(self._split(names)[0] or self.inner.names)

    def blocks(self, columns: Sequence[SourceColumn], dtype: np.dtype) -> Rows:
        is_beside = np.array([column.name in self.annotations for column in columns])
        own, beside = (
            [column for column, at in zip(columns, is_beside, strict=True) if at == wanted] for wanted in (False, True)
        )
        if not own or not beside:
            return (self.inner if own else self._obs).blocks(columns, dtype)
        return Converted(
            partial(interleaved, is_beside), [self.inner.blocks(own, dtype), self._obs.blocks(beside, dtype)]
        )

    def records(self, names: Sequence[str]) -> Rows:
        own, beside = self._split([name for name in names if name != ROW_NAMES])
        parts = [source.records(chosen) for source, chosen in ((self.inner, own), (self._obs, beside)) if chosen]
        return Converted(
            partial(with_columns, list(names)),
            parts + [self._row_names.records([ROW_NAMES]) for _ in {ROW_NAMES} & set(names)],
        )

    def take(self, columns: Sequence[SourceColumn], lazy: Lazy) -> Any:
        if not self._subset:
            return self.inner.take(columns, lazy)
        positions = {name: at for at, name in enumerate(self.names)}
        return self._subset([positions[column.name] for column in columns])

    def fingerprint(self) -> str:
        return dask.base.tokenize(self.inner.fingerprint(), self._obs.fingerprint())

    @cached_property
    def _row_names(self) -> Frame:
        return Frame(pd.DataFrame({ROW_NAMES: np.asarray(self._read_names(), object)}), self._style)

    def _split(self, names: Sequence[str]) -> tuple[list[str], list[str]]:
        return [name for name in names if name not in self.annotations], [
            name for name in names if name in self.annotations
        ]


def chosen_annotations(patterns: Sequence[str], available: Sequence[Any]) -> list[str]:
    return matching(patterns, [name for name in available if isinstance(name, str)])


def no_layer(layer: str, layers: Sequence[str]) -> InputError:
    return InputError(f"There is no layer {layer!r}.{suggestion(layer, layers) if layers else ' The data has only X.'}")
