"""Some columns of a stored table as a Dask collection, for the user to go on with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dwkmeans.execution.blocks import Blocks
from dwkmeans.model.schema import Kind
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

    def frame(self) -> Any:
        import dask.dataframe as dd

        if all(column.kind is Kind.NUMBER for column in self.columns):
            return dd.from_dask_array(self.array(self.dtype), columns=[column.name for column in self.columns])
        blocks, to_frame = self.read(self.dtype), partial(_to_frame, self.columns)
        *starts, end = blocks.edges.tolist()
        parts = blocks.map(to_frame, starts).to_dask(object).to_delayed(optimize_graph=False)
        no_rows = Block(np.empty((0, len(self.columns)), self.dtype), None, dict.fromkeys(range(len(self.columns)), ()))
        return dd.from_delayed(list(parts), meta=to_frame(no_rows, 0), divisions=(*starts, end - 1))


def values_of(block: Block) -> np.ndarray:
    return block.values


def _to_frame(columns: Sequence[SourceColumn], block: Block, start: int) -> Any:
    table = pa.table(decoded_columns(columns, block), names=[column.name for column in columns])
    return table.to_pandas().set_axis(range(start, start + len(table)))
