"""What every kind of input offers."""

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dwkmeans.execution.blocks import Blocks
from dwkmeans.execution.memory import BlockSize
from dwkmeans.sources.watch import Watch
from dwkmeans.storage.locations import Location

SLAB_CELLS, SLAB_ROWS = 500_000, 2000
Label = Callable[[np.ndarray], np.ndarray]


class Column(NamedTuple):
    name: str
    stored: str  # its type in the source
    dtype: np.dtype | None  # that holds its numbers, or None if it has none
    why_not: str = ""


def stored_column(name: str, dtype: np.dtype) -> Column:
    if dtype.kind in "biuf":
        return Column(name, dtype.name, dtype.newbyteorder("="))
    reasons = {"M": "dates", "m": "durations", "c": "complex numbers"}
    return Column(name, str(dtype), None, reasons.get(dtype.kind, "text"))


def unique_names(labels: Iterable[Any]) -> list[str]:
    """Labels as text. A bare position becomes x0, x1, …, and a repeat gets .1, .2, …."""
    seen: Counter[str] = Counter()
    names = []
    for label in labels:
        name = base = f"x{label}" if isinstance(label, int | np.integer) else str(label)
        while seen[name]:
            name, seen[base] = f"{base}.{seen[base]}", seen[base] + 1
        seen[name] += 1
        names.append(name)
    return names


def name_finder(names: Sequence[str]) -> Callable[[str], str | None]:
    """Finds a name as it is spelt or else, where that is not ambiguous, in any letter case."""
    exact, counts = set(names), Counter(_loosely(name) for name in names)
    loose = {key: name for name in names if counts[key := _loosely(name)] == 1}
    return lambda name: name if name in exact else loose.get(_loosely(name))


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def side_by_side(columns: Sequence[np.ndarray], dtype: np.dtype) -> np.ndarray:
    """(rows, columns) in C order. Stacking as rows and turning a slab is far faster than writing with a stride."""
    rows = np.empty((len(columns[0]), len(columns)), dtype)
    step = max(SLAB_CELLS // len(columns), SLAB_ROWS)
    for start in range(0, len(rows), step):
        slab = np.concatenate([column[start : start + step] for column in columns], dtype=dtype)
        rows[start : start + step] = slab.reshape(len(columns), -1).T
    return rows


class Source(ABC):
    names: list[str]  # of all columns, numeric or not
    named: bool = True  # False where the names only spell positions
    lazy: bool = True  # False for data in memory, whose results come at once
    tabular: bool = True  # False for arrays
    worth_caching: bool = True  # False where reading a block again costs next to nothing
    is_cheap_to_judge: bool = True  # False where `columns` may take a pass
    watch: Watch | None = None  # over its files, from the moment that it was opened

    @abstractmethod
    def columns(self, names: Sequence[str]) -> list[Column]: ...

    @abstractmethod
    def plan(self, names: Sequence[str], size: BlockSize) -> np.ndarray:
        """The row at which each block starts, then the number of rows."""

    @abstractmethod
    def values(self, names: Sequence[str], dtype: np.dtype, edges: np.ndarray) -> Blocks:
        """C-ordered arrays of (rows, columns), with NaN for a missing cell."""

    @abstractmethod
    def take(self, names: Sequence[str], blocks: Callable[[np.dtype], Blocks]) -> Any:
        """These columns, as the same kind of object as the input."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Changes when the data does."""

    def float_type(self, names: Sequence[str]) -> np.dtype:
        """float32 where that holds each of these columns exactly."""
        dtypes = {column.dtype for column in self.columns(names)}
        return np.dtype(np.float32 if all(each is not None and np.can_cast(each, "f") for each in dtypes) else float)

    def records(self, names: Sequence[str], edges: np.ndarray) -> Blocks:
        """Arrow tables of the columns as they are stored, text too."""
        raise NotImplementedError

    def label(self, names: Sequence[str], dtype: np.dtype, label: Label, blocks: Callable[[], Blocks]) -> Any:
        """`label` applied to all rows, in the form that suits the input."""
        labels = blocks().map(label)
        return labels.to_dask(np.int32) if self.lazy else np.concatenate(labels.collect("Labels"))

    def origins(self, rows: slice) -> list[tuple[str, slice]]:
        """The files that these rows come from, and their rows in each."""
        return [("", rows)]

    def places(self) -> list[Location]:
        """Some of the files that a worker must be able to see."""
        return []

    def facts(self) -> dict[str, str]:
        """What a person might want to check about how the input is read."""
        return {}
