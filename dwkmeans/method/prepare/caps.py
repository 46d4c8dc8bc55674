"""Where to cap a column whose variance would go to a thin scatter of far cells.

Such cells are too near to be called missing, and may be real. Left alone, they shrink the column's influence
and draw a centre to themselves.
"""

import numpy as np

CAP_RANGES = 1.5  # beyond the middle 80%: about 5 σ of a Gaussian
#: The cells beyond the caps must add this share to the variance.
LEAST_EXCESS = 0.25
PEAK_ERRORS = 3


def find_caps(cells: np.ndarray, weights: np.ndarray, first: float, last: float) -> tuple[float, float]:
    """The floor and the ceiling, given the ends of the column's range. They lie beyond any peak in its tails."""
    reach = last - first
    floor, ceiling = -_cap(-cells[cells < first], -first, reach), _cap(cells[cells > last], last, reach)
    if floor <= cells.min() and cells.max() <= ceiling:
        return -np.inf, np.inf
    before, after = (_variance((each - first) / reach, weights) for each in (cells, cells.clip(floor, ceiling)))
    return (floor, ceiling) if before > (1 + LEAST_EXCESS) * after else (-np.inf, np.inf)


def _cap(tail: np.ndarray, edge: float, reach: float) -> float:
    """For an upper tail. A peak is a stretch of one range that is fuller than a gap before it and the one after."""
    nearest = edge + CAP_RANGES * reach
    if tail.max(initial=edge) <= nearest:
        return nearest
    tail = np.sort(tail)
    starts = np.sort(np.concatenate([tail, tail + reach / 2]))
    here, beyond = np.diff([tail.searchsorted(starts + steps * reach) for steps in range(3)], axis=0)
    ground = np.maximum(np.minimum.accumulate(here), beyond)
    peaks = starts[here - ground > PEAK_ERRORS * np.sqrt(here + ground)]
    return max(nearest, peaks.max(initial=-np.inf) + 1.5 * reach)


def _variance(cells: np.ndarray, weights: np.ndarray) -> float:
    return np.average((cells - np.average(cells, weights=weights)) ** 2, weights=weights)
