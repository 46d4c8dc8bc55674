"""Notices new rows that are unlike those of the fit, as when a column comes in another unit."""

import numpy as np

from dwkmeans.model.fitted import Model
from dwkmeans.scan.scanner import ClusterStats, ratio

FEWEST_ROWS = 30
SHIFT_DEVIATIONS, SPREAD_RATIO = 0.5, 1.5
STANDARD_ERRORS = 4


def find_drift(model: Model, columns: np.ndarray, stats: ClusterStats) -> dict[str, str]:
    """A sentence for each of `columns` that has drifted, given the statistics of new rows in them."""
    counts, total, taming = stats.column_counts, stats.sizes.sum(), model.labeller.taming.take(columns)
    means, deviations = model.columns.means[columns], model.columns.deviations[columns]
    spreads = ratio(np.sqrt(ratio(stats.within + stats.between, counts)), deviations)
    chance = ratio(np.full(len(counts), STANDARD_ERRORS), np.sqrt(counts))
    # On a log scale, another unit is a shift by the log of the ratio.
    allowed = np.minimum(SHIFT_DEVIATIONS * deviations, np.where(taming.knee > 0, np.log(SPREAD_RATIO) * 0.9, np.inf))
    moved = np.abs(stats.column_means - means) > np.maximum(allowed, 1.5 * chance * deviations)
    limit = np.maximum(SPREAD_RATIO, 1 + 2 * chance)
    changed = (moved | (spreads > limit) | (spreads * limit < 1)) & (counts >= FEWEST_ROWS)
    emptied = counts < total * (1 - model.columns.missing_shares - model.columns.outlier_shares)[columns] / 2
    before, now = taming.expand(means), taming.expand(stats.column_means)
    return {
        model.names[columns[at]]: f"{1 - counts[at] / total:.0%} of its cells are missing or out of range"
        if emptied[at]
        else f"its mean is {now[at]:.4g} against {before[at]:.4g} in the fit, with "
        f"{spreads[at].round(4):.2g} times the spread"
        for at in np.flatnonzero((changed | emptied) & (deviations > 0) & (total >= FEWEST_ROWS))
    }
