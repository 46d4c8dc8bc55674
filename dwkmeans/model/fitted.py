"""A fitted model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import Evidence, Profile
from dwkmeans.model.schema import Schema
from dwkmeans.model.settings import Settings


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


@dataclass(frozen=True)
class Model:
    schema: Schema
    clusters: Clusters
    features: FeatureStats
    duplicates: list[list[int]]
    sizes: np.ndarray  # (k,) rows, or their total weight
    weighted: bool
    n_rows: int
    history: list[Step]
    converged: bool
    n_passes: int
    k_scores: list[tuple[int, float]]
    evidence: Evidence
    profile: Profile
    settings: Settings
    versions: dict[str, str]

    @property
    def names(self) -> list[str]:
        return self.schema.names

    @property
    def centers(self) -> np.ndarray:
        """(k, p) in the data's units; NaN for a category."""
        centers = self.schema.in_data_units(self.clusters.numbers)
        centers[:, self.clusters.owners] = np.nan
        return centers

    def overall_shares(self, feature: int) -> np.ndarray:
        """Of the levels of a category, in the whole table."""
        shares = self.clusters.shares(feature)
        return self.sizes @ shares / (self.sizes @ shares.sum(axis=1) or 1)

    @property
    def ranking(self) -> np.ndarray:
        return self.features.ranking

    @property
    def duplicate_names(self) -> list[list[str]]:
        """Each group of near-duplicate columns, best first."""
        places = np.argsort(self.ranking)
        return [[self.names[column] for column in sorted(group, key=places.__getitem__)] for group in self.duplicates]
