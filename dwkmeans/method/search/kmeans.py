"""Plain k-means on a few thousand standardised rows, for the starts."""

import math
from typing import NamedTuple

import numpy as np

from dwkmeans.method.components import leading_components
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.scan.block import Sample
from dwkmeans.scan.scanner import Scanner, sweep

MAX_STEPS = 30
TOLERANCE = 3e-4


class Run(NamedTuple):
    stats: ClusterStats  # of the columns in use
    labels: np.ndarray
    inertia: float


class KMeans:
    """Runs from many seeds under one set of factors. Its centres have only the columns whose factor is not 0."""

    def __init__(self, sample: Sample, factors: np.ndarray) -> None:
        self._whole, self._all_factors, self._used = sample, factors, np.flatnonzero(factors)
        self._sample, self.factors = Sample(sample.values.take(self._used, axis=1), sample.weights), factors[self._used]
        self._filled = np.where(np.isnan(self._sample.values), 0, self._sample.values)
        self._points = np.multiply(self._filled.T, np.sqrt(self.factors)[:, None], order="C", dtype=self._filled.dtype)
        self._norms = np.einsum("jn,jn->n", self._points, self._points)

    @property
    def points(self) -> np.ndarray:
        """The rows, in the space of `coordinates`."""
        return self._points.T

    def coordinates(self, centers: np.ndarray) -> np.ndarray:
        return centers * np.sqrt(self.factors)

    def in_components(self, count: int) -> KMeans:
        components = leading_components(self.points, count)
        return KMeans(Sample(components, self._sample.weights), np.ones(components.shape[1]))

    def in_all_columns(self, run: Run) -> ClusterStats:
        centers = np.zeros((len(run.stats.sizes), len(self._all_factors)))
        centers[:, self._used] = run.stats.means
        return sweep(self._whole, Clusters(centers, self._all_factors))

    def mean_of(self, rows: np.ndarray) -> np.ndarray:
        return self._filled[rows].sum(axis=0, dtype=float) / max(np.count_nonzero(rows), 1)

    def means_of(self, labels: np.ndarray, k: int) -> np.ndarray:
        return np.array([self.mean_of(labels == cluster) for cluster in range(k)])

    def seed(self, k: int, rng: np.random.Generator) -> np.ndarray:
        """Greedy k-means++: of a few rows drawn by their distance, each centre is the one that helps most."""
        weights = self._sample.weights
        draws = rng.random((k, 2 + int(math.log(k))))
        nearest = np.full(len(weights), np.inf, self._points.dtype)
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
        scanner = Scanner(self._sample, Clusters(centers, self.factors))
        previous = np.inf
        for _ in range(MAX_STEPS):
            stats = scanner.sweep(centers)
            centers, inertia = stats.means, stats.squares @ self.factors
            if inertia >= (1 - TOLERANCE) * previous:
                break
            previous = inertia
        return Run(stats, scanner.assignment.labels, stats.within @ self.factors)
