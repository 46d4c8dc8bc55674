"""How far a fit has come. A checkpoint stores these values."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import Evidence
from dwkmeans.model.fitted import Step
from dwkmeans.model.schema import Schema
from dwkmeans.model.shapes import Shapes
from dwkmeans.model.statistics import ClusterStats


class Weights(NamedTuple):
    weights: np.ndarray  # (p,) the w of the rule's formula
    factors: np.ndarray  # (p,) on squared differences in the data's units
    importances: np.ndarray  # (p,) larger is more relevant; sums to 1


@dataclass(frozen=True)
class Start:
    """All that the work on the sample decides."""

    schema: Schema
    remote_rows: list[int]  # those of the survey's extreme rows that join the sample
    centers: np.ndarray
    weights: Weights
    shares: np.ndarray  # (p,) of one column's influence, that each feature may have
    steps: np.ndarray  # (p,) how coarse each feature is, in standard deviations
    duplicates: list[list[int]]
    evidence: Evidence
    k_scores: list[tuple[int, float]]
    shapes: Shapes | None = None
    passes: int = 0  # over the table, that it took beside the survey

    @property
    def clusters(self) -> Clusters:
        return Clusters(self.centers, self.weights.factors, self.schema.level_owners, self.shapes)


@dataclass(frozen=True)
class State:
    """A model that has been measured: `stats` came from these weights and `stats.centers`."""

    weights: Weights
    stats: ClusterStats
    history: tuple[Step, ...]
    shapes: Shapes | None = None

    @property
    def clusters(self) -> Clusters:
        return Clusters(self.stats.centers, self.weights.factors, self.stats.owners, self.shapes)


class Pilot(NamedTuple):
    """Clusters that were found in one block, and that the survey then measured on all rows."""

    start: Start
    state: State
