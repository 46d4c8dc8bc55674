"""The outer loop: cluster under the weights, measure, reweigh."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from dwkmeans.method.adaptive.mixture import soft_means
from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.method.rules import Rule
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.fitted import Step
from dwkmeans.model.shapes import Shapes
from dwkmeans.model.sparse_rows import dense
from dwkmeans.model.stages import State, Weights
from dwkmeans.model.statistics import ClusterStats, ratio
from dwkmeans.scan.block import Sample
from dwkmeans.scan.levels import with_indicators
from dwkmeans.scan.scanner import assign

#: Gives statistics about the centres of these clusters, or about better ones that it found.
Solver = Callable[[Clusters], ClusterStats]

#: Lloyd's steps converge slowly where clusters overlap. On the table, where each is a pass, these updates are longer
#: and keep some of the last move (Polyak's heavy ball), which goes about four times as far.
MOMENTUM_UPDATES, STEP_LENGTH, MOMENTUM = range(2, 8), 2.5, 0.6
#: A fit converges slowly if its first update leaves more than this share of the change.
SLOW_CONVERGENCE = 0.02
#: After those updates, a pass must promise this many times `tol` to be worth its cost.
LATE_TOLERANCE = 30
#: A refit stops sooner still: further steps would slide the borders through a cloud, and relabel rows for little gain.
REFIT_TOLERANCE = 150


@dataclass(frozen=True)
class Loop:
    solve: Solver
    rule: Rule
    scaling: Scaling
    sample: Sample  # gives new centres to empty clusters
    max_iter: int
    tol: float
    use_momentum: bool = False
    earlier_inertia: float | None = None  # of the model that a refit starts from
    shapes: Shapes | None = None  # which were learnt on the sample, so that the table has only to be measured
    on_sphere: bool = False  # whether the centres are kept to one length

    @property
    def is_refit(self) -> bool:
        return self.earlier_inertia is not None

    def start(self, centers: np.ndarray, weights: Weights) -> State:
        return self._measure(centers, weights, None)

    def rounds(self, state: State) -> Iterator[State]:
        """The state given, and each one after it."""
        yield state
        while len(state.history) <= self.max_iter and not self.converged(state):
            weights = self.rule.weigh(state.stats, self.scaling)
            state = self._measure(self._next_centers(state, weights), weights, state)
            yield state

    def run(self, centers: np.ndarray, weights: Weights) -> State:
        return deque(self.rounds(self.start(centers, weights)), maxlen=1)[0]

    def converged(self, state: State) -> bool:
        updates, last = len(state.history) - 1, state.history[-1]
        if self.shapes and (updates or not self.is_refit):
            return True
        if not updates:  # the centres have not seen these rows, unless they are the very rows of the earlier model
            return self.earlier_inertia is not None and math.isclose(last.inertia, self.earlier_inertia, rel_tol=1e-6)
        is_late = self.use_momentum and updates >= MOMENTUM_UPDATES[-1]
        tol = self.tol * (REFIT_TOLERANCE if self.is_refit else LATE_TOLERANCE if is_late else 1)
        # The weights of a wide matrix lag a round behind its centres, and no single one moves a row.
        weight_change = last.weight_change**2 if self.on_sphere else last.weight_change
        return max(last.center_change, weight_change) <= max(tol, 1e-24)

    def _measure(self, centers: np.ndarray, weights: Weights, before: State | None) -> State:
        clusters = Clusters(centers, weights.factors, self.scaling.owners, self.shapes)
        stats = self.solve(clusters.on_sphere() if self.on_sphere and (before or not self.is_refit) else clusters)
        inertia = clusters.inertia(stats)
        gain = clusters.total(stats.gains)
        if self.on_sphere:
            moves = clusters.moved_to(stats.means).on_sphere().centers - stats.centers
            gain = clusters.total(stats.sizes @ moves[:, : len(weights.factors)] ** 2)
        floor = 1e-6 * clusters.total(stats.between)  # a perfect fit leaves only rounding error
        old, new = (self._influence(each) for each in (weights, self.rule.weigh(stats, self.scaling)))
        weight_change = ratio((new - old) ** 2, new + old).sum()
        step = Step(inertia, float(ratio(np.array(gain), max(inertia, floor))), float(weight_change))
        previous, history = (before.stats.centers, before.history) if before else (centers, ())
        return State(weights, stats, stats.centers - previous, (*history, step), self.shapes)

    def _influence(self, weights: Weights) -> np.ndarray:
        influence = weights.factors * self.scaling.deviation**2
        return ratio(influence, influence.sum())

    def _next_centers(self, state: State, weights: Weights) -> np.ndarray:
        if self.shapes:
            return soft_means(self.sample, self.scaling, state.clusters)
        stats, history = state.stats, state.history
        centers = stats.means.copy()
        is_slow = (
            len(history) in MOMENTUM_UPDATES and history[1].center_change > SLOW_CONVERGENCE * history[0].center_change
        )
        if self.use_momentum and is_slow:
            centers = stats.centers + STEP_LENGTH * stats.shifts + MOMENTUM * state.move
        # In a refit, the number of an empty cluster must not come to mean other rows.
        for empty in () if self.is_refit else np.flatnonzero(stats.sizes == 0):
            clusters = Clusters(centers, weights.factors, self.scaling.owners)
            distances = assign(self.sample, clusters).squared_distances
            if distances.max() <= 1e-9 * clusters.total(self.scaling.deviation**2):
                break  # there are fewer distinct rows than clusters
            row = with_indicators(dense(self.sample.values[[distances.argmax()]]), self.scaling.owners)[0]
            centers[empty] = np.where(np.isnan(row), stats.column_means, row)
        return centers
