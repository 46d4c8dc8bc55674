"""Gathers what a fit found into its model."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from dwkmeans.method.diagnostics.profile import make_profile
from dwkmeans.method.embedding import Embedding
from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.method.sampling import Samples
from dwkmeans.method.search.correlation import relatedness, unit_columns
from dwkmeans.method.selection import forward_order, in_tiers, relevant
from dwkmeans.method.steering import Steering
from dwkmeans.model.fitted import FeatureStats, Model
from dwkmeans.model.schema import Role
from dwkmeans.model.settings import Settings
from dwkmeans.model.stages import Start, State
from dwkmeans.model.statistics import ratio
from dwkmeans.model.survey import Survey
from dwkmeans.scan.block import Sample

#: The rows on which the columns are put in order.
ORDERING_ROWS = 2000


def build_model(
    survey: Survey, samples: Samples, start: Start, state: State, settings: Settings, steering: Steering, **run: Any
) -> Model:
    """`run` has the fields of the model that only the caller knows."""
    stats, schema = state.stats, start.schema
    varying = np.array([column.reason is None for column in schema.features])
    describes = np.array([column.role is Role.DESCRIBES for column in schema.features])
    is_wanted = steering.weights > 0
    is_relevant = relevant(stats, survey.n_rows) & varying & is_wanted
    importances = state.weights.importances * is_wanted
    importances, ranking = _rank(samples.transformed, start, state, importances, is_relevant, settings)
    count = settings.n_features_to_select
    if isinstance(count, str):
        selected = is_relevant if is_relevant.any() else np.arange(len(ranking)) == ranking[0]
    else:
        selected = np.argsort(ranking) < count
    features = FeatureStats(
        weights=state.weights.weights,
        importances=importances,
        explained=stats.explained * (varying | describes),
        selected=selected,
        ranking=ranking[np.argsort(~selected[ranking], kind="stable")],
        means=stats.column_means[: len(varying)],
        deviations=np.sqrt(ratio(stats.within + stats.between, stats.column_counts)) * (varying | describes),
        missing_shares=survey.missing / survey.n_rows,
        outlier_shares=samples.set_aside_shares(),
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
        profile=make_profile(samples.transformed, schema, state.clusters, features.ranking, describes),
        settings=replace(settings, init="auto"),  # given centres are often rows of the data
        **run,
    )


def _rank(
    sample: Sample, start: Start, state: State, importances: np.ndarray, is_relevant: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """The importances, and the order of the columns."""
    if not settings.skip_duplicates:
        return importances, np.argsort(-importances, kind="stable")
    # Relevant columns come first, then those that vary with others, then noise, and last those that cannot count.
    schema, p = start.schema, len(importances)
    tiers = np.select([is_relevant, importances == 0, start.shares > 0], [0, 3, 1], 2)
    embedding, rows = Embedding.of(schema, sample), slice(None, None, math.ceil(len(sample.weights) / ORDERING_ROWS))
    units = unit_columns(Sample(embedding.points(sample.values[rows]), sample.weights[rows]))
    influence = (state.weights.factors * Scaling.of(schema, 0).deviation ** 2)[embedding.features] * embedding.variances
    closeness = state.stats.explained + embedding.averaged(relatedness(units, embedding, influence > 0), p)
    importances = in_tiers(
        np.where(is_relevant, importances, (closeness + np.finfo(float).eps) * (importances > 0)), tiers
    )
    count = 0 if isinstance(settings.n_features_to_select, str) else settings.n_features_to_select
    by_importance = np.argsort(-importances, kind="stable")
    return importances, forward_order(
        units, ratio(influence, influence.max()), tiers, by_importance, count, embedding.features
    )
