"""Each column's centre and spread, and the sample made ready for the method."""

from dataclasses import dataclass, replace

import numpy as np

from dwkmeans.method.prepare.tails import Island, read_tails
from dwkmeans.method.survey import Survey
from dwkmeans.scan.scanner import Sample, ratio, sweep
from dwkmeans.scan.transforms import Taming


@dataclass(frozen=True)
class Scaling:
    """The yardsticks of the tamed columns, measured on their bulk."""

    mean: np.ndarray  # (p,)
    deviation: np.ndarray  # (p,) standard deviation; 0 for a constant column
    absolute: np.ndarray  # (p,) mean absolute deviation
    shares: np.ndarray  # (p,) the part of one column's say that each has; copies split theirs
    n_rows: int

    @property
    def varying(self) -> np.ndarray:
        return self.deviation > 0

    def standardize(self, values: np.ndarray) -> np.ndarray:
        inverse = ratio(np.ones_like(self.deviation), self.deviation)
        return ((values - self.mean) * inverse).astype(values.dtype)

    def standardized(self) -> "Scaling":
        """The yardsticks of the standardised columns."""
        absolute = ratio(self.absolute, self.deviation)
        return replace(self, mean=0 * self.mean, deviation=1.0 * self.varying, absolute=absolute)

    def unitless(self) -> "Scaling":
        """The yardsticks of the bare formula, which takes every column as it comes."""
        ones = self.varying.astype(float)
        return replace(self, deviation=ones, absolute=ones)


@dataclass(frozen=True)
class Prepared:
    taming: Taming
    scaling: Scaling
    sample: Sample  # tamed
    remote: dict[Island, np.ndarray]  # a mask of the sample's rows on each island
    outlier_shares: np.ndarray  # (p,) of the sample's cells, that taming made missing


def prepare(survey: Survey, k: int, *, tame: bool) -> Prepared:
    sample = Sample(survey.sample, survey.sample_weights)
    if len(survey.sample) == survey.n_rows:
        sample = _canonical(sample)
    taming, bulk, islands = read_tails(sample, survey.extremes, survey.low, survey.high, k)
    if not tame:
        taming = bulk = Taming.none(len(survey.low))
    mean_weight = sample.weights.sum() / survey.n_rows
    tamed_span = np.diff(taming.apply(np.stack([survey.low, survey.high])), axis=0)[0]
    scaling = _measure(Sample(bulk.apply(sample.values), sample.weights), tamed_span, survey.n_rows)

    values, weights = _with_islands(sample, survey.extremes, islands, mean_weight)
    tamed = taming.apply(values)
    outliers = np.zeros(values.shape[1])
    if taming.fenced.any():
        outliers = weights @ (np.isnan(tamed) & ~np.isnan(values)) / weights.sum()
    remote = {island: island.holds(values) for island in islands}
    return Prepared(taming, scaling, Sample(tamed, weights), remote, outliers)


def _measure(sample: Sample, span: np.ndarray, n_rows: int) -> Scaling:
    ones = np.ones(sample.values.shape[1])
    # About a value of the column itself, a constant column has no spread at all, not even by rounding.
    anchor = np.nan_to_num(np.fmax.reduce(sample.values, axis=0)).astype(float)
    mean = sweep(sample, anchor[None], ones).means
    stats = sweep(sample, mean, ones)
    deviation = np.sqrt(ratio(stats.squares, stats.column_counts))
    absolute = ratio(stats.absolutes, stats.column_counts)
    rare = (deviation == 0) & (span > 0)  # varies only outside the sample: reckon with one odd cell
    deviation[rare], absolute[rare] = span[rare] / np.sqrt(n_rows), span[rare] / np.sqrt(n_rows)
    return Scaling(mean[0], deviation, absolute, ones, n_rows)


def _canonical(sample: Sample) -> Sample:
    """A whole table in an order of its own, with equal rows merged: its given order then changes nothing."""
    values, weights = sample
    keys = np.where(np.isnan(values), np.inf, values)
    for width in (2, values.shape[1]):  # the first columns nearly always settle it
        order = np.lexsort(keys[:, :width].T[::-1])
        fresh = np.append(True, (keys[order[1:], :width] != keys[order[:-1], :width]).any(axis=1))
        if fresh.all():
            break
    return Sample(values[order[fresh]], np.add.reduceat(weights[order], np.flatnonzero(fresh)))


def _with_islands(sample: Sample, extremes: np.ndarray, islands: list[Island], row_weight: float) -> Sample:
    """Add the extreme rows that lie on islands, which a sample can miss."""
    if not islands or not len(extremes):
        return sample
    remote = extremes[np.any([island.holds(extremes) for island in islands], axis=0)]
    return Sample(np.vstack([sample.values, remote]), np.append(sample.weights, np.full(len(remote), row_weight)))
