"""Centres, and the distance by which a row belongs to the nearest one."""

from dataclasses import dataclass, replace

import numpy as np

from dwkmeans.model.statistics import ClusterStats


@dataclass(frozen=True)
class Clusters:
    """The squared distance from a row to a centre is Σ factors · (row − centre)², over the cells that are present."""

    centers: np.ndarray  # (k, p) in the transformed columns
    factors: np.ndarray  # (p,)

    def __len__(self) -> int:
        return len(self.centers)

    @property
    def used(self) -> np.ndarray:
        """(p,) which features count in the distance."""
        return self.factors > 0

    def take(self, features: np.ndarray) -> "Clusters":
        return Clusters(self.centers[:, features], self.factors[features])

    def moved_to(self, centers: np.ndarray) -> "Clusters":
        return replace(self, centers=centers)

    def coordinates(self, offsets: np.ndarray) -> np.ndarray:
        """Offsets from any origin, in a space where the distance is the Euclidean one."""
        return offsets * np.sqrt(self.factors)

    def total(self, squares: np.ndarray) -> float:
        """Sums of squares for each feature, as one sum of squared distances."""
        return float((squares * self.factors)[self.used].sum())

    def inertia(self, stats: ClusterStats) -> float:
        return self.total(stats.squares)
