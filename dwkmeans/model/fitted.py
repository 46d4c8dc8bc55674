"""A fitted model."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import Changes, ClusterMap, Evidence
from dwkmeans.model.profiles import ClusterRule, LabelImage, Norms, Profiles
from dwkmeans.model.schema import Schema
from dwkmeans.model.settings import Settings
from dwkmeans.model.statistics import ratio


class Step(NamedTuple):
    inertia: float
    center_change: float  # the share of the inertia that moving the centres to their means would remove
    weight_change: float  # the mean squared relative change of the factors that reweighing would make


@dataclass(frozen=True)
class FeatureStats:
    """What the fit measured, with one value for each feature of the schema."""

    weights: np.ndarray
    importances: np.ndarray
    explained: np.ndarray
    selected: np.ndarray
    ranking: np.ndarray  # their positions, best first; the selected ones lead
    means: np.ndarray  # transformed
    deviations: np.ndarray  # transformed; 0 for a constant column
    missing_shares: np.ndarray
    outlier_shares: np.ndarray

    def contrasts(self, clusters: Clusters, sizes: np.ndarray) -> np.ndarray:
        """(k, p) how far each centre lies from the overall mean, in standard deviations. A category has no sign."""
        offsets = clusters.numbers - self.means
        for feature in np.unique(clusters.owners):
            offsets[:, feature] = np.linalg.norm(
                clusters.shares(feature) - clusters.overall_shares(feature, sizes), axis=1
            )
        return ratio(offsets, self.deviations)


@dataclass(frozen=True)
class Model:
    schema: Schema
    clusters: Clusters
    features: FeatureStats
    duplicates: list[list[int]]
    sizes: np.ndarray  # (k,) rows, or their total weight
    unlabelled: float  # the same of the rows that have no usable cell
    weighted: bool
    n_rows: int
    history: list[Step]
    converged: bool
    n_passes: int
    k_scores: list[tuple[int, float]]
    evidence: Evidence
    profiles: Profiles
    rules: list[ClusterRule]
    norms: Norms
    map: ClusterMap
    settings: Settings
    versions: dict[str, str]
    image: LabelImage | None = None
    changes: Changes | None = None
    table_options: dict[str, Any] = field(default_factory=dict)  # that the table was opened and weighted with

    @property
    def names(self) -> list[str]:
        return self.schema.names

    @property
    def centers(self) -> np.ndarray:
        """(k, p) in the data's units; NaN for a category."""
        centers = self.schema.in_data_units(self.clusters.numbers)
        centers[:, self.clusters.owners] = np.nan
        return centers

    @property
    def shares(self) -> np.ndarray:
        """(k,) of all rows, with the unlabelled ones."""
        return self.sizes / (self.sizes.sum() + self.unlabelled)

    @cached_property
    def contrasts(self) -> np.ndarray:
        return self.features.contrasts(self.clusters, self.sizes)

    @cached_property
    def cluster_weights(self) -> np.ndarray:
        """(k, p) how much each feature counts in each cluster: its precision there, on z-scores. Each row sums to 1."""
        clusters, variances = self.clusters, self.schema.scales[1] ** 2
        weights = np.tile(clusters.factors * variances, (len(clusters), 1))
        if clusters.shapes:
            weights = clusters.used * variances / clusters.shapes.variances
            for at in np.unique(clusters.owners):  # a pure level counts as little as a flag that is cut cleanly
                weights[:, at] /= 1 - (clusters.shares(at) ** 2).sum(axis=1) + variances[at] / 3 + 1e-12
        return ratio(weights, weights.sum(axis=1, keepdims=True))

    @property
    def ranking(self) -> np.ndarray:
        return self.features.ranking

    @property
    def duplicate_names(self) -> list[list[str]]:
        """Each group of near-duplicate columns, best first."""
        places = np.argsort(self.ranking)
        return [[self.names[column] for column in sorted(group, key=places.__getitem__)] for group in self.duplicates]
