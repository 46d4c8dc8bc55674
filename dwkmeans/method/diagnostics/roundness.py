"""Tells whether clusters are plainly not round, so that the adaptive shape can be recommended."""

import numpy as np

from dwkmeans.method.search.candidates import Candidate
from dwkmeans.method.search.signals import find_bimodal
from dwkmeans.method.search.subsample import Subsample
from dwkmeans.scan.block import Sample

MOST_COLUMNS, ROWS_PER_COLUMN = 6, 8
#: How many times longer than wide the clusters must be beyond chance, or one wider than another.
LONG, UNEVEN = 2.0, 3.0
BLUR = 1e-3


def are_round(subsample: Subsample, best: Candidate) -> bool:
    """In the best numbers, of which an exact copy is none. Columns may have any scale, since weights see to that."""
    is_number = best.columns & (subsample.embedding.levels < 0) & (subsample.links.shares == 1)
    order = np.argsort(-best.stats.explained, kind="stable")
    columns = order[is_number[order]][:MOST_COLUMNS]
    values, blur = subsample.rows.values[:, columns], np.diag(BLUR + subsample.steps[columns] ** 2 / 4)
    labels = np.where(np.isnan(values).any(axis=1), -1, best.labels)
    counts = np.bincount(labels + 1, minlength=len(best.apart) + 1)[1:]
    measured = np.flatnonzero(counts >= ROWS_PER_COLUMN * max(len(columns), 3))
    if not len(columns) or not len(measured):
        return True
    if not best.apart.all() and _hide_stripes(subsample, best, columns, labels):
        return False
    covariances = np.array([np.cov(values[labels == cluster].T) + blur for cluster in measured])
    deviations = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    lengths = np.sqrt(np.linalg.eigvalsh(covariances / deviations[:, :, None] / deviations[:, None]))
    chance = np.sqrt(len(columns) / counts[measured])  # the spread of the eigenvalues of noise (Marchenko and Pastur)
    are_long = lengths[:, -1] / lengths[:, 0] * (1 - chance) / (1 + chance) > LONG
    widths = np.exp(np.log(deviations).mean(axis=1))
    return bool(np.average(are_long, weights=counts[measured]) < 0.5 and widths.max() < UNEVEN * widths.min())


def _hide_stripes(subsample: Subsample, best: Candidate, columns: np.ndarray, labels: np.ndarray) -> bool:
    """Long clusters that were cut across leave pieces with two peaks, in a direction that is no single column."""
    rows = np.flatnonzero(labels >= 0)
    gaps = subsample.rows.values[rows][:, columns] - best.stats.means[:, columns][labels[rows]]
    axes = np.linalg.eigh(gaps.T @ gaps)[1]
    steps = np.abs(axes * subsample.steps[columns, None]).max(axis=0)
    has_peaks = find_bimodal(Sample(gaps @ axes, subsample.rows.weights[rows]), steps, np.random.default_rng(0))
    return bool(has_peaks.any() and not subsample.bimodal[columns].any())
