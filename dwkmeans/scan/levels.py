"""The tables in which the kernel looks up a category, so that a cell costs the same with any number of levels."""

import numpy as np
from numpy.typing import DTypeLike

from dwkmeans.model.clusters import Clusters
from dwkmeans.scan.simd import LANES, TILE


class LevelTables:
    def __init__(self, clusters: Clusters, dtype: DTypeLike) -> None:
        owners = clusters.owners
        self.features, firsts = np.unique(owners, return_index=True)
        padded = -(-len(clusters) // LANES) * LANES if len(owners) or clusters.shapes else LANES
        # Each table has a last row for a missing cell.
        self._distances, self._counts = (
            np.zeros((len(owners) + 1, padded), dtype),
            np.zeros((len(owners) + 1, len(clusters))),
        )
        self._distances[:, len(clusters) :] = np.inf  # spare centres are never nearest
        #: For each centre and row of a tile, the distance over all categories. It stays 0 if there are none.
        starts = np.zeros((padded, TILE), dtype)
        scratch = np.empty((TILE, len(firsts)), np.int32), np.zeros((TILE, padded), dtype), starts
        identity = np.array([np.zeros(LANES), np.ones(LANES)], dtype)
        self.arguments = (
            self.features,
            firsts,
            self._distances,
            self._counts,
            identity,
            *scratch,
            TILE * np.arange(padded),
        )

    def aim(self, clusters: Clusters) -> None:
        self._unweighted = clusters.level_distances()
        self._distances[:-1, : len(clusters)] = clusters.level_costs().T
        self._counts[:] = 0

    @property
    def counts(self) -> np.ndarray:
        """(k, levels) of the latest scan."""
        return self._counts[:-1].T

    @property
    def squares(self) -> np.ndarray:
        """(levels,) the squared distances of the cells of each level, in the latest scan."""
        return (self.counts * self._unweighted).sum(axis=0)


def with_indicators(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Transformed rows in the layout of the centres: 0 for each category, and then an indicator for each level."""
    if not len(owners):
        return values
    codes, levels = values[:, owners], np.arange(len(owners)) - owners.searchsorted(owners)
    rows = np.hstack([values, np.where(np.isnan(codes), codes, codes == levels)])
    rows[:, np.unique(owners)] = 0
    return rows
