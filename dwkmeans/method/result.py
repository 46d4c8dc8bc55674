"""Gathers what a fit found into its model."""

from dataclasses import replace
from typing import Any

import numpy as np

from dwkmeans.method.diagnostics.cluster_rules import find_rules
from dwkmeans.method.diagnostics.map import make_map
from dwkmeans.method.diagnostics.profiles import Labelled, make_profiles, profiled_columns
from dwkmeans.method.sampling import Samples
from dwkmeans.method.selection import Selection
from dwkmeans.model.fitted import FeatureStats, Model
from dwkmeans.model.profiles import marking
from dwkmeans.model.schema import Role
from dwkmeans.model.settings import Settings
from dwkmeans.model.stages import Start, State
from dwkmeans.model.statistics import ratio
from dwkmeans.model.survey import Survey


def build_model(
    survey: Survey,
    samples: Samples,
    sample: Labelled,
    start: Start,
    state: State,
    settings: Settings,
    selection: Selection,
    **run: Any,
) -> Model:
    """`run` has the fields of the model that only the caller knows."""
    stats, schema, clusters = state.stats, start.schema, state.clusters
    assert stats.raw
    varying = np.array([column.reason is None for column in schema.features])
    describes = np.array([column.role is Role.DESCRIBES for column in schema.features])
    features = FeatureStats(
        weights=state.weights.weights,
        **selection._asdict(),
        explained=stats.explained * (varying | describes),
        means=stats.column_means[: len(varying)],
        deviations=np.sqrt(ratio(stats.within + stats.between, stats.column_counts)) * (varying | describes),
        missing_shares=survey.missing / survey.n_rows,
        outlier_shares=samples.set_aside_shares(),
    )
    ranking, apart = features.ranking, features.contrasts(clusters, stats.sizes)
    markers = marking(apart, schema)
    profiles = make_profiles(stats.raw, sample, schema, profiled_columns(ranking, describes, markers), survey.n_rows)
    return Model(
        schema=schema,
        clusters=clusters,
        features=features,
        duplicates=start.duplicates,
        sizes=stats.sizes,
        unlabelled=float(stats.raw.sizes[-1]),
        n_rows=survey.n_rows,
        history=list(state.history),
        k_scores=start.k_scores,
        evidence=start.evidence,
        profiles=profiles,
        rules=find_rules(sample, schema, ranking[(clusters.used & varying)[ranking]], markers),
        map=make_map(samples.transformed, sample.labels, schema, clusters, ranking[~describes[ranking]]),
        settings=replace(settings, init="auto"),  # given centres are often rows of the data
        **run,
    )
