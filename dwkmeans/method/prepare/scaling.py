"""Each column's centre and spread."""

from dataclasses import dataclass, replace

import numpy as np

from dwkmeans.model.schema import Schema
from dwkmeans.model.statistics import owners_among


@dataclass(frozen=True)
class Scaling:
    """The scales of all features side by side, for arithmetic."""

    mean: np.ndarray  # (p,)
    deviation: np.ndarray  # (p,) standard deviation; 0 for a constant column
    absolute: np.ndarray  # (p,) mean absolute deviation
    shares: np.ndarray  # (p,) the part of one column's influence that each has; copies split theirs
    steps: np.ndarray  # (p,) how coarse each column is; 0 where that is not to count
    owners: np.ndarray  # (levels,) the feature that each level belongs to
    n_rows: int

    @staticmethod
    def of(schema: Schema, n_rows: int) -> Scaling:
        mean, deviation, absolute = schema.scales
        return Scaling(mean, deviation, absolute, np.ones(len(mean)), np.zeros(len(mean)), schema.level_owners, n_rows)

    @property
    def varying(self) -> np.ndarray:
        return self.deviation > 0

    @property
    def is_category(self) -> np.ndarray:
        return np.bincount(self.owners, minlength=len(self.mean)) > 0

    def take(self, features: np.ndarray) -> Scaling:
        arrays = (each[features] for each in (self.mean, self.deviation, self.absolute, self.shares, self.steps))
        return Scaling(*arrays, owners_among(self.owners, features), self.n_rows)  # type: ignore[call-arg]

    def unitless(self) -> Scaling:
        """The scales of the bare formula, which takes every column as it comes."""
        ones = self.varying.astype(float)
        return replace(self, deviation=ones, absolute=ones)
