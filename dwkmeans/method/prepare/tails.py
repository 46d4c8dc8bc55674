"""Reads the tails of each column: which cells are outliers, which a remote cluster, and what needs a log.

A column is judged by its distinct values, so that a sentinel counts once however often it occurs.
Distances are in ranges: the span of the middle 80% of those values, 2.6 σ of a Gaussian.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from dwkmeans.method.prepare.caps import find_caps
from dwkmeans.method.prepare.codes import FEW_VALUES, fence_off_codes
from dwkmeans.method.prepare.logs import find_log, undo_span
from dwkmeans.model.schema import UNBOUNDED, Log, Span, Transform
from dwkmeans.scan.block import Sample

FEWEST_ROWS = 40  # below this, nothing can be called unusual
OUTLIER_RANGES, LOGGED_OUTLIER_RANGES = 6, 2
FEW_VALUES_OUTLIER_RANGES = 100  # a handful of codes gives a poor range
REMOTE_VALUES = 4
#: Scattered values bunch up by chance, so each stray within this many of its spans asks more values of a remote group.
STRAY_SPANS, VALUES_PER_STRAY = 10, 3
SURE_VALUES = 12  # those of a tight group this large are no strays
COMMON_SHARE = 0.05


class RemoteGroup(NamedTuple):
    """A tight group of many values that a wide gap parts from the bulk of a column: a remote cluster."""

    column: int
    low: float
    high: float

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values[:, self.column] >= self.low) & (values[:, self.column] <= self.high)


class Tails(NamedTuple):
    transforms: list[Transform]
    of_bulk: list[Transform]  # these also hide the remote groups, which would inflate a column's scale
    remote_groups: list[RemoteGroup]  # in the data's units


class _Outline(NamedTuple):
    fence: Span
    groups: list[Span]
    log: Log | None = None
    caps: Span = UNBOUNDED


def read_tails(sample: Sample, extremes: np.ndarray, low: np.ndarray, high: np.ndarray, k: int) -> Tails:
    """`low` and `high` are the whole table's: a fence or a cap stands only where some cell lies beyond it."""
    n_rows, n_columns = sample.values.shape
    if n_rows < FEWEST_ROWS:
        return Tails([Transform()] * n_columns, [Transform()] * n_columns, [])
    of_bulk, groups = [], []
    for column in range(n_columns):
        cells = np.ascontiguousarray(sample.values[:, column], dtype=float)
        outline = _read_column(cells, sample.weights, np.append(extremes[:, column], [low[column], high[column]]))
        of_bulk.append(Transform(outline.fence, outline.caps, outline.log))
        groups += [RemoteGroup(column, *span) for span in outline.groups]

    groups, transforms = _drop_scattered(groups, np.vstack([sample.values, extremes]), k), list(of_bulk)
    for column, start, end in groups:
        margin, (fence, cap, log) = 2 * (end - start), transforms[column]
        fence, cap = ((min(lower, start - margin), max(upper, end + margin)) for lower, upper in (fence, cap))
        transforms[column] = Transform(fence, cap, log)
    return Tails([*map(_needed, transforms, low, high)], [*map(_needed, of_bulk, low, high)], groups)


def _needed(transform: Transform, low: float, high: float) -> Transform:
    """Without the limits that no cell from `low` to `high` reaches."""

    def reached(limits: Span, low: float, high: float) -> Span:
        return float(limits[0]) if limits[0] > low else -np.inf, float(limits[1]) if limits[1] < high else np.inf

    fence, cap, log = transform
    return Transform(reached(fence, low, high), reached(cap, max(fence[0], low), min(fence[1], high)), log)


def _read_column(cells: np.ndarray, weights: np.ndarray, extremes: np.ndarray) -> _Outline:
    ordered = np.sort(cells)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    firsts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > 0)
    distinct, (least, most) = ordered[firsts], (-np.inf, np.inf)
    if len(distinct) >= 3:
        least, most = fence_off_codes(distinct, np.diff(firsts, append=len(ordered)))
        distinct, extremes = _between(distinct, least, most), _between(extremes, least, most)
    if len(distinct) < 3:
        return _Outline((least, most), [])
    (low, high), groups, *_ = _outline(distinct, extremes, OUTLIER_RANGES)
    if not low <= 0 <= high and weights[cells == 0].sum() > COMMON_SHARE * weights.sum():
        low, high = min(low, 0), max(high, 0)  # a common zero is an amount, however far off
    low, high = max(low, least), min(high, most)

    kept = _between(distinct, low, high)
    if len(kept) < FEW_VALUES:
        return _Outline((low, high), groups)
    inside = (cells >= low) & (cells <= high)
    cells, weights = cells[inside], weights[inside]
    if log := find_log(cells, weights, kept):
        # The long tail is judged on the log scale, where it is no longer extreme.
        logged = _outline(log.apply(distinct), log.apply(extremes), LOGGED_OUTLIER_RANGES)
        (start, end), middle = undo_span(log, logged.fence), kept[len(kept) // 2]
        rises = middle > log.origin
        long_side = [span for span in map(partial(undo_span, log), logged.groups) if (span[0] > middle) == rises]
        short_side = [span for span in groups if (span[0] > middle) != rises]
        return _Outline((low, min(end, most)) if rises else (max(start, least), high), long_side + short_side, log)
    return _Outline((low, high), groups, caps=find_caps(cells, weights, *_middle(kept)))


def _between(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return values[(values >= low) & (values <= high)]


def _middle(distinct: np.ndarray) -> Span:
    trim = max(len(distinct) // 10, 1)
    return distinct[trim], distinct[-1 - trim]


def _outline(distinct: np.ndarray, extremes: np.ndarray, ranges: int) -> _Outline:
    first, last = _middle(distinct)
    reach = last - first or np.diff(distinct).min()
    ranges = ranges if len(distinct) >= FEW_VALUES else FEW_VALUES_OUTLIER_RANGES
    high, above = _walk_out(np.append(distinct[distinct >= last], extremes[extremes > last]), reach, ranges)
    low, below = _walk_out(-np.append(distinct[distinct <= first], extremes[extremes < first]), reach, ranges)
    return _Outline((-low, high), above + [(-end, -start) for start, end in below])


def _walk_out(tail: np.ndarray, reach: float, ranges: int) -> tuple[float, list[Span]]:
    """The fence and the groups of an upper tail. A fence never cuts a tail that runs on without a gap."""
    tail = np.unique(tail)
    gaps, limit = np.diff(tail), tail[0] + ranges * reach
    # Far out, a cluster may be a few times as wide as the bulk, and its values further apart.
    starts = np.flatnonzero(gaps > np.clip((tail[:-1] - tail[0]) / 5, reach, 4 * reach)) + 1
    if not len(starts):
        return max(limit, tail[-1] + reach), []
    sizes, run = np.diff(starts, append=len(tail)), tail[: starts[0]]
    lows, highs = tail[starts], tail[starts + sizes - 1]
    tight = highs - lows <= 2 * gaps[starts - 1]
    sure = tight & (sizes >= SURE_VALUES)
    strays = np.append(run[run > limit], tail[starts[0] :][np.repeat(~sure, sizes)])
    near = STRAY_SPANS * np.maximum(highs - lows, reach)
    neighbours = strays.searchsorted(highs + near) - strays.searchsorted(lows - near) - sizes * ~sure
    found = tight & (sizes >= REMOTE_VALUES + VALUES_PER_STRAY * neighbours)
    return max(limit, run[-1] + reach), list(zip(lows[found], highs[found], strict=True))


def _drop_scattered(groups: list[RemoteGroup], values: np.ndarray, k: int) -> list[RemoteGroup]:
    """Remote groups of unrelated rows in more columns than there are clusters are a fault in the data."""
    if len(groups) < max(k, 3):
        return groups
    members = np.array([group.holds(values) for group in groups])
    shared = members[:, members.sum(axis=0) > 1].sum(axis=1) > members.sum(axis=1) / 2
    return groups if (~shared).sum() < max(k, 3) else [groups[i] for i in np.flatnonzero(shared)]
