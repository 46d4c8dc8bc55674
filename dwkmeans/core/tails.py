"""Reads the tails of each column: which cells are outliers, which a remote cluster, and what needs a log.

A column is judged by its distinct values, so that a sentinel counts once however often it occurs.
Distances are in ranges: the span of the middle 80% of those values, 2.6 σ of a Gaussian.
"""

from typing import NamedTuple

import numpy as np

from dwkmeans.core.caps import find_caps
from dwkmeans.core.sweep import Sample
from dwkmeans.core.taming import Taming

FEWEST_ROWS = 40  # below this, nothing can be called unusual
OUTLIER_RANGES = 6
FEW_VALUES, FEW_VALUES_OUTLIER_RANGES = 10, 100  # a handful of codes gives a poor range
ISLAND_VALUES = 4
#: Scattered values bunch up by chance, so each stray within this many of its spans asks more values of an island.
STRAY_SPANS, VALUES_PER_STRAY = 10, 3
SURE_VALUES = 12  # those of a tight group this large are no strays
COMMON_SHARE = 0.05
SKEW_LIMIT = 2

Span = tuple[float, float]


class Island(NamedTuple):
    """A tight group of many values that a wide gap parts from the bulk of a column: a remote cluster."""

    column: int
    low: float
    high: float

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values[:, self.column] >= self.low) & (values[:, self.column] <= self.high)


class Tails(NamedTuple):
    taming: Taming
    bulk: Taming  # also hides the islands, which would inflate a column's scale
    islands: list[Island]  # in the data's units


class _Outline(NamedTuple):
    fence: Span
    islands: list[Span]
    knee: float = 0.0
    caps: Span = (-np.inf, np.inf)


def read_tails(sample: Sample, extremes: np.ndarray, low: np.ndarray, high: np.ndarray, k: int) -> Tails:
    """`low` and `high` are the whole table's: a fence or a cap stands only where some cell lies beyond it."""
    n_rows, n_columns = sample.values.shape
    taming, bulk = Taming.none(n_columns), Taming.none(n_columns)
    if n_rows < FEWEST_ROWS:
        return Tails(taming, bulk, [])
    islands = []
    for column in range(n_columns):
        cells = np.ascontiguousarray(sample.values[:, column], dtype=float)
        outline = _read_column(cells, sample.weights, np.append(extremes[:, column], [low[column], high[column]]))
        taming.low[column], taming.high[column] = bulk.low[column], bulk.high[column] = outline.fence
        taming.floor[column], taming.ceiling[column] = bulk.floor[column], bulk.ceiling[column] = outline.caps
        taming.knee[column] = bulk.knee[column] = outline.knee
        islands += [Island(column, *span) for span in outline.islands]

    islands = _drop_scattered(islands, np.vstack([sample.values, extremes]), k)
    for column, start, end in islands:
        margin = 2 * (end - start)
        for lower, upper in ((taming.low, taming.high), (taming.floor, taming.ceiling)):
            lower[column], upper[column] = min(lower[column], start - margin), max(upper[column], end + margin)
    for each in (taming, bulk):
        each.floor[each.floor <= np.maximum(each.low, low)], each.low[each.low <= low] = -np.inf, -np.inf
        each.ceiling[each.ceiling >= np.minimum(each.high, high)], each.high[each.high >= high] = np.inf, np.inf
    return Tails(taming, bulk, islands)


def _read_column(cells: np.ndarray, weights: np.ndarray, extremes: np.ndarray) -> _Outline:
    ordered = np.sort(cells)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    distinct = ordered[np.diff(ordered, prepend=-np.inf) > 0]
    if len(distinct) < 3:
        return _Outline((-np.inf, np.inf), [])
    (low, high), islands, *_ = _outline(distinct, extremes)
    if not low <= 0 <= high and weights[cells == 0].sum() > COMMON_SHARE * weights.sum():
        low, high = min(low, 0), max(high, 0)  # a common zero is an amount, however far off
    if _starts_with_a_code(ordered, distinct):
        low = max(low, distinct[0] / 2)

    kept = distinct[distinct.searchsorted(low) : distinct.searchsorted(high, "right")]
    if len(kept) < FEW_VALUES:
        return _Outline((low, high), islands)
    inside = (cells >= low) & (cells <= high)
    cells, weights = cells[inside], weights[inside]
    if kept[0] >= 0 and (skew := _skew(cells, weights)) > SKEW_LIMIT:
        knee = kept[max(len(kept) // 100, int(kept[0] == 0))]
        if abs(_skew(np.arcsinh(cells / knee), weights)) < skew / 2:
            logged = _outline(np.arcsinh(distinct[distinct >= low] / knee), np.arcsinh(extremes / knee))
            spans = [_unlogged(span, knee) for span in logged.islands]
            return _Outline((low, _unlogged(logged.fence, knee)[1]), spans, knee)
    return _Outline((low, high), islands, caps=find_caps(cells, weights, *_middle(kept)))


def _middle(distinct: np.ndarray) -> Span:
    trim = max(len(distinct) // 10, 1)
    return distinct[trim], distinct[-1 - trim]


def _outline(distinct: np.ndarray, extremes: np.ndarray) -> _Outline:
    first, last = _middle(distinct)
    reach = last - first or np.diff(distinct).min()
    ranges = OUTLIER_RANGES if len(distinct) >= FEW_VALUES else FEW_VALUES_OUTLIER_RANGES
    high, above = _walk_out(np.append(distinct[distinct >= last], extremes[extremes > last]), reach, ranges)
    low, below = _walk_out(-np.append(distinct[distinct <= first], extremes[extremes < first]), reach, ranges)
    return _Outline((-low, high), above + [(-end, -start) for start, end in below])


def _walk_out(tail: np.ndarray, reach: float, ranges: int) -> tuple[float, list[Span]]:
    """The fence and the islands of an upper tail. A fence never cuts a tail that runs on without a gap."""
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
    found = tight & (sizes >= ISLAND_VALUES + VALUES_PER_STRAY * neighbours)
    return max(limit, run[-1] + reach), list(zip(lows[found], highs[found], strict=True))


def _starts_with_a_code(ordered: np.ndarray, distinct: np.ndarray) -> bool:
    """Whether a repeated negative value, such as −1, stands apart in a column of amounts."""
    if len(distinct) < 2 * FEW_VALUES or ordered[2] != ordered[0]:
        return False
    return distinct[0] < 0 <= distinct[1] and distinct[1] - distinct[0] > distinct[4] - distinct[1]


def _drop_scattered(islands: list[Island], values: np.ndarray, k: int) -> list[Island]:
    """Islands of unrelated rows in more columns than there are clusters are a fault in the data."""
    if len(islands) < max(k, 3):
        return islands
    members = np.array([island.holds(values) for island in islands])
    shared = members[:, members.sum(axis=0) > 1].sum(axis=1) > members.sum(axis=1) / 2
    return islands if (~shared).sum() < max(k, 3) else [islands[i] for i in np.flatnonzero(shared)]


def _unlogged(span: Span, knee: float) -> Span:
    with np.errstate(over="ignore"):
        low, high = np.sinh(np.add(span, [-1e-9, 1e-9])) * knee
    return low, high


def _skew(cells: np.ndarray, weights: np.ndarray) -> float:
    shares = weights / weights.sum()
    gaps = (cells - shares @ cells) / np.ptp(cells)
    squares = shares * gaps * gaps
    return squares @ gaps / squares.sum() ** 1.5
