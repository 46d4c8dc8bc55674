"""Rows as plain standardised points, for the work on the sample that needs correlations."""

from dataclasses import dataclass

import numpy as np

from dwkmeans.model.schema import Schema
from dwkmeans.scan.block import Sample
from dwkmeans.scan.column_kernels import indicate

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
        columns = []
        for at, column in enumerate(schema.features):
            if column.scale.deviation and column.is_category:
                shares = level_shares(sample, at, len(column.levels) + 1)
                levels, deviation = (
                    np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)],
                    column.scale.deviation,
                )
                if len(levels) == 2:  # the second indicator would only repeat the first
                    levels, deviation = levels[:1], deviation / np.sqrt(2)
                columns += [(at, level, shares[level], deviation) for level in levels[:MOST_LEVELS]]
            elif column.scale.deviation:
                columns.append((at, -1, column.scale.mean, column.scale.deviation))
        features, levels, mean, deviation = np.array(columns or [(0, -1, 0, np.inf)]).T
        return Embedding(features.astype(int), levels.astype(int), mean, deviation)

    @property
    def variances(self) -> np.ndarray:
        return np.where(self.levels < 0, 1, self.mean * (1 - self.mean) / self.deviation**2)

    def points(self, values: np.ndarray) -> np.ndarray:
        cells = values.take(self.features, axis=1)
        if (self.levels >= 0).any():
            indicate(cells, self.levels.astype(cells.dtype))
        return ((cells - self.mean) / self.deviation).astype(values.dtype, copy=False)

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
