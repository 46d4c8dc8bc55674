"""Some columns of a stored table as a Dask collection, for the user to go on with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from dwkmeans.execution.blocks import Blocks
from dwkmeans.model.schema import Kind
from dwkmeans.model.sparse_rows import dense
from dwkmeans.scan.block import Block
from dwkmeans.sources.columns import SourceColumn
from dwkmeans.sources.records import decoded_columns


@dataclass(frozen=True)
class LazyColumns:
    columns: Sequence[SourceColumn]
    dtype: np.dtype  # of floats that hold all of them
    read: Callable[[np.dtype], Blocks]

    def array(self, dtype: np.dtype) -> Any:
        return self.read(dtype).map(values_of).to_dask(dtype, len(self.columns))

    def sparse_array(self) -> Any:
        meta = sparse.csr_array((0, len(self.columns)), dtype=self.dtype)
        return self.read(self.dtype).map(_matrix_of).to_dask(self.dtype, len(self.columns), meta=meta)

    def frame(self) -> Any:
        import dask.dataframe as dd

        if all(column.kind is Kind.NUMBER for column in self.columns):
            return dd.from_dask_array(self.array(self.dtype), columns=[column.name for column in self.columns])
        no_rows = Block(np.empty((0, len(self.columns)), self.dtype), None, dict.fromkeys(range(len(self.columns)), ()))
        to_frame = partial(_to_frame, self.columns)
        return self.read(self.dtype).map(to_frame).to_dask_frame(to_frame(no_rows))


def values_of(block: Block) -> np.ndarray:
    return dense(block.values)


def _to_frame(columns: Sequence[SourceColumn], block: Block) -> Any:
    table = pa.table(
        decoded_columns(columns, block._replace(values=dense(block.values))), names=[column.name for column in columns]
    )
    return table.to_pandas()


def _matrix_of(block: Block) -> Any:
    return block.values.matrix
