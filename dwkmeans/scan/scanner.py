"""One read of some rows: their nearest centres, and statistics that merge by addition."""

from dataclasses import replace

import numpy as np

from dwkmeans.model.clusters import Clusters
from dwkmeans.model.sparse_rows import SparseRows
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.scan.block import Assignment, Block, Sample, frozen
from dwkmeans.scan.kernels import COUNT_ROWS, assign_and_tally
from dwkmeans.scan.levels import LevelTables
from dwkmeans.scan.nearest import GROUP, RANKS
from dwkmeans.scan.shapes import shape_tables
from dwkmeans.scan.simd import LANES, PITCH, QUAD_BYTES, TILE, aligned
from dwkmeans.scan.sparse_scanner import SparseScanner
from dwkmeans.scan.threads import in_threads, pieces

TALLY_WORK = 25  # for each cell, in multiplications


def scanner_of(
    rows: Block | Sample, clusters: Clusters, *, labelled: bool = True, tabulated: bool = False
) -> Scanner | SparseScanner:
    if isinstance(rows.values, SparseRows):
        return SparseScanner(rows, clusters, tabulated=tabulated)
    return Scanner(rows, clusters, labelled=labelled, tabulated=tabulated)


def sweep(rows: Block | Sample, clusters: Clusters) -> ClusterStats:
    return scanner_of(rows, clusters, labelled=False).sweep(clusters.centers)


def sweep_sample(sample: Sample, clusters: Clusters) -> ClusterStats:
    return label_sample(sample, clusters, labelled=False)[0]


def label_sample(sample: Sample, clusters: Clusters, *, labelled: bool = True) -> tuple[ClusterStats, Assignment]:
    """On all cores, since no Dask task runs meanwhile."""

    def scan(part: Sample) -> tuple[ClusterStats, Assignment]:
        scanner = scanner_of(part, clusters, labelled=labelled)
        return scanner.sweep(clusters.centers), scanner.assignment

    if isinstance(sample.values, SparseRows):  # whose sums are too large to have one for each piece
        return scan(sample)
    work = len(sample.weights) * (len(clusters) * clusters.used.sum() + TALLY_WORK * len(clusters.factors))
    parts = [Sample(sample.values[rows], sample.weights[rows]) for rows in pieces(len(sample.weights), work)]
    stats, assignments = zip(*in_threads(scan, parts, work), strict=True)
    return ClusterStats.merge(stats), Assignment(*map(np.concatenate, zip(*assignments, strict=True)))


def assign(rows: Block | Sample, clusters: Clusters) -> Assignment:
    return scanner_of(rows, clusters).assign(clusters.centers)


def all_distances(rows: Block | Sample, clusters: Clusters) -> np.ndarray:
    """(n, k) squared, or the costs of adaptive clusters."""
    scanner = scanner_of(rows, clusters, labelled=False, tabulated=True)
    scanner.assign(clusters.centers)
    return scanner.table


class Scanner:
    """Scans the same rows under the same distance for one set of k centres after another."""

    def __init__(
        self, rows: Block | Sample, clusters: Clusters, *, labelled: bool = True, tabulated: bool = False
    ) -> None:
        """Without `labelled`, a scan keeps no result for each row, which on narrow rows is half of its time."""
        (n, p), k = rows.values.shape, len(clusters)
        dtype, padded = rows.values.dtype, -(-p // LANES) * LANES
        self.values, self._weights = frozen(rows.values), frozen(np.empty(0) if rows.weights is None else rows.weights)
        self._clusters, self._levels = clusters, LevelTables(clusters, dtype)
        self._origin, self._roots = np.zeros((2, padded), dtype)
        self._roots[:p] = np.sqrt(clusters.factors)
        self._roots[self._levels.features] = 0  # a code is no number
        is_counted = np.zeros(padded, bool)
        is_counted[:p] = clusters.used
        # The numbers in use lead in a tile, and the categories follow. Shapes know the columns by their own places.
        order = np.arange(padded) if clusters.shapes else np.lexsort([~is_counted, self._roots == 0])
        self._compared = order[: 0 if clusters.shapes else np.count_nonzero(self._roots)]
        self._counted = np.trim_zeros(is_counted[order], "b").astype(dtype)
        side, places = QUAD_BYTES // dtype.itemsize, np.minimum(np.argsort(order), len(self._counted))
        quads = side * np.flatnonzero(is_counted.reshape(-1, side).any(axis=1))
        self._staging = quads, PITCH * places, self._origin, self._roots
        self._targets = np.full((-(-k // GROUP) * GROUP, p), np.inf, dtype)  # spare centres are never nearest
        # Centres, sums and missing cells, with the k vectors of the same columns side by side in the cache.
        self._tables = aligned((3, padded // LANES, k, LANES), np.float64)
        self._spreads = aligned((2, padded), np.float64)
        self._scratch = (
            aligned((len(self._counted) + 1, PITCH), dtype),
            np.zeros((TILE + LANES, p), dtype),
            np.empty((RANKS + len(self._targets) * tabulated, TILE), dtype),
            np.empty(TILE, dtype),
            np.empty(TILE, np.int32),
            np.empty(TILE, np.int32),
            np.empty(TILE),
        )
        #: The outcome of the latest scan, which the next one overwrites.
        self.assignment = Assignment(np.empty(n * labelled, np.int32), *np.empty((2, n * labelled), dtype))
        #: If it is `tabulated`, each row's squared distance to every centre.
        self.table = np.empty((n * tabulated, k), dtype)
        #: A row whose distance was infinite in the latest scan, or −1.
        self.lost_row = -1

    def assign(self, centers: np.ndarray) -> Assignment:
        self._scan(centers, sizes=np.empty((0, 0)))
        return self.assignment

    def sweep(self, centers: np.ndarray) -> ClusterStats:
        k, p = len(centers), self.values.shape[1]
        sizes, padded = np.zeros((COUNT_ROWS, k)), np.zeros((k, self._spreads.shape[1]))
        padded[:, :p] = centers[:, :p]
        self._tables[0] = padded.reshape(k, -1, LANES).swapaxes(0, 1)
        self._tables[1:] = self._spreads[:] = 0
        self._scan(centers, sizes)
        sizes = sizes.sum(axis=0)
        sums, absent = self._tables[1:].swapaxes(1, 2).reshape(2, k, -1)[..., :p]
        stats = ClusterStats(centers, sizes, sizes[:, None] - absent, sums.copy(), *self._spreads[:, :p].copy())
        return self._with_levels(stats) if len(self._clusters.owners) else stats

    def _with_levels(self, stats: ClusterStats) -> ClusterStats:
        """The sums of a category's codes mean nothing. The counts of its levels take their place."""
        owners, categories, p = self._clusters.owners, self._levels.features, len(stats.squares)
        stats.sums[:, categories] = stats.absolutes[categories] = 0
        stats.squares[categories] = np.bincount(owners, self._levels.squares)[categories]
        present = stats.present[:, owners]
        sums = np.hstack([stats.sums, self._levels.counts - present * stats.centers[:, p:]])
        return replace(stats, present=np.hstack([stats.present, present]), sums=sums, owners=owners)

    def _scan(self, centers: np.ndarray, sizes: np.ndarray) -> None:
        k, p = len(centers), self.values.shape[1]
        if len(self._clusters.owners):
            self._levels.aim(self._clusters.moved_to(centers))
        centers = centers[:, :p]
        # A middle value: one remote centre must not cost the others their digits.
        self._origin[:p] = np.sort(centers, axis=0)[k // 2]
        self._targets[:k] = (centers - self._origin[:p]) * self._roots[:p]
        shapes = self._clusters.shapes and shape_tables(self._clusters, self._clusters.shapes, self._targets)
        grouped = self._targets.reshape(-1, GROUP, p).transpose(0, 2, 1).take(self._compared, axis=1)
        geometry = self._staging, self._counted, grouped, self._tables[0]
        totals = sizes, self._tables[1], self._tables[2], self._spreads
        by_row = *self.assignment, self.table
        self.lost_row = assign_and_tally(
            self.values, self._weights, geometry, self._levels.arguments, shapes, self._scratch, by_row, totals
        )


def memberships(costs: np.ndarray, spread: float = 1) -> tuple[np.ndarray, np.ndarray]:
    """From `all_distances`: the chance of each cluster, and the log of each row's density up to a constant."""
    least = costs.min(axis=1, keepdims=True)
    odds = np.exp((least - costs) / (2 * spread))
    totals = odds.sum(axis=1, keepdims=True)
    return np.divide(odds, totals, out=odds), (np.log(totals) - least / (2 * spread)).ravel()
