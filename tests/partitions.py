"""The inputs of the method's parts, worked out in plain NumPy."""

import numpy as np

from dwkmeans.model.statistics import ClusterStats
from dwkmeans.scan.block import Sample


def unweighted(values):
    return Sample(np.ascontiguousarray(values), np.ones(len(values)))


def means_of(values, labels):
    return np.array([values[labels == cluster].mean(axis=0) for cluster in range(labels.max() + 1)])


def stats_of(values, labels):
    centers, sizes = means_of(values, labels), np.bincount(labels).astype(float)
    residuals, present = values - centers[labels], np.outer(sizes, np.ones(values.shape[1]))
    return ClusterStats(centers, sizes, present, 0 * centers, (residuals**2).sum(axis=0), np.abs(residuals).sum(axis=0))
