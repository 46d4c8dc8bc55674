"""What every kind of input offers: its columns, where its chunks begin, and how to get its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dwkmeans.sources.columns import SourceColumn
from dwkmeans.sources.rows import Chunking, Rows, UserChunks
from dwkmeans.sources.watch import Watch
from dwkmeans.storage.layout import Layout
from dwkmeans.storage.locations import Location

#: Gives the chosen columns as a Dask array of (rows, columns), in the type that is asked for.
LazyValues = Callable[[np.dtype], Any]
#: A pass over a Dask DataFrame: it applies a function to each partition, and returns the results.
PartitionPass = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


class Source(ABC):
    names: list[str]  # of all columns, numeric or not
    named: bool = True  # False where the names only spell positions
    lazy: bool = True  # False for data in memory, whose results come at once
    tabular: bool = True  # False for arrays
    worth_caching: bool = True  # False where reading a block again costs next to nothing
    is_cheap_to_describe: bool = True  # False where `columns` may need a pass
    layout: Layout | None = None  # of the labels, where the rows are the cells of an image or a cube
    watch: Watch | None = None  # over its files, from the moment that it was opened

    @abstractmethod
    def columns(self, names: Sequence[str]) -> list[SourceColumn]: ...

    @abstractmethod
    def chunking(self, names: Sequence[str]) -> Chunking: ...

    @abstractmethod
    def values(self, names: Sequence[str], dtype: np.dtype) -> Rows:
        """C-ordered arrays of (rows, columns), with NaN for a missing cell."""

    @abstractmethod
    def take(self, names: Sequence[str], lazy_values: LazyValues) -> Any:
        """These columns, as the same kind of object as the input."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Changes when the data does."""

    def float_type(self, names: Sequence[str]) -> np.dtype:
        """float32 where that holds each of these columns exactly."""
        dtypes = {column.dtype for column in self.columns(names)}
        fits_float32 = all(dtype is not None and np.can_cast(dtype, np.float32) for dtype in dtypes)
        return np.dtype(np.float32 if fits_float32 else np.float64)

    def records(self, names: Sequence[str]) -> Rows:
        """Arrow tables of the columns as they are stored, text too."""
        raise NotImplementedError

    def unsized_arrays(self) -> list[Any]:
        """The Dask arrays whose chunk sizes must be computed before `chunking` is called."""
        return []

    def user_chunks(self, names: Sequence[str], dtype: np.dtype) -> UserChunks | None:
        """The Dask collection whose chunks the labels must line up with, if the input is one."""
        return None

    def label_shape(self, n_rows: int) -> tuple[int, ...]:
        return (n_rows,)

    def wrap_labels(self, labels: Any) -> Any:
        """A flat NumPy or Dask array of labels, in the form that suits the input."""
        return labels

    def origins(self, rows: slice) -> list[tuple[str, slice]]:
        """The files that these rows come from, and their rows in each."""
        return [("", rows)]

    def places(self) -> list[Location]:
        """Some of the files that a worker must be able to see."""
        return []

    def facts(self) -> dict[str, str]:
        """What a person might want to check about how the input is read."""
        return {}
