"""Rows as plain standardised points, for the work on the sample that needs correlations."""

from dataclasses import dataclass

import numpy as np

from dwkmeans.model.schema import Schema
from dwkmeans.scan.block import Sample, frozen
from dwkmeans.scan.column_kernels import standardize

#: A rarer level holds too little of its category's variance to steer a start.
MOST_LEVELS = 32


@dataclass(frozen=True)
class Embedding:
    """A number is one column of z-scores. A category is its indicators, centred, with a total variance of 1."""

    features: np.ndarray  # (m,) that each column comes from, in order
    levels: np.ndarray  # (m,) that each column indicates, or −1 for a number
    mean: np.ndarray  # (m,)
    deviation: np.ndarray  # (m,)

    @staticmethod
    def of(schema: Schema, sample: Sample) -> Embedding:
        """Of the features that vary, or of the first if none does. `sample` is transformed."""
        mean, deviation, _ = schema.scales
        is_category = np.bincount(schema.level_owners, minlength=len(mean)) > 0
        numbers = np.flatnonzero((deviation > 0) & ~is_category)
        parts = [np.array([numbers, np.full(len(numbers), -1), mean[numbers], deviation[numbers]])]
        for at in np.flatnonzero((deviation > 0) & is_category).tolist():
            shares, spread = level_shares(sample, at, len(schema.features[at].levels) + 1), deviation[at]
            levels = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), MOST_LEVELS)]
            if len(levels) == 2:  # the second indicator would only repeat the first
                levels, spread = levels[:1], spread / np.sqrt(2)
            parts.append(np.array(np.broadcast_arrays(at, levels, shares[levels], spread)))
        columns = np.hstack(parts) if any(part.size for part in parts) else np.array([[0], [-1], [0], [np.inf]])
        features, levels, mean, deviation = columns.take(np.argsort(columns[0], kind="stable"), axis=1)
        return Embedding(features.astype(int), levels.astype(int), mean, deviation)

    @property
    def variances(self) -> np.ndarray:
        return np.where(self.levels < 0, 1, self.mean * (1 - self.mean) / self.deviation**2)

    def points(self, values: np.ndarray) -> np.ndarray:
        points = np.empty((len(values), len(self.features)), np.float32)
        standardize(frozen(values), self.features, self.levels, self.mean, 1 / self.deviation, points)
        return points

    def whole(self, columns: np.ndarray) -> np.ndarray:
        """A mask of columns, widened to all the levels of each category in it."""
        return np.isin(self.features, self.features[columns])

    def summed(self, values: np.ndarray, n_features: int) -> np.ndarray:
        """A value for each column, added up for each feature."""
        return np.bincount(self.features, values, n_features)

    def averaged(self, values: np.ndarray, n_features: int) -> np.ndarray:
        """A value for each column, averaged for each feature by variance."""
        totals = self.summed(self.variances, n_features)
        return self.summed(values * self.variances, n_features) / np.where(totals > 0, totals, 1)


def level_shares(sample: Sample, feature: int, n_levels: int) -> np.ndarray:
    codes = sample.values[:, feature]
    present = ~np.isnan(codes)
    totals = np.bincount(codes[present].astype(int), sample.weights[present], n_levels)
    return totals / (totals.sum() or 1)
