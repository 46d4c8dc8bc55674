"""Summaries of all columns of a sample at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dwkmeans.model.statistics import ratio
from dwkmeans.scan.block import Sample, frozen
from dwkmeans.scan.column_kernels import add_moments, outline_columns
from dwkmeans.scan.threads import in_threads, pieces

SLAB_ROWS = 1000  # few enough to stay in the cache while they are turned into columns
SORT_WORK = 100  # for each cell, in multiplications


class Outline(NamedTuple):
    """The bulk of each column: the values that no wide gap parts from its core."""

    n_values: np.ndarray  # distinct ones
    reach: np.ndarray  # the span of the core
    low: np.ndarray
    high: np.ndarray


class Moments(NamedTuple):
    mean: np.ndarray
    deviation: np.ndarray
    absolute: np.ndarray  # the mean absolute deviation
    skew: np.ndarray


def sorted_columns(values: np.ndarray) -> np.ndarray:
    """(p, n), with the missing cells last."""
    columns = np.empty(values.shape[::-1], values.dtype)

    def sort(part: slice) -> None:
        for start in range(0, len(values), SLAB_ROWS):
            columns[part, start : start + SLAB_ROWS] = values[start : start + SLAB_ROWS, part].T
        columns[part].sort(axis=1)

    in_threads(sort, pieces(len(columns), SORT_WORK * values.size), SORT_WORK * values.size)
    return columns


def quantiles(ordered: np.ndarray, shares: Sequence[float], *, fewest: int = 1) -> np.ndarray:
    """(shares, p) of `sorted_columns`, interpolated as pandas does. NaN for a column of under `fewest` cells."""
    counts, columns = np.full(len(ordered), ordered.shape[1]), np.arange(len(ordered))
    has_holes = np.isnan(ordered[:, -1])
    counts[has_holes] -= np.count_nonzero(np.isnan(ordered[has_holes]), axis=1)
    places = np.multiply.outer(shares, counts - 1)
    below, above = (ordered[columns, nearest(places).astype(int)].astype(float) for nearest in (np.floor, np.ceil))
    return np.where(counts >= fewest, below + (above - below) * (places % 1), np.nan)


def outline(ordered: np.ndarray, core_share: float, most_dropped: int) -> Outline:
    result = np.zeros((4, len(ordered)))
    outline_columns(frozen(ordered), core_share, most_dropped, np.empty(ordered.shape[1] + 1), result)
    return Outline(*result)


def moments(sample: Sample, low: np.ndarray, high: np.ndarray) -> Moments:
    """Of the cells from `low` to `high`. A constant column has no spread at all, not even by rounding."""
    span = high - low
    unit = ratio(np.ones(len(span)), span)  # so that no cube overflows

    def about(origin: np.ndarray) -> np.ndarray:
        sums = np.zeros((5, len(span)))
        add_moments(frozen(sample.values), frozen(sample.weights), low, high, origin, unit, sums)
        return ratio(sums[1:], sums[0])

    mean = low + about(low)[0] * span
    _, variance, third, absolute = about(mean)
    return Moments(mean, np.sqrt(variance) * span, absolute * span, ratio(third, variance**1.5))
