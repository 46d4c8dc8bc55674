"""From the survey to each column's levels, transform and scale."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from dwkmeans.method.embedding import Embedding
from dwkmeans.method.prepare.bulk import Bulk, find_bulks
from dwkmeans.method.prepare.far_values import FarGroup, far_groups, fence, real_groups
from dwkmeans.method.prepare.ids import is_id
from dwkmeans.method.prepare.levels import with_levels
from dwkmeans.method.prepare.matrices import have_equal_lengths, with_sparse_scales
from dwkmeans.method.selection import COMPONENTS
from dwkmeans.model.schema import AS_IT_IS, Column, Kind, Reason, Scale, Schema, Shared, Transform
from dwkmeans.model.sparse_rows import SparseRows, codes_of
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


def prepare(
    schema: Schema,
    survey: Survey,
    sample: Sample,
    k: int,
    *,
    raw: Collection[str],
    no_ids: Collection[str] = (),
    may_share: bool = False,
) -> Prepared:
    """The columns in `raw` get a scale and no transform, and those in `no_ids` are never taken for ids.

    If it `may_share`, rows of equal length are taken to be in one unit.
    """
    if isinstance(sample.values, SparseRows):
        return _prepare_sparse(schema, survey, k, may_share)
    features = recognise(schema, survey, no_ids)
    if may_share:
        schema = _with_shared_unit(schema.with_features(features), sample)
    raw = {*raw, *(schema.names[at] for group in schema.unit_groups for at in group)}
    is_number = [not column.is_category and not column.reason for column in features]
    is_free = np.array([name not in raw for name in schema.names]) & is_number & (survey.n_rows >= FEWEST_ROWS)
    whole = [Bulk(low, high, 0) for low, high in _ends(survey).T.tolist()]
    found = whole
    if is_free.any():
        ordered = sorted_columns(np.vstack([sample.values, survey.extremes, _ends(survey)]))
        found = find_bulks(sample, ordered)
    bulks = [found[at] if is_free[at] else whole[at] for at in range(len(whole))]
    for at, scale in enumerate(_bulk_scales(sample, bulks, survey.n_rows)):
        if not features[at].is_category:
            scale = scale if is_number[at] else Scale(scale.mean)
            features[at] = features[at]._replace(
                transform=Transform(log=bulks[at].log) if bulks[at].log else AS_IT_IS, scale=scale
            )

    has_far_values = [at for at, bulk in enumerate(bulks) if bulk.low > whole[at].low or bulk.high < whole[at].high]
    groups = {at: far_groups(at, ordered[at], bulks[at]) for at in has_far_values}
    real = _real_groups(list(groups.values()), survey, schema.with_features(features), k) if groups else []
    for at, own in groups.items():
        features[at] = _fenced(features[at], bulks[at], own, set(real), Sample(sample.values[:, [at]], sample.weights))
    features = [
        _with_reason(column, missing == survey.n_rows) for column, missing in zip(features, survey.missing, strict=True)
    ]

    # A sample can miss a remote group that the extreme rows show.
    remote_rows = np.flatnonzero(np.any([group.holds(survey.extremes) for group in real], axis=0)).tolist()
    values = np.vstack([sample.values, survey.extremes[remote_rows]]) if remote_rows else sample.values
    return Prepared(schema.with_features(features), remote_rows, {group: group.holds(values) for group in real})


def _prepare_sparse(schema: Schema, survey: Survey, k: int, may_share: bool) -> Prepared:
    features, places = with_sparse_scales(schema.features, survey), survey.sample.places
    features = [
        _with_reason(column, is_empty)
        for column, is_empty in zip(features, (survey.missing == survey.n_rows).tolist(), strict=True)
    ]
    if len(places):
        beside, own = survey.beside_matrix(), replace(schema.take(places), shared=None)
        prepared = prepare(own, beside, Sample(beside.sample, beside.sample_weights), k, raw=own.names)
        for at, column in zip(places, prepared.schema.features, strict=True):
            features[at] = column
    schema = schema.with_features(features)
    # The length of a sparse row tells how long a text was, or how deeply a cell was read, and not what it is about.
    return Prepared(replace(schema, is_directional=may_share), [], {})


def _with_shared_unit(schema: Schema, sample: Sample) -> Schema:
    shaping = [at for at, column in enumerate(schema.features) if not column.reason or column.reason is Reason.CONSTANT]
    if any(schema.features[at].is_category for at in shaping) or not have_equal_lengths(
        sample.values, np.array(shaping, int)
    ):
        return schema
    return replace(schema, shared=schema.shared or Shared.EQUAL_LENGTHS, is_directional=len(shaping) > COMPONENTS)


def recognise(schema: Schema, survey: Survey, no_ids: Collection[str]) -> list[Column]:
    """The features, with the levels of each category, and with a reason for each id."""
    features = list(schema.features)
    if not isinstance(survey.sample, SparseRows):
        features = _without_ids(features, survey, no_ids)
    for at, spellings in survey.dictionaries.items():
        features[at] = with_levels(features[at], codes_of(survey.sample, at), survey.sample_weights, spellings)
    return features


def _without_ids(features: list[Column], survey: Survey, no_ids: Collection[str]) -> list[Column]:
    """A table of nothing but counters keeps them."""
    head, spans = survey.sample[:FEWEST_ROWS], survey.high - survey.low
    may_be = (head == np.round(head)).all(axis=0) & (survey.missing == 0) & (survey.n_rows >= FEWEST_ROWS)
    ids = {
        at
        for at in np.flatnonzero(may_be).tolist()
        if features[at].kind is Kind.NUMBER and not features[at].reason and features[at].name not in no_ids
        if not features[at].vector
        if is_id(features[at].name, np.sort(survey.sample[:, at]), spans[at], survey.n_rows)
    }
    if all(column.reason or at in ids for at, column in enumerate(features)):
        return features
    return [column._replace(reason=Reason.ID) if at in ids else column for at, column in enumerate(features)]


def _ends(survey: Survey) -> np.ndarray:
    """(2, p) the least and the greatest value of each column in the whole table; 0 for an empty one."""
    return np.nan_to_num([survey.low, survey.high], posinf=0, neginf=0).astype(survey.sample.dtype)


def _bulk_scales(sample: Sample, bulks: list[Bulk], n_rows: int) -> list[Scale]:
    logs = Transformer([Transform(log=bulk.log) for bulk in bulks])
    low, high = logs.apply(np.array([bulk[:2] for bulk in bulks], sample.values.dtype).T.copy()).astype(float)
    mean, deviation, absolute, _ = moments(Sample(logs.apply(sample.values), sample.weights), low, high)
    # A column that varies only outside the sample is reckoned with one odd cell.
    is_rare = deviation <= np.finfo(float).eps * (high - low)
    deviation[is_rare] = absolute[is_rare] = (high - low)[is_rare] / np.sqrt(n_rows)
    return [Scale(*each) for each in np.c_[mean, deviation, absolute].tolist()]


def _real_groups(groups: list[list[FarGroup]], survey: Survey, schema: Schema, k: int) -> list[FarGroup]:
    # An extreme row may be in the sample too, and must count once.
    sampled = {row.tobytes() for row in survey.sample} if len(survey.extremes) else set()
    values = np.vstack([survey.sample, survey.extremes[[row.tobytes() not in sampled for row in survey.extremes]]])
    transformed = Sample(Transformer.of(schema).apply(values, survey.dictionaries), np.ones(len(values)))
    embedding = Embedding.of(schema, transformed)
    scores = embedding.points(transformed.values).clip(-CLIP, CLIP)
    scores[np.isnan(scores)] = 0
    return real_groups(groups, values, scores - scores.mean(axis=0), k, embedding.features)


def _fenced(column: Column, bulk: Bulk, groups: list[FarGroup], real: set[FarGroup], cells: Sample) -> Column:
    """With a fence before the values that are set aside, and a scale that takes in the real groups."""
    transform, scale = column.transform._replace(fence=fence(bulk, groups, real)), column.scale
    if real.intersection(groups):
        low, high = scale.mean + np.array([[-REMOTE], [REMOTE]]) * scale.deviation
        clipped = np.clip(Transformer([transform]).apply(cells.values.astype(float)), low, high)
        scale = Scale(*(float(each[0]) for each in moments(Sample(clipped, cells.weights), low, high)[:3]))
    return column._replace(transform=transform, scale=scale)


def _with_reason(column: Column, is_empty: bool) -> Column:
    if column.reason or column.scale.deviation:
        return column
    return column._replace(reason=Reason.EMPTY if is_empty else Reason.CONSTANT)
