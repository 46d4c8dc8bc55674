"""The start on a wide matrix in one unit. No single column shows much there, so it searches the leading components."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from dwkmeans.method.components import centred_components
from dwkmeans.method.loop import Loop
from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.method.rules import FixedRule, make_rule
from dwkmeans.method.sampling import thin
from dwkmeans.method.search.candidates import Candidate
from dwkmeans.method.search.choice import best_start, choose_k, close_to_best
from dwkmeans.method.search.proposals import from_labels
from dwkmeans.method.search.start import fit_scaling
from dwkmeans.method.search.subsample import Subsample, of_components, subsample_size
from dwkmeans.method.selection import COMPONENTS
from dwkmeans.method.steering import Steering
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import Evidence, StartKind, Structure
from dwkmeans.model.schema import Schema
from dwkmeans.model.settings import Settings
from dwkmeans.model.sparse_rows import SparseRows
from dwkmeans.model.stages import Start
from dwkmeans.model.statistics import ratio
from dwkmeans.scan.block import Sample
from dwkmeans.scan.scanner import assign, sweep_sample

#: The leading ones come out right only if more are computed than are used.
COMPONENTS_PER_CLUSTER, FEWEST_COMPONENTS, MOST_COMPONENTS = 3, 50, 100
#: The first singular value of independent columns stays below this many times its usual bound.
CHANCE = 1.05


def is_matrix(schema: Schema, sample: Sample) -> bool:
    if isinstance(sample.values, SparseRows):
        return True
    n_shaping = sum(not column.reason for column in schema.features)
    return [len(group) for group in schema.unit_groups] == [n_shaping] and n_shaping > COMPONENTS


@dataclass(frozen=True)
class Components:
    drawn: np.ndarray  # the rows of the sample
    rows: Sample
    by_direction: bool  # whether each row is brought to one length, where lengths only tell how typical it is
    show_structure: bool

    @staticmethod
    def of(sample: Sample, schema: Schema, factors: np.ndarray, k: int, rng: np.random.Generator) -> Components:
        drawn, weights = thin(sample.weights, subsample_size(k), rng)
        matrix, roots = (
            _without_holes(sample.values[drawn], schema.scales[0]),
            np.sqrt(factors).astype(sample.values.dtype),
        )
        matrix = matrix @ sparse.diags_array(roots) if sparse.issparse(matrix) else matrix * roots
        components = centred_components(
            matrix, weights, int(np.clip(COMPONENTS_PER_CLUSTER * k, FEWEST_COMPONENTS, MOST_COMPONENTS))
        )
        shares = (weights / weights.sum()).astype(matrix.dtype)
        variances = np.maximum(shares @ matrix**2 - (shares @ matrix) ** 2, 0)
        bound = np.sqrt(variances.max()) + np.sqrt(variances.sum() / len(drawn))
        is_beyond_chance = np.sqrt(np.average(components[:, 0] ** 2, weights=weights)) > CHANCE * bound
        rows = Sample(components, weights * len(drawn) / weights.sum())
        return Components(drawn, rows, schema.is_directional, bool(is_beyond_chance))

    def subsample(self, k: int) -> Subsample:
        points = self.rows.values[:, : COMPONENTS_PER_CLUSTER * k]
        if self.by_direction:
            points = ratio(points, np.linalg.norm(points, axis=1, keepdims=True))
        p = points.shape[1]
        points = ratio(points, np.sqrt(points.var(axis=0).mean())).astype(self.rows.values.dtype)
        return of_components(Sample(points, self.rows.weights), self.drawn, np.zeros(p), np.zeros(p, bool))

    def evidence(self, best: Candidate, close_ks: list[int]) -> Evidence:
        apart = int(best.apart.sum()) * self.show_structure  # the counts of one column have gaps too
        structure = Structure.GROUPS if apart else Structure.CONTINUOUS if self.show_structure else Structure.NONE
        kind = best.kind if best.kind in (StartKind.GIVEN, StartKind.EARLIER) else StartKind.COMPONENTS
        return Evidence(kind, best.stability, structure, best.separation, apart, close_ks)

    def given(self, sample: Sample, clusters: Clusters, kind: StartKind) -> Evidence:
        labels = assign(Sample(sample.values[self.drawn], self.rows.weights), clusters).labels
        return self.evidence(replace(from_labels(self.subsample(len(clusters)), labels, len(clusters)), kind=kind), [])


def find_matrix_start(schema: Schema, sample: Sample, settings: Settings, steering: Steering, n_rows: int) -> Start:
    plain, rule = Scaling.of(schema, n_rows), make_rule(settings)
    shares, steps = steering.multipliers(plain.varying), np.zeros(len(plain.mean))
    scaling = fit_scaling(schema, shares, steps, settings, n_rows)
    weights = rule.even(scaling)
    components = Components.of(
        sample, schema, weights.factors, settings.k_range[1], np.random.default_rng([settings.seed, 0, 1])
    )
    level_shares = 1 / np.bincount(plain.owners)[plain.owners]

    def clusters_at(numbers: np.ndarray) -> Clusters:
        return Clusters(np.hstack([numbers, np.tile(level_shares, (len(numbers), 1))]), weights.factors, plain.owners)

    def start_for(k: int) -> tuple[Candidate, float]:
        return best_start(components.subsample(k), k, settings, is_challenged=False)

    if (given := settings.initial_centers()) is None:
        best, k_scores = choose_k(start_for, settings, len(components.drawn))
        clusters = clusters_at(_means(sample, components, best, plain.mean))
        evidence = components.evidence(best, close_to_best(k_scores))
    else:
        clusters, k_scores = clusters_at(np.where(np.isnan(given), plain.mean, given)), {}
        evidence = components.given(sample, clusters, StartKind.GIVEN)

    # A sample cannot weigh the rare columns of sparse rows, so their weights wait for the table.
    can_weigh = not isinstance(sample.values, SparseRows) or len(sample.weights) == n_rows
    limits = settings.max_iter, settings.tol
    loop = Loop(
        partial(sweep_sample, sample),
        rule if can_weigh else FixedRule(weights),
        scaling,
        sample,
        *limits,
        on_sphere=schema.is_directional,
    )
    centers, weights = loop.run(clusters.centers, weights)
    return Start(schema, [], centers, weights, shares, steps, [], evidence, list(k_scores.items()))


def _without_holes(values: SparseRows | np.ndarray, means: np.ndarray) -> sparse.csr_array | np.ndarray:
    if not isinstance(values, SparseRows):
        return np.where(holes, means.astype(values.dtype), values) if (holes := np.isnan(values)).any() else values
    cells = values.matrix.data
    return values.with_stored(np.where(np.isnan(cells), means.astype(cells.dtype)[values.matrix.indices], cells)).matrix


def _means(sample: Sample, components: Components, best: Candidate, overall: np.ndarray) -> np.ndarray:
    """(k, p) of the clusters that the search has found, the largest first."""
    sizes, weights = best.stats.sizes, components.rows.weights
    places = np.argsort(np.argsort(-sizes, kind="stable"))[best.labels]
    members = sparse.csr_array(
        (weights / sizes[best.labels], (places, np.arange(len(weights)))), (len(sizes), len(weights))
    )
    means = members @ _without_holes(sample.values[components.drawn], overall)
    return means.toarray() if sparse.issparse(means) else means
