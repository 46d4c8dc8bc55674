"""What a pass measures about the clusters. The statistics of two sets of rows merge by addition."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np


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


class Tally(NamedTuple):
    """What labelling finds out about some rows."""

    stats: ClusterStats
    set_aside: np.ndarray  # (p,) cells beyond a fence
    squared_distances: float  # the weighted sum of the rows' whole distances

    @staticmethod
    def merge(parts: Sequence["Tally"]) -> "Tally":
        stats, set_aside, distances = zip(*parts, strict=True)
        return Tally(ClusterStats.merge(stats), np.sum(set_aside, axis=0), sum(distances))
