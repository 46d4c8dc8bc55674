"""The first read of a fit: the survey, and beside it a round under the clusters of one block."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.execution.blas import one_blas_thread
from dwkmeans.execution.table import Table
from dwkmeans.method.fresh_fit import FreshFit
from dwkmeans.method.sampling import sample_size, working_sample
from dwkmeans.method.search.subsample import subsample_size
from dwkmeans.model.settings import Settings
from dwkmeans.model.stages import Pilot, Start, State
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.model.survey import Survey
from dwkmeans.scan.block import Block
from dwkmeans.scan.labeller import Labeller, unusable_value
from dwkmeans.scan.survey import Draw, survey_block

LARGEST_VALUE = 1e140  # whose square, and that of its inverse, still adds up in float64

type Found = tuple[Survey, ClusterStats | None]


def first_pass(table: Table, settings: Settings, method: FreshFit | None) -> tuple[Survey, Pilot | None]:
    """With a `method`, there may be a pilot. It only refines the start, and no result depends on its being right."""
    size, rng = _sample_size(table, settings), np.random.default_rng([settings.seed, 0, 0])
    if not method or table.n_rows <= size:
        return _checked(table.survey(size, rng), table.names, settings), None
    with table.blocks.with_middle_kept() as (blocks, middle):
        start = _pilot_start(replace(table, blocks=middle, weights=table.weights and table.weights.middle()), method)
        labeller = Labeller(start.schema, start.clusters) if start else None
        survey, stats = blocks.map(partial(_look_at, labeller), table.draws(size, rng)).reduce(_merge, "Survey")
    pilot = Pilot(start, State(start.weights, stats, ())) if start and stats else None
    return _checked(survey, table.names, settings), pilot


def _sample_size(table: Table, settings: Settings) -> int:
    return sample_size(table.cells_per_row or len(table.names), settings.k_range[1])


def _pilot_start(block: Table, method: FreshFit) -> Start | None:
    """With the most clusters that the fit may choose, since those make up any fewer."""
    settings = replace(method.settings, n_clusters=method.settings.k_range[1])
    size = min(_sample_size(block, settings), subsample_size(settings.k_range[1]))
    try:
        survey = block.survey(size, np.random.default_rng([settings.seed, 0, 2]), title="")
        with one_blas_thread():
            checked = _checked(survey, block.names, settings)
            return replace(method, settings=settings).start(checked, working_sample(checked))[0]
    except InputError:  # one block may be empty or odd. The survey names any fault of the table
        return None


def _look_at(labeller: Labeller | None, block: Block, draw: Draw) -> Found:
    survey = survey_block(block, draw)
    try:
        return survey, labeller.sweep(block) if labeller else None
    except InputError:  # a huge value, which the pilot has no fence for
        return survey, None


def _merge(parts: Sequence[Found]) -> Found:
    stats = [each for _, each in parts if each]
    return Survey.merge([survey for survey, _ in parts]), ClusterStats.merge(stats) if len(stats) == len(
        parts
    ) else None


def _checked(survey: Survey, names: list[str], settings: Settings) -> Survey:
    has_values = survey.low <= survey.high
    if not has_values.any():
        raise InputError("Every cell of the table is missing. Check the input, and how it marks missing values.")
    for extremes in (survey.high, survey.low):
        if (too_large := has_values & (np.abs(extremes) > LARGEST_VALUE)).any():
            raise unusable_value(names[too_large.argmax()], extremes[too_large.argmax()])
    spans = survey.high - survey.low
    if (too_small := (spans > 0) & (spans < 1 / LARGEST_VALUE)).any():
        raise InputError(
            f"Column {names[too_small.argmax()]!r} spans only {spans[too_small][0]:g}, which is too little to "
            "square. Rescale it, or exclude it."
        )
    settings.check_shape(survey.n_rows, len(names))
    return survey
