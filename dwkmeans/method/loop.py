"""The outer loop: cluster under the weights, measure, reweigh."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dwkmeans.method.adaptive.mixture import soft_means
from dwkmeans.method.calibration import Calibration
from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.method.rules import Rule
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.fitted import Step
from dwkmeans.model.shapes import Shapes
from dwkmeans.model.sparse_rows import SparseRows, dense
from dwkmeans.model.stages import State, Weights
from dwkmeans.model.statistics import ClusterStats, ratio
from dwkmeans.scan.block import Sample
from dwkmeans.scan.levels import with_indicators
from dwkmeans.scan.scanner import assign, sweep_sample

#: Gives statistics about the centres of these clusters, or about better ones that it found.
Solver = Callable[[Clusters], ClusterStats]

#: Rounds on the sample are cheap, so they go this much further than those on the table.
SAMPLE_TOLERANCE = 0.01
#: A run on the sample may take this many multiplications, or as many as one pass if that is more.
SAMPLE_WORK = 1e10
#: Lloyd's steps converge slowly where clusters overlap. So many updates on the table are whole runs on the sample.
REHEARSED_UPDATES = 2
#: A shorter run is not worth its calibration, and a longer one would follow the chance in the sample.
FEWEST_REHEARSED_STEPS, REHEARSED_STEPS = 10, 20
#: After those updates, a pass must promise this many times `tol` to be worth its cost.
LATE_TOLERANCE = 100
#: A later round may be the last if the one before it came this close to the tolerance.
NEARLY = 3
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
    conclude: Solver | None = None  # on the table: the solver for a round that may be the last, which also labels
    earlier_inertia: float | None = None  # of the model that a refit starts from
    shapes: Shapes | None = None  # which were learnt on the sample, so that the table has only to be measured
    on_sphere: bool = False  # whether the centres are kept to one length
    sample_is_whole: bool = False

    @property
    def is_refit(self) -> bool:
        return self.earlier_inertia is not None

    def start(self, centers: np.ndarray, weights: Weights, calibration: Calibration | None = None) -> State:
        """With a `calibration` the centres are first brought to those of the table, so one round may be enough."""
        if calibration:
            centers, weights = self._rehearse(centers, weights, calibration)
        may_end = bool(calibration or self.shapes or self.is_refit or self.sample_is_whole)
        return self._measure(centers, weights, None, may_end=may_end)

    def rounds(self, state: State) -> Iterator[State]:
        """The state given, and each one after it."""
        yield state
        while not self.has_ended(state):
            updates = len(state.history)
            may_end = updates <= REHEARSED_UPDATES or updates == self.max_iter or self._is_within(state, NEARLY)
            state = self._measure(*self._update(state), state, may_end=may_end)
            yield state

    def run(self, centers: np.ndarray, weights: Weights) -> tuple[np.ndarray, Weights]:
        """On the sample, where it goes on for longer than on the table, as far as that is cheap."""
        steps = min(self.max_iter, self._affordable_steps(centers, weights))
        # The table will measure the last update, so the sample need not.
        loop = replace(self, max_iter=steps - 1, tol=self.tol * SAMPLE_TOLERANCE)
        state = deque(loop.rounds(loop.start(centers, weights)), maxlen=1)[0]
        return (state.stats.centers, state.weights) if loop.converged(state) else loop._update(state)

    def has_ended(self, state: State) -> bool:
        return len(state.history) > self.max_iter or (
            self.converged(state) and bool(state.stats.raw or not self.conclude)
        )

    def converged(self, state: State) -> bool:
        updates = len(state.history) - 1
        if self.shapes and (updates or not self.is_refit):
            return True
        if not updates and self.earlier_inertia is not None:  # the centres stay only if these are the very same rows
            return math.isclose(state.history[0].inertia, self.earlier_inertia, rel_tol=1e-6)
        return bool(updates or self.conclude) and self._is_within(state, 1)

    def _is_within(self, state: State, times: float) -> bool:
        last, is_late = state.history[-1], self.conclude and len(state.history) > REHEARSED_UPDATES
        tol = self.tol * (REFIT_TOLERANCE if self.is_refit else LATE_TOLERANCE if is_late else 1)
        # The weights of a wide matrix lag a round behind its centres, and no single one moves a row.
        weight_change = last.weight_change**2 if self.on_sphere else last.weight_change
        return max(last.center_change, weight_change) <= times * max(tol, 1e-24)

    def _update(self, state: State) -> tuple[np.ndarray, Weights]:
        weights = self.rule.weigh(state.stats, self.scaling)
        centers = self._next_centers(state, weights)
        is_rehearsed = self.conclude and len(state.history) <= REHEARSED_UPDATES
        is_cheap = self._affordable_steps(centers, weights) >= FEWEST_REHEARSED_STEPS
        if not (is_rehearsed and is_cheap) or self.sample_is_whole or self.is_refit:
            return centers, weights
        return self._rehearse(
            centers, weights, Calibration.between(sweep_sample(self.sample, state.clusters), state.stats)
        )

    def _affordable_steps(self, centers: np.ndarray, weights: Weights) -> int:
        values, k = self.sample.values, len(centers)
        cells = values.matrix.nnz if isinstance(values, SparseRows) else len(values) * np.count_nonzero(weights.factors)
        return int(max(SAMPLE_WORK / max(cells * k, 1), self.scaling.n_rows / len(values)))

    def _rehearse(self, centers: np.ndarray, weights: Weights, calibration: Calibration) -> tuple[np.ndarray, Weights]:
        solve, steps = partial(calibration.sweep, self.sample), min(self.max_iter, REHEARSED_STEPS)
        return replace(self, solve=solve, conclude=None, max_iter=steps).run(centers, weights)

    def _measure(self, centers: np.ndarray, weights: Weights, before: State | None, *, may_end: bool) -> State:
        clusters = Clusters(centers, weights.factors, self.scaling.owners, self.shapes)
        solve = self.conclude if self.conclude and may_end else self.solve
        stats = solve(clusters.on_sphere() if self.on_sphere and (before or not self.is_refit) else clusters)
        inertia = clusters.inertia(stats)
        gain = clusters.total(stats.gains)
        if self.on_sphere:
            moves = clusters.moved_to(stats.means).on_sphere().centers - stats.centers
            gain = clusters.total(stats.sizes @ moves[:, : len(weights.factors)] ** 2)
        floor = 1e-6 * clusters.total(stats.between)  # a perfect fit leaves only rounding error
        old, new = (self._influence(each) for each in (weights, self.rule.weigh(stats, self.scaling)))
        weight_change = ratio((new - old) ** 2, new + old).sum()
        step = Step(inertia, float(ratio(np.array(gain), max(inertia, floor))), float(weight_change))
        return State(weights, stats, (*(before.history if before else ()), step), self.shapes)

    def _influence(self, weights: Weights) -> np.ndarray:
        influence = weights.factors * self.scaling.deviation**2
        return ratio(influence, influence.sum())

    def _next_centers(self, state: State, weights: Weights) -> np.ndarray:
        if self.shapes:
            return soft_means(self.sample, self.scaling, state.clusters)
        stats, centers = state.stats, state.stats.means.copy()
        # In a refit, the number of an empty cluster must not come to mean other rows.
        for empty in () if self.is_refit else np.flatnonzero(stats.sizes == 0):
            clusters = Clusters(centers, weights.factors, self.scaling.owners)
            distances = assign(self.sample, clusters).squared_distances
            if distances.max() <= 1e-9 * clusters.total(self.scaling.deviation**2):
                break  # there are fewer distinct rows than clusters
            row = with_indicators(dense(self.sample.values[[distances.argmax()]]), self.scaling.owners)[0]
            centers[empty] = np.where(np.isnan(row), stats.column_means, row)
        return centers
