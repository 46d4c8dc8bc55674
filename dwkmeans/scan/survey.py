"""One block's part of the survey.

Rows are chosen by their place in the whole table, so the outcome does not depend on the blocks.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwkmeans.model.sparse_rows import SparseRows
from dwkmeans.model.survey import Survey, distinct_rows
from dwkmeans.scan.block import Block, frozen
from dwkmeans.scan.kernels import find_extremes
from dwkmeans.scan.sparse_kernels import survey_sparse
from dwkmeans.scan.sparse_scanner import parts_of

#: Rows are dealt into this many strata, and each gives its extremes: several rows of a tiny, remote cluster.
STRATA = 16
EXTREME_CELLS = 1_000_000


class Draw(NamedTuple):
    """What one block adds to the sample."""

    first_row: int  # among the table's rows of positive weight
    points: np.ndarray | None  # along the block's running weight; None takes every row
    weight: float  # of the table, that each point stands for


@dataclass(frozen=True)
class Draws:
    """The draws of some blocks, in a few arrays however many blocks there are."""

    first_rows: np.ndarray  # (blocks,)
    edges: np.ndarray  # (blocks + 1,) of the table's running weight
    points: np.ndarray | None  # along that weight
    weight: float

    def __getitem__(self, part: slice) -> Draws:
        edges = self.edges[part.start : part.stop + 1]
        points = None if self.points is None else self.points[slice(*self.points.searchsorted(edges[[0, -1]]))]
        return Draws(self.first_rows[part], edges, points, self.weight)

    def __iter__(self) -> Iterator[Draw]:
        for at, first_row in enumerate(self.first_rows.tolist()):
            points = self[at : at + 1].points
            yield Draw(first_row, None if points is None else points - self.edges[at], self.weight)


def plan_draws(counts: np.ndarray, weights: np.ndarray, size: int, rng: np.random.Generator) -> Draws:
    """One point in each of `size` equal stretches of weight, given each block's rows and total weight."""
    first_rows, edges = np.cumsum(counts) - counts, np.append(0, np.cumsum(weights))
    if counts.sum() <= size:
        return Draws(first_rows, edges, None, 0.0)
    stretch = edges[-1] / size
    return Draws(first_rows, edges, (np.arange(size) + rng.random(size)) * stretch, stretch)


def draw_rows(n_rows: int, weights: np.ndarray | None, draw: Draw) -> tuple[np.ndarray, np.ndarray]:
    """The rows drawn, and the weight that each stands for."""
    if draw.points is None:
        return np.arange(n_rows), np.ones(n_rows) if weights is None else weights
    hits = draw.points.astype(int) if weights is None else np.cumsum(weights).searchsorted(draw.points, "right")
    rows, times = np.unique(np.minimum(hits, n_rows - 1), return_counts=True)
    return rows, times * draw.weight


def survey_block(rows: Block, draw: Draw) -> Survey:
    if rows.weights is not None:
        rows = rows._replace(values=rows.values[rows.weights > 0], weights=rows.weights[rows.weights > 0])
    if isinstance(rows.values, SparseRows):
        return _survey_sparse(rows, draw)
    values = frozen(rows.values)
    n, p = values.shape
    strata = min(max(EXTREME_CELLS // (2 * p * p), 1), STRATA)
    low, high = np.full(strata * p, np.inf, values.dtype), np.full(strata * p, -np.inf, values.dtype)
    lines, holes = np.full((2, strata * p), -1, np.int32), np.zeros(strata * p, np.int32)
    find_extremes(values.ravel(), low, high, lines[0], lines[1], holes)

    local = lines.reshape(2, strata, p).astype(np.int64) * strata + np.arange(strata)[:, None]
    stride = math.ceil(2 * p * p / EXTREME_CELLS)  # above 1 only on very wide tables
    keeps_extremes = np.arange(p) % stride == 0
    local[..., ~keeps_extremes if draw.points is not None else slice(None)] = -1
    records, categories = np.stack([-low, high]).reshape(2, strata, p), list(rows.dictionaries)
    # The codes of a block have no order, so only whether there are any is kept.
    local[..., categories] = -1
    records[..., categories] = np.where(np.isfinite(records[..., categories]), 0, -np.inf)
    drawn, weights = draw_rows(n, rows.weights, draw)
    return Survey(
        n_rows=n,
        missing=holes.reshape(strata, p).sum(axis=0),
        records=np.roll(records, draw.first_row, axis=1),
        holders=np.roll(np.where(local < 0, -1, local + draw.first_row), draw.first_row, axis=1),
        extremes=values[distinct_rows(local)],
        sample=values[drawn],
        sample_weights=weights,
        dictionaries={at: list(texts) for at, texts in rows.dictionaries.items()},
    ).pruned()


def _survey_sparse(rows: Block, draw: Draw) -> Survey:
    """It keeps no extreme rows, since each of its many columns would bring its own."""
    values, (n, p) = rows.values, rows.values.shape
    found, weights = np.zeros((p, 10)), frozen(np.empty(0) if rows.weights is None else rows.weights)
    found[:, 8:] = -np.inf
    survey_sparse(parts_of(values.matrix), weights, found)
    moments, (n_stored, missing), records = np.split(found.T, [6, 8])
    moments[5] = (n if rows.weights is None else weights.sum()) - moments[5]
    records = np.where(n_stored < n, np.maximum(records, 0), records)
    missing[values.places] = np.isnan(values.beside).sum(axis=0)
    records[:, values.places] = np.fmax.reduce([-values.beside, values.beside], axis=1, initial=-np.inf)
    drawn, drawn_weights = draw_rows(n, rows.weights, draw)
    return Survey(
        n_rows=n,
        missing=missing.astype(np.int64),
        records=records[:, None],
        holders=np.full((2, 1, p), -1, np.int8),
        extremes=np.empty((0, p), values.dtype),
        sample=values[drawn],
        sample_weights=drawn_weights,
        dictionaries={at: list(texts) for at, texts in rows.dictionaries.items()},
        moments=moments.copy(),
    ).pruned()
