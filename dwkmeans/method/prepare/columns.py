"""From the survey to each column's transform and scale."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from dwkmeans.method.prepare.bulk import Bulk, find_bulks
from dwkmeans.method.prepare.far_values import FarGroup, far_groups, fence, real_groups
from dwkmeans.model.schema import UNBOUNDED, Reason, Scale, Schema, Transform
from dwkmeans.model.statistics import ratio
from dwkmeans.model.survey import Survey
from dwkmeans.scan.block import Sample
from dwkmeans.scan.column_summaries import moments, sorted_columns
from dwkmeans.scan.transforms import Transformer

#: Below this many rows, nothing can be called unusual.
FEWEST_ROWS = 40
#: A cell counts as at most this many standard deviations, wherever one cell must not decide.
CLIP = 3
#: In a column's scale, a far value counts as this many deviations of the bulk at most, or the bulk would vanish.
REMOTE = 15


@dataclass(frozen=True)
class Prepared:
    schema: Schema
    remote_rows: list[int]  # those of the survey's extreme rows that join the sample
    remote: dict[FarGroup, np.ndarray]  # a mask of the sample's rows in each real group of far values


def prepare(schema: Schema, survey: Survey, sample: Sample, k: int, *, raw: Collection[str]) -> Prepared:
    """The columns in `raw` get a scale, and no transform."""
    ordered = sorted_columns(np.vstack([sample.values, survey.extremes, _ends(survey)]))
    is_free = np.array([name not in raw for name in schema.names]) & (survey.n_rows >= FEWEST_ROWS)
    whole = [Bulk(low, high, 0) for low, high in _ends(survey).T.tolist()]
    found = find_bulks(sample, ordered) if is_free.any() else whole
    bulks = [found[at] if is_free[at] else whole[at] for at in range(len(whole))]
    logs = Transformer([Transform(log=bulk.log) for bulk in bulks])
    scales = _scales(sample, logs, bulks, survey.n_rows)

    has_far_values = [at for at, bulk in enumerate(bulks) if bulk.low > whole[at].low or bulk.high < whole[at].high]
    groups = {at: far_groups(at, ordered[at], bulks[at]) for at in has_far_values}
    real = _real_groups(list(groups.values()), survey, logs, scales, k) if groups else []
    is_real = set(real)
    fences = {at: fence(bulks[at], own, is_real) for at, own in groups.items()}
    for at in {group.column for group in real}:
        scales[at] = _scale_with_groups(
            sample.values[:, at], sample.weights, Transform(fences[at], log=bulks[at].log), scales[at]
        )
    features = [
        column._replace(
            transform=Transform(fences.get(at, UNBOUNDED), log=bulks[at].log),
            scale=scales[at],
            reason=Reason.EMPTY
            if survey.missing[at] == survey.n_rows
            else None
            if scales[at].deviation
            else Reason.CONSTANT,
        )
        for at, column in enumerate(schema.features)
    ]
    # A sample can miss a remote group that the extreme rows show.
    remote_rows = np.flatnonzero(np.any([group.holds(survey.extremes) for group in real], axis=0)).tolist()
    values = np.vstack([sample.values, survey.extremes[remote_rows]]) if remote_rows else sample.values
    return Prepared(schema.with_features(features), remote_rows, {group: group.holds(values) for group in real})


def _ends(survey: Survey) -> np.ndarray:
    """(2, p) the least and the greatest value of each column in the whole table; 0 for an empty one."""
    return np.nan_to_num([survey.low, survey.high], posinf=0, neginf=0).astype(survey.sample.dtype)


def _scales(sample: Sample, logs: Transformer, bulks: list[Bulk], n_rows: int) -> list[Scale]:
    """Of the bulk alone."""
    low, high = logs.apply(np.array([bulk[:2] for bulk in bulks], sample.values.dtype).T.copy()).astype(float)
    values = logs.apply(sample.values)
    mean, deviation, absolute, _ = moments(Sample(values, sample.weights), low, high)
    # A column that varies only outside the sample is reckoned with one odd cell.
    is_rare = deviation <= np.finfo(float).eps * (high - low)
    deviation[is_rare] = absolute[is_rare] = (high - low)[is_rare] / np.sqrt(n_rows)
    return [Scale(*each) for each in np.c_[mean, deviation, absolute].tolist()]


def _scale_with_groups(cells: np.ndarray, weights: np.ndarray, transform: Transform, bulk: Scale) -> Scale:
    low, high = bulk.mean + np.array([[-REMOTE], [REMOTE]]) * bulk.deviation
    cells = np.clip(Transformer([transform]).apply(cells[:, None].astype(float)), low, high)
    return Scale(*(float(each[0]) for each in moments(Sample(cells, weights), low, high)[:3]))


def _real_groups(
    groups: list[list[FarGroup]], survey: Survey, logs: Transformer, scales: list[Scale], k: int
) -> list[FarGroup]:
    # An extreme row may be in the sample too, and must count once.
    sampled = {row.tobytes() for row in survey.sample} if len(survey.extremes) else set()
    values = np.vstack([survey.sample, survey.extremes[[row.tobytes() not in sampled for row in survey.extremes]]])
    mean, deviation, _ = np.array(scales).T
    scores = np.nan_to_num(np.clip(ratio(logs.apply(values) - mean, deviation), -CLIP, CLIP).astype(np.float32))
    return real_groups(groups, values, scores - scores.mean(axis=0), k)
