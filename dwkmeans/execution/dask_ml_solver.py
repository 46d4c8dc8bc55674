"""The clustering step on `dask_ml.cluster.KMeans`."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from dask_ml.cluster import KMeans

from dwkmeans.execution.blocks import Blocks
from dwkmeans.execution.table import Table
from dwkmeans.method.loop import Solver
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.schema import Schema
from dwkmeans.model.statistics import ClusterStats, ratio
from dwkmeans.scan import dense
from dwkmeans.scan.labeller import Labeller

#: Lloyd steps in one round. The outer loop decides when to stop.
STEPS = 1


def solve_with_dask_ml(table: Table, schema: Schema, scan: Solver, clusters: Clusters) -> ClusterStats:
    """k-means on the weighted table, then a map-reduce of the deviations from its centroids."""
    filled = table.blocks.map(partial(dense.filled, Labeller(schema, clusters)))
    # Centred and of about unit size, because dask-ml's tolerance is absolute and it expands the square.
    origin = np.median(clusters.centers, axis=0)
    offsets = clusters.centers - origin
    stretch = clusters.coordinates(np.ones(len(origin))) / (np.abs(clusters.coordinates(offsets)).max() or 1)
    points = filled.map(partial(dense.as_points, origin, stretch)).to_dask(table.dtype, len(origin))
    # dask-ml knows no row weights. With them it stops at once, and only assigns.
    tol = np.inf if table.weights else 0
    kmeans = KMeans(len(clusters), init=(offsets * stretch).astype(table.dtype), max_iter=STEPS, tol=tol)
    labels = Blocks.of_collection(kmeans.fit(points).labels_, filled.edges)

    # Its centroids are the means of its clusters. Taking them in the data's units divides by no weight.
    counts, sums = filled.map(partial(dense.sum_by_label, clusters.centers), labels).reduce(_add, "Centroids")
    moved = clusters.moved_to(clusters.centers + ratio(sums, counts[:, None]))
    return scan(moved.on_sphere() if schema.is_directional else moved)


def _add(parts: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, ...]:
    return tuple(np.sum(field, axis=0) for field in zip(*parts, strict=True))
