"""Finds the bulk of each column, on a log scale where it has a long tail.

A column is judged by its distinct values, so that a value counts once however often it repeats.
"""

from typing import NamedTuple

import numpy as np

from dwkmeans.method.prepare.logs import SKEW_LIMIT, find_log
from dwkmeans.model.schema import Log
from dwkmeans.scan.block import Sample
from dwkmeans.scan.column_summaries import moments, outline, sorted_columns

#: The core holds this share of the distinct values: 2.6 σ of a Gaussian. A wider gap than that ends the bulk.
CORE_SHARE = 0.8
#: However few the values, the core may leave out this many, such as the codes of a survey.
MOST_CODES = 3
#: Fewer values than this are steps of a scale, and have no tail.
FEW_VALUES = 10


class Bulk(NamedTuple):
    """In the column's own units, but for `reach`."""

    low: float
    high: float
    reach: float  # the span of the core, after the log
    log: Log | None = None

    def logged(self, cells: np.ndarray) -> np.ndarray:
        return self.log.apply(cells) if self.log else cells


def find_bulks(sample: Sample, ordered: np.ndarray) -> list[Bulk]:
    """`ordered` has each column's cells, sorted, with the extremes of the whole table among them."""
    n_values, reach, low, high = outline(ordered, CORE_SHARE, MOST_CODES)
    for column in np.flatnonzero((low < 0) & (n_values >= FEW_VALUES) & (low >= -high)):
        # One negative value among amounts is far in kind, however near it lies.
        above = ordered[column, ordered[column].searchsorted(low[column].astype(ordered.dtype), "right") :]
        if above[0] >= 0 and above[0] - low[column] > above[above > above[0]][0] - above[0]:
            low[column] = above[0]
    bulks = [Bulk(*each) for each in np.c_[low, high, reach].tolist()]
    skews = moments(sample, low, high).skew
    for column in np.flatnonzero((np.abs(skews) > SKEW_LIMIT) & (n_values >= FEW_VALUES)):
        cells = sample.values[:, column].astype(float)
        inside = (cells >= low[column]) & (cells <= high[column])
        if log := find_log(cells[inside], sample.weights[inside], skews[column]):
            bulks[column] = _on_log_scale(bulks[column], log, ordered[column].astype(float), skews[column] > 0)
    return bulks


def _on_log_scale(raw: Bulk, log: Log, ordered: np.ndarray, rises: bool) -> Bulk:
    """The long tail is judged again, where it is no longer extreme."""
    logs = log.apply(ordered)
    _, (reach,), (low,), (high,) = outline(sorted_columns(logs[:, None]), CORE_SHARE, MOST_CODES)
    inside = ordered[(logs >= low) & (logs <= high)]
    return (
        Bulk(raw.low, max(inside[-1], raw.high), reach, log)
        if rises
        else Bulk(min(inside[0], raw.low), raw.high, reach, log)
    )
