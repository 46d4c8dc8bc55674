"""One read of some rows: their nearest centres, and statistics that merge by addition."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dwkmeans.scan.kernels import GROUP, TILE, assign_and_tally
from dwkmeans.scan.simd import LANES


class Rows(NamedTuple):
    values: np.ndarray  # (n, p), float32 or float64; NaN is a missing cell
    weights: np.ndarray | None = None  # (n,) float64; None counts each row once


class Sample(NamedTuple):
    values: np.ndarray  # (m, p)
    weights: np.ndarray  # (m,) the weight of the table that each row stands for


class Assignment(NamedTuple):
    labels: np.ndarray  # (n,) int32; −1 for a row with no usable cell
    squared_distances: np.ndarray  # (n,)


@dataclass(frozen=True)
class ClusterStats:
    """Weighted sums of the residuals of rows about the centres that they were assigned to."""

    centers: np.ndarray  # (k, p)
    sizes: np.ndarray  # (k,)
    present: np.ndarray  # (k, p) the sizes, less the missing cells
    sums: np.ndarray  # (k, p)
    squares: np.ndarray  # (p,)
    absolutes: np.ndarray  # (p,)

    @staticmethod
    def merge(parts: Sequence["ClusterStats"]) -> "ClusterStats":
        fields = ("sizes", "present", "sums", "squares", "absolutes")
        return ClusterStats(parts[0].centers, *(sum(getattr(part, name) for part in parts) for name in fields))  # type: ignore[arg-type]

    def inertia(self, factors: np.ndarray) -> float:
        return float((self.squares * factors)[factors > 0].sum())

    def __sizeof__(self) -> int:
        return 3 * self.sums.nbytes  # Dask would take this for a few bytes

    @cached_property
    def shifts(self) -> np.ndarray:
        """(k, p) from each centre to the mean of its rows."""
        return ratio(self.sums, self.present)

    @cached_property
    def means(self) -> np.ndarray:
        return self.centers + self.shifts

    @cached_property
    def column_counts(self) -> np.ndarray:
        return self.present.sum(axis=0)

    @cached_property
    def column_means(self) -> np.ndarray:
        anchor = self.means[self.sizes.argmax()]  # keeps a constant column exactly constant
        return anchor + ratio((self.present * (self.means - anchor)).sum(axis=0), self.column_counts)

    @cached_property
    def within(self) -> np.ndarray:
        """(p,) sums of squares about the cluster means."""
        return np.maximum(self.squares - (self.sums * self.shifts).sum(axis=0), 0)

    @cached_property
    def between(self) -> np.ndarray:
        """(p,) sums of squares of the cluster means about the column's mean."""
        return (self.present * (self.means - self.column_means) ** 2).sum(axis=0)

    @cached_property
    def explained(self) -> np.ndarray:
        """(p,) each column's share of variance that lies between the clusters."""
        return ratio(self.between, self.between + self.within)


def ratio(top: np.ndarray, bottom: np.ndarray | float) -> np.ndarray:
    """top / bottom, and 0 where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=np.greater(bottom, 0))


def sweep(rows: Rows | Sample, centers: np.ndarray, factors: np.ndarray) -> ClusterStats:
    return Scanner(rows, factors, len(centers), labelled=False).sweep(centers)


def assign(values: np.ndarray, centers: np.ndarray, factors: np.ndarray) -> Assignment:
    """The nearest centre of each row under the distance Σ factors · (x − centre)²."""
    return Scanner(Rows(values), factors, len(centers)).assign(centers)


class Scanner:
    """Scans the same rows under the same factors for one set of k centres after another."""

    def __init__(self, rows: Rows | Sample, factors: np.ndarray, k: int, *, labelled: bool = True) -> None:
        """Without `labelled`, a scan keeps no result for each row, which on narrow rows is half of its time."""
        n, p = rows.values.shape
        dtype, padded = rows.values.dtype, -(-p // LANES) * LANES
        self._rows = frozen(rows.values), frozen(np.empty(0) if rows.weights is None else rows.weights)
        self._origin, self._roots = np.zeros((2, padded), dtype)
        self._roots[:p] = np.sqrt(factors)
        self._targets = np.full((-(-k // GROUP) * GROUP, p), np.inf, dtype)  # spare centres are never nearest
        # Centres, sums and missing cells, with the k vectors of the same columns side by side in the cache.
        self._tables = _aligned((3, padded // LANES, k, LANES), np.float64)
        self._spreads = _aligned((2, padded), np.float64)
        self._scratch = (
            _aligned((padded, TILE), dtype),
            np.zeros((TILE + LANES, p), dtype),
            np.empty((2, TILE), dtype),
            np.empty(TILE, dtype),
            np.empty(TILE, np.int32),
            np.empty(TILE),
        )
        #: The outcome of the latest scan, which the next one overwrites.
        self.assignment = Assignment(np.empty(n * labelled, np.int32), np.empty(n * labelled, dtype))
        #: A row whose distance was infinite in the latest scan, or −1.
        self.lost_row = -1

    def assign(self, centers: np.ndarray) -> Assignment:
        self._scan(centers, sizes=np.empty(0))
        return self.assignment

    def sweep(self, centers: np.ndarray) -> ClusterStats:
        k, p = centers.shape
        sizes, padded = np.zeros(k), np.zeros((k, self._spreads.shape[1]))
        padded[:, :p] = centers
        self._tables[0] = padded.reshape(k, -1, LANES).swapaxes(0, 1)
        self._tables[1:] = self._spreads[:] = 0
        self._scan(centers, sizes)
        sums, absent = self._tables[1:].swapaxes(1, 2).reshape(2, k, -1)[..., :p]
        return ClusterStats(centers, sizes, sizes[:, None] - absent, sums.copy(), *self._spreads[:, :p].copy())

    def _scan(self, centers: np.ndarray, sizes: np.ndarray) -> None:
        k, p = centers.shape
        # A middle value: one remote centre must not cost the others their digits.
        self._origin[:p] = np.sort(centers, axis=0)[k // 2]
        self._targets[:k] = (centers - self._origin[:p]) * self._roots[:p]
        grouped = self._targets.reshape(-1, GROUP, p).transpose(0, 2, 1).copy()
        geometry = self._origin, self._roots, grouped, self._tables[0]
        totals = sizes, self._tables[1], self._tables[2], self._spreads
        self.lost_row = assign_and_tally(*self._rows, geometry, self._scratch, *self.assignment, totals)


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only, C-ordered view: Numba would compile once more for each other kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + 64, np.uint8)
    start = -buffer.ctypes.data % 64
    return buffer[start : start + size].view(dtype).reshape(shape)
