"""Whether to trust a partition."""

import numpy as np

from dwkmeans.method.search.candidates import MARGIN, Candidate, Search
from dwkmeans.method.selection import relevant
from dwkmeans.model.diagnostics import Evidence
from dwkmeans.scan.block import Sample

#: How many times the explained variance of the shuffled table counts as more.
MORE_EXPLAINED = 1.25


def weigh_evidence(search: Search, best: Candidate, dips: np.ndarray, rng: np.random.Generator) -> Evidence:
    """Repeat the search, in brief, on the same columns each shuffled by itself."""
    shuffled = Search(
        Sample(rng.permuted(search.subsample.values, axis=0), search.subsample.weights),
        search.scaling,
        search.coarseness,
    )
    k, shares = len(best.stats.sizes), search.scaling.shares
    # A few columns can be cut finely whatever they hold, so the same few get their turn.
    focused = best.clusters.factors * relevant(best.stats)
    starts = (shuffled.informed, focused if focused.any() else best.clusters.factors)
    nulls = [shuffled.attempt(best.kind, factors, k, 1, rng) for factors in starts]
    explained = float(best.stats.explained @ shares)
    null_explained = max(float(null.stats.explained @ shares) for null in nulls)
    null_score = max(null.score for null in nulls)
    # Picking the best of many columns for few rows parts them a little by chance.
    margin = MARGIN + k * np.log(len(shares)) / len(best.labels)
    agreements = [adjusted_rand_index(best.labels, rival) for rival in best.rivals]
    return Evidence(
        start=best.kind,
        agreement=float(np.median(agreements)) if len(agreements) > 1 else None,
        structured=k > 1
        and bool(explained > MORE_EXPLAINED * null_explained or best.score > max(null_score, 0) + margin),
        lone_columns=bool((dips & relevant(best.stats)).any()),
        separation=best.score,
        shuffled_separation=null_score,
        explained=explained,
        shuffled_explained=null_explained,
    )


def adjusted_rand_index(first: np.ndarray, second: np.ndarray) -> float:
    def pairs(labels: np.ndarray) -> float:
        counts = np.unique(labels, return_counts=True)[1].astype(float)
        return counts @ (counts - 1)

    both, left, right = (pairs(first.astype(np.int64) * (second.max() + 2) + second), pairs(first), pairs(second))
    expected = left * right / max(len(first) * (len(first) - 1), 1)
    room = (left + right) / 2 - expected
    return (both - expected) / room if room else 1.0
