"""Which columns need a log scale, and from where."""

import numpy as np

from dwkmeans.model.schema import Log, Span

SKEW_LIMIT = 2
#: A column of amounts may have this share of refunds.
MOST_REFUNDS = 0.05
#: A log from elsewhere than 0 is harder to read, so it must leave no more skew than this.
SYMMETRIC = 0.6
LEAN = 1.4


def undo_span(log: Log, span: Span) -> Span:
    with np.errstate(over="ignore"):
        low, high = log.undo(np.add(span, [-1e-9, 1e-9]))
    return low, high


def find_log(cells: np.ndarray, weights: np.ndarray, distinct: np.ndarray) -> Log | None:
    """From 0 for amounts of either sign, or else from the column's short end."""
    skew = _skew(cells, weights)
    if abs(skew) <= SKEW_LIMIT:
        return None
    sign = np.sign(skew)
    trials = [(0.0, abs(skew) / 2)]
    lower, upper = np.diff(np.quantile(sign * cells, [0.2, 0.5, 0.8]))
    if upper > LEAN * lower:  # a small, far cluster gives skew too, but leaves the bulk even
        trials.append((distinct[0 if sign > 0 else -1], SYMMETRIC))
    for origin, most_skew in trials:
        if weights[sign * (cells - origin) < 0].sum() <= MOST_REFUNDS * weights.sum():
            sizes = np.sort(sign * (distinct - origin))
            sizes = sizes[sizes > 0]
            log = Log(float(origin), float(sizes[len(sizes) // 100])) if len(sizes) else None
            if log and abs(_skew(log.apply(cells), weights)) < most_skew:
                return log
    return None


def _skew(cells: np.ndarray, weights: np.ndarray) -> float:
    shares = weights / weights.sum()
    gaps = (cells - shares @ cells) / np.ptp(cells)
    squares = shares * gaps * gaps
    return squares @ gaps / squares.sum() ** 1.5
