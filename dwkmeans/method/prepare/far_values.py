"""Decides which of the values beyond a column's bulk are real. The others are set aside, behind a fence."""

import math
from typing import NamedTuple

import numpy as np

from dwkmeans.method.prepare.bulk import FEW_VALUES, Bulk
from dwkmeans.model.schema import Span

#: Fewer rows than this are strays, and no group.
FEWEST_IN_GROUP = 4
#: Another column agrees that some rows differ if their mean is this many standard deviations off: a large effect.
LEAST_SHIFT = 0.8
#: That shift must also be this many standard errors, since every column gets a try.
SHIFT_ERRORS = 5
#: Far values of many sizes in this share of the rows are too many to be strays.
MOST_STRAYS = 0.05
#: A fence stands halfway to the nearest value that is set aside, or this many cores out.
FENCE_REACHES = 3


class FarGroup(NamedTuple):
    """Values beyond the bulk with no wide gap among them. One value that repeats is a group too."""

    column: int
    low: float
    high: float
    n_values: int

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values[:, self.column] >= self.low) & (values[:, self.column] <= self.high)


def far_groups(column: int, ordered: np.ndarray, bulk: Bulk) -> list[FarGroup]:
    groups = []
    for side in (ordered[ordered < bulk.low], ordered[ordered > bulk.high]):
        distinct = np.unique(side).astype(float)
        runs = np.split(distinct, np.flatnonzero(np.diff(bulk.logged(distinct)) > bulk.reach) + 1)
        groups += [FarGroup(column, run[0], run[-1], len(run)) for run in runs if len(run)]
    return groups


def real_groups(
    by_column: list[list[FarGroup]], values: np.ndarray, scores: np.ndarray, k: int, features: np.ndarray
) -> list[FarGroup]:
    """`scores` has the same rows as `values`, standardised, clipped and centred. Its columns come from `features`."""
    real, alone = [], []
    for groups in by_column:
        cells = np.ascontiguousarray(values[:, groups[0].column])
        n_values, varied = len(np.unique(cells)), sum(group.n_values for group in groups)
        if varied > max(MOST_STRAYS * len(cells), FEWEST_IN_GROUP**2):
            real += [group for group in groups if not _is_level(group, cells)]
            groups = [group for group in groups if _is_level(group, cells)]
        for group in groups:
            rows = (cells >= group.low) & (cells <= group.high)
            if _is_ordinary_level(n_values, rows) or _others_agree(features != group.column, rows, scores):
                real.append(group)
            elif group.n_values >= FEWEST_IN_GROUP and 2 * group.n_values > varied:
                alone.append(group)
    # A cluster may show in one column alone. More of those than there are clusters are faults in the data.
    return real + alone * (len(alone) < k)


def _is_level(group: FarGroup, cells: np.ndarray) -> bool:
    return group.n_values == 1 and int(np.count_nonzero(cells == group.low)) >= FEWEST_IN_GROUP


def _is_ordinary_level(n_values: int, rows: np.ndarray) -> bool:
    """In a column of a few values, such as price tiers, one that is as common as the others is no exception."""
    return n_values < FEW_VALUES and float(rows.mean()) > 0.5 / n_values


def _others_agree(others: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> bool:
    """A table with one column has no others to ask, and its repeated values stand."""
    count = int(np.count_nonzero(rows))
    if count < FEWEST_IN_GROUP or not others.any():
        return count >= FEWEST_IN_GROUP
    own, rest = scores[rows], len(rows) - count
    shift = np.abs(own.mean(axis=0)) * len(rows) / rest  # from the mean of the other rows
    error = np.maximum(own.std(axis=0), 1) * math.sqrt(1 / count + 1 / rest)
    return bool((shift > np.maximum(LEAST_SHIFT, SHIFT_ERRORS * error))[others].any())


def fence(bulk: Bulk, groups: list[FarGroup], real: set[FarGroup]) -> Span:
    """It takes in the bulk and the real groups, and stands only on a side that has something to set aside."""
    low = min([bulk.low, *(group.low for group in groups if group in real)])
    high = max([bulk.high, *(group.high for group in groups if group in real)])
    below = max((group.high for group in groups if group.high < low), default=None)
    above = min((group.low for group in groups if group.low > high), default=None)
    return (
        -math.inf if below is None else _between(bulk, low, below),
        math.inf if above is None else _between(bulk, high, above),
    )


def _between(bulk: Bulk, kept: float, set_aside: float) -> float:
    start, end = bulk.logged(np.array([kept, set_aside]))
    limit = start + np.clip((end - start) / 2, -FENCE_REACHES * bulk.reach, FENCE_REACHES * bulk.reach)
    return float(bulk.log.undo(limit) if bulk.log else limit)
