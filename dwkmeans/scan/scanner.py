"""One read of some rows: their nearest centres, and statistics that merge by addition."""

from dataclasses import replace

import numpy as np

from dwkmeans.model.clusters import Clusters
from dwkmeans.model.sparse_rows import SparseRows, Values
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.scan.block import Assignment, Block, Sample, frozen
from dwkmeans.scan.geometry import Geometry, in_lanes
from dwkmeans.scan.kernels import COUNT_ROWS, assign_and_tally
from dwkmeans.scan.nearest import RANKS
from dwkmeans.scan.shapes import shape_tables
from dwkmeans.scan.simd import LANES, TILE, aligned
from dwkmeans.scan.sparse_scanner import SparseGeometry, SparseScanner
from dwkmeans.scan.threads import in_threads, pieces

TALLY_WORK = 25  # for each cell, in multiplications


def geometry_of(values: Values, clusters: Clusters) -> Geometry | SparseGeometry:
    """For rows like these."""
    return (SparseGeometry if isinstance(values, SparseRows) else Geometry)(clusters, values.dtype)


def scanner_of(
    rows: Block | Sample, geometry: Geometry | SparseGeometry, *, labelled: bool = True, tabulated: bool = False
) -> Scanner | SparseScanner:
    if isinstance(geometry, SparseGeometry):
        return SparseScanner(rows, geometry, tabulated=tabulated)
    return Scanner(rows, geometry, labelled=labelled, tabulated=tabulated)


def sweep(rows: Block | Sample, clusters: Clusters) -> ClusterStats:
    return scanner_of(rows, geometry_of(rows.values, clusters), labelled=False).sweep()


def sweep_sample(sample: Sample, clusters: Clusters) -> ClusterStats:
    return label_sample(sample, clusters, labelled=False)[0]


def label_sample(sample: Sample, clusters: Clusters, *, labelled: bool = True) -> tuple[ClusterStats, Assignment]:
    """On all cores, since no Dask task runs meanwhile."""
    geometry = geometry_of(sample.values, clusters)

    def scan(part: Sample) -> tuple[ClusterStats, Assignment]:
        scanner = scanner_of(part, geometry, labelled=labelled)
        return scanner.sweep(), scanner.assignment

    if isinstance(sample.values, SparseRows):  # whose sums are too large to have one for each piece
        return scan(sample)
    work = len(sample.weights) * (len(clusters) * clusters.used.sum() + TALLY_WORK * len(clusters.factors))
    parts = [Sample(sample.values[rows], sample.weights[rows]) for rows in pieces(len(sample.weights), work)]
    stats, assignments = zip(*in_threads(scan, parts, work), strict=True)
    return ClusterStats.merge(stats), Assignment(*map(np.concatenate, zip(*assignments, strict=True)))


def assign(rows: Block | Sample, clusters: Clusters) -> Assignment:
    return scanner_of(rows, geometry_of(rows.values, clusters)).assign()


def all_distances(rows: Block | Sample, clusters: Clusters) -> np.ndarray:
    """(n, k) squared, or the costs of adaptive clusters."""
    scanner = scanner_of(rows, geometry_of(rows.values, clusters), labelled=False, tabulated=True)
    scanner.assign()
    return scanner.table


class Scanner:
    """One scan of dense rows."""

    def __init__(self, rows: Block | Sample, geometry: Geometry, *, labelled: bool, tabulated: bool) -> None:
        """Without `labelled`, a scan keeps no result for each row, which on narrow rows is half of its time."""
        n, k, dtype = len(rows.values), len(geometry.clusters), rows.values.dtype
        self.values, self._weights = frozen(rows.values), frozen(np.empty(0) if rows.weights is None else rows.weights)
        self._geometry, self._n_found = geometry, RANKS + len(geometry.targets) * tabulated
        self._level_counts = np.zeros((len(geometry.clusters.owners) + 1, k))
        self.assignment = Assignment(np.empty(n * labelled, np.int32), *np.empty((2, n * labelled), dtype))
        #: If it is `tabulated`, each row's squared distance to every centre.
        self.table = np.empty((n * tabulated, k), dtype)
        #: A row whose distance was infinite, or −1.
        self.lost_row = -1

    def assign(self) -> Assignment:
        self._scan(np.empty((0, 0)), np.empty((0, 0, 0)), np.empty((0, 0, 0)), np.empty((0, 0)))
        return self.assignment

    def sweep(self) -> ClusterStats:
        clusters, p = self._geometry.clusters, self.values.shape[1]
        k, padded = len(clusters), in_lanes(p)
        counts, tables = np.zeros((COUNT_ROWS, k)), aligned((2, padded // LANES, k, LANES), np.float64)
        self._scan(counts, tables[0], tables[1], spreads := np.zeros((2, padded)))
        sizes, (sums, absent) = counts.sum(axis=0), tables.swapaxes(1, 2).reshape(2, k, -1)[..., :p]
        stats = ClusterStats(clusters.centers, sizes, sizes[:, None] - absent, sums.copy(), *spreads[:, :p])
        return self._with_levels(stats) if len(clusters.owners) else stats

    def _with_levels(self, stats: ClusterStats) -> ClusterStats:
        """The sums of a category's codes mean nothing. The counts of its levels take their place."""
        geometry, counts, p = self._geometry, self._level_counts[:-1].T, len(stats.squares)
        owners, categories = geometry.clusters.owners, geometry.categories
        stats.sums[:, categories] = stats.absolutes[categories] = 0
        stats.squares[categories] = np.bincount(owners, (counts * geometry.level_distances).sum(axis=0))[categories]
        present = stats.present[:, owners]
        sums = np.hstack([stats.sums, counts - present * stats.centers[:, p:]])
        return replace(stats, present=np.hstack([stats.present, present]), sums=sums, owners=owners)

    def _scan(self, *totals: np.ndarray) -> None:
        geometry, dtype = self._geometry, self.values.dtype
        clusters, n_costs = geometry.clusters, geometry.n_costs
        codes = np.empty((TILE, len(geometry.categories)), np.int32)
        costs = np.zeros((TILE, n_costs), dtype), np.zeros((n_costs, TILE), dtype)  # by row, and by centre
        scratch = (
            aligned(geometry.tile_shape, dtype),
            np.zeros((TILE + LANES, self.values.shape[1]), dtype),
            np.empty((self._n_found, TILE), dtype),
            np.empty(TILE, dtype),
            np.empty(TILE, np.int32),
            np.empty(TILE, np.int32),
            np.empty(TILE),
        )
        self.lost_row = assign_and_tally(
            self.values,
            self._weights,
            geometry.arguments,
            (*geometry.levels, self._level_counts, codes, *costs),
            clusters.shapes and shape_tables(clusters, clusters.shapes, geometry.targets),
            scratch,
            (*self.assignment, self.table),
            totals,
        )


def memberships(costs: np.ndarray, spread: float = 1) -> tuple[np.ndarray, np.ndarray]:
    """From `all_distances`: the chance of each cluster, and the log of each row's density up to a constant."""
    least = costs.min(axis=1, keepdims=True)
    odds = np.exp((least - costs) / (2 * spread))
    totals = odds.sum(axis=1, keepdims=True)
    return np.divide(odds, totals, out=odds), (np.log(totals) - least / (2 * spread)).ravel()
