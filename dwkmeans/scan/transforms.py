"""What is done to raw columns before distances: outliers become missing, and tails are capped or logged."""

from dataclasses import dataclass, replace

import numpy as np

from dwkmeans.method.prepare.logs import Log
from dwkmeans.scan.kernels import blank_and_cap
from dwkmeans.scan.scanner import frozen

SLAB_CELLS = 100_000  # few enough to stay in the cache while columns are picked out


@dataclass(frozen=True)
class Taming:
    low: np.ndarray  # (p,) cells below this are missing; −inf for none
    high: np.ndarray  # (p,)
    floor: np.ndarray  # (p,) other cells below this are raised to it; −inf for none
    ceiling: np.ndarray  # (p,)
    origin: np.ndarray  # (p,)
    knee: np.ndarray  # (p,) a cell becomes asinh((x − origin) / knee), a log that allows 0; 0 leaves it alone

    @staticmethod
    def none(n_columns: int) -> "Taming":
        return Taming(*np.repeat([[-np.inf], [np.inf], [-np.inf], [np.inf], [0], [0]], n_columns, axis=1))

    @property
    def limits(self) -> tuple[np.ndarray, ...]:
        return self.low, self.high, self.floor, self.ceiling

    @property
    def changed(self) -> np.ndarray:
        return np.isfinite(self.limits).any(axis=0) | (self.knee > 0)

    @property
    def fenced(self) -> np.ndarray:
        return np.isfinite(self.low) | np.isfinite(self.high)

    def take(self, columns: np.ndarray) -> "Taming":
        return Taming(*(each[columns] for each in (*self.limits, self.origin, self.knee)))

    def apply(self, values: np.ndarray) -> np.ndarray:
        if not self.changed.any():
            return values
        tamed = np.empty(values.shape, values.dtype)
        with np.errstate(over="ignore"):  # a fence past float32's range is no fence
            blank_and_cap(frozen(values), *(limit.astype(values.dtype) for limit in self.limits), tamed)
        return self._compress(tamed)

    def without_limits(self) -> "Taming":
        return replace(Taming.none(len(self.knee)), origin=self.origin, knee=self.knee)

    def _compress(self, values: np.ndarray) -> np.ndarray:
        logged = np.flatnonzero(self.knee)
        log = Log(self.origin[logged].astype(values.dtype), self.knee[logged].astype(values.dtype))
        step = max(SLAB_CELLS // values.shape[1], 1)
        for start in range(0, len(values) if len(logged) else 0, step):
            slab = values[start : start + step]
            slab[:, logged] = log.apply(slab.take(logged, axis=1))
        return values

    def expand(self, values: np.ndarray) -> np.ndarray:
        """Back to the data's units."""
        logged = np.flatnonzero(self.knee)
        values = values.copy()
        values[..., logged] = Log(self.origin[logged], self.knee[logged]).undo(values[..., logged])
        return values
