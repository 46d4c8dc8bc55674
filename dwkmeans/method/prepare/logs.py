"""Which columns need a log scale, and from where."""

import numpy as np

from dwkmeans.model.schema import Log

#: A column is tried on a log scale if it is more skewed than an exponential distribution.
SKEW_LIMIT = 2
#: A column of amounts may have this share of refunds.
MOST_REFUNDS = 0.05
#: The log is linear below this quantile of the values, so that those near 0 do not become a long tail of their own.
LINEAR_SHARE = 0.01
#: A log from elsewhere than 0 is harder to read, so it must leave no more skew than this.
SYMMETRIC = 0.6
#: And the middle of the column must lean this much too, which a small, far cluster does not make it do.
LEAN = 1.4


def find_log(cells: np.ndarray, weights: np.ndarray, skew: float) -> Log | None:
    """A log from 0 if that halves the skew, or else one from the column's short end if that removes it."""
    sign, distinct = np.sign(skew), np.unique(cells)
    trials = [(0.0, abs(skew) / 2)]
    lower, upper = np.diff(np.quantile(sign * cells, [0.2, 0.5, 0.8]))
    if upper > LEAN * lower:
        trials.append((distinct[0 if sign > 0 else -1], SYMMETRIC))
    for origin, most_skew in trials:
        if weights[sign * (cells - origin) < 0].sum() > MOST_REFUNDS * weights.sum():
            continue
        sizes = np.sort(sign * (distinct - origin))
        sizes = sizes[sizes > 0]
        log = Log(float(origin), float(sizes[int(len(sizes) * LINEAR_SHARE)])) if len(sizes) else None
        if log and abs(_skew(log.apply(cells), weights)) < most_skew:
            return log
    return None


def _skew(cells: np.ndarray, weights: np.ndarray) -> float:
    shares = weights / weights.sum()
    gaps = (cells - shares @ cells) / np.ptp(cells)
    squares = shares * gaps * gaps
    return squares @ gaps / squares.sum() ** 1.5
