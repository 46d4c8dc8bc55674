"""A numeric table in row blocks, and the passes over it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.execution.blocks import Blocks
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.schema import Schema
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.model.survey import Survey
from dwkmeans.scan.labeller import Labeller
from dwkmeans.scan.survey import Draws, plan_draws, survey_block


@dataclass(frozen=True)
class Table:
    blocks: Blocks  # of `Block`
    names: list[str]
    dtype: np.dtype
    weights: Blocks | None = None  # the same weights that the rows carry, cheaper to read
    cells_per_row: int = 0  # the room that a row takes, if that is not one cell for each column
    uncached: Blocks | None = None  # if `blocks` are kept in memory for a while

    @property
    def n_rows(self) -> int:
        return int(self.blocks.edges[-1])

    @property
    def nbytes(self) -> int:
        return self.n_rows * (self.cells_per_row or len(self.names)) * self.dtype.itemsize

    def draws(self, sample_size: int, rng: np.random.Generator) -> Draws:
        counts = totals = np.diff(self.blocks.edges)
        if self.weights:
            counts, totals = map(np.array, zip(*self.weights.map(_count).collect("Row weights"), strict=True))
            if not counts.any():
                raise InputError("All sample weights are zero. At least one must be positive.")
        return plan_draws(counts, totals, sample_size, rng)

    def survey(self, sample_size: int, rng: np.random.Generator, title: str = "Survey") -> Survey:
        return self.blocks.map(survey_block, self.draws(sample_size, rng)).reduce(Survey.merge, title)

    def scan(self, schema: Schema, clusters: Clusters) -> ClusterStats:
        """Labels, centre sums and dispersions, in one read of each block. This is the fused solver."""
        return self.blocks.map(Labeller(schema, clusters).sweep).reduce(ClusterStats.merge, "Round")

    def among_blocks(self, rows: np.ndarray) -> Blocks:
        """For each block, its own numbers for some rising `rows` of the table."""
        return Blocks.read(partial(_within, rows), self.blocks.edges)


def _within(rows: np.ndarray, block: slice) -> np.ndarray:
    return rows[slice(*rows.searchsorted([block.start, block.stop]))] - block.start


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
