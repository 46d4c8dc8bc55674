"""Two ways to merge many clusters down to k. Both return the k centres."""

import numpy as np

from dwkmeans.method.search.separation import RIDGE, entropy_terms, squared_gaps
from dwkmeans.model.statistics import ClusterStats, ratio
from dwkmeans.scan.search_kernels import merge_by_ward


def merge_by_inertia(centers: np.ndarray, sizes: np.ndarray, k: int) -> np.ndarray:
    """Ward's method: the pair whose union adds least to the inertia goes first."""
    centers, alive = centers.copy(), np.ones(len(sizes), bool)
    scratch = np.zeros(len(sizes), int), np.empty(len(sizes))
    merge_by_ward(centers, sizes.astype(float), squared_gaps(centers), k, alive, scratch)
    return centers[alive]


def merge_by_separation(stats: ClusterStats, k: int) -> np.ndarray:
    """Joins the halves of a large cluster before two small ones, which Ward's method does not."""
    centers, shares = stats.means.copy(), stats.sizes / stats.sizes.sum()
    within = ratio(stats.within, stats.column_counts) + RIDGE
    while len(shares) > k:
        joint = shares[:, None] + shares
        pull = ratio(shares[:, None] * shares, joint)
        rises = pull * squared_gaps(centers / np.sqrt(within))
        table = np.log1p(rises) / 2 + entropy_terms(joint) - entropy_terms(shares) - entropy_terms(shares)[:, None]
        np.fill_diagonal(table, np.inf)
        kept, gone = divmod(int(table.argmin()), len(shares))
        within += pull[kept, gone] * (centers[kept] - centers[gone]) ** 2
        shares[kept] += shares[gone]
        centers[kept] += (centers[gone] - centers[kept]) * ratio(shares[gone], shares[kept])
        centers, shares = np.delete(centers, gone, axis=0), np.delete(shares, gone)
    return centers
