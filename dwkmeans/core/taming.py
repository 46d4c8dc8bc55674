"""What is done to raw columns before distances: outliers become missing, and heavy tails are logged."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Taming:
    low: np.ndarray  # (p,) cells below this are missing; −inf for none
    high: np.ndarray  # (p,)
    knee: np.ndarray  # (p,) a cell becomes asinh(x / knee), a log that allows 0; 0 leaves it alone

    @staticmethod
    def none(n_columns: int) -> "Taming":
        return Taming(np.full(n_columns, -np.inf), np.full(n_columns, np.inf), np.zeros(n_columns))

    @property
    def fenced(self) -> np.ndarray:
        return np.isfinite(self.low) | np.isfinite(self.high)

    def take(self, columns: np.ndarray) -> "Taming":
        return Taming(self.low[columns], self.high[columns], self.knee[columns])

    def apply(self, values: np.ndarray) -> np.ndarray:
        return self.compress(self.fence(values))

    def fence(self, values: np.ndarray) -> np.ndarray:
        if not self.fenced.any():
            return values
        outside = (values < self.low.astype(values.dtype)) | (values > self.high.astype(values.dtype))
        return np.where(outside, np.nan, values)

    def compress(self, values: np.ndarray) -> np.ndarray:
        logged = np.flatnonzero(self.knee)
        if len(logged):
            values = values.copy()
            values[:, logged] = np.arcsinh(values[:, logged] / self.knee[logged].astype(values.dtype))
        return values

    def expand(self, values: np.ndarray) -> np.ndarray:
        """Back to the data's units."""
        logged = np.flatnonzero(self.knee)
        values = values.copy()
        values[..., logged] = np.sinh(values[..., logged]) * self.knee[logged]
        return values
