"""What a pass measures about the clusters. The statistics of two sets of rows merge by addition."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dwkmeans.model.profiles import RawSums, added


def no_levels() -> np.ndarray:
    return np.empty(0, int)


@dataclass(frozen=True)
class ClusterStats:
    """Weighted sums of the residuals of rows about the centres that they were assigned to.

    The arrays of each cluster are laid out as `Clusters.centers` is: p features, and then the levels.
    """

    centers: np.ndarray  # (k, p + levels)
    sizes: np.ndarray  # (k,)
    present: np.ndarray  # (k, p + levels) the sizes, less the missing cells
    sums: np.ndarray  # (k, p + levels)
    squares: np.ndarray  # (p,)
    absolutes: np.ndarray  # (p,) 0 for a category
    owners: np.ndarray = field(default_factory=no_levels)  # (levels,) the feature that each belongs to
    raw: RawSums | None = None  # if the pass also described the clusters

    @staticmethod
    def merge(parts: Sequence[ClusterStats]) -> ClusterStats:
        fields = ("sizes", "present", "sums", "squares", "absolutes")
        totals: dict[str, Any] = {name: added([getattr(part, name) for part in parts]) for name in fields}
        described = [part.raw for part in parts if part.raw]
        return replace(parts[0], **totals, raw=RawSums.merge(described) if described else None)

    def __sizeof__(self) -> int:
        return (7 if self.raw else 3) * self.sums.nbytes  # Dask would take this for a few bytes

    @cached_property
    def shifts(self) -> np.ndarray:
        """From each centre to the mean of its rows."""
        return ratio(self.sums, self.present)

    @cached_property
    def means(self) -> np.ndarray:
        return self.centers + self.shifts

    @cached_property
    def column_counts(self) -> np.ndarray:
        """(p,)"""
        return self.present[:, : len(self.squares)].sum(axis=0)

    @cached_property
    def column_means(self) -> np.ndarray:
        """(p + levels,) the centre of all rows."""
        anchor = self.means[self.sizes.argmax()]  # keeps a constant column exactly constant
        return anchor + ratio((self.present * (self.means - anchor)).sum(axis=0), self.present.sum(axis=0))

    @cached_property
    def gains(self) -> np.ndarray:
        """(p,) the squares that moving the centres to their means would remove."""
        return self._pooled((self.sums * self.shifts).sum(axis=0))

    @cached_property
    def within(self) -> np.ndarray:
        """(p,) sums of squares about the cluster means."""
        return np.maximum(self.squares - self.gains, 0)

    @cached_property
    def between(self) -> np.ndarray:
        """(p,) sums of squares of the cluster means about the column's mean."""
        return self._pooled(self._between)

    @cached_property
    def explained(self) -> np.ndarray:
        """(p,) each number's share of variance that lies between the clusters.

        For a category it is Cramér's V² less its chance level, which can reach 1 with any number of levels.
        """
        explained = ratio(self.between, self.between + self.within)
        if len(self.owners):
            (squares, freedom), counts = self.chi_squared, self.column_counts
            most = np.minimum(self._n_levels - 1, np.count_nonzero(self.sizes) - 1) * counts
            chance = np.where(most > 2 * freedom, freedom, 0)  # unless the weights are no counts of rows
            explained[self.owners] = ratio(squares - chance, most - chance).clip(0, 1)[self.owners]
        return explained

    @cached_property
    def chi_squared(self) -> tuple[np.ndarray, np.ndarray]:
        """(p,) Pearson's statistic of each category against the clusters, and its degrees of freedom."""
        p = len(self.squares)
        squares = np.bincount(self.owners, ratio(self._between[p:], self.column_means[p:]), p)
        return squares, (self._n_levels - 1) * (np.count_nonzero(self.sizes) - 1)

    @cached_property
    def _n_levels(self) -> np.ndarray:
        return np.bincount(self.owners, self.column_means[len(self.squares) :] > 1e-12, len(self.squares))

    @cached_property
    def _between(self) -> np.ndarray:
        return (self.present * (self.means - self.column_means) ** 2).sum(axis=0)

    def _pooled(self, values: np.ndarray) -> np.ndarray:
        p = len(self.squares)
        return values[:p] + np.bincount(self.owners, values[p:], p) if len(self.owners) else values


def ratio(top: np.ndarray, bottom: np.ndarray | float) -> np.ndarray:
    """top / bottom, and 0 where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=np.greater(bottom, 0))


class Tally(NamedTuple):
    """What labelling finds out about some rows."""

    stats: ClusterStats
    set_aside: np.ndarray  # (p,) cells beyond a fence
    squared_distances: float  # the weighted sum of the rows' whole distances
    n_unusual: int = 0

    @staticmethod
    def merge(parts: Sequence[Tally]) -> Tally:
        stats, set_aside, distances, unusual = zip(*parts, strict=True)
        return Tally(ClusterStats.merge(stats), np.sum(set_aside, axis=0), sum(distances), sum(unusual))


def category_totals(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """For (k, levels) values: beside each, the sum over all the levels of its category."""
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    return np.add.reduceat(values, starts, axis=1).repeat(np.diff(starts, append=len(owners)), axis=1)


def owners_among(owners: np.ndarray, features: np.ndarray) -> np.ndarray:
    """For the levels of only these features: the position of their feature among them."""
    return np.repeat(np.arange(len(features)), owners.searchsorted(features, "right") - owners.searchsorted(features))
