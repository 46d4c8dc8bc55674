"""What an adaptive cluster has beside its centre: a size, and its own variances and correlations."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

#: A power of two. Larger bundles scored no better on real tables, and cost the square of their size.
MOST_IN_BUNDLE = 16


class Bundle(NamedTuple):
    """Numbers that vary together within the clusters. Different bundles count as independent."""

    features: np.ndarray  # (b,)
    correlations: np.ndarray  # (k, b, b)

    def whitening(self) -> np.ndarray:
        """(k, b, b) lower triangles that turn standardised gaps into independent ones."""
        return np.tril(np.linalg.inv(np.linalg.cholesky(self.correlations)))

    def precisions(self) -> np.ndarray:
        return np.linalg.inv(self.correlations)

    def log_determinants(self) -> np.ndarray:
        return np.linalg.slogdet(self.correlations)[1]


@dataclass(frozen=True)
class Shapes:
    """A row belongs to the cluster with the least cost, which is −2·log(prior · density) up to a constant.

    Numbers are Gaussian, and a level has its share in the centre. A missing cell is integrated out. A row that lacks
    two or more cells of a bundle takes the others there as independent, which needs no matrix of its own.
    """

    priors: np.ndarray  # (k,) shares of the rows
    variances: np.ndarray  # (k, p) of the transformed numbers; 1 for a feature that is no number in use
    bundles: tuple[Bundle, ...]

    def take(self, features: np.ndarray) -> Shapes:
        places, bundles = {old: new for new, old in enumerate(features.tolist())}, []
        for members, correlations in self.bundles:
            if len(kept := np.flatnonzero(np.isin(members, features))) > 1:
                bundles.append(
                    Bundle(np.array([places[old] for old in members[kept]]), correlations[:, kept[:, None], kept])
                )
        return Shapes(self.priors, self.variances[:, features], tuple(bundles))

    def among(self, features: np.ndarray, n_features: int) -> Shapes:
        """The reverse of `take`."""
        variances = np.ones((len(self.priors), n_features))
        variances[:, features] = self.variances
        return Shapes(
            self.priors, variances, tuple(Bundle(features[own], correlations) for own, correlations in self.bundles)
        )
