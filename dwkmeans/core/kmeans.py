"""Plain k-means on a few thousand standardised rows, for the starts."""

import math
from typing import NamedTuple

import numpy as np

from dwkmeans.core.sweep import ClusterStats, Sample, Scanner

MAX_STEPS = 30
TOLERANCE = 3e-4


class Run(NamedTuple):
    stats: ClusterStats
    labels: np.ndarray
    inertia: float


class KMeans:
    """Runs from many seeds under one set of factors."""

    def __init__(self, sample: Sample, factors: np.ndarray) -> None:
        self._sample, self._factors = sample, factors
        self._filled = np.nan_to_num(sample.values)
        used = factors > 0
        self._points = np.ascontiguousarray((self._filled[:, used] * np.sqrt(factors[used])).T)
        self._norms = (self._points**2).sum(axis=0)

    def seed(self, k: int, rng: np.random.Generator) -> np.ndarray:
        """Greedy k-means++: of a few rows drawn by their distance, each centre is the one that helps most."""
        weights = self._sample.weights
        draws = rng.random((k, 2 + int(math.log(k))))
        nearest = np.full(len(weights), np.inf)
        chosen: list[int] = []
        for draw in draws:
            odds = np.cumsum(weights * nearest if chosen else weights)
            rows = odds.searchsorted((draw if chosen else draw[:1]) * odds[-1])
            distances = (-2 * self._points[:, rows].T) @ self._points
            distances += self._norms
            distances += self._norms[rows, None]
            np.minimum(distances, nearest, out=distances)
            best = (distances @ weights).argmin()
            nearest = np.maximum(distances[best], 0)
            chosen.append(rows[best])
        return self._filled[chosen].astype(float)

    def run(self, centers: np.ndarray) -> Run:
        scanner = Scanner(self._sample, self._factors, len(centers))
        previous = np.inf
        for _ in range(MAX_STEPS):
            stats = scanner.sweep(centers)
            centers, inertia = stats.means, stats.squares @ self._factors
            if inertia >= (1 - TOLERANCE) * previous:
                break
            previous = inertia
        return Run(stats, scanner.assignment.labels, stats.within @ self._factors)
