"""A few thousand points, laid out once for many runs of plain k-means."""

import math
from typing import NamedTuple

import numpy as np

from dwkmeans.scan.nearest import GROUP, RANKS
from dwkmeans.scan.search_kernels import choose_seeds, run_lloyd
from dwkmeans.scan.simd import PITCH, TILE, aligned


class Run(NamedTuple):
    centers: np.ndarray
    sizes: np.ndarray
    labels: np.ndarray  # −1 for a point with no cell
    inertia: float


class Points:
    """They are standardised, so float32 holds them well enough. Any number of threads may use them at once."""

    def __init__(self, values: np.ndarray, weights: np.ndarray) -> None:
        self.values, self.weights = np.ascontiguousarray(values, np.float32), weights
        holes = np.isnan(self.values)
        self._has_holes = bool(holes.any())
        self._is_usable = ~holes.all(axis=1) if self._has_holes else np.ones(len(holes), bool)
        #: With the mean, which is 0, in each hole.
        self.filled = np.where(holes, 0, self.values) if self._has_holes else self.values
        self._tiles = _tiled(self.values)
        self._filled_tiles = _tiled(self.filled) if self._has_holes else self._tiles
        self._weights = _tiled((weights * self._is_usable)[:, None])[:, 0, :TILE].copy()

    def seeds(self, draws: np.ndarray) -> np.ndarray:
        """(k, p) by greedy k-means++. `draws` has a number from 0 to 1 for each seed and each of its trials."""
        (k, trials), shape = draws.shape, self._weights.shape
        chosen, tried = np.empty(k, int), np.empty((trials, *shape), np.float32)
        odds = np.ones(shape, np.float32), self._weights.sum(axis=0)
        scratch = *odds, tried, np.empty((trials, TILE), np.float32), np.empty(trials, int)
        geometry = self._geometry(trials, tabulated=True)
        choose_seeds(self._filled_tiles, self.filled, self._weights, draws, geometry, scratch, chosen)
        return self.filled[chosen].astype(float)

    def lloyd(self, centers: np.ndarray, most_steps: int, tolerance: float) -> Run:
        centers, labels = np.array(centers, float, order="C"), np.full(self._weights.shape, -1, np.int32)
        state = centers, labels, np.zeros(centers.shape), np.zeros(centers.shape), np.empty(TILE)
        limits, geometry = (most_steps, tolerance), self._geometry(len(centers))
        inertia = run_lloyd(self._tiles, self.values, self._weights, self._has_holes, limits, geometry, state)
        labels = np.where(self._is_usable, labels.ravel()[: len(self.weights)], -1)
        return Run(centers, np.bincount(labels + 1, self.weights, len(centers) + 1)[1:], labels, inertia)

    def _geometry(self, k: int, *, tabulated: bool = False) -> tuple[np.ndarray, ...]:
        groups, p = math.ceil(k / GROUP), self.values.shape[1]
        targets = np.full((groups, p, GROUP), np.inf, np.float32)  # spare centres are never nearest
        found = np.empty((RANKS + groups * GROUP * tabulated, TILE), np.float32)
        return targets, np.zeros((GROUP, TILE), np.float32), found


def _tiled(values: np.ndarray) -> np.ndarray:
    (whole, rest), p = divmod(len(values), TILE), values.shape[1]
    tiles = aligned((whole + bool(rest), p, PITCH), np.float32)
    tiles[:whole, :, :TILE] = values[: whole * TILE].reshape(whole, TILE, p).swapaxes(1, 2)
    tiles[whole:, :, :rest] = values[whole * TILE :].T
    return tiles
