"""Notices new rows that are unlike those of the fit, as when a column comes in another unit."""

import numpy as np

from dwkmeans.model.diagnostics import Drift, DriftKind
from dwkmeans.model.fitted import Model
from dwkmeans.model.statistics import Tally, ratio

FEWEST_ROWS = 30
SHIFT_DEVIATIONS, SPREAD_RATIO = 0.5, 1.5
STANDARD_ERRORS = 4
MOST_NEW_STRAYS = 0.01


def find_drift(model: Model, columns: np.ndarray, tally: Tally) -> list[Drift]:
    """Those of `columns` that have drifted, given the statistics of new rows in them."""
    stats = tally.stats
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
    rows = np.maximum(total, tally.set_aside)  # a row with no other cell is in no cluster
    usual, set_aside = model.features.outlier_shares[columns], ratio(tally.set_aside, rows)
    strayed = set_aside > 2 * usual + np.maximum(MOST_NEW_STRAYS, ratio(np.full(len(rows), STANDARD_ERRORS), rows))
    before, now = schema.in_data_units(means), schema.in_data_units(stats.column_means)
    kinds = [
        DriftKind.OUT_OF_RANGE if far else DriftKind.EMPTIED if gone else DriftKind.MOVED
        for far, gone in zip(strayed, emptied, strict=True)
    ]
    shares = np.where(strayed, set_aside, 1 - ratio(counts, total))
    return [
        Drift(schema.names[at], kinds[at], shares[at], now[at], before[at], spreads[at])
        for at in np.flatnonzero((changed | emptied | strayed) & (deviations > 0) & (rows >= FEWEST_ROWS))
    ]
