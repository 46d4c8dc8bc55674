"""Centres, and the distance by which a row belongs to the nearest one."""

from dataclasses import dataclass, field, replace

import numpy as np

from dwkmeans.model.shapes import Shapes
from dwkmeans.model.statistics import ClusterStats, category_totals, no_levels, owners_among, ratio


@dataclass(frozen=True)
class Clusters:
    """The squared distance from a row to a centre is Σ factors · (row − centre)², over the cells that are present.

    A category counts as one indicator for each of its levels, under its one factor. Its centre is the share of each.
    With `shapes`, those decide where a row belongs, and the factors only stand for all clusters together.
    """

    centers: np.ndarray  # (k, p + levels) each transformed feature, with 0 for a category; then the levels
    factors: np.ndarray  # (p,)
    owners: np.ndarray = field(default_factory=no_levels)  # (levels,) the feature that each belongs to, in order
    shapes: Shapes | None = None

    def __len__(self) -> int:
        return len(self.centers)

    @property
    def used(self) -> np.ndarray:
        """(p,) which features count in the distance."""
        return self.factors > 0

    @property
    def used_numbers(self) -> np.ndarray:
        return np.setdiff1d(np.flatnonzero(self.used), self.owners)

    @property
    def numbers(self) -> np.ndarray:
        """(k, p) the centres without the levels."""
        return self.centers[:, : len(self.factors)]

    def shares(self, feature: int) -> np.ndarray:
        """(k, its levels) the centres of a category."""
        return self.centers[:, len(self.factors) + np.flatnonzero(self.owners == feature)]

    def overall_shares(self, feature: int, sizes: np.ndarray) -> np.ndarray:
        """Of the levels of a category, in clusters of these sizes together."""
        shares = self.shares(feature)
        return sizes @ shares / (sizes @ shares.sum(axis=1) or 1)

    def places(self, features: np.ndarray) -> np.ndarray:
        """Where these features, and then their levels, stand in a centre."""
        categories = features[np.isin(features, self.owners)]
        return np.concatenate([features, *(len(self.factors) + np.flatnonzero(self.owners == at) for at in categories)])

    def take(self, features: np.ndarray) -> Clusters:
        owners, shapes = owners_among(self.owners, features), self.shapes and self.shapes.take(features)
        return Clusters(self.centers[:, self.places(features)], self.factors[features], owners, shapes)

    def put(self, features: np.ndarray, part: Clusters) -> Clusters:
        """The reverse of `take`, for a part that has all the features in use."""
        centers, factors = self.centers.copy(), self.factors.copy()
        centers[:, self.places(features)], factors[features] = part.centers, part.factors
        return Clusters(centers, factors, self.owners, part.shapes and part.shapes.among(features, len(factors)))

    def moved_to(self, centers: np.ndarray) -> Clusters:
        return replace(self, centers=centers)

    def on_sphere(self) -> Clusters:
        """With centres of one length, so that the nearest is the one at the least angle (spherical k-means).

        Otherwise a loose cluster, whose mean is short, would draw in every row that is unlike the others.
        """
        lengths, centers = np.sqrt(self.numbers**2 @ self.factors), self.centers.copy()
        stretch = ratio(np.full(len(self), lengths.sum()), lengths * np.count_nonzero(lengths))
        centers[:, : len(self.factors)] *= np.where(self.used, stretch[:, None], 1)
        return self.moved_to(centers)

    def coordinates(self, offsets: np.ndarray) -> np.ndarray:
        """Offsets from any origin, in a space where the distance is the Euclidean one."""
        return offsets * np.sqrt(np.append(self.factors, self.factors[self.owners]))

    def level_distances(self) -> np.ndarray:
        """(k, levels) the squared distance from each centre to a cell of each level, before the factor."""
        shares = self.centers[:, len(self.factors) :]
        return np.maximum(1 - 2 * shares + category_totals(shares**2, self.owners), 0)

    def level_costs(self) -> np.ndarray:
        """(k, levels) what a cell of each level adds to the distance."""
        if self.shapes:
            return -2 * np.log(np.where(self.used[self.owners], self.centers[:, len(self.factors) :], 1))
        return self.level_distances() * self.factors[self.owners]

    def total(self, squares: np.ndarray) -> float:
        """Sums of squares for each feature, as one sum of squared distances."""
        return float((squares * self.factors)[self.used].sum())

    def inertia(self, stats: ClusterStats) -> float:
        return self.total(stats.squares)
