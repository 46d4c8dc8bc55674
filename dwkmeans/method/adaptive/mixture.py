"""Expectation-maximisation of a mixture: Gaussian in the numbers, and with shares for the levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.shapes import Bundle, Shapes
from dwkmeans.model.statistics import category_totals, ratio
from dwkmeans.scan.block import Sample
from dwkmeans.scan.scanner import all_distances, memberships

#: No cluster is narrower in any direction than this share of a column's variance, and its rounding error.
FLOOR = 0.01
#: A cluster's variances start from so many rows' worth of the shared ones, and its levels from half a row each.
SHARED_ROWS, LEVEL_ROWS = 3, 0.5
#: A level that the sample lacks is taken to have this share.
UNSEEN_SHARE = 1e-3
#: A smaller membership is left out of the correlations, so that their cost does not grow with k.
NEGLIGIBLE = 1e-4
#: The first steps from a poor start gain little, and then more.
FEWEST_STEPS = 5


@dataclass(frozen=True)
class Moments:
    """Of each cluster in each feature, with the numbers as z-scores."""

    sizes: np.ndarray  # (k,)
    present: np.ndarray  # (k, p)
    means: np.ndarray  # (k, p)
    shared: np.ndarray  # (p,) the variance within all clusters
    variances: np.ndarray  # (k, p) shrunk towards that
    level_counts: np.ndarray  # (k, levels)


@dataclass(frozen=True)
class Mixture:
    """The steps of EM on some transformed rows. Their weights count as rows' worth of evidence."""

    rows: Sample
    scaling: Scaling
    floor: float = FLOOR

    def run(
        self, shares: np.ndarray, used: np.ndarray, bundles: list[np.ndarray], max_iter: int, tol: float
    ) -> Clusters:
        """From (n, k) memberships, until a step raises the mean log-likelihood by less than `tol`."""
        return self.resume(self.maximise(shares, used, bundles), max_iter - 1, tol, FEWEST_STEPS)

    def resume(self, clusters: Clusters, max_iter: int, tol: float, fewest: int = 1) -> Clusters:
        assert clusters.shapes
        previous, bundles = -np.inf, [bundle.features for bundle in clusters.shapes.bundles]
        for step in range(max_iter):
            shares, likelihood = self.expect(clusters)
            clusters = self.maximise(shares, clusters.used, bundles, clusters)
            if step >= fewest and abs(likelihood - previous) <= tol:
                break
            previous = likelihood
        return clusters

    def expect(self, clusters: Clusters) -> tuple[np.ndarray, float]:
        shares, densities = memberships(all_distances(self.rows, clusters))
        # The costs are in the units of the factors, which change from step to step.
        units = self._counts[clusters.used_numbers] @ np.log(clusters.factors[clusters.used_numbers]) / 2
        return shares, float((self.rows.weights @ densities + units) / self.rows.weights.sum())

    def maximise(
        self, shares: np.ndarray, used: np.ndarray, bundles: list[np.ndarray], before: Clusters | None = None
    ) -> Clusters:
        """`before` gave the memberships, and tells what to expect in a missing cell."""
        scaling, weights = self.scaling, shares * self.rows.weights[:, None]
        moments = self.moments(weights)
        means, variances, found = moments.means, moments.variances + self.floors, []
        for at, features in enumerate(bundles):
            means[:, features], covariances = self._covariances(weights, features, moments, before, at)
            variances[:, features] = covariances.diagonal(axis1=1, axis2=2)
            deviations = np.sqrt(variances[:, features])
            found.append(Bundle(features, covariances / deviations[:, :, None] / deviations[:, None]))

        overall = ratio(moments.level_counts.sum(axis=0), moments.present.sum(axis=0)[scaling.owners]) + UNSEEN_SHARE
        counts = moments.level_counts + LEVEL_ROWS * np.bincount(scaling.owners)[scaling.owners] * overall
        level_shares = counts / category_totals(counts, scaling.owners)
        priors, is_number = np.maximum(moments.sizes, 1e-9) / moments.sizes.sum(), used & ~scaling.is_category
        pooled = np.where(is_number, priors @ variances, 1) * self._deviations**2
        shapes = Shapes(priors, np.where(is_number, variances * self._deviations**2, 1), tuple(found))
        return Clusters(
            np.hstack([scaling.mean + means * self._deviations, level_shares]), used / pooled, scaling.owners, shapes
        )

    def moments(self, weights: np.ndarray) -> Moments:
        """`weights` is (n, k): the part of each row's weight that falls to each cluster."""
        sizes = weights.sum(axis=0)
        present = np.maximum(sizes[:, None] - weights.T @ self._holes, 0)
        means = ratio(weights.T @ self.scores, present)
        squares = np.maximum(weights.T @ self._squares - present * means**2, 0)
        shared = ratio(squares.sum(axis=0), present.sum(axis=0))
        return Moments(
            sizes,
            present,
            means,
            shared,
            (squares + SHARED_ROWS * shared) / (present + SHARED_ROWS),
            weights.T @ self._levels,
        )

    @cached_property
    def floors(self) -> np.ndarray:
        return self.floor + (self.scaling.steps / self._deviations) ** 2 / 12

    @cached_property
    def scores(self) -> np.ndarray:
        """(n, p) z-scores, with 0 for a missing cell and for a category."""
        scores = (self.rows.values - self.scaling.mean) / self._deviations
        scores[self.is_missing] = scores[:, self.scaling.is_category] = 0
        return scores

    @cached_property
    def is_missing(self) -> np.ndarray:
        return np.isnan(self.rows.values)

    def _covariances(
        self, weights: np.ndarray, features: np.ndarray, moments: Moments, before: Clusters | None, bundle: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The means and covariances of a bundle. A cluster's correlations start from a row's worth of the shared ones
        for each column, and a row with two holes in the bundle has no say."""
        (_, k), b = weights.shape, len(features)
        scores, holes = self.scores[:, features], self.is_missing[:, features]
        is_usable = holes.sum(axis=1) <= (before is not None)
        sizes, means, products = np.zeros(k), moments.means[:, features], np.zeros((k, b, b))
        expected = self._in_scores(before, bundle) if before and holes.any() else None
        for cluster in range(k):
            rows = np.flatnonzero((weights[:, cluster] > NEGLIGIBLE * self.rows.weights) & is_usable)
            own, cells = weights[rows, cluster], scores[rows]
            if expected:
                center, precision = (each[cluster] for each in expected)
                pulls = np.where(holes[rows], 0, cells - center) @ precision
                cells = np.where(holes[rows], center - pulls / precision.diagonal(), cells)
                products[cluster] = np.diag(own @ holes[rows] / precision.diagonal())
            if len(rows):
                sizes[cluster], means[cluster] = own.sum(), own @ cells / own.sum()
                gaps = cells - means[cluster]
                products[cluster] += (gaps.T * own) @ gaps
        shared = (products.sum(axis=0) + 1e-9 * np.diag(moments.shared[features] + 1)) / (sizes.sum() + 1e-9)
        variances = (products.diagonal(axis1=1, axis2=2) + SHARED_ROWS * shared.diagonal()) / (
            sizes[:, None] + SHARED_ROWS
        )
        products += b * shared
        stretch = np.sqrt(variances / products.diagonal(axis1=1, axis2=2))
        return means, products * stretch[:, :, None] * stretch[:, None] + np.diag(self.floors[features])

    def _in_scores(self, clusters: Clusters, bundle: int) -> tuple[np.ndarray, np.ndarray]:
        """The centres and the precisions of a bundle, in z-scores."""
        assert clusters.shapes
        features, unit = (own := clusters.shapes.bundles[bundle]).features, self._deviations
        deviations = np.sqrt(clusters.shapes.variances[:, features]) / unit[features]
        centers = ((clusters.numbers - self.scaling.mean) / unit)[:, features]
        return centers, own.precisions() / deviations[:, :, None] / deviations[:, None]

    @cached_property
    def _deviations(self) -> np.ndarray:
        return np.where(self.scaling.varying, self.scaling.deviation, 1)

    @cached_property
    def _squares(self) -> np.ndarray:
        return self.scores**2

    @cached_property
    def _holes(self) -> sparse.csr_array:
        return sparse.csr_array(self.is_missing, dtype=float)

    @cached_property
    def _counts(self) -> np.ndarray:
        return self.rows.weights.sum() - self.rows.weights @ self._holes

    @cached_property
    def _levels(self) -> sparse.csr_array:
        """(n, levels) indicators."""
        categories, firsts = np.unique(self.scaling.owners, return_index=True)
        rows, at = np.nonzero(~self.is_missing[:, categories])
        places = firsts[at] + self.rows.values[rows, categories[at]].astype(int)
        return sparse.csr_array(
            (np.ones(len(rows)), (rows, places)), shape=(len(self.rows.weights), len(self.scaling.owners))
        )


def soft_means(sample: Sample, scaling: Scaling, clusters: Clusters) -> np.ndarray:
    """The centres after one step of EM. A cluster that has lost its rows stays where it was."""
    assert clusters.shapes
    mixture = Mixture(Sample(sample.values, sample.weights / sample.weights.mean()), scaling)
    shares, bundles = mixture.expect(clusters)[0], [bundle.features for bundle in clusters.shapes.bundles]
    has_rows = mixture.rows.weights @ shares >= 1
    return np.where(
        has_rows[:, None], mixture.maximise(shares, clusters.used, bundles, clusters).centers, clusters.centers
    )
