"""From the round clusters to adaptive ones."""

from dataclasses import replace

import numpy as np

from dwkmeans.method.adaptive import whitened
from dwkmeans.method.adaptive.columns import column_gains, find_bundles
from dwkmeans.method.adaptive.mixture import Mixture
from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.method.sampling import sample_size, thin
from dwkmeans.method.search.choice import close_to_best
from dwkmeans.method.selection import relevant
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import Evidence, StartKind, Structure
from dwkmeans.model.settings import Settings
from dwkmeans.model.stages import Start, Weights
from dwkmeans.model.statistics import ratio
from dwkmeans.scan.block import Sample
from dwkmeans.scan.scanner import label_sample

#: Most steps run on a few rows, with some of every cluster. The last ones take as many as this many memberships allow.
FEW_ROWS, FEWEST_PER_CLUSTER, MOST_MEMBERSHIPS = 5000, 40, 20_000_000
#: EM stops when a step gains less log-likelihood for each row than this many times `tol`.
TOLERANCE = 30
#: A column whose step is more standard deviations than this can be cut cleanly, whatever the clusters.
COARSE = 0.5


def adapt(start: Start, sample: Sample, settings: Settings, column_weights: np.ndarray, n_rows: int) -> Start:
    """`sample` is transformed, and a column weight of 0 rules a feature out, and one above 1 keeps it in."""
    scaling = Scaling.of(start.schema, n_rows)
    scaling, is_allowed = (
        replace(scaling, steps=start.steps * scaling.deviation),
        (column_weights > 0) & scaling.varying,
    )
    stats, (labels, _, _) = label_sample(sample, start.clusters)
    used = (start.weights.factors > 0) | (relevant(stats, n_rows) & is_allowed)
    rng, limits = np.random.default_rng([settings.seed, 0, 2]), (settings.max_iter, TOLERANCE * settings.tol)
    drawn, few = _draw(sample, labels, FEW_ROWS, scaling, rng)
    shares = np.eye(len(start.centers))[labels[drawn]]
    numbers = np.array([at for at in np.argsort(-stats.explained, kind="stable") if not scaling.is_category[at]], int)

    def run(shares: np.ndarray, used: np.ndarray) -> tuple[Clusters, np.ndarray]:
        clusters = few.run(shares, used, find_bundles(few, shares, numbers[used[numbers]]), *limits)
        return clusters, few.expect(clusters)[0]

    is_fine = used & (start.steps < COARSE)
    if settings.initial_centers() is None and (
        found := _side_by_side(start, few, numbers[is_fine[numbers]], labels[drawn], settings)
    ):
        (start, shares), few = found, replace(few, floor=whitened.RIDGE)  # gaps vouch for clusters that thin
    elif start.evidence.structure is Structure.NONE and is_fine.any():  # an arbitrary cut of a flag would hold EM fast
        used = is_fine
    clusters, shares = run(shares, used)
    gains, counts = column_gains(few, shares, clusters)
    if (kept := (counts | (column_weights > 1)) & is_allowed).any() and (kept != used).any():
        clusters, shares = run(shares, kept)
        gains, counts = column_gains(few, shares, clusters)
    if len(drawn) < np.count_nonzero(labels >= 0):
        features = np.flatnonzero(clusters.used)
        in_use = Sample(sample.values.take(features, axis=1), sample.weights)
        many = _draw(in_use, labels, MOST_MEMBERSHIPS // len(clusters), scaling.take(features), rng)[1]
        clusters = clusters.put(features, replace(many, floor=few.floor).resume(clusters.take(features), *limits))

    explained = -np.expm1(-gains) * is_allowed * np.where(clusters.used, 1, 1e-3) + 1e-12 * clusters.used
    importances = ratio(explained, explained.sum())
    weights = Weights(ratio(importances * clusters.used, importances @ clusters.used), clusters.factors, importances)
    return replace(start, centers=clusters.centers, weights=weights, shapes=clusters.shapes, shares=1.0 * clusters.used)


def _draw(
    sample: Sample, labels: np.ndarray, size: int, scaling: Scaling, rng: np.random.Generator
) -> tuple[np.ndarray, Mixture]:
    """About `size` of the labelled rows. A small cluster keeps its rows, with their small weight."""
    parts, total = [], sample.weights.sum()
    for cluster in range(labels.max() + 1):
        rows = np.flatnonzero(labels == cluster)
        wanted = max(round(size * sample.weights[rows].sum() / total), FEWEST_PER_CLUSTER)
        drawn, weights = thin(sample.weights[rows], wanted if len(labels) > size else len(labels), rng)
        parts.append((rows[drawn], weights))
    drawn, weights = (np.concatenate(part) for part in zip(*parts, strict=True))
    # Weights count rows where they stand for rows that repeat, and not for rows that were never drawn.
    is_table = len(labels) <= size and scaling.n_rows <= sample_size(len(scaling.mean), 1)
    evidence = max(scaling.n_rows, weights.sum()) if is_table else len(drawn)
    return drawn, Mixture(Sample(sample.values[drawn], weights * evidence / weights.sum()), scaling)


def _side_by_side(
    start: Start, few: Mixture, features: np.ndarray, labels: np.ndarray, settings: Settings
) -> tuple[Start, np.ndarray] | None:
    """The start and its memberships, if whitening the columns shows better clusters."""
    features = features[: min(whitened.MOST_COLUMNS, len(labels) // whitened.ROWS_PER_COLUMN)]
    rows = np.flatnonzero(~few.is_missing[:, features].any(axis=1))
    is_settled = start.evidence.clusters_apart == len(start.centers) and not start.k_scores
    if (
        is_settled
        or len(features) < 2
        or len(rows) < max(whitened.ROWS_PER_COLUMN * len(features), 2 * len(start.centers))
    ):
        return None
    scores = Sample(few.scores[rows][:, features], few.rows.weights[rows])
    if not (found := whitened.whitened_start(scores, start.steps[features], labels[rows], settings)):
        return None
    (best, k_scores), k = found, len(found[0].apart)
    shares = np.zeros((len(labels), k))
    shares[rows, best.labels] = 1
    evidence = Evidence(
        StartKind.WHITENED, best.stability, Structure.GROUPS, best.separation, k, close_to_best(k_scores)
    )
    return replace(start, evidence=evidence, k_scores=list(k_scores.items())), shares
