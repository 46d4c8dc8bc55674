"""A fit that learns everything from the table: the transforms, the start, the weights and the selection."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.method.adaptive.adapt import adapt
from dwkmeans.method.embedding import Embedding
from dwkmeans.method.loop import Loop, Solver
from dwkmeans.method.prepare.columns import prepare
from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.method.rules import FixedRule, make_rule
from dwkmeans.method.sampling import Samples
from dwkmeans.method.search.correlation import relatedness, unit_columns
from dwkmeans.method.search.start import find_start, fit_scaling
from dwkmeans.method.selection import Selection, forward_order, in_tiers, relevant
from dwkmeans.method.steering import Steering
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import FEWEST_DESCRIBED_ROWS
from dwkmeans.model.schema import Reason, Schema
from dwkmeans.model.settings import Settings
from dwkmeans.model.stages import Start, State
from dwkmeans.model.statistics import ratio
from dwkmeans.model.survey import Survey
from dwkmeans.scan.block import Sample

#: The rows on which the columns are put in order.
ORDERING_ROWS = 2000


logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FreshFit:
    schema: Schema
    settings: Settings
    steering: Steering
    raw: frozenset[str]  # the columns to take as they are
    no_ids: frozenset[str]  # those never to take for ids

    def start(self, survey: Survey, sample: Sample) -> tuple[Start, Samples]:
        logger.info("Trying starts on a sample of %s rows", f"{len(survey.sample):,}")
        names, settings = self.schema.names, self.settings
        raw = self.raw if settings.scaling == "auto" else set(names)
        insisted = {name for name, weight in zip(names, self.steering.weights, strict=True) if weight > 1}
        no_ids = raw if settings.scaling == "none" else self.no_ids | insisted
        prepared = prepare(self.schema, survey, sample, settings.k_range[1], raw=raw, no_ids=no_ids)
        _check_levels(prepared.schema)
        samples = Samples.of(sample, survey, prepared.remote_rows, prepared.schema)
        return find_start(prepared, samples.transformed, settings, self.steering, survey.n_rows), samples

    def loop(self, solver: Solver, start: Start, sample: Sample, n_rows: int) -> Loop:
        settings = self.settings
        scaling = fit_scaling(start.schema, start.shares, start.steps, settings, n_rows)
        rule = FixedRule(start.weights) if start.shapes else make_rule(settings)
        return Loop(
            solver, rule, scaling, sample, settings.max_iter, settings.tol, use_momentum=True, shapes=start.shapes
        )

    def adapt(self, start: Start, sample: Sample, n_rows: int) -> Start:
        return adapt(start, sample, self.settings, self.steering.weights, n_rows)

    def select(self, sample: Sample, start: Start, state: State, n_rows: int) -> Selection:
        is_wanted, varying = self.steering.weights > 0, [column.reason is None for column in start.schema.features]
        is_relevant = (state.clusters.used if state.shapes else relevant(state.stats, n_rows)) & is_wanted & varying
        importances, ranking = _rank(
            sample, start, state, state.weights.importances * is_wanted, is_relevant, self.settings
        )
        return Selection.of(importances, ranking, is_relevant, self.settings.n_features_to_select)

    def changes(self, sample: Sample, clusters: Clusters) -> None:
        return None


def _check_levels(schema: Schema) -> None:
    too_rare = [column.name for column in schema.features if column.reason in (Reason.RARE_LEVELS, Reason.ID)]
    if too_rare and all(column.reason for column in schema.features):
        raise InputError(
            f"No column is left to cluster: most levels of {too_rare[0]!r} have fewer than "
            f"{FEWEST_DESCRIBED_ROWS} rows. Add rows, or columns of numbers."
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
