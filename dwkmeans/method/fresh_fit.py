"""A fit that learns everything from the table: the transforms, the start, the weights and the selection."""

from dataclasses import dataclass, replace

from dwkmeans.errors import InputError
from dwkmeans.method.adaptive.adapt import adapt
from dwkmeans.method.loop import Loop, Solver
from dwkmeans.method.prepare.columns import prepare
from dwkmeans.method.ranking import rank
from dwkmeans.method.rules import FixedRule, make_rule
from dwkmeans.method.sampling import Samples
from dwkmeans.method.search.matrix_start import find_matrix_start, is_matrix
from dwkmeans.method.search.start import find_start, fit_scaling
from dwkmeans.method.selection import Selection, relevant
from dwkmeans.method.steering import Steering
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import FEWEST_DESCRIBED_ROWS
from dwkmeans.model.schema import Reason, Schema, Shared
from dwkmeans.model.settings import Settings
from dwkmeans.model.stages import Start, State
from dwkmeans.model.survey import Survey
from dwkmeans.scan.block import Sample


@dataclass(frozen=True)
class FreshFit:
    schema: Schema
    settings: Settings
    steering: Steering
    raw: frozenset[str]  # the columns to take as they are
    no_ids: frozenset[str]  # those never to take for ids
    is_mostly_zeros: bool = False

    def start(self, survey: Survey, sample: Sample) -> tuple[Start, Samples]:
        names, settings = self.schema.names, self.settings
        raw = self.raw if settings.scaling == "auto" else set(names)
        insisted = {name for name, weight in zip(names, self.steering.weights, strict=True) if weight > 1}
        no_ids = raw if settings.scaling == "none" else self.no_ids | insisted
        prepared = prepare(
            replace(self.schema, shared=self._shared),
            survey,
            sample,
            settings.k_range[1],
            raw=raw,
            no_ids=no_ids,
            may_share=settings.scaling in ("auto", "shared"),
        )
        _check_levels(prepared.schema)
        samples = Samples.of(sample, survey, prepared.remote_rows, prepared.schema)
        schema, rows = prepared.schema, samples.transformed
        steering = self.steering.with_units_of(schema) if settings.scaling in ("auto", "shared") else self.steering
        if is_matrix(schema, rows):
            return find_matrix_start(schema, rows, settings, steering, survey.n_rows), samples
        return find_start(prepared, rows, settings, steering, survey.n_rows), samples

    def loop(self, solver: Solver, start: Start, sample: Sample, n_rows: int) -> Loop:
        settings = self.settings
        scaling = fit_scaling(start.schema, start.shares, start.steps, settings, n_rows)
        rule = FixedRule(start.weights) if start.shapes else make_rule(settings)
        return Loop(
            solver,
            rule,
            scaling,
            sample,
            settings.max_iter,
            settings.tol,
            shapes=start.shapes,
            on_sphere=start.schema.is_directional and not start.shapes,
        )

    def adapt(self, start: Start, sample: Sample, n_rows: int) -> Start:
        return adapt(start, sample, self.settings, self.steering.weights, n_rows)

    def select(self, sample: Sample, start: Start, state: State, n_rows: int) -> Selection:
        is_wanted, varying = self.steering.weights > 0, [column.reason is None for column in start.schema.features]
        is_relevant = (state.clusters.used if state.shapes else relevant(state.stats, n_rows)) & is_wanted & varying
        importances, ranking = rank(
            sample, start, state, state.weights.importances * is_wanted, is_relevant, self.settings
        )
        return Selection.of(importances, ranking, is_relevant, self.settings.n_features_to_select)

    def changes(self, sample: Sample, clusters: Clusters) -> None:
        return None

    @property
    def _shared(self) -> Shared | None:
        if self.settings.scaling == "auto" and self.is_mostly_zeros:
            return Shared.MOSTLY_ZEROS
        is_implied = self.settings.scaling == "auto" and self.settings.normalize
        return Shared.ASKED if self.settings.scaling == "shared" or is_implied else None


def _check_levels(schema: Schema) -> None:
    too_rare = [column.name for column in schema.features if column.reason in (Reason.RARE_LEVELS, Reason.ID)]
    if too_rare and all(column.reason for column in schema.features):
        raise InputError(
            f"No column is left to cluster: most levels of {too_rare[0]!r} have fewer than "
            f"{FEWEST_DESCRIBED_ROWS} rows. Add rows, or columns of numbers."
        )
