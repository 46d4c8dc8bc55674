"""How well a partition parts the rows, on a scale that holds across column weights and k."""

import numpy as np

from dwkmeans.method.prepare.columns import CLIP
from dwkmeans.method.prepare.far_values import FEWEST_IN_GROUP
from dwkmeans.model.statistics import ClusterStats, ratio
from dwkmeans.scan.block import Sample
from dwkmeans.scan.search_kernels import count_along_lines

#: The determinants take the best-explained columns, as far as there are rows to measure them on.
MOST_COLUMNS, ROWS_PER_COLUMN = 40, 10
#: A column with far fewer cells than the others says little about most rows, and is easily parted by chance.
LEAST_FILLED = 0.1
#: No column is taken to be sharper within the clusters than this share of its variance.
RIDGE = 0.03
#: How many standard errors make a gap.
GAP_ERRORS = 3


def entropy_terms(shares: np.ndarray) -> np.ndarray:
    return -shares * np.log(np.maximum(shares, 1e-300))


def entropy(stats: ClusterStats) -> float:
    return entropy_terms(stats.sizes / stats.sizes.sum()).sum()


def separation(sample: Sample, stats: ClusterStats, labels: np.ndarray, steps: np.ndarray) -> float:
    """½·log(det total covariance / det within covariance) − the entropy of the labels.

    Cutting a Gaussian scores below 0 and cutting an even spread scores 0, however many columns
    repeat it. Only gaps between groups score above 0. `steps` blurs flags and counts, whose gaps are
    not evidence.
    """
    count = min(MOST_COLUMNS, max(len(labels) // ROWS_PER_COLUMN, 2))
    shares, filled = stats.sizes / stats.sizes.sum(), stats.column_counts / stats.sizes.sum()
    columns = np.argsort(-stats.explained * filled, kind="stable")[:count]
    columns = columns[filled[columns] >= LEAST_FILLED * filled.max()]
    gaps = sample.values.take(columns, axis=1) - stats.means[:, columns].astype(sample.values.dtype).take(
        labels, axis=0
    )
    gaps[np.isnan(gaps)] = 0
    gaps.clip(-CLIP, CLIP, out=gaps)  # or a cluster that only collects outliers would seem to sharpen all the others
    gaps *= np.sqrt(sample.weights).astype(gaps.dtype)[:, None]
    roots = np.sqrt(stats.column_counts[columns])
    within = ratio(gaps.T @ gaps, np.outer(roots, roots)) + np.diag(RIDGE + steps[columns] ** 2 / 4)
    offsets = (stats.means - stats.column_means)[:, columns] * np.sqrt(shares)[:, None]
    log_ratio = np.linalg.slogdet(within + offsets.T @ offsets)[1] - np.linalg.slogdet(within)[1]
    by_chance = (1 / filled[columns]).sum() * (len(shares) - 1) / len(labels)
    return float((log_ratio - by_chance) / 2 - entropy(stats))


def stand_apart(points: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which clusters a gap parts from their nearest neighbour. The tail of another cluster has none.

    On the line between the two centres, fewer rows must lie in the middle third than around either end.
    """
    k = len(centers)
    if k == 1:
        return np.zeros(1, bool)
    gaps = squared_gaps(centers)
    np.fill_diagonal(gaps, np.inf)
    neighbours, counts = gaps.argmin(axis=1), np.zeros((k, 3), int)
    lines = centers[neighbours] - centers
    lines = ratio(lines, np.einsum("kp,kp->k", lines, lines)[:, None])
    count_along_lines(points, labels, neighbours, centers, lines, counts)
    middle, rim = counts[:, 1], np.minimum(counts[:, 0], counts[:, 2])
    return (rim - middle > GAP_ERRORS * np.sqrt(rim + middle)) | ((rim >= FEWEST_IN_GROUP) & (middle == 0))


def squared_gaps(centers: np.ndarray) -> np.ndarray:
    """(k, k) between each two."""
    products = (offsets := centers - np.median(centers, axis=0)) @ offsets.T
    return np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 0)
