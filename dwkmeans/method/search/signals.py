"""What standardised columns show before any clustering: correlation, and dips in their histograms."""

from typing import NamedTuple

import numpy as np

from dwkmeans.model.statistics import ratio
from dwkmeans.scan.block import Sample

CLIP = 8  # standard deviations; a few remote rows must not make a correlation
BINS = 32
LEAST_DIP = 4  # standard errors
ATOM_SHARE = 0.25  # a column with one value this common holds codes, or is often zero
SLAB = 1024  # columns compared at once, so that no p × p table is ever held


def unit_columns(sample: Sample) -> np.ndarray:
    """Columns whose dot products are their correlations."""
    shares = sample.weights / sample.weights.sum()
    values = np.clip(np.nan_to_num(sample.values), -CLIP, CLIP)
    values = (values - shares @ values) * np.sqrt(shares)[:, None]
    return ratio(values, np.linalg.norm(values, axis=0)).astype(np.float32)


def effective_rows(sample: Sample) -> float:
    return sample.weights.sum() ** 2 / (sample.weights**2).sum()


class Coarseness(NamedTuple):
    """How coarse each column is. The gaps in flags, counts and amounts that are often zero are no evidence."""

    size: np.ndarray  # (p,) the step between values or, if more, the commonest one's share × distance from the rest
    atom_share: np.ndarray  # (p,) of the commonest value


def measure_coarseness(values: np.ndarray) -> Coarseness:
    ordered = np.sort(values, axis=0)
    gaps = np.diff(ordered, axis=0, prepend=np.nan)
    places = np.arange(len(ordered), dtype=np.int32)[:, None]
    repeats = places - np.maximum.accumulate(np.where(gaps == 0, 0, places), axis=0)
    commonest = ordered[repeats.argmax(axis=0), np.arange(ordered.shape[1])]
    share = repeats.max(axis=0) / len(ordered)
    return Coarseness(np.maximum(_positive_median(gaps), share * _positive_median(np.abs(ordered - commonest))), share)


def _positive_median(values: np.ndarray) -> np.ndarray:
    counts = (values > 0).sum(axis=0)
    ordered = np.sort(np.where(values > 0, values, np.inf), axis=0)
    return np.where(counts, ordered[np.maximum(counts - 1, 0) // 2, np.arange(len(counts))], 0)


def correlation_excess(sample: Sample, shares: np.ndarray) -> tuple[np.ndarray, float]:
    """Each column's summed squared correlations with the others, less chance; and that sum's chance spread.

    Columns count by their `shares`, so a column and its copies add up to the 1 that is taken off.
    """
    units = unit_columns(sample)
    shared = units * np.sqrt(shares, dtype=np.float32)
    n, p = units.shape
    # On a wide table, the same sum goes through the rows' Gram matrix.
    total = ((shared.T @ units) ** 2).sum(axis=0) if p <= n else ((shared @ shared.T) @ units * units).sum(axis=0)
    rows = max(effective_rows(sample) - 1, 1)
    excess = total - 1 - _one_hot_part(sample.values, units, shared) - (shares.sum() - 1) / rows
    return np.maximum(excess, 0), np.sqrt(2 * shares.sum()) / rows


def _one_hot_part(values: np.ndarray, units: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Flags that are never set together spell one category, and their correlation is no evidence."""
    high = values == np.fmax.reduce(values, axis=0)
    flags = np.flatnonzero((high | ~(values > np.fmin.reduce(values, axis=0))).all(axis=0))
    on, part = high[:, flags].astype(np.float32), np.zeros(values.shape[1])
    for start in range(0, len(flags), SLAB):
        own = slice(start, start + SLAB)
        # Two flags that cover all rows are copies, which the shares have seen to.
        siblings = (on[:, own].T @ on == 0) & (on[:, own].sum(axis=0)[:, None] + on.sum(axis=0) < len(on))
        part[flags[own]] = ((units[:, flags[own]].T @ shared[:, flags]) ** 2 * siblings).sum(axis=1)
    return part


def find_dips(sample: Sample, coarseness: Coarseness, rng: np.random.Generator) -> np.ndarray:
    """Which columns have a real gap in their histogram."""
    n, p = sample.values.shape
    # Dithering closes the gaps between whole numbers, which are no gaps.
    values = sample.values + (rng.random((n, 1)) - 0.5) * coarseness.size
    present = ~np.isnan(values)
    ordered, counts = np.sort(values, axis=0), present.sum(axis=0)
    low, high = ordered[counts // 200, np.arange(p)], ordered[counts - 1 - counts // 200, np.arange(p)]
    places = ratio(values - low, high - low) * BINS
    inside = present & (places >= 0) & (places < BINS)
    bins = (np.where(inside, places, 0).astype(int) + BINS * np.arange(p)).ravel()
    weights = sample.weights * (effective_rows(sample) / sample.weights.sum())
    running = np.bincount(bins, (inside * weights[:, None]).ravel(), BINS * p).reshape(p, BINS).cumsum(axis=1)
    running = np.column_stack([np.zeros(p), running])

    scores = np.zeros(p)
    for width in (2, 4, 7):
        heights = running[:, width:] - running[:, :-width]
        rim = np.minimum(np.maximum.accumulate(heights, 1), np.maximum.accumulate(heights[:, ::-1], 1)[:, ::-1])
        scores = np.maximum(scores, ((rim - heights) / np.sqrt(rim + heights + 1)).max(axis=1))
    return (scores > LEAST_DIP) & (coarseness.atom_share < ATOM_SHARE)
