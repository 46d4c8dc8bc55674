"""How the dispersion of each column within the clusters becomes its weight."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.method.selection import relevant
from dwkmeans.model.settings import Settings
from dwkmeans.model.stages import Weights
from dwkmeans.model.statistics import ClusterStats, ratio

#: Squares within the clusters that are this small a part of those between them are rounding error.
NEGLIGIBLE = 1e-26


class Rule(Protocol):
    def even(self, scaling: Scaling) -> Weights:
        """The weights before anything is known."""

    def weigh(self, stats: ClusterStats, scaling: Scaling) -> Weights: ...


def make_rule(settings: Settings) -> Rule:
    if settings.rule == "sparse":
        return SparseRule(None if isinstance(settings.l1_bound, str) else settings.l1_bound)
    return PowerRule(settings.rule == "absolute", settings.beta, settings.smoothing)


@dataclass(frozen=True)
class PowerRule:
    """w ∝ D^(−1/(β−1)), with D from absolute or squared deviations."""

    absolute: bool
    beta: float
    smoothing: float

    def even(self, scaling: Scaling) -> Weights:
        even = _normalized(_candidates(scaling).astype(float))
        return Weights(even, _factors(even, scaling), even)

    def weigh(self, stats: ClusterStats, scaling: Scaling) -> Weights:
        within, total = (stats.absolutes, scaling.absolute) if self.absolute else (stats.within, scaling.deviation**2)
        dispersion = ratio(within, stats.column_counts * total)
        dispersion[stats.squares <= NEGLIGIBLE * stats.between] = 0
        dispersion[scaling.owners] = (1 - stats.explained[scaling.owners]) ** (0.5 if self.absolute else 1)
        # A value is known to half a step only. Otherwise a flag, which any cut explains fully, would take all weight.
        least = np.minimum(ratio(scaling.steps / 2, scaling.absolute) ** (1 if self.absolute else 2), 1)
        coarse = np.maximum(dispersion, least)
        if scaling.varying.any():
            added = self.smoothing * np.average(coarse, weights=_counted(scaling))
            dispersion, coarse = dispersion + added, coarse + added
        live = scaling.varying & (dispersion > 0)
        if not live.any():  # every row sits on its centre
            return self.even(scaling)

        logs = np.log(dispersion[live])
        weights, influence, importances = np.zeros((3, len(live)))
        importances[live] = _from_logs(-logs)
        if self.beta == 1:
            weights[importances.argmax()] = influence[importances.argmax()] = 1
        else:  # in logs, since w^(2β) underflows
            weights[live] = _from_logs(-logs / (self.beta - 1))
            influence[live] = _from_logs(
                -np.log(coarse[live]) / (self.beta - 1) * self.beta * (2 if self.absolute else 1)
            )
        return Weights(_normalized(weights), _factors(influence, scaling), _normalized(importances))


@dataclass(frozen=True)
class SparseRule:
    """Witten and Tibshirani's: w ∝ max(B − δ, 0), with B the sum of squares between the clusters."""

    l1_bound: float | None  # None sets δ so that the irrelevant columns get exactly 0

    def even(self, scaling: Scaling) -> Weights:
        even = _candidates(scaling).astype(float)
        return Weights(even / np.linalg.norm(even), _factors(even, scaling), _normalized(even))

    def weigh(self, stats: ClusterStats, scaling: Scaling) -> Weights:
        between = ratio(stats.between, stats.column_counts * scaling.deviation**2)
        between[scaling.owners] = (stats.explained * scaling.varying)[scaling.owners]
        if not between.any():
            return self.even(scaling)
        if self.l1_bound is None:
            threshold = between[~relevant(stats, scaling.n_rows)].max(initial=0)
        else:
            threshold = _least_threshold(between, self.l1_bound)
        weights = np.maximum(between - threshold, 0)
        if not weights.any():
            weights[between.argmax()] = 1
        return Weights(weights / np.linalg.norm(weights), _factors(weights, scaling), _normalized(between))


@dataclass(frozen=True)
class FixedRule:
    """Weights that are settled, as in a refit."""

    weights: Weights

    def even(self, scaling: Scaling) -> Weights:
        return self.weights

    def weigh(self, stats: ClusterStats, scaling: Scaling) -> Weights:
        return self.weights


def _least_threshold(between: np.ndarray, l1_bound: float) -> float:
    def fits(threshold: float) -> bool:
        weights = np.maximum(between - threshold, 0)
        return weights.sum() <= l1_bound * np.linalg.norm(weights)

    if fits(0):
        return 0
    low, high = 0.0, between.max()
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (low, middle) if fits(middle) else (middle, high)
    return high


def _factors(influence: np.ndarray, scaling: Scaling) -> np.ndarray:
    shared = influence * scaling.shares
    influence = shared if shared.any() else influence
    return influence / influence.max() / np.where(scaling.varying, scaling.deviation, 1) ** 2


def _counted(scaling: Scaling) -> np.ndarray:
    """How much each column counts in a mean over the columns."""
    shares = scaling.shares * scaling.varying
    return shares if shares.any() else 1.0 * scaling.varying


def _candidates(scaling: Scaling) -> np.ndarray:
    """The columns that may have weight. Where none varies, all tie."""
    return scaling.varying if scaling.varying.any() else ~scaling.varying


def _from_logs(logs: np.ndarray) -> np.ndarray:
    return np.exp(logs - logs.max())


def _normalized(values: np.ndarray) -> np.ndarray:
    return values / values.sum()
