"""How well a partition parts the rows, on a scale that holds across column weights and k."""

import numpy as np

from dwkmeans.model.statistics import ClusterStats, ratio
from dwkmeans.scan.block import Sample

MOST_COLUMNS = 40
ROWS_PER_COLUMN = 10
#: A column with far fewer cells than the others says little about most rows, and is easily parted by chance.
LEAST_FILLED = 0.1
RIDGE = 1e-3
GAP_ERRORS = 1.7
SMALL = 0.1  # of the mean size of a cluster
#: A loose cluster is this many times as wide as the others in a column, and as wide as this share of its distance.
LOOSE_WIDTHS, LOOSE_SHARE = 2.5, 0.1


def entropy_terms(shares: np.ndarray) -> np.ndarray:
    return -shares * np.log(np.maximum(shares, 1e-300))


def entropy(stats: ClusterStats) -> float:
    return entropy_terms(stats.sizes / stats.sizes.sum()).sum()


def separation(sample: Sample, stats: ClusterStats, labels: np.ndarray, coarseness: np.ndarray) -> float:
    """½·log(det total covariance / det within covariance) − the entropy of the labels.

    Cutting a Gaussian scores below 0 and cutting an even spread scores 0, however many columns
    repeat it. Only gaps between groups score above 0. `coarseness` blurs flags and counts, whose gaps are
    not evidence.
    """
    count = min(MOST_COLUMNS, max(len(labels) // ROWS_PER_COLUMN, 2))
    shares, filled = stats.sizes / stats.sizes.sum(), stats.column_counts / stats.sizes.sum()
    columns = np.argsort(-stats.explained * filled, kind="stable")[:count]
    columns = columns[filled[columns] >= LEAST_FILLED * filled.max()]
    gaps = np.nan_to_num(sample.values[:, columns] - stats.means[:, columns][labels])
    gaps *= np.sqrt(sample.weights)[:, None]
    gaps = ratio(gaps, np.sqrt(stats.column_counts[columns]))
    within = gaps.T @ gaps + np.diag(RIDGE + coarseness[columns] ** 2 / 4)
    offsets = (stats.means - stats.column_means)[:, columns] * np.sqrt(shares)[:, None]
    log_ratio = np.linalg.slogdet(within + offsets.T @ offsets)[1] - np.linalg.slogdet(within)[1]
    by_chance = (1 / filled[columns]).sum() * (len(shares) - 1) / len(labels)
    return float((log_ratio - by_chance) / 2 - entropy(stats))


def isolated(sample: Sample, stats: ClusterStats, labels: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Which clusters a gap parts from their nearest neighbour. The tail of another cluster has none."""
    points, centers = np.nan_to_num(sample.values), stats.means
    found = np.zeros(len(centers), bool)
    for own, center in enumerate(centers):
        distances = (centers - center) ** 2 @ factors
        distances[own] = np.inf
        other = distances.argmin()
        pair = (labels == own) | (labels == other)
        along = (points[pair] - center) @ ratio((centers[other] - center) * factors, distances[other])
        start, middle, end = (np.count_nonzero(np.abs(along - at) < 1 / 8) for at in (0, 0.5, 1))
        rim = min(start, end)
        found[own] = rim - middle > GAP_ERRORS * np.sqrt(rim + middle)
    return found


def count_doubtful(sample: Sample, stats: ClusterStats, labels: np.ndarray, fewest_rows: int) -> int:
    """How many small clusters could be a chance bunch of outliers, for having too few rows or being loose."""
    small = np.flatnonzero(stats.sizes < SMALL * stats.sizes.mean())
    if not len(small):
        return 0
    squares = np.nan_to_num(sample.values - stats.means[labels]) ** 2
    usual = squares[~np.isin(labels, small)].mean(axis=0)

    def is_doubtful(cluster: int) -> bool:
        own, distance = squares[labels == cluster], np.linalg.norm(stats.means[cluster] - stats.column_means)
        allowed = np.maximum(LOOSE_WIDTHS**2 * usual, (LOOSE_SHARE * distance) ** 2)
        return len(own) < fewest_rows or bool((own.mean(axis=0) > allowed).any())

    return sum(map(is_doubtful, small.tolist()))
