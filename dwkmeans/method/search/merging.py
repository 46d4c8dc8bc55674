"""Two ways to merge many clusters down to k. Both return the k centres."""

import numpy as np

from dwkmeans.method.search.separation import RIDGE, entropy_terms
from dwkmeans.model.statistics import ClusterStats, ratio


def merge_by_inertia(stats: ClusterStats, k: int, factors: np.ndarray) -> np.ndarray:
    """Ward's method: the pair whose union adds least to the inertia goes first."""
    centers, sizes = stats.means.copy(), stats.sizes.copy()
    alive = np.ones(len(sizes), bool)

    def costs(own: int) -> np.ndarray:
        rises = ratio(sizes * sizes[own], sizes + sizes[own]) * ((centers - centers[own]) ** 2 @ factors)
        return np.where(alive & (np.arange(len(sizes)) != own), rises, np.inf)

    table = np.array([costs(own) for own in range(len(sizes))])
    for _ in range(len(sizes) - k):
        kept, gone = _join_cheapest(table, centers, sizes)
        alive[gone] = False
        table[gone] = table[:, gone] = np.inf
        table[kept] = table[:, kept] = costs(kept)
    return centers[alive]


def merge_by_separation(stats: ClusterStats, k: int) -> np.ndarray:
    """Joins the halves of a large cluster before two small ones, which Ward's method does not."""
    centers, shares = stats.means.copy(), stats.sizes / stats.sizes.sum()
    within = ratio(stats.within, stats.column_counts) + RIDGE
    while len(shares) > k:
        points = centers / np.sqrt(within)
        norms = (points**2).sum(axis=1)
        joint = shares[:, None] + shares
        pull = ratio(shares[:, None] * shares, joint)
        rises = pull * np.maximum(norms[:, None] + norms - 2 * points @ points.T, 0)
        table = np.log1p(rises) / 2 + entropy_terms(joint) - entropy_terms(shares) - entropy_terms(shares)[:, None]
        np.fill_diagonal(table, np.inf)
        before = centers.copy()
        kept, gone = _join_cheapest(table, centers, shares)
        within += pull[kept, gone] * (before[kept] - before[gone]) ** 2
        centers, shares = np.delete(centers, gone, axis=0), np.delete(shares, gone)
    return centers


def _join_cheapest(table: np.ndarray, centers: np.ndarray, sizes: np.ndarray) -> tuple[int, int]:
    kept, gone = divmod(int(table.argmin()), len(sizes))
    sizes[kept] += sizes[gone]
    centers[kept] += (centers[gone] - centers[kept]) * ratio(sizes[gone], sizes[kept])
    return kept, gone
