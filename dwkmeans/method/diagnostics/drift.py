"""Notices new rows that are unlike those of the fit, as when a column comes in another unit."""

import numpy as np

from dwkmeans.model.diagnostics import Drift
from dwkmeans.model.fitted import Model
from dwkmeans.model.statistics import ClusterStats, ratio

FEWEST_ROWS = 30
SHIFT_DEVIATIONS, SPREAD_RATIO = 0.5, 1.5
STANDARD_ERRORS = 4


def find_drift(model: Model, columns: np.ndarray, stats: ClusterStats) -> list[Drift]:
    """Those of `columns` that have drifted, given the statistics of new rows in them."""
    counts, total, schema = stats.column_counts, stats.sizes.sum(), model.schema.take(columns)
    is_logged = [column.transform.log is not None for column in schema.features]
    means, deviations = model.features.means[columns], model.features.deviations[columns]
    spreads = ratio(np.sqrt(ratio(stats.within + stats.between, counts)), deviations)
    chance = ratio(np.full(len(counts), STANDARD_ERRORS), np.sqrt(counts))
    # On a log scale, another unit is a shift by the log of the ratio.
    allowed = np.minimum(SHIFT_DEVIATIONS * deviations, np.where(is_logged, np.log(SPREAD_RATIO) * 0.9, np.inf))
    moved = np.abs(stats.column_means - means) > np.maximum(allowed, 1.5 * chance * deviations)
    limit = np.maximum(SPREAD_RATIO, 1 + 2 * chance)
    changed = (moved | (spreads > limit) | (spreads * limit < 1)) & (counts >= FEWEST_ROWS)
    emptied = counts < total * (1 - model.features.missing_shares - model.features.outlier_shares)[columns] / 2
    before, now = schema.in_data_units(means), schema.in_data_units(stats.column_means)
    return [
        Drift(schema.names[at], emptied[at], 1 - counts[at] / total, now[at], before[at], spreads[at])
        for at in np.flatnonzero((changed | emptied) & (deviations > 0) & (total >= FEWEST_ROWS))
    ]
