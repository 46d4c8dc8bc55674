"""From the sample to the centres and weights that the passes over the table start with."""

from dataclasses import replace
from functools import partial

import numpy as np

from dwkmeans.method.diagnostics.evidence import weigh_evidence
from dwkmeans.method.loop import Loop
from dwkmeans.method.prepare.columns import Prepared
from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.method.prepare.tails import RemoteGroup
from dwkmeans.method.rules import make_rule
from dwkmeans.method.sampling import thin
from dwkmeans.method.search.candidates import Candidate, Search
from dwkmeans.method.search.duplicates import find_duplicates
from dwkmeans.method.search.signals import find_dips, measure_coarseness
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import StartKind
from dwkmeans.model.schema import Schema, Transform
from dwkmeans.model.settings import Settings
from dwkmeans.model.stages import Start
from dwkmeans.model.statistics import ratio
from dwkmeans.scan.block import Sample
from dwkmeans.scan.scanner import sweep
from dwkmeans.scan.transforms import Transformer

SUBSAMPLE_ROWS, SUBSAMPLE_ROWS_PER_CLUSTER = 5000, 40
REMOTE_ROWS = 1000
MOST_STARTS = 10
#: rows × columns × k that all starts together may take for one step, when `n_init` is "auto".
START_WORK = 4e8
#: What a cluster costs in the choice of k, if no gap parts it from its nearest neighbour.
NO_GAP_COST = 0.25
#: And if it is small and could be a chance bunch of outliers.
DOUBT_COST = 1


def find_start(prepared: Prepared, sample: Sample, settings: Settings, n_rows: int) -> Start:
    """`sample` is transformed."""
    seed, schema = settings.seed, prepared.schema
    rng = np.random.default_rng([seed, 0, 1])
    scaling, rule = Scaling.of(schema, n_rows), make_rule(settings)
    subsample, remote = _subsample(sample, scaling, prepared.remote, settings.k_range[1], rng)
    coarseness = measure_coarseness(subsample.values)
    dips = find_dips(subsample, coarseness, rng)
    search = Search(subsample, replace(scaling.standardized(), shares=find_duplicates(subsample).shares), coarseness)

    given = settings.initial_centers()
    if given is None:
        best, k_scores = _choose(search, dips, remote, settings, seed)
    else:
        given = Transformer([Transform(log=column.transform.log) for column in schema.features]).apply(given)
        stats = sweep(subsample, Clusters(scaling.standardize(given), search.scaling.shares))
        best, k_scores = search.polish(StartKind.GIVEN, stats, np.ones(len(dips)), []), []

    duplicates = find_duplicates(subsample, Sample(subsample.values - best.stats.means[best.labels], subsample.weights))
    shares = duplicates.shares * best.damping if settings.scaling == "auto" else scaling.shares
    final = fit_scaling(schema, shares, settings, n_rows)
    if given is None:
        factors = ratio(best.clusters.factors, scaling.deviation**2) if scaling.varying.any() else best.clusters.factors
        stats = sweep(sample, Clusters(best.stats.centers * scaling.deviation + scaling.mean, factors))
        centers, weights = stats.means[np.argsort(-stats.sizes, kind="stable")], rule.weigh(stats, final)
    else:
        centers, weights = given, rule.even(final)
    # Rounds on the sample are cheap, so they go further than those on the table.
    loop = Loop(partial(sweep, sample), rule, final, sample, settings.max_iter, settings.tol / 100)
    state = loop.run(centers, weights)
    evidence = weigh_evidence(search, best, dips, rng)
    return Start(
        schema, prepared.remote_rows, state.stats.centers, state.weights, shares, duplicates.groups, evidence, k_scores
    )


def fit_scaling(schema: Schema, shares: np.ndarray, settings: Settings, n_rows: int) -> Scaling:
    scaling = replace(Scaling.of(schema, n_rows), shares=shares)
    return scaling.unitless() if settings.scaling == "none" else scaling


def _choose(
    search: Search, dips: np.ndarray, remote: dict[RemoteGroup, np.ndarray], settings: Settings, seed: int
) -> tuple[Candidate, list[tuple[int, float]]]:
    """The best partition, and the score of each k if there is a choice."""

    def best_for(k: int) -> Candidate:
        affordable = min(max(int(START_WORK / search.subsample.values.size / k), 1), MOST_STARTS)
        n_init = affordable if isinstance(settings.n_init, str) else settings.n_init
        rng = np.random.default_rng([seed, k])
        return search.with_remote(search.best(k, n_init, dips, rng), remote)

    fewest, most = settings.k_range
    candidates = {k: best_for(k) for k in range(fewest, max(min(most, len(search.subsample.weights) // 2), fewest) + 1)}
    if fewest == most:
        return candidates[most], []
    scores = {k: _score_for_k(search, candidate) for k, candidate in candidates.items()}
    return candidates[max(scores, key=scores.__getitem__)], list(scores.items())


def _score_for_k(search: Search, candidate: Candidate) -> float:
    """Separation alone would reward cutting up the widest cluster, and splitting off outliers."""
    return candidate.score - NO_GAP_COST * search.joined(candidate) - DOUBT_COST * search.doubtful(candidate)


def _subsample(
    sample: Sample, scaling: Scaling, remote: dict[RemoteGroup, np.ndarray], k: int, rng: np.random.Generator
) -> tuple[Sample, dict[RemoteGroup, np.ndarray]]:
    """Few enough standardised rows to try many starts on. Remote rows are drawn apart, to keep them in."""
    values, weights = sample
    is_remote = np.any([np.zeros(len(weights), bool), *remote.values()], axis=0)
    parts = []
    for mask, size in ((~is_remote, max(SUBSAMPLE_ROWS, SUBSAMPLE_ROWS_PER_CLUSTER * k)), (is_remote, REMOTE_ROWS)):
        drawn, drawn_weights = thin(weights[mask], size, rng)
        parts.append((np.flatnonzero(mask)[drawn], drawn_weights))
    rows, subsample_weights = (np.concatenate(part) for part in zip(*parts, strict=True))
    subsample_weights *= len(rows) / subsample_weights.sum()  # tests against chance count the rows of the cut
    subsample = Sample(scaling.standardize(values[rows]), subsample_weights)
    return subsample, {group: mask[rows] for group, mask in remote.items()}
