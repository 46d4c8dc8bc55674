"""What standardised columns show one by one: how coarse they are, and whether they have two peaks."""

import numpy as np

from dwkmeans.model.statistics import ratio
from dwkmeans.scan.block import Sample, frozen
from dwkmeans.scan.column_kernels import add_histograms
from dwkmeans.scan.column_summaries import quantiles, sorted_columns

#: The histogram of a column's middle 99%.
BINS, TRIMMED_SHARE = 32, 0.005
#: A dip between two peaks must be this many standard errors deep, since every column and place gets a try.
DIP_ERRORS = 4
#: Rounding to float32 makes up to this share of a smooth column's values equal.
CHANCE_TIES = 0.002


def effective_rows(sample: Sample) -> float:
    return sample.weights.sum() ** 2 / (sample.weights**2).sum()


def measure_steps(values: np.ndarray) -> np.ndarray:
    """How coarse each column is. The gaps in flags, counts and amounts that are often zero are no sign of clusters.

    It is the usual step between two values or, if that is more, the share of the commonest value times its distance
    from the rest.
    """
    ordered = sorted_columns(values)
    steps = np.zeros(len(ordered))
    for column in np.flatnonzero(
        np.count_nonzero(ordered[:, 1:] == ordered[:, :-1], axis=1) > len(values) * CHANCE_TIES
    ):
        cells = ordered[column, : ordered[column].searchsorted(np.nan)]
        firsts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
        if len(firsts) > 1:
            counts = np.diff(firsts, append=len(cells))
            distances = np.abs(cells - cells[firsts[counts.argmax()]])
            atom = (counts.max() - 1) / len(cells) * _median(distances[distances > 0])
            steps[column] = max(_median(np.diff(cells[firsts])), atom)
    return steps


def _median(values: np.ndarray) -> float:
    middle = (len(values) - 1) // 2
    return np.partition(values, middle)[middle]


def find_bimodal(sample: Sample, steps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Which columns have a real dip in their histogram."""
    n, p = sample.values.shape
    # Dithering closes the gaps between whole numbers, which are no dips.
    values = sample.values + (rng.random((n, 1), np.float32) - 0.5) * steps.astype(np.float32)
    low, high = quantiles(sorted_columns(values), [TRIMMED_SHARE, 1 - TRIMMED_SHARE])
    weights, counts = sample.weights * (effective_rows(sample) / sample.weights.sum()), np.zeros((p, BINS))
    add_histograms(frozen(values), weights, low, ratio(np.full(p, BINS), high - low), counts)
    running = np.column_stack([np.zeros(p), counts.cumsum(axis=1)])

    depths = np.zeros(p)
    for width in (BINS // 16, BINS // 8, BINS // 4 - 1):
        heights = running[:, width:] - running[:, :-width]
        rim = np.minimum(np.maximum.accumulate(heights, 1), np.maximum.accumulate(heights[:, ::-1], 1)[:, ::-1])
        depths = np.maximum(depths, ((rim - heights) / np.sqrt(np.maximum(rim + heights, 0) + 1)).max(axis=1))
    return depths > DIP_ERRORS
