"""Gathers what a fit found into its model."""

from dataclasses import replace
from typing import Any

import numpy as np

from dwkmeans.method.diagnostics.profile import make_profile
from dwkmeans.method.prepare.columns import working_sample
from dwkmeans.method.selection import select
from dwkmeans.model.fitted import FeatureStats, Model
from dwkmeans.model.settings import Settings
from dwkmeans.model.stages import Start, State
from dwkmeans.model.statistics import ratio
from dwkmeans.model.survey import Survey
from dwkmeans.scan.block import Sample
from dwkmeans.scan.transforms import Transformer


def build_model(survey: Survey, start: Start, state: State, settings: Settings, **run: Any) -> Model:
    """`run` has the fields of the model that only the caller knows."""
    stats, weights, schema = state.stats, state.weights, start.schema
    raw = working_sample(survey, start.remote_rows)
    sample = raw._replace(values=Transformer.of(schema).apply(raw.values))
    varying = np.array([column.reason is None for column in schema.features])
    groups = start.duplicates if settings.skip_duplicates else []
    features = FeatureStats(
        weights=weights.weights,
        importances=weights.importances,
        explained=stats.explained * varying,
        selected=select(stats, survey.n_rows, weights.importances, settings.n_features_to_select, groups),
        means=stats.column_means,
        deviations=np.sqrt(ratio(stats.within + stats.between, stats.column_counts)) * varying,
        missing_shares=survey.missing / survey.n_rows,
        outlier_shares=_blanked_shares(raw, sample),
    )
    return Model(
        schema=schema,
        clusters=state.clusters,
        features=features,
        duplicates=start.duplicates,
        sizes=stats.sizes,
        n_rows=survey.n_rows,
        history=list(state.history),
        k_scores=start.k_scores,
        evidence=start.evidence,
        profile=make_profile(sample, schema, state.clusters, features.ranking),
        settings=replace(settings, init="auto"),  # given centres are often rows of the data
        **run,
    )


def _blanked_shares(raw: Sample, transformed: Sample) -> np.ndarray:
    if transformed.values is raw.values:
        return np.zeros(raw.values.shape[1])
    return raw.weights @ (np.isnan(transformed.values) & ~np.isnan(raw.values)) / raw.weights.sum()
