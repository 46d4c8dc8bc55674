"""One read of some rows: their nearest centres, and statistics that merge by addition."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dwkmeans.core.kernels import GROUP, TILE, assign_and_tally
from dwkmeans.core.simd import LANES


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
    return Scanner(rows, factors, len(centers)).sweep(centers)


def assign(values: np.ndarray, centers: np.ndarray, factors: np.ndarray) -> Assignment:
    """The nearest centre of each row under the distance Σ factors · (x − centre)²."""
    return Scanner(Rows(values), factors, len(centers)).assign(centers)


class Scanner:
    """Scans the same rows under the same factors for one set of k centres after another."""

    def __init__(self, rows: Rows | Sample, factors: np.ndarray, k: int) -> None:
        n, p = rows.values.shape
        dtype, padded = rows.values.dtype, -(-p // LANES) * LANES
        self._rows = frozen(rows.values), frozen(np.empty(0) if rows.weights is None else rows.weights)
        self._roots = np.sqrt(factors).astype(dtype)
        self._targets = np.full((-(-k // GROUP) * GROUP, p), np.inf, dtype)  # spare centres are never nearest
        self._centers = _aligned((k, padded), np.float64)
        self._totals = _aligned((2 * k + 2, padded), np.float64)
        self._scratch = (
            _aligned((padded, TILE), dtype),
            np.zeros((TILE + LANES, p), dtype),
            np.empty((2, TILE), dtype),
            np.empty(TILE, dtype),
            np.empty(TILE),
        )
        #: The outcome of the latest scan, which the next one overwrites.
        self.assignment = Assignment(np.empty(n, np.int32), np.empty(n, dtype))

    def assign(self, centers: np.ndarray) -> Assignment:
        self._scan(centers, sizes=np.empty(0))
        return self.assignment

    def sweep(self, centers: np.ndarray) -> ClusterStats:
        k, p = centers.shape
        sizes = np.zeros(k)
        self._centers[:, :p] = centers
        self._totals.fill(0)
        self._scan(centers, sizes)
        totals = self._totals[:, :p]
        present = sizes[:, None] - totals[k : 2 * k]
        return ClusterStats(centers, sizes, present, totals[:k].copy(), totals[-2].copy(), totals[-1].copy())

    def _scan(self, centers: np.ndarray, sizes: np.ndarray) -> None:
        k, p = centers.shape
        # A middle value: one remote centre must not cost the others their digits.
        origin = np.sort(centers, axis=0)[k // 2].astype(self._roots.dtype)
        self._targets[:k] = (centers - origin) * self._roots
        grouped = self._targets.reshape(-1, GROUP, p).transpose(0, 2, 1).copy()
        geometry = origin, self._roots, grouped, self._centers
        totals = sizes, self._totals[:k], self._totals[k : 2 * k], self._totals[2 * k :]
        assign_and_tally(*self._rows, geometry, self._scratch, *self.assignment, totals)


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only, C-ordered view: Numba would compile once more for each other kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _aligned(shape: tuple[int, int], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + 64, np.uint8)
    start = -buffer.ctypes.data % 64
    return buffer[start : start + size].view(dtype).reshape(shape)
