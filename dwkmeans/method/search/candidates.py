"""Finds a good partition of a few thousand standardised rows, from several kinds of start."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dwkmeans.method.loop import Loop
from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.method.prepare.tails import REMOTE_VALUES, RemoteGroup
from dwkmeans.method.rules import PowerRule
from dwkmeans.method.search.kmeans import KMeans
from dwkmeans.method.search.merging import merge_by_inertia, merge_by_separation
from dwkmeans.method.search.separation import count_doubtful, entropy, isolated, separation
from dwkmeans.method.search.signals import Coarseness, correlation_excess, effective_rows
from dwkmeans.method.selection import relevant
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import StartKind
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.scan.block import Sample
from dwkmeans.scan.scanner import assign, sweep

#: The search weighs columns in one way, whatever rule the fit then follows.
RULE = PowerRule(absolute=True, beta=3, smoothing=1)
POLISH_ROUNDS, POLISH_TOL = 10, 1e-3
#: The separation by which another kind of start must beat the first.
MARGIN = 0.2
#: Splitting off a few rows always scores about 0, so a more lopsided partition must score this much;
#: less, if gaps part all its clusters and the first start found no correlated columns.
CLEAR, CLEAR_WITH_GAPS = 0.4, 0.15
#: The rows that a small cluster needs before two clear ones are joined for its sake.
CONVINCING_ROWS = 12
MOST_PEELS = 3
FEW_COLUMNS = 6
#: Merging 3k centres down takes time of order k³.
MOST_BY_INERTIA, MOST_BY_SEPARATION = 512, 32
LEAST_SHARE = 1e-3

Rng = np.random.Generator


@dataclass(frozen=True)
class Candidate:
    kind: StartKind
    stats: ClusterStats
    clusters: Clusters
    damping: np.ndarray  # (p,) below 1 for irrelevant columns, which could otherwise outvote the clusters
    labels: np.ndarray
    score: float
    rivals: list[np.ndarray]  # the labels that independent starts of this kind reached


class Search:
    def __init__(self, subsample: Sample, scaling: Scaling, coarseness: Coarseness) -> None:
        self.subsample, self.scaling, self.coarseness = subsample, scaling, coarseness
        self._excess, chance = correlation_excess(subsample, scaling.shares)
        self._strong = self._excess > np.sqrt(2 * np.log(len(self._excess) + 1)) * chance
        #: Factors that favour correlated columns: clusters make their columns vary together.
        self.informed = (self._excess if self._excess.any() else np.ones(len(self._excess))) * scaling.shares

    def best(self, k: int, n_init: int, dips: np.ndarray, rng: Rng) -> Candidate:
        first = self.attempt(StartKind.CORRELATED, self.informed, k, n_init, rng)
        others = list(self._challengers(first, -(-n_init // 3), dips, rng))
        if sound := [other for other in others if other.score > CLEAR and self._wastes_a_center(first, other)]:
            first = max(sound, key=lambda candidate: candidate.score)
        winners = [
            other
            for other in others
            if other.score > first.score + MARGIN
            and (entropy(other.stats) > 0.9 * entropy(first.stats) or self._is_clear(other, first))
            and _strays(other) <= _strays(first)
            and not self._wastes_a_center(other, first, CONVINCING_ROWS)
        ]
        return max(winners, key=lambda candidate: candidate.score, default=first)

    def attempt(self, kind: StartKind, factors: np.ndarray, k: int, n_init: int, rng: Rng) -> Candidate:
        """The best of several runs under fixed factors, polished by rounds of reweighing."""
        kmeans = KMeans(self.subsample, factors)
        runs = [kmeans.run(kmeans.seed(k, rng)) for _ in range(n_init)]
        if self._can_merge(k, MOST_BY_INERTIA):
            fine = kmeans.run(kmeans.seed(3 * k, rng))
            runs.append(kmeans.run(merge_by_inertia(fine.stats, k, kmeans.factors)))
        stats = kmeans.in_all_columns(min(runs, key=lambda run: run.inertia))
        return self.polish(kind, stats, self._damping(stats), [run.labels for run in runs])

    def polish(self, kind: StartKind, stats: ClusterStats, damping: np.ndarray, rivals: list[np.ndarray]) -> Candidate:
        scaling = replace(self.scaling, shares=self.scaling.shares * damping)
        loop = Loop(partial(sweep, self.subsample), RULE, scaling, self.subsample, POLISH_ROUNDS, POLISH_TOL)
        state = loop.run(stats.means, RULE.weigh(stats, scaling))
        labels = assign(self.subsample, state.clusters).labels
        score = separation(self.subsample, state.stats, labels, self.coarseness.size)
        return Candidate(kind, state.stats, state.clusters, damping, labels, score, rivals)

    def with_remote(self, best: Candidate, remote: dict[RemoteGroup, np.ndarray]) -> Candidate:
        """Offer each remote group of rows a centre of its own, paid for by merging two clusters."""
        k, (values, weights) = len(best.stats.sizes), self.subsample
        offered = np.zeros(len(weights), bool)
        for rows in sorted(remote.values(), key=np.count_nonzero):
            shared_with = np.isin(best.labels, best.labels[rows])
            if k == 1 or offered[rows].all() or weights[shared_with].sum() < 2 * weights[rows].sum():
                continue
            offered |= rows
            group = sweep(Sample(values[rows], weights[rows]), best.clusters.moved_to(best.stats.column_means[None]))
            rest = sweep(Sample(values[~rows], weights[~rows]), best.clusters.moved_to(best.stats.means))
            centers = np.vstack([merge_by_separation(rest, k - 1, best.damping == 1), group.means])
            damping, factors = best.damping.copy(), best.clusters.factors.copy()
            columns = [group.column for group, others in remote.items() if (others & rows).any()]
            damping[columns], factors[columns] = 1, 1
            offer = self.polish(best.kind, sweep(self.subsample, Clusters(centers, factors)), damping, best.rivals)
            if offer.score > best.score and not self._wastes_a_center(offer, best, CONVINCING_ROWS):
                best = offer
        return best

    def joined(self, candidate: Candidate) -> int:
        """How many clusters no gap parts from their nearest neighbour."""
        return int(
            np.count_nonzero(~isolated(self.subsample, candidate.stats, candidate.labels, candidate.clusters.factors))
        )

    def doubtful(self, candidate: Candidate, fewest_rows: int = REMOTE_VALUES) -> int:
        return count_doubtful(self.subsample, candidate.stats, candidate.labels, fewest_rows)

    def _challengers(self, first: Candidate, n_init: int, dips: np.ndarray, rng: Rng) -> Iterator[Candidate]:
        """Starts for the tables on which correlation misleads."""
        k, informed, strong = len(first.stats.sizes), self.informed, self._strong
        if k == 1:
            return
        # Among many columns, chance gives most a little weight, and together they drown the few real ones.
        best = strong | (informed > np.sort(informed)[-FEW_COLUMNS - 1 :][0])
        if best.any() and informed[~best].sum() > informed[best].sum() / 4:
            focused = self.attempt(StartKind.MOST_CORRELATED, informed * best, k, n_init, rng)
            yield focused
            if focused.score > 0 and (explained := focused.stats.explained * relevant(focused.stats)).any():
                yield self.attempt(StartKind.MOST_CORRELATED, explained * self.scaling.shares, k, n_init, rng)
        if effective_rows(self.subsample) < 2 * len(informed):
            return
        if dips.any():
            yield self.attempt(StartKind.BIMODAL, dips * self.scaling.shares, k, n_init, rng)
        if self._can_merge(k, MOST_BY_SEPARATION) and (columns := strong | relevant(first.stats)).any():
            kmeans = KMeans(self.subsample, columns * self.scaling.shares)
            run = kmeans.run(merge_by_separation(kmeans.run(kmeans.seed(3 * k, rng)).stats, k, kmeans.factors > 0))
            stats = kmeans.in_all_columns(run)
            merged = self.polish(StartKind.MERGED, stats, self._damping(stats), [*first.rivals, run.labels])
            if merged.score > first.score and not self.joined(merged):
                yield merged
        left, latest = strong, first
        for _ in range(MOST_PEELS):
            left = left & (latest.stats.explained < latest.stats.explained.max() / 3)
            if left.sum() < 2:
                return
            latest = self.attempt(StartKind.UNEXPLAINED, informed * left, k, n_init, rng)
            yield latest

    def _is_clear(self, candidate: Candidate, first: Candidate) -> bool:
        if candidate.score > CLEAR:
            return True
        return (
            candidate.score > CLEAR_WITH_GAPS
            and self._strong[relevant(first.stats)].sum() <= 1
            and not self.joined(candidate)
            and not self.doubtful(candidate, CONVINCING_ROWS)
        )

    def _wastes_a_center(self, offer: Candidate, best: Candidate, fewest_rows: int = REMOTE_VALUES) -> bool:
        """Whether it joins clusters that a gap parts, for the sake of what may be outliers."""
        return self.doubtful(offer, fewest_rows) > self.doubtful(best, fewest_rows) and not self.joined(best)

    def _can_merge(self, k: int, limit: int) -> bool:
        return 1 < k <= min(limit, len(self.subsample.weights) // 30)

    def _damping(self, stats: ClusterStats) -> np.ndarray:
        """An irrelevant column may add no more to a distance than the best one does within the clusters.

        A block of correlated, irrelevant columns shares that allowance.
        """
        matter = relevant(stats)
        allowance = max(1 - stats.explained.max(), LEAST_SHARE) / (1 + self._excess)
        return np.where(matter | ~matter.any(), 1, allowance)


def _strays(candidate: Candidate) -> int:
    """How many clusters are only a stray row or two."""
    return int((np.bincount(candidate.labels[candidate.labels >= 0]) < REMOTE_VALUES).sum())
