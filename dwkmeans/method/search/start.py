"""From the sample to the centres and weights that the passes over the table start with."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dwkmeans.method.diagnostics.evidence import Evidence, weigh_evidence
from dwkmeans.method.loop import Loop
from dwkmeans.method.prepare.scaling import Prepared, Scaling
from dwkmeans.method.prepare.tails import Island
from dwkmeans.method.rules import Weights
from dwkmeans.method.search.candidates import Candidate, Search
from dwkmeans.method.search.duplicates import find_duplicates
from dwkmeans.method.search.signals import find_dips, measure_grain
from dwkmeans.method.survey import thin
from dwkmeans.model.settings import Settings
from dwkmeans.scan.scanner import Sample, ratio, sweep

CUT_ROWS, CUT_ROWS_PER_CLUSTER = 5000, 40
REMOTE_ROWS = 1000
MOST_STARTS = 10
#: rows × columns × k that all starts together may take for one step, when `n_init` is "auto".
START_WORK = 4e8
#: What a cluster costs in the choice of k, if no valley parts it from its nearest neighbour.
NO_VALLEY_COST = 0.25
#: And if it is small and could be a chance bunch of outliers.
DOUBT_COST = 1


@dataclass(frozen=True)
class Start:
    centers: np.ndarray
    weights: Weights
    scaling: Scaling
    duplicates: list[list[int]]
    evidence: Evidence
    k_scores: list[tuple[int, float]]


def find_start(prepared: Prepared, settings: Settings, seed: int) -> Start:
    rng = np.random.default_rng([seed, 0, 1])
    scaling, sample, rule = prepared.scaling, prepared.sample, settings.make_rule()
    cut, remote = _cut(prepared, settings.k_range[1], rng)
    grain = measure_grain(cut.values)
    dips = find_dips(cut, grain, rng)
    search = Search(cut, replace(scaling.standardized(), shares=find_duplicates(cut).shares), grain)

    given = settings.initial_centers()
    if given is None:
        best, k_scores = _choose(search, dips, remote, settings, seed)
    else:
        given = prepared.taming.without_limits().apply(given)
        stats = sweep(cut, scaling.standardize(given), search.scaling.shares)
        best, k_scores = search.polish("given centres", stats, np.ones(len(dips)), []), []

    duplicates = find_duplicates(cut, Sample(cut.values - best.stats.means[best.labels], cut.weights))
    final = {
        "auto": replace(scaling, shares=duplicates.shares * best.muting),
        "standard": scaling,
        "none": scaling.unitless(),
    }[settings.scaling]
    if given is None:
        centers = best.stats.centers * scaling.deviation + scaling.mean
        stats = sweep(
            sample, centers, ratio(best.factors, scaling.deviation**2) if scaling.varying.any() else best.factors
        )
        centers, weights = stats.means[np.argsort(-stats.sizes, kind="stable")], rule.weigh(stats, final)
    else:
        centers, weights = given, rule.even(final)
    # Rounds on the sample are cheap, so they go further than those on the table.
    state = Loop(partial(sweep, sample), rule, final, sample, settings.max_iter, settings.tol / 100).run(
        centers, weights
    )
    evidence = weigh_evidence(search, best, dips, rng)
    return Start(state.stats.centers, state.weights, final, duplicates.groups, evidence, k_scores)


def _choose(
    search: Search, dips: np.ndarray, remote: dict[Island, np.ndarray], settings: Settings, seed: int
) -> tuple[Candidate, list[tuple[int, float]]]:
    """The best partition, and the score of each k if there is a choice."""

    def best_for(k: int) -> Candidate:
        affordable = min(max(int(START_WORK / search.cut.values.size / k), 1), MOST_STARTS)
        n_init = affordable if isinstance(settings.n_init, str) else settings.n_init
        rng = np.random.default_rng([seed, k])
        return search.with_remote(search.best(k, n_init, dips, rng), remote)

    fewest, most = settings.k_range
    candidates = {k: best_for(k) for k in range(fewest, max(min(most, len(search.cut.weights) // 2), fewest) + 1)}
    if fewest == most:
        return candidates[most], []
    scores = {k: _score_for_k(search, candidate) for k, candidate in candidates.items()}
    return candidates[max(scores, key=scores.__getitem__)], list(scores.items())


def _score_for_k(search: Search, candidate: Candidate) -> float:
    """Separation alone would reward cutting up the widest cluster, and splitting off outliers."""
    return candidate.score - NO_VALLEY_COST * search.joined(candidate) - DOUBT_COST * search.doubtful(candidate)


def _cut(prepared: Prepared, k: int, rng: np.random.Generator) -> tuple[Sample, dict[Island, np.ndarray]]:
    """Few enough standardised rows to try many starts on. Remote rows are drawn apart, to keep them in."""
    values, weights = prepared.sample
    is_remote = np.any([np.zeros(len(weights), bool), *prepared.remote.values()], axis=0)
    parts = []
    for mask, size in ((~is_remote, max(CUT_ROWS, CUT_ROWS_PER_CLUSTER * k)), (is_remote, REMOTE_ROWS)):
        drawn, drawn_weights = thin(weights[mask], size, rng)
        parts.append((np.flatnonzero(mask)[drawn], drawn_weights))
    rows, cut_weights = (np.concatenate(part) for part in zip(*parts, strict=True))
    cut_weights *= len(rows) / cut_weights.sum()  # tests against chance count the rows of the cut
    cut = Sample(prepared.scaling.standardize(values[rows]), cut_weights)
    return cut, {island: mask[rows] for island, mask in prepared.remote.items()}
