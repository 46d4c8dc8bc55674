"""Plain k-means on a few thousand standardised rows, for the starts."""

import math

import numpy as np

from dwkmeans.method.components import leading_components
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.scan.block import Sample
from dwkmeans.scan.points import Points, Run
from dwkmeans.scan.scanner import sweep

MAX_STEPS = 30
#: Multiplications for the seeds of one run, and for its steps. With very many clusters, later rounds do the rest.
RUN_WORK, FEWEST_TRIALS, FEWEST_STEPS = 3e9, 4, 2
TOLERANCE = 3e-4


class KMeans:
    """Runs from many seeds under one set of factors. Its centres are in the space of its `points`."""

    def __init__(self, sample: Sample, factors: np.ndarray) -> None:
        self._whole, self._factors, self._used = sample, factors, np.flatnonzero(factors)
        self._roots = np.sqrt(factors[self._used])
        cells = sample.values if len(self._used) == len(factors) else sample.values.take(self._used, axis=1)
        self._points = Points(np.multiply(cells, self._roots, dtype=np.float32), sample.weights)

    @property
    def points(self) -> np.ndarray:
        return self._points.filled

    def coordinates(self, centers: np.ndarray) -> np.ndarray:
        """Of centres that have all the columns."""
        return centers[:, self._used] * self._roots

    def in_components(self, count: int) -> KMeans:
        components = leading_components(self.points, count)
        return KMeans(Sample(components, self._whole.weights), np.ones(components.shape[1]))

    def in_all_columns(self, run: Run) -> ClusterStats:
        centers = np.zeros((len(run.sizes), len(self._factors)))
        centers[:, self._used] = run.centers / self._roots
        return sweep(self._whole, Clusters(centers, self._factors))

    def in_own_columns(self, run: Run) -> ClusterStats:
        """In the columns that have a factor, but not weighted by it."""
        rows = Sample(self._whole.values.take(self._used, axis=1), self._whole.weights)
        return sweep(rows, Clusters(run.centers / self._roots, self._roots**2))

    def weighted(self, centers: np.ndarray) -> np.ndarray:
        """Centres of `in_own_columns`, in the space of the points."""
        return centers * self._roots

    def mean_of(self, rows: np.ndarray) -> np.ndarray:
        return self.points[rows].sum(axis=0, dtype=float) / max(np.count_nonzero(rows), 1)

    def means_of(self, labels: np.ndarray, k: int) -> np.ndarray:
        return np.array([self.mean_of(labels == cluster) for cluster in range(k)])

    def seed(self, draws: np.ndarray) -> np.ndarray:
        affordable = max(int(RUN_WORK / self.points.size / len(draws)), FEWEST_TRIALS)
        return self._points.seeds(draws[:, :affordable].copy())

    def run(self, centers: np.ndarray) -> Run:
        steps = min(max(int(RUN_WORK / self.points.size / len(centers)), FEWEST_STEPS), MAX_STEPS)
        return self._points.lloyd(centers, steps, TOLERANCE)


def draw_for_seeds(k: int, rng: np.random.Generator) -> np.ndarray:
    return rng.random((k, 2 + int(math.log(k))))
