"""How a source describes its rows. These are only values: `execution/` makes blocks of them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dwkmeans.scan.block import Block

#: Lists that are looked at to tell whether a column holds vectors.
SAMPLED_LISTS = 200
SLAB_CELLS, SLAB_ROWS = 500_000, 2000


class InStorage(NamedTuple):
    """Rows that any worker can read by itself."""

    read: Callable[[slice], Any]


class InMemory(NamedTuple):
    """Rows that this process holds."""

    view: Callable[[slice], Any]


class InDask(NamedTuple):
    """Rows of a Dask collection."""

    split: Callable[[np.ndarray], Sequence[Any]]  # from the block edges to one `Delayed` for each block


class Converted(NamedTuple):
    """What `convert` makes of the same rows of each of the `parts`."""

    convert: Callable[..., Any]
    parts: Sequence[Rows]


Rows = InStorage | InMemory | InDask | Converted


class UserChunks(NamedTuple):
    """The user's own Dask array or DataFrame, whose chunks may have unknown lengths."""

    collection: Any
    convert: Callable[[Any], Block]  # of one chunk


class CompressedChunks(NamedTuple):
    """Chunks of one size. To read any row of one, all of it must be decoded."""

    array_name: str
    rows: int
    shard_rows: int  # of a file that holds several chunks; otherwise the same as `rows`
    decoded_bytes: int


#: Or the row at which each chunk starts, then the number of rows.
Chunks = CompressedChunks | np.ndarray


class Chunking(NamedTuple):
    """Where the stored chunks of some columns begin."""

    n_rows: int
    chunks: Sequence[Chunks] = ()  # of each array that holds the columns; none if a read may start at any row
    slice_rows: int = 1  # the rows in one slice of a cube
    fixed_edges: np.ndarray | None = None  # of chunks that cannot be joined or cut
    stored_bytes: np.ndarray | None = None  # of a sparse matrix, before each row and in all
    within_slice: Chunking | None = None  # of one slice of a cube, along its next axis


def side_by_side(columns: Sequence[np.ndarray], dtype: np.dtype) -> np.ndarray:
    """(rows, columns) in C order. Stacking as rows and turning a slab is far faster than writing with a stride."""
    rows = np.empty((len(columns[0]), len(columns)), dtype)
    step = max(SLAB_CELLS // len(columns), SLAB_ROWS)
    for start in range(0, len(rows), step):
        slab = np.concatenate([column[start : start + step] for column in columns], dtype=dtype)
        rows[start : start + step] = slab.reshape(len(columns), -1).T
    return rows
