"""The outer loop: cluster under the weights, measure, reweigh."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.method.rules import Rule, Weights
from dwkmeans.scan.scanner import ClusterStats, Sample, assign, ratio

#: (centres, factors) → statistics about those centres, or about better ones that it found.
Solver = Callable[[np.ndarray, np.ndarray], ClusterStats]

#: Lloyd's steps crawl where clusters overlap. On the table, where each is a pass, these updates are longer
#: and keep some of the last move (Polyak's heavy ball), which goes about four times as far.
HURRIED_UPDATES, STRIDE, MOMENTUM = range(2, 8), 2.5, 0.6
#: A fit crawls if its first update leaves more than this share of the change.
CRAWL = 0.02
#: After those updates, a pass must promise this many times `tol` to be worth its cost.
IMPATIENCE = 30


class Step(NamedTuple):
    inertia: float
    center_change: float  # the share of the inertia that moving the centres to their means would remove
    weight_change: float  # the mean squared relative change of the factors that reweighing would make


@dataclass(frozen=True)
class State:
    """A model that has been measured: `stats` came from these weights and `stats.centers`."""

    weights: Weights
    stats: ClusterStats
    move: np.ndarray  # (k, p) from the centres before to these
    history: tuple[Step, ...]


@dataclass(frozen=True)
class Loop:
    solve: Solver
    rule: Rule
    scaling: Scaling
    sample: Sample  # gives new centres to empty clusters
    max_iter: int
    tol: float
    hurry: bool = False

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
        # The first state never counts: its centres have not seen these rows.
        updates, last = len(state.history) - 1, state.history[-1]
        tol = self.tol * (IMPATIENCE if self.hurry and updates >= HURRIED_UPDATES[-1] else 1)
        return updates > 0 and max(last.center_change, last.weight_change) <= max(tol, 1e-24)

    def _measure(self, centers: np.ndarray, weights: Weights, before: State | None) -> State:
        stats = self.solve(centers, weights.factors)
        inertia = stats.inertia(weights.factors)
        gain = ((stats.sums * stats.shifts).sum(axis=0) * weights.factors).sum()
        floor = 1e-6 * (stats.between * weights.factors).sum()  # a perfect fit leaves only rounding error
        old, new = (self._say(each) for each in (weights, self.rule.weigh(stats, self.scaling)))
        weight_change = ratio((new - old) ** 2, new + old).sum()
        step = Step(inertia, float(ratio(gain, max(inertia, floor))), float(weight_change))
        previous, history = (before.stats.centers, before.history) if before else (centers, ())
        return State(weights, stats, stats.centers - previous, (*history, step))

    def _say(self, weights: Weights) -> np.ndarray:
        say = weights.factors * self.scaling.deviation**2
        return ratio(say, say.sum())

    def _next_centers(self, state: State, weights: Weights) -> np.ndarray:
        stats, history = state.stats, state.history
        centers = stats.means.copy()
        crawls = len(history) in HURRIED_UPDATES and history[1].center_change > CRAWL * history[0].center_change
        if self.hurry and crawls:
            centers = stats.centers + STRIDE * stats.shifts + MOMENTUM * state.move
        for empty in np.flatnonzero(stats.sizes == 0):
            distances = assign(self.sample.values, centers, weights.factors).squared_distances
            if distances.max() <= 1e-9 * (weights.factors * self.scaling.deviation**2).sum():
                break  # there are fewer distinct rows than clusters
            row = self.sample.values[distances.argmax()]
            centers[empty] = np.where(np.isnan(row), self.scaling.mean, row)
        return centers
