"""The clustering step on `dask_ml.cluster.KMeans`."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from dask_ml.cluster import KMeans
from scipy import sparse

from dwkmeans.execution.blocks import Blocks
from dwkmeans.execution.table import Table, sweep_table
from dwkmeans.model.fitted import Labeller
from dwkmeans.scan.scanner import ClusterStats, Rows, assign, ratio
from dwkmeans.scan.transforms import Taming

#: Lloyd steps in one round. The outer loop decides when to stop.
STEPS = 1


def solve_with_dask_ml(table: Table, taming: Taming, centers: np.ndarray, factors: np.ndarray) -> ClusterStats:
    """k-means on the weighted table, then a map-reduce of the deviations from its centroids."""
    start = Labeller(table.names, taming, centers, factors)
    filled = table.blocks.map(partial(_fill, start))
    # Centred and of about unit size, because dask-ml's tolerance is absolute and it expands the square.
    origin, roots = np.median(centers, axis=0), np.sqrt(factors)
    roots = roots / (np.abs((centers - origin) * roots).max() or 1)
    weighted = filled.map(partial(_weigh, origin, roots)).to_dask(table.dtype, len(origin))
    # dask-ml knows no row weights. With them it stops at once, and only assigns.
    kmeans = KMeans(
        len(centers),
        init=((centers - origin) * roots).astype(table.dtype),
        max_iter=STEPS,
        tol=np.inf if table.weights else 0,
    )
    labels = Blocks.of_collection(kmeans.fit(weighted).labels_, filled.edges)

    # Its centroids are the means of its clusters. Taking them in the data's units divides by no weight.
    counts, sums = filled.map(partial(_sum_by_label, centers), labels).reduce(_add, "Centroids")
    return sweep_table(table, taming, centers + ratio(sums, counts[:, None]), factors)


def _fill(start: Labeller, rows: Rows) -> Rows:
    """dask-ml cannot skip a missing cell, so it gets the value of its row's nearest centre."""
    values, weights = start.taming.apply(rows.values), rows.weights
    holes = ~np.isfinite(values)
    if not holes.any():
        return Rows(values, weights)
    labels = assign(values, start.centers, start.factors).labels
    filled = np.where(holes, start.centers.astype(values.dtype)[labels], values)
    return Rows(filled, (labels >= 0) * (1.0 if weights is None else weights))


def _weigh(origin: np.ndarray, roots: np.ndarray, rows: Rows) -> np.ndarray:
    values = rows.values - origin.astype(rows.values.dtype)
    values *= roots.astype(values.dtype)
    return values


def _sum_by_label(centers: np.ndarray, rows: Rows, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    weights = np.ones(len(labels)) if rows.weights is None else rows.weights
    members = sparse.csc_array((weights, labels, np.arange(len(labels) + 1)), shape=(len(centers), len(labels)))
    counts = members.sum(axis=1)
    return counts, members @ rows.values - counts[:, None] * centers


def _add(parts: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, ...]:
    return tuple(np.sum(field, axis=0) for field in zip(*parts, strict=True))
