"""From a choice of columns to a measured partition of the subsample."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dwkmeans.method.search.agreement import adjusted_rand_index
from dwkmeans.method.search.correlation import FALSE_ALARMS
from dwkmeans.method.search.kmeans import KMeans, draw_for_seeds
from dwkmeans.method.search.merging import merge_by_inertia
from dwkmeans.method.search.separation import separation, stand_apart
from dwkmeans.method.search.subsample import Subsample
from dwkmeans.method.selection import COMPONENTS, relevant
from dwkmeans.model.diagnostics import StartKind
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.scan.points import Run
from dwkmeans.scan.threads import in_threads

#: To merge clusters down to k, a run first finds this many times k.
FINE_CLUSTERS = 3
#: Merging needs some rows in each fine cluster, and a table of all their pairs.
ROWS_PER_FINE_CLUSTER, MOST_BY_INERTIA = 10, 512
USUAL_STEPS = 10


@dataclass(frozen=True)
class Candidate:
    kind: StartKind
    columns: np.ndarray  # (p,) those that it clusters on
    stats: ClusterStats  # of all columns
    labels: np.ndarray
    separation: float
    apart: np.ndarray  # (k,) the clusters that a gap parts from their nearest neighbour
    stability: float | None  # how well independent runs on these columns agree with the best one


@dataclass(frozen=True)
class Search:
    subsample: Subsample
    k: int
    n_runs: int
    rng: np.random.Generator

    def on(self, kind: StartKind, columns: np.ndarray, n_runs: int) -> list[Candidate]:
        """A start on `columns`, and another if its clusters turn out to explain more columns."""
        columns = self._usable(columns)
        found = self._best_run(kind, columns, n_runs)
        wider = self._usable(columns | relevant(found.stats, false_alarms=FALSE_ALARMS))
        return [found] if (wider == columns).all() else [found, self._best_run(kind, wider, n_runs)]

    def kmeans(self, columns: np.ndarray) -> KMeans:
        """Each of `columns` counts the same, but for copies and the user's steering."""
        return KMeans(self.subsample.rows, columns * self.subsample.influence)

    def fine_draws(self, most_k: int) -> np.ndarray | None:
        count = FINE_CLUSTERS * self.k
        can_merge = 1 < self.k <= most_k and count * ROWS_PER_FINE_CLUSTER <= len(self.subsample.rows.weights)
        return draw_for_seeds(count, self.rng) if can_merge else None

    def measure(
        self, kind: StartKind, columns: np.ndarray, kmeans: KMeans, run: Run, stability: float | None
    ) -> Candidate:
        stats = kmeans.in_all_columns(run)
        score = separation(self.subsample.rows, stats, run.labels, self.subsample.steps)
        apart = stand_apart(kmeans.points, run.centers, run.labels) if score > 0 else np.zeros(self.k, bool)
        return Candidate(kind, columns, stats, run.labels, score, apart, stability)

    def _usable(self, columns: np.ndarray) -> np.ndarray:
        allowed = self.subsample.influence > 0
        columns = self.subsample.embedding.whole(columns | self.subsample.insisted) & allowed
        return columns if columns.any() else allowed

    def _best_run(self, kind: StartKind, columns: np.ndarray, n_runs: int) -> Candidate:
        whole = self.kmeans(columns)
        # Among many columns a row holds its own centre fast, and k-means stays where it started.
        kmeans = whole.in_components(2 * self.k) if columns.sum() > max(COMPONENTS, 2 * self.k) else whole
        draws = [draw_for_seeds(self.k, self.rng) for _ in range(n_runs)]
        if (fine := self.fine_draws(MOST_BY_INERTIA)) is not None:
            draws.insert(0, fine)  # it takes longest
        runs = in_threads(partial(self._run, kmeans), draws, USUAL_STEPS * kmeans.points.size * sum(map(len, draws)))
        best, *others = sorted(runs, key=lambda run: run.inertia)
        stability = float(np.mean([adjusted_rand_index(best.labels, run.labels) for run in others])) if others else None
        if kmeans is not whole:
            best = whole.run(whole.means_of(best.labels, self.k))
        return self.measure(kind, columns, whole, best, stability)

    def _run(self, kmeans: KMeans, draws: np.ndarray) -> Run:
        run = kmeans.run(kmeans.seed(draws))
        return run if len(draws) == self.k else kmeans.run(merge_by_inertia(run.centers, run.sizes, self.k))
