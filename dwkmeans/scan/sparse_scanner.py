"""One read of sparse rows. The time follows the stored cells, and the zeros are added up for whole clusters."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from dwkmeans.model.clusters import Clusters
from dwkmeans.model.profiles import RawSums
from dwkmeans.model.sparse_rows import SparseRows
from dwkmeans.model.statistics import ClusterStats, owners_among
from dwkmeans.scan.block import Assignment, Block, Sample, frozen
from dwkmeans.scan.raw_sums import raw_sums
from dwkmeans.scan.simd import LANES, aligned
from dwkmeans.scan.sparse_kernels import Csr, assign_sparse, tally_sparse

#: Centres that are this many times longer than they are apart, in squares, leave float32 too few digits.
MOST_OFFSET = 100


def parts_of(matrix: sparse.csr_array) -> Csr:
    """In the types that the kernels are compiled for."""
    return (
        frozen(matrix.data),
        frozen(matrix.indices.astype(np.int32, copy=False)),
        frozen(matrix.indptr.astype(np.int64)),
    )


class SparseGeometry:
    """The tables of one set of centres. They are as large as the centres, so all blocks share them."""

    def __init__(self, clusters: Clusters, dtype: np.dtype) -> None:
        centers, factors = frozen(clusters.numbers), frozen(clusters.factors)
        lengths, (k, p) = centers**2 @ factors, centers.shape
        is_offset = lengths.max() > MOST_OFFSET * (centers.var(axis=0) @ factors)
        pulls = aligned((-(-k // LANES), p + 1, LANES), np.float64 if is_offset else dtype)
        for group, own in enumerate(pulls):
            own[:p, : min(k - group * LANES, LANES)] = (-2 * factors * centers[group * LANES : (group + 1) * LANES]).T
        self.clusters, self.arguments = clusters, (factors, centers, lengths, pulls)
        self.origins = np.vstack([centers, np.zeros(p)])


class SparseScanner:
    """It has the methods of `Scanner`. The columns beside the matrix must have no weight."""

    def __init__(self, rows: Block | Sample, geometry: SparseGeometry, *, tabulated: bool) -> None:
        self.values: SparseRows = rows.values
        self._weights, self._clusters, self._geometry = rows.weights, geometry.clusters, geometry
        self._csr, n, dtype = parts_of(self.values.matrix), len(self.values), self.values.dtype
        self.assignment = Assignment(np.empty(n, np.int32), *np.empty((2, n), dtype))
        self.table = np.empty((n * tabulated, len(self._clusters)), dtype)
        self.lost_row = -1

    def assign(self) -> Assignment:
        pulls = self._geometry.arguments[-1]
        dots = aligned((len(pulls) * LANES,), pulls.dtype)
        self.lost_row = assign_sparse(self._csr, self._geometry.arguments, dots, (*self.assignment, self.table))
        return self.assignment

    def sweep(self) -> ClusterStats:
        return replace(self.describe(), raw=None)

    def describe(self) -> ClusterStats:
        """Sparse cells are never transformed, so the same sums serve the fit and the profiles."""
        self.assign()
        centers = self._clusters.centers
        (raw, absolutes), owners = self._tally(), self._clusters.owners
        present, sums, squares = raw.present[:-1], raw.sums[:-1], raw.squares[:-1].sum(axis=0)
        if len(owners):
            counts, categories = raw.level_counts[:-1], np.unique(owners)
            sums[:, categories] = 0
            squares[categories] = np.bincount(owners, (counts * self._clusters.level_distances()).sum(axis=0))[
                categories
            ]
            sums = np.hstack([sums, counts - present[:, owners] * centers[:, len(squares) :]])
            present = np.hstack([present, present[:, owners]])
        return ClusterStats(centers, raw.sizes[:-1], present, sums, squares, absolutes, owners, raw)

    def _tally(self) -> tuple[RawSums, np.ndarray]:
        origins, labels, places = self._geometry.origins, self.assignment.labels, self.values.places
        (n_groups, p), weights = origins.shape, frozen(np.empty(0) if self._weights is None else self._weights)
        order = np.argsort(groups := labels % n_groups, kind="stable")
        members = order, groups[order].searchsorted(np.arange(n_groups + 1))
        sums, squares = np.empty(origins.shape), np.empty(origins.shape)
        for has_holes in (False, True):
            sizes, absolutes, absent = np.zeros(n_groups), np.zeros(p), np.zeros((n_groups * has_holes, p))
            tally_sparse(
                self._csr,
                weights,
                members,
                origins,
                aligned((p, 4), np.float64),
                (sizes, sums, squares, absolutes, absent),
            )
            if not np.isnan(sizes[0]):
                break

        present = sizes[:, None] - absent if has_holes else np.broadcast_to(sizes[:, None], origins.shape)
        level_counts, no_pixels = np.empty((n_groups, 0)), np.empty(0, int)
        if len(places):
            block, owners = Block(self.values.beside, self._weights), owners_among(self._clusters.owners, places)
            beside = raw_sums(block, block.values, owners, labels, origins[:, places], no_pixels)
            present, level_counts = present.copy(), beside.level_counts
            present[:, places], sums[:, places], squares[:, places] = beside.present, beside.sums, beside.squares
        return RawSums(origins, sizes, present, sums, squares, level_counts, no_pixels), absolutes
