"""Notices new rows that are unlike those of the fit, as when a column comes in another unit."""

import math

import numpy as np

from dwkmeans.model.diagnostics import Drift, DriftKind
from dwkmeans.model.fitted import Model
from dwkmeans.model.statistics import Tally, ratio

FEWEST_ROWS = 30
SHIFT_DEVIATIONS, SPREAD_RATIO = 0.5, 1.5
STANDARD_ERRORS = 4
MOST_NEW_STRAYS = 0.01
#: Of the cells of a category, that would have to change their level. It is what half a deviation does to a flag.
MOVED_SHARE = 0.25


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
    moved = np.abs(stats.column_means[: len(means)] - means) > np.maximum(allowed, 1.5 * chance * deviations)
    limit = np.maximum(SPREAD_RATIO, 1 + 2 * chance)
    changed = (moved | (spreads > limit) | (spreads * limit < 1)) & (counts >= FEWEST_ROWS)
    emptied = counts < total * (1 - model.features.missing_shares - model.features.outlier_shares)[columns] / 2
    rows = np.maximum(total, tally.set_aside)  # a row with no other cell is in no cluster
    usual, set_aside = model.features.outlier_shares[columns], ratio(tally.set_aside, rows)
    strayed = set_aside > 2 * usual + np.maximum(MOST_NEW_STRAYS, ratio(np.full(len(rows), STANDARD_ERRORS), rows))
    before, now = schema.in_data_units(means), schema.in_data_units(stats.column_means[: len(means)])
    kinds = [
        DriftKind.OUT_OF_RANGE if far else DriftKind.EMPTIED if gone else DriftKind.MOVED
        for far, gone in zip(strayed, emptied, strict=True)
    ]
    shares = np.where(strayed, set_aside, 1 - ratio(counts, total))
    is_category = np.array([column.is_category for column in schema.features])
    numbers = [
        Drift(schema.names[at], kinds[at], shares[at], now[at], before[at], spreads[at])
        for at in np.flatnonzero(
            ((changed & ~is_category) | emptied | strayed) & (deviations > 0) & (rows >= FEWEST_ROWS)
        )
    ]
    shares_now = np.split(stats.column_means[len(means) :], np.flatnonzero(np.diff(stats.owners)) + 1)
    categories = (
        _level_drift(
            schema.names[at], model.clusters.overall_shares(columns[at], model.sizes), own, counts[at], model.n_rows
        )
        for at, own in zip(np.flatnonzero(is_category), shares_now, strict=False)
        if deviations[at] > 0 and not emptied[at]
    )
    return numbers + [drift for drift in categories if drift]


def _level_drift(name: str, before: np.ndarray, now: np.ndarray, count: float, n_rows: int) -> Drift | None:
    """The last share is that of the pooled level, which also gets every level that the fit has not seen."""
    pooled = max(before[-1], 0)
    expected = pooled * count
    if now[-1] * count > expected + STANDARD_ERRORS * math.sqrt(expected * (1 + count / n_rows)) + 0.5:
        return Drift(name, DriftKind.NEW_LEVELS, now[-1], cells=round(now[-1] * count))
    moved = np.abs(now - before).sum() / 2
    if count >= FEWEST_ROWS and moved > max(MOVED_SHARE, STANDARD_ERRORS * np.sqrt(before.clip(0) / count).sum() / 2):
        return Drift(name, DriftKind.OTHER_LEVELS, moved)
    return None
