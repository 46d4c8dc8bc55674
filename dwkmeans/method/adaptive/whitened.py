"""A start for long clusters side by side, which k-means cuts across: the usual search, on whitened columns."""

import numpy as np

from dwkmeans.method.search.candidates import Candidate
from dwkmeans.method.search.choice import choose
from dwkmeans.method.search.separation import separation
from dwkmeans.method.search.signals import find_bimodal
from dwkmeans.method.search.subsample import of_components
from dwkmeans.model.settings import Settings
from dwkmeans.model.statistics import ClusterStats, ratio
from dwkmeans.scan.block import Sample

MOST_COLUMNS, ROWS_PER_COLUMN = 20, 20
#: A direction with less of a column's variance than this is taken for rounding error.
RIDGE = 1e-4
#: The separation by which this start must beat the round one.
MARGIN = 0.1


def whitened_start(
    scores: Sample, steps: np.ndarray, labels: np.ndarray, settings: Settings
) -> tuple[Candidate, dict[int, float]] | None:
    """A partition of these z-scores, if gaps part all its clusters and it is separated better than `labels`."""
    n, weights = len(labels), scores.weights * len(labels) / scores.weights.sum()
    gaps = scores.values - weights @ scores.values / n
    variances, axes = np.linalg.eigh((gaps.T * weights) @ gaps / n + np.diag(RIDGE + steps**2 / 4))
    rows = Sample(gaps @ (axes / np.sqrt(variances)), weights)
    # The steps of a column show as stripes in any direction that it leads.
    steps = np.abs(axes * steps[:, None]).max(axis=0) / np.sqrt(variances)
    subsample = of_components(
        rows, np.arange(n), steps, find_bimodal(rows, steps, np.random.default_rng(settings.seed))
    )
    if not subsample.bimodal.any():
        return None
    best, k_scores = choose(subsample, settings)
    earlier = separation(rows, stats_of(rows, labels), labels, steps)
    return (best, k_scores) if best.apart.all() and best.separation > earlier + MARGIN else None


def stats_of(rows: Sample, labels: np.ndarray) -> ClusterStats:
    """Of a given partition of rows that have no holes."""
    members = (labels == np.arange(labels.max() + 1)[:, None]) * rows.weights
    sizes = members.sum(axis=1)
    means = ratio(members @ rows.values, sizes[:, None])
    gaps = rows.values - means[labels]
    present = sizes[:, None].repeat(rows.values.shape[1], axis=1)
    return ClusterStats(means, sizes, present, 0 * means, rows.weights @ gaps**2, rows.weights @ np.abs(gaps))
