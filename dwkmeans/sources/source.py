"""What every kind of input offers: its columns, where its chunks begin, and how to get its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol

import numpy as np

from dwkmeans.sources.columns import SourceColumn
from dwkmeans.sources.rows import Chunking, Rows, UserChunks
from dwkmeans.sources.watch import Watch
from dwkmeans.storage.layout import Layout
from dwkmeans.storage.locations import Location

#: A pass over a Dask DataFrame: it applies a function to each partition, and returns the results.
PartitionPass = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


class Lazy(Protocol):
    """Gives the chosen columns as a Dask collection."""

    def array(self, dtype: np.dtype) -> Any: ...

    def frame(self) -> Any: ...

    def sparse_array(self) -> Any: ...


class Source(ABC):
    names: list[str]  # of all columns, numeric or not
    named: bool = True  # False where the names only spell positions
    lazy: bool = True  # False for data in memory, whose results come at once
    tabular: bool = True  # False for arrays
    worth_caching: bool = True  # False where reading a block again costs next to nothing
    layout: Layout | None = None  # of the labels, where the rows are the cells of an image or a cube
    index: Any = None  # of a pandas DataFrame
    is_sparse: bool = False  # whether its blocks come as sparse rows
    stored_per_row: float | None = None  # of those, where that is known without a read
    annotations: Collection[str] = ()  # the columns beside a matrix, which can only describe it or be kept
    row_names: Sequence[str] = ()  # records that name the rows, and go with every output
    watch: Watch | None = None  # over its files, from the moment that it was opened

    @abstractmethod
    def columns(self, names: Sequence[str]) -> list[SourceColumn]: ...

    @abstractmethod
    def chunking(self, names: Sequence[str]) -> Chunking: ...

    @abstractmethod
    def blocks(self, columns: Sequence[SourceColumn], dtype: np.dtype) -> Rows:
        """A `Block` for any rows, with each column read as the kind that it is given here."""

    @abstractmethod
    def take(self, columns: Sequence[SourceColumn], lazy: Lazy) -> Any:
        """These columns, as the same kind of object as the input."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Changes when the data does."""

    def glance(self, names: Sequence[str]) -> list[SourceColumn]:
        """As `columns`, but of the kind UNKNOWN, with no reason, where telling would take a pass."""
        return self.columns(names)

    def some_lists(self) -> dict[str, Any]:
        """For each column that holds lists of numbers, some of them as an Arrow array."""
        return {}

    def with_spelling(self, names: Sequence[str]) -> Source:
        """The same table, in which these columns are as they were written, such as the code 007."""
        return self

    def records(self, names: Sequence[str]) -> Rows:
        """Arrow tables of the columns as they are stored, text too."""
        raise NotImplementedError

    def unsized_arrays(self) -> list[Any]:
        """The Dask arrays whose chunk sizes must be computed before `chunking` is called."""
        return []

    def user_chunks(self, columns: Sequence[SourceColumn], dtype: np.dtype) -> UserChunks | None:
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
