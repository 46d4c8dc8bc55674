"""Gathers what a fit found into its model."""

from dataclasses import replace
from typing import Any

import numpy as np

from dwkmeans.method.diagnostics.profile import make_profile
from dwkmeans.method.loop import State
from dwkmeans.method.prepare.scaling import Prepared
from dwkmeans.method.search.start import Start
from dwkmeans.method.selection import select
from dwkmeans.method.survey import Survey
from dwkmeans.model.fitted import Columns, Labeller, Model, rank
from dwkmeans.model.settings import Settings
from dwkmeans.scan.scanner import ratio


def build_model(
    names: list[str], survey: Survey, prepared: Prepared, start: Start, state: State, settings: Settings,
    *, left_out: dict[str, str], **run: Any,
) -> Model:  # fmt: skip
    """`run` has the fields of the model that only the caller knows."""
    stats, weights, varying = state.stats, state.weights, prepared.scaling.varying
    groups = start.duplicates if settings.skip_duplicates else []
    selected = select(stats, survey.n_rows, weights.importances, settings.n_features_to_select, groups)
    columns = Columns(
        weights=weights.weights,
        importances=weights.importances,
        explained=stats.explained * varying,
        selected=selected,
        means=stats.column_means,
        deviations=np.sqrt(ratio(stats.within + stats.between, stats.column_counts)) * varying,
        missing_shares=survey.missing / survey.n_rows,
        outlier_shares=prepared.outlier_shares,
    )
    idle = {names[j]: "empty" if survey.missing[j] == survey.n_rows else "constant" for j in np.flatnonzero(~varying)}
    return Model(
        labeller=Labeller(names, prepared.taming, stats.centers, weights.factors),
        columns=columns,
        left_out=left_out | idle,
        duplicates=start.duplicates,
        sizes=stats.sizes,
        n_rows=survey.n_rows,
        history=list(state.history),
        k_scores=start.k_scores,
        evidence=start.evidence,
        profile=make_profile(prepared, state, rank(selected, weights.importances)),
        settings=replace(settings, init="auto"),  # given centres are often rows of the data
        **run,
    )
