"""Clusters in the form that the dense kernel takes. No scan changes these tables, so all blocks share them."""

import numpy as np

from dwkmeans.model.clusters import Clusters
from dwkmeans.scan.nearest import GROUP
from dwkmeans.scan.simd import LANES, PITCH, QUAD_BYTES, TILE, aligned


class Geometry:
    def __init__(self, clusters: Clusters, dtype: np.dtype) -> None:
        (k, p), self.clusters = clusters.numbers.shape, clusters
        self.categories, firsts = np.unique(clusters.owners, return_index=True)
        padded = in_lanes(p)
        origin, roots = np.zeros((2, padded), dtype)
        # A middle value: one remote centre must not cost the others their digits.
        origin[:p], roots[:p] = np.partition(clusters.numbers, k // 2, axis=0)[k // 2], np.sqrt(clusters.factors)
        roots[self.categories] = 0  # a code is no number
        #: (k or more, p) the centres in the units of a tile. Spare ones are never nearest.
        self.targets = np.full((-(-k // GROUP) * GROUP, p), np.inf, dtype)
        self.targets[:k] = (clusters.numbers - origin[:p]) * roots[:p]

        # The numbers in use lead in a tile, and the categories follow. Shapes know the columns by their own places.
        is_used = np.append(clusters.used, np.zeros(padded - p, bool))
        order = np.arange(padded) if clusters.shapes else np.lexsort([~is_used, roots == 0])
        counted = np.trim_zeros(is_used[order], "b").astype(dtype)
        #: Its last column takes the unused ones that are staged along with a used neighbour.
        self.tile_shape = len(counted) + 1, PITCH
        side = QUAD_BYTES // dtype.itemsize
        quads = side * np.flatnonzero(is_used.reshape(-1, side).any(axis=1))
        staging = quads, PITCH * np.minimum(np.argsort(order), len(counted)), origin, roots
        compared = order[: 0 if clusters.shapes else np.count_nonzero(roots)]
        grouped = self.targets.take(compared, axis=1).reshape(len(self.targets) // GROUP, GROUP, -1).transpose(0, 2, 1)

        # The k vectors of the same columns lie side by side in the cache.
        centers = aligned((padded // LANES, k, LANES), np.float64)
        centers[:] = np.hstack([clusters.numbers, np.zeros((k, padded - p))]).reshape(k, -1, LANES).swapaxes(0, 1)
        self.arguments = staging, counted, grouped.copy(), centers

        # A category is looked up, so it costs the same with any number of levels. The last row is for a hole.
        self.n_costs = in_lanes(k) if len(firsts) or clusters.shapes else LANES
        costs = np.zeros((len(clusters.owners) + 1, self.n_costs), dtype)
        if len(firsts):
            self.level_distances = clusters.level_distances()
            costs[:-1, :k], costs[:, k:] = clusters.level_costs().T, np.inf
        identity = np.array([np.zeros(LANES), np.ones(LANES)], dtype)
        self.levels = self.categories, firsts, costs, identity, TILE * np.arange(self.n_costs)


def in_lanes(count: int) -> int:
    return -(-count // LANES) * LANES
