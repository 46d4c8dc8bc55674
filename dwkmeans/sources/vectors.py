"""Columns of lists of one length, such as embeddings. Each element is a column, named as in vector[0]."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dwkmeans.errors import InputError
from dwkmeans.scan.block import Block
from dwkmeans.sources.columns import SourceColumn, is_list_of_numbers, numpy_column
from dwkmeans.sources.rows import Chunking, Converted, Rows
from dwkmeans.sources.source import Lazy, Source
from dwkmeans.sources.wrapped import Wrapped, interleaved, with_columns


def with_vectors(source: Source) -> Source:
    """Lists of several lengths stay one column, which is left out."""
    vectors = {}
    for name, lists in source.some_lists().items():
        lengths = pc.unique(pc.list_value_length(lists).drop_null()).to_pylist()
        if len(lengths := [length for length in lengths if length]) == 1:
            vectors[name] = lengths[0], np.dtype(lists.type.value_type.to_pandas_dtype())
    return WithVectors(source, vectors) if vectors else source


class WithVectors(Wrapped):
    def __init__(self, inner: Source, vectors: dict[str, tuple[int, np.dtype]]) -> None:
        """`vectors` has the length and the type of each."""
        super().__init__(inner)
        self._vectors, self.names = vectors, []
        self._elements: dict[str, SourceColumn] = {}
        for name in inner.names:
            length, dtype = vectors.get(name, (0, np.dtype(float)))
            own = [numpy_column(f"{name}[{at}]", dtype)._replace(vector=(name, at)) for at in range(length)]
            self._elements |= {column.name: column for column in own}
            self.names += [column.name for column in own] or [name]
        if taken := self._elements.keys() & set(inner.names):
            raise InputError(f"{min(taken)!r} names both a column and an element of a list. Rename one of them.")

    def columns(self, names: Sequence[str]) -> list[SourceColumn]:
        others = iter(self.inner.columns([name for name in names if name not in self._elements]))
        return [self._elements.get(name) or next(others) for name in names]

    def chunking(self, names: Sequence[str]) -> Chunking:
        return self.inner.chunking([name for name in names if name not in self._elements] + list(self._vectors))

    def blocks(self, columns: Sequence[SourceColumn], dtype: np.dtype) -> Rows:
        is_element = np.array([column.name in self._elements for column in columns])
        others = [column for column in columns if column.name not in self._elements]
        if not is_element.any():
            return self.inner.blocks(columns, dtype)
        elements = self._read([column.name for column in columns if column.name in self._elements], dtype)
        return (
            Converted(partial(interleaved, is_element), [self.inner.blocks(others, dtype), elements])
            if others
            else elements
        )

    def records(self, names: Sequence[str]) -> Rows:
        elements, others = ([name for name in names if (name in self._elements) is wanted] for wanted in (True, False))
        parts = [self.inner.records(others)] if others else []
        if elements:
            dtype = np.result_type(np.float32, *{self._elements[name].dtype or float for name in elements})
            parts.append(Converted(partial(_to_arrow, elements), [self._read(elements, dtype)]))
        return Converted(partial(with_columns, list(names)), parts)

    def take(self, columns: Sequence[SourceColumn], lazy: Lazy) -> Any:
        if not any(column.vector for column in columns):
            return self.inner.take(columns, lazy)
        if self.lazy:
            return lazy.frame()
        frame = lazy.frame().compute()
        return frame if self.index is None else frame.set_axis(self.index)

    def _read(self, names: list[str], dtype: np.dtype) -> Rows:
        wanted = [vector for name in names if (vector := self._elements[name].vector)]
        lengths = {vector: self._vectors[vector][0] for vector, _ in wanted}
        firsts = dict(zip(lengths, np.cumsum([0, *lengths.values()]).tolist(), strict=False))
        places = np.array([firsts[vector] + at for vector, at in wanted])
        return Converted(partial(_to_block, lengths, places, dtype), [self.inner.records(list(lengths))])


def _to_block(lengths: dict[str, int], places: np.ndarray, dtype: np.dtype, records: pa.Table) -> Block:
    parts = [_as_matrix(name, records[name], length, dtype) for name, length in lengths.items()]
    values = parts[0] if len(parts) == 1 else np.hstack(parts)
    return Block(values if np.array_equal(places, np.arange(values.shape[1])) else values.take(places, axis=1))


def _as_matrix(name: str, lists: pa.ChunkedArray, length: int, dtype: np.dtype) -> np.ndarray:
    """A list that is missing or empty gives a row of missing cells."""
    if lists.null_count == len(lists):
        return np.full((len(lists), length), np.nan, dtype)
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0)) if is_list_of_numbers(lists.type) else np.array([-1])
    if not np.isin(lengths, (0, length)).all():
        raise InputError(
            f"Column {name!r} should hold lists of {length} numbers, but has others. "
            "Correct it, or leave it out with --exclude."
        )
    cells = np.asarray(pc.list_flatten(lists), dtype).reshape(-1, length)
    if lengths.all():
        return cells
    values = np.full((len(lists), length), np.nan, dtype)
    values[lengths > 0] = cells
    return values


def _to_arrow(names: list[str], block: Block) -> pa.Table:
    return pa.table(list(np.ascontiguousarray(block.values.T)), names=names)
