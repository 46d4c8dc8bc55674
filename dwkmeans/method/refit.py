"""A fit that starts from an earlier model. It keeps the transforms and the weights, and only moves the centres."""

from dataclasses import dataclass, replace

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.method.diagnostics.evidence import weigh_evidence
from dwkmeans.method.loop import Loop, Solver
from dwkmeans.method.prepare.columns import Prepared
from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.method.rules import FixedRule
from dwkmeans.method.sampling import Samples
from dwkmeans.method.search.matrix_start import Components, is_matrix
from dwkmeans.method.search.proposals import from_labels
from dwkmeans.method.search.subsample import draw_subsample
from dwkmeans.method.selection import Selection
from dwkmeans.method.steering import Steering
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import Changes, StartKind
from dwkmeans.model.fitted import Model
from dwkmeans.model.schema import Schema
from dwkmeans.model.settings import Settings
from dwkmeans.model.stages import Start, State, Weights
from dwkmeans.model.survey import Survey
from dwkmeans.scan.block import Sample
from dwkmeans.scan.scanner import assign


@dataclass(frozen=True)
class Refit:
    earlier: Model
    features: np.ndarray  # for each feature of the new table, its position in the earlier model
    schema: Schema  # of the new table, with the earlier transforms
    settings: Settings

    @property
    def clusters(self) -> Clusters:
        return self.earlier.clusters.take(self.features)

    def start(self, survey: Survey, sample: Sample) -> tuple[Start, Samples]:
        samples, clusters, p = Samples.of(sample, survey, [], self.schema), self.clusters, len(self.features)
        sample, earlier = samples.transformed, self.earlier.features
        labels, rng = assign(sample, clusters).labels, np.random.default_rng(0)
        if (labels < 0).all():
            raise InputError(
                "No row has a cell that the earlier model can use. Check the units, or fit anew with no init."
            )
        places = {old: new for new, old in enumerate(self.features.tolist())}
        duplicates = ([places[old] for old in group if old in places] for group in self.earlier.duplicates)
        if clusters.shapes:  # k-means, which the evidence rests on, would not keep these clusters
            evidence = replace(self.earlier.evidence, start=StartKind.EARLIER, agreement=None, close_ks=[])
        elif is_matrix(self.schema, sample):
            evidence = Components.of(sample, self.schema, clusters.factors, len(clusters), rng).given(
                sample, clusters, StartKind.EARLIER
            )
        else:
            steering = Steering(1.0 * clusters.used, []).with_units_of(self.schema)
            subsample = draw_subsample(sample, Prepared(self.schema, [], {}), steering, len(clusters), rng)
            evidence = weigh_evidence(subsample, from_labels(subsample, labels[subsample.drawn], len(clusters)), [])
        start = Start(
            schema=self.schema,
            remote_rows=[],
            centers=clusters.centers,
            weights=Weights(earlier.weights[self.features], clusters.factors, earlier.importances[self.features]),
            shares=np.ones(p),
            steps=np.zeros(p),
            duplicates=[group for group in duplicates if len(group) > 1],
            evidence=evidence,
            k_scores=[],
            shapes=clusters.shapes,
        )
        return start, samples

    def loop(self, solver: Solver, start: Start, sample: Sample, n_rows: int) -> Loop:
        scaling, limits = Scaling.of(self.schema, n_rows), (self.settings.max_iter, self.settings.tol)
        inertia = self.earlier.history[-1].inertia
        return Loop(
            solver,
            FixedRule(start.weights),
            scaling,
            sample,
            *limits,
            earlier_inertia=inertia,
            shapes=start.shapes,
            on_sphere=self.schema.is_directional and not start.shapes,
        )

    def select(self, sample: Sample, start: Start, state: State, n_rows: int) -> Selection:
        earlier = self.earlier.features
        ranking = np.argsort(np.argsort(earlier.ranking)[self.features])
        return Selection.of(
            earlier.importances[self.features],
            ranking,
            earlier.selected[self.features],
            self.settings.n_features_to_select,
        )

    def changes(self, sample: Sample, clusters: Clusters) -> Changes:
        is_kept = assign(sample, self.clusters).labels == assign(sample, clusters).labels
        return Changes(self.earlier.shares, self.clusters.centers, float(np.average(is_kept, weights=sample.weights)))
