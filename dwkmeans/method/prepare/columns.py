"""From the survey to each column's transform and scale."""

from dataclasses import dataclass

import numpy as np

from dwkmeans.method.prepare.tails import RemoteGroup, read_tails
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.schema import Reason, Scale, Schema, Transform
from dwkmeans.model.statistics import ratio
from dwkmeans.model.survey import Survey
from dwkmeans.scan.block import Sample
from dwkmeans.scan.scanner import sweep
from dwkmeans.scan.transforms import Transformer


@dataclass(frozen=True)
class Prepared:
    schema: Schema
    remote_rows: list[int]  # those of the survey's extreme rows that join the sample
    remote: dict[RemoteGroup, np.ndarray]  # a mask of the sample's rows in each remote group


def prepare(schema: Schema, survey: Survey, k: int, *, transform: bool) -> Prepared:
    sample = working_sample(survey, [])
    transforms, of_bulk, groups = read_tails(sample, survey.extremes, survey.low, survey.high, k)
    if not transform:
        transforms = of_bulk = [Transform()] * len(transforms)
    spans = np.diff(Transformer(transforms).apply(np.stack([survey.low, survey.high])), axis=0)[0]
    scales = _measure(Sample(Transformer(of_bulk).apply(sample.values), sample.weights), spans, survey.n_rows)
    features = [
        column._replace(transform=own, scale=scale, reason=_why_idle(scale, missing == survey.n_rows))
        for column, own, scale, missing in zip(schema.features, transforms, scales, survey.missing, strict=True)
    ]
    # A sample can miss a remote group that the extreme rows show.
    remote_rows = np.flatnonzero(np.any([group.holds(survey.extremes) for group in groups], axis=0)).tolist()
    values = working_sample(survey, remote_rows).values if groups else sample.values
    return Prepared(schema.with_features(features), remote_rows, {group: group.holds(values) for group in groups})


def working_sample(survey: Survey, remote_rows: list[int]) -> Sample:
    """The raw rows that the method looks at."""
    sample = Sample(survey.sample, survey.sample_weights)
    if len(survey.sample) == survey.n_rows:
        sample = _canonical(sample)
    if not remote_rows:
        return sample
    weights = np.full(len(remote_rows), sample.weights.sum() / survey.n_rows)
    return Sample(np.vstack([sample.values, survey.extremes[remote_rows]]), np.append(sample.weights, weights))


def _why_idle(scale: Scale, is_empty: bool) -> Reason | None:
    return Reason.EMPTY if is_empty else None if scale.deviation else Reason.CONSTANT


def _measure(sample: Sample, span: np.ndarray, n_rows: int) -> list[Scale]:
    ones = np.ones(sample.values.shape[1])
    # About a value of the column itself, a constant column has no spread at all, not even by rounding.
    anchor = np.nan_to_num(np.fmax.reduce(sample.values, axis=0)).astype(float)
    mean = sweep(sample, Clusters(anchor[None], ones)).means
    stats = sweep(sample, Clusters(mean, ones))
    deviation = np.sqrt(ratio(stats.squares, stats.column_counts))
    absolute = ratio(stats.absolutes, stats.column_counts)
    rare = (deviation == 0) & (span > 0)  # varies only outside the sample: reckon with one odd cell
    deviation[rare], absolute[rare] = span[rare] / np.sqrt(n_rows), span[rare] / np.sqrt(n_rows)
    return [Scale(*each) for each in np.c_[mean[0], deviation, absolute].tolist()]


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
