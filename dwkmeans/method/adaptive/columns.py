"""Which columns an adaptive model uses, and which of them it lets vary together."""

import numpy as np
from scipy.special import xlogy

from dwkmeans.method.adaptive.mixture import FLOOR, NEGLIGIBLE, Mixture
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.shapes import MOST_IN_BUNDLE
from dwkmeans.model.statistics import ratio

#: Only so many of the best columns have correlations, and only as far as there are rows to measure them on.
MOST_BUNDLED, ROWS_PER_COLUMN = 64, 5
#: The share of the rows that may lose a bundle's correlations, because they lack several of its cells.
MOST_BROKEN = 0.1
#: A column must raise twice the log-likelihood by this much for each row, and by half of what BIC asks.
LEAST_GAIN, PENALTY = 0.05, 0.5


def find_bundles(mixture: Mixture, shares: np.ndarray, candidates: np.ndarray) -> list[np.ndarray]:
    """Joins the pairs that correlate most within the clusters first. `candidates` are numbers, best first."""
    weights = mixture.rows.weights
    features = candidates[: min(MOST_BUNDLED, int(weights.sum()) // ROWS_PER_COLUMN)]
    scores, holes = mixture.scores[:, features], mixture.is_missing[:, features]
    strengths = np.zeros((len(features), len(features)))
    for own in shares.T * weights:
        rows = np.flatnonzero(own > NEGLIGIBLE * weights)
        gaps = np.where(holes[rows], 0, scores[rows] - ratio(own[rows] @ scores[rows], own[rows] @ ~holes[rows]))
        products = (gaps.T * own[rows]) @ gaps
        squares = products.diagonal() + FLOOR * own.sum()
        strengths += own.sum() * ratio(products**2, np.outer(squares, squares))

    def is_whole_enough(members: list[int]) -> bool:
        missing = holes[:, members].sum(axis=1)
        return weights @ ((missing > 1) & (missing < len(members) - 1)) <= MOST_BROKEN * weights.sum()

    bundle_of, pairs, has_holes = [[at] for at in range(len(features))], np.triu_indices(len(features), 1), holes.any()
    for first, second in np.transpose(pairs)[np.argsort(-strengths[pairs], kind="stable")].tolist():
        joined = bundle_of[first] + bundle_of[second]
        if (
            second not in bundle_of[first]
            and len(joined) <= MOST_IN_BUNDLE
            and (not has_holes or is_whole_enough(joined))
        ):
            for member in joined:
                bundle_of[member] = joined
    return [np.sort(features[members]) for at, members in enumerate(bundle_of) if len(members) > 1 and members[0] == at]


def column_gains(mixture: Mixture, shares: np.ndarray, clusters: Clusters) -> tuple[np.ndarray, np.ndarray]:
    """(p,) by how much knowing the cluster raises twice a row's log-likelihood in each feature, and if that counts."""
    weights, scaling = mixture.rows.weights, mixture.scaling
    moments, (_, k), n = mixture.moments(shares * weights[:, None]), shares.shape, weights.sum()
    whole = mixture.moments(weights[:, None])
    # A cut between two values of a flag is no sign of clusters, and heavy tails make variances differ by chance.
    blur = mixture.floor + 3 * (mixture.floors - mixture.floor)
    fourths = ratio(
        weights @ np.square(np.square(np.where(mixture.is_missing, 0, mixture.scores - whole.means))), whole.present[0]
    )
    tails = np.maximum(ratio(fourths, whole.shared**2) - 1, 2) / 2
    by_means = whole.present[0] * np.log((whole.shared + blur) / (moments.shared + blur))
    by_variances = (moments.present * np.log((moments.shared + blur) / (moments.variances + blur))).sum(axis=0) / tails
    gains, freedom = (
        np.maximum(
            by_means + by_variances, n * _gains_given_others(clusters, blur - mixture.floors, scaling.deviation)
        ),
        np.full(len(blur), 2.0 * (k - 1)),
    )

    if len(owners := scaling.owners):
        expected = moments.present[:, owners] * ratio(whole.level_counts, whole.present[:, owners])
        surprise = 2 * xlogy(moments.level_counts, ratio(moments.level_counts, expected) + 1e-300).sum(axis=0)
        gains[owners] = np.bincount(owners, surprise)[owners]
        freedom[owners] = (k - 1) * (np.bincount(owners, whole.level_counts[0] > 0) - 1)[owners]
    return np.maximum(gains / n, 0), (gains > PENALTY * freedom * np.log(n)) & (gains > LEAST_GAIN * n)


def _gains_given_others(clusters: Clusters, blur: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Long, parallel clusters differ in a column only once the others of its bundle are known."""
    assert clusters.shapes
    gains, priors = np.zeros(len(units)), clusters.shapes.priors
    for features, correlations in clusters.shapes.bundles:
        deviations = np.sqrt(clusters.shapes.variances[:, features]) / units[features]
        within = correlations * deviations[:, :, None] * deviations[:, None] + np.diag(blur[features])
        offsets = (clusters.centers[:, features] - priors @ clusters.centers[:, features]) / units[features]
        total = np.tensordot(priors, within, 1) + (offsets.T * priors) @ offsets
        sharpness = np.linalg.inv(within).diagonal(axis1=1, axis2=2)
        gains[features] = priors @ np.log(sharpness / np.linalg.inv(total).diagonal())
    return gains
