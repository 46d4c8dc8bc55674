"""A numeric table in row blocks, and the passes over it."""

from dataclasses import dataclass

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.execution.blocks import Blocks
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.schema import Schema
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.model.survey import Survey
from dwkmeans.scan.labeller import Labeller
from dwkmeans.scan.survey import plan_draws, survey_block


@dataclass(frozen=True)
class Table:
    blocks: Blocks  # of `Block`
    names: list[str]
    dtype: np.dtype
    weights: Blocks | None = None  # the same weights that the rows carry, cheaper to read
    cells_per_row: int = 0  # the room that a row takes, if that is not one cell for each column

    @property
    def n_rows(self) -> int:
        return int(self.blocks.edges[-1])

    @property
    def nbytes(self) -> int:
        return self.n_rows * (self.cells_per_row or len(self.names)) * self.dtype.itemsize

    def survey(self, sample_size: int, rng: np.random.Generator) -> Survey:
        counts = totals = np.diff(self.blocks.edges)
        if self.weights:
            counts, totals = map(np.array, zip(*self.weights.map(_count).collect("Row weights"), strict=True))
            if not counts.any():
                raise InputError("All sample weights are zero. At least one must be positive.")
        draws = plan_draws(counts, totals, sample_size, rng)
        return self.blocks.map(survey_block, draws).reduce(Survey.merge, "Survey")

    def scan(self, schema: Schema, clusters: Clusters) -> ClusterStats:
        """Labels, centre sums and dispersions, in one read of each block. This is the fused solver."""
        return self.blocks.map(Labeller(schema, clusters).sweep).reduce(ClusterStats.merge, "Round")

    def describe(self, schema: Schema, shown: np.ndarray, clusters: Clusters) -> ClusterStats:
        """A scan that also sums the raw cells, and keeps the labels of the rows `shown`, which must be in order."""
        edges = self.blocks.edges
        own = [
            rows - start for rows, start in zip(np.split(shown, shown.searchsorted(edges[1:-1])), edges, strict=False)
        ]
        return self.blocks.map(Labeller(schema, clusters).describe, own).reduce(ClusterStats.merge, "Round")


def _count(weights: np.ndarray) -> tuple[int, float]:
    return int(np.count_nonzero(weights)), weights.sum()


def checked_weights(block: np.ndarray) -> np.ndarray:
    weights = np.asarray(block, dtype=float).ravel()
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        first = weights[bad][0]
        raise InputError(
            f"Sample weights must be finite and at least 0, and one is {'missing' if np.isnan(first) else first}. "
            "Correct it; a weight of 0 leaves a row out of the fit."
        )
    return weights
