"""A few plain conditions for each cluster, found on some rows of the sample and measured on all of them."""

import numpy as np

from dwkmeans.method.diagnostics.profiles import Labelled
from dwkmeans.method.sampling import evenly_weighted
from dwkmeans.model.diagnostics import FEWEST_DESCRIBED_ROWS
from dwkmeans.model.profiles import ClusterRule, Comparison, Condition
from dwkmeans.model.schema import Column, Schema
from dwkmeans.scan.block import frozen
from dwkmeans.scan.column_summaries import quantiles, sorted_columns
from dwkmeans.scan.rule_kernels import BINS, MISSING, find_conditions, put_in_bins
from dwkmeans.scan.threads import in_threads

MOST_CONDITIONS = 4
#: The work grows with the square of the number of clusters, so only the largest get a rule.
MOST_CLUSTERS = 200
#: The conditions are chosen among this many of the best columns, and those that mark each cluster best.
BEST_COLUMNS, MARKERS, MOST_COLUMNS = 16, 3, 80
ROWS, FEWEST_ROWS_PER_CLUSTER = 4000, 40


def find_rules(sample: Labelled, schema: Schema, candidates: np.ndarray, contrasts: np.ndarray) -> list[ClusterRule]:
    """`candidates` are the features that a rule may use, best first."""
    k = len(contrasts)
    members = sample.members(k)
    sizes = np.array([sample.weights[rows].sum() for rows in members])
    largest = np.argsort(-sizes[:k], kind="stable")[:MOST_CLUSTERS]
    counts = np.maximum([len(rows) for rows in members], sizes * sample.is_whole)  # equal rows may have been merged
    ruled = largest[counts[largest] >= FEWEST_DESCRIBED_ROWS]
    markers = np.argsort(-contrasts[ruled][:, candidates], axis=1, kind="stable")[:, :MARKERS]
    wanted = dict.fromkeys([*range(len(candidates))[:BEST_COLUMNS], *markers.T.ravel().tolist()])
    features = candidates[sorted(list(wanted)[:MOST_COLUMNS])]
    rules = [ClusterRule()] * k
    if not len(features):
        return rules

    # As many rows of a small cluster as of a large one, so that the cuts are fine where each of them needs it.
    each = max(ROWS // k, FEWEST_ROWS_PER_CLUSTER * len(largest) // k, 1)
    drawn = [own if len(own) <= each else evenly_weighted(own, sample.weights, each) for own in members]
    weights = np.concatenate(
        [
            sample.weights[own] if own is all_own else np.full(each, size / each)
            for own, all_own, size in zip(drawn, members, sizes, strict=True)
        ]
    )
    rows, cells = np.concatenate(drawn), sample.raw.take(features, axis=1)
    columns = [schema.features[at] for at in features]
    cuts = _cuts(cells[rows], columns)
    bins = np.empty((len(rows), len(features)), np.uint8)
    put_in_bins(frozen(cells[rows]), cuts.astype(cells.dtype), bins)

    layout = np.c_[np.isfinite(cuts).sum(axis=1), [column.is_category for column in columns]]
    by_feature, labels = dict(zip(features.tolist(), cells.T, strict=True)), sample.labels[rows]

    def rule_of(cluster: int) -> ClusterRule:
        slots, gains = np.zeros((MOST_CONDITIONS, 2), int), np.zeros(MOST_CONDITIONS)
        accepts, scratch = (
            np.ones((MOST_CONDITIONS, BINS), bool),
            (np.empty((2, len(features), BINS)), np.empty(BINS, bool)),
        )
        find_conditions(bins, labels, weights, layout, cluster, (slots, accepts, gains), scratch)
        conditions = [
            _condition(int(features[slots[at, 0]]), list(Comparison)[slots[at, 1]], accepts[at], cuts[slots[at, 0]])
            for at in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)]
        ]
        meets = np.ones(len(cells), bool)
        for condition in conditions:
            meets &= _meets(by_feature[condition.feature], condition)
        hits = sample.weights[members[cluster]] @ meets[members[cluster]]
        return ClusterRule(tuple(conditions), float(hits / (sample.weights @ meets or 1)), float(hits / sizes[cluster]))

    for cluster, rule in zip(ruled, in_threads(rule_of, ruled.tolist(), 10 * bins.size * len(ruled)), strict=True):
        rules[cluster] = rule
    return rules


def _cuts(cells: np.ndarray, columns: list[Column]) -> np.ndarray:
    """(c, BINS) round numbers between the quantiles of a number, and between the commonest levels of a category."""
    edges = quantiles(sorted_columns(cells), np.linspace(0, 1, MISSING).tolist()).T
    middles, widths = (edges[:, 1:] + edges[:, :-1]) / 2, np.diff(edges, axis=1)
    digits = -np.floor(np.log10(np.where(widths > 0, widths, np.nan)))
    scales = 10.0 ** np.abs(digits)  # a negative power of ten is not exact
    rounded = np.where(
        digits > 0, np.floor(middles * scales + 0.499) / scales, np.floor(middles / scales + 0.499) * scales
    )
    is_whole = ~(np.abs(cells - np.round(cells)) > 0).any(axis=0)
    rounded[is_whole] = np.floor(rounded[is_whole])
    cuts = np.full((len(columns), BINS), np.inf)
    for own, found, column in zip(cuts, rounded, columns, strict=True):
        found = (
            np.arange(min(len(column.levels), MISSING - 1))
            if column.is_category
            else np.unique(found[np.isfinite(found)])
        )
        own[: len(found)] = found
    return cuts


def _condition(feature: int, comparison: Comparison, accepts: np.ndarray, cuts: np.ndarray) -> Condition:
    named = np.flatnonzero(accepts[:MISSING] == (comparison in (Comparison.AT_MOST, Comparison.ONE_OF)))
    if comparison in (Comparison.AT_MOST, Comparison.ABOVE):
        return Condition(feature, comparison, limit=float(cuts[named[-1]]) + 0.0)
    return Condition(feature, comparison, levels=() if comparison is Comparison.MISSING else tuple(named.tolist()))


def _meets(cells: np.ndarray, condition: Condition) -> np.ndarray:
    match condition.comparison:
        case Comparison.AT_MOST:
            return cells <= condition.limit
        case Comparison.ABOVE:
            return cells > condition.limit
        case Comparison.MISSING:
            return np.isnan(cells)
    is_named = (cells == np.array(condition.levels)[:, None]).any(axis=0)
    return is_named if condition.comparison is Comparison.ONE_OF else ~is_named & ~np.isnan(cells)
