"""The first pass: each column's range and holes, a sample of rows, and the rows that hold extremes.

Rows are chosen by their place in the whole table, so the outcome does not depend on the blocks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwkmeans.scan.kernels import find_extremes
from dwkmeans.scan.scanner import Rows, frozen

SAMPLE_ROWS = 50_000
SAMPLE_ROWS_PER_CLUSTER = 400
SAMPLE_CELLS = 12_000_000
#: Rows are dealt into this many strata, and each gives its extremes: several rows of a tiny, remote cluster.
STRATA = 16
EXTREME_CELLS = 1_000_000


def sample_size(n_columns: int, k: int) -> int:
    wanted = max(SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER * k)
    return max(min(wanted, SAMPLE_CELLS // n_columns), 4 * k, 100)


class Draw(NamedTuple):
    """What one block adds to the sample."""

    first_row: int  # among the table's rows of positive weight
    points: np.ndarray | None  # along the block's running weight; None takes every row
    weight: float  # of the table, that each point stands for


def plan_draws(counts: np.ndarray, weights: np.ndarray, size: int, rng: np.random.Generator) -> list[Draw]:
    """One point in each of `size` equal stretches of weight, given each block's rows and total weight."""
    first_rows = (np.cumsum(counts) - counts).tolist()
    if counts.sum() <= size:
        return [Draw(first, None, 0.0) for first in first_rows]
    ends = np.cumsum(weights)
    stretch = ends[-1] / size
    points = (np.arange(size) + rng.random(size)) * stretch
    blocks = zip(first_rows, np.split(points, points.searchsorted(ends[:-1])), ends - weights, strict=True)
    return [Draw(first, own - start, stretch) for first, own, start in blocks]


def draw_rows(n_rows: int, weights: np.ndarray | None, draw: Draw) -> tuple[np.ndarray, np.ndarray]:
    """The rows drawn, and the weight that each stands for."""
    if draw.points is None:
        return np.arange(n_rows), np.ones(n_rows) if weights is None else weights
    hits = draw.points.astype(int) if weights is None else np.cumsum(weights).searchsorted(draw.points, "right")
    rows, times = np.unique(np.minimum(hits, n_rows - 1), return_counts=True)
    return rows, times * draw.weight


def thin(weights: np.ndarray, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` rows, and weights with which they stand for all."""
    (draw,) = plan_draws(np.array([len(weights)]), weights.sum(keepdims=True), size, rng)
    return draw_rows(len(weights), weights, draw)


@dataclass(frozen=True)
class Survey:
    n_rows: int  # of positive weight
    missing: np.ndarray  # (p,) cells
    records: np.ndarray  # (2, strata, p) the negated minima and the maxima; −inf where there is no value
    holders: np.ndarray  # (2, strata, p) the row that holds each record, or −1 if it is not kept
    extremes: np.ndarray  # (e, p) those rows, in the table's order
    sample: np.ndarray  # (m, p)
    sample_weights: np.ndarray  # (m,) the weight of the table that each row stands for

    @property
    def low(self) -> np.ndarray:
        return -self.records[0].max(axis=0).astype(float)

    @property
    def high(self) -> np.ndarray:
        return self.records[1].max(axis=0).astype(float)

    @staticmethod
    def merge(parts: Sequence["Survey"]) -> "Survey":
        records = np.stack([part.records for part in parts])
        holders = np.stack([part.holders for part in parts])
        holders = np.take_along_axis(holders, records.argmax(axis=0)[None], axis=0)[0]
        kept = _distinct(holders)
        return Survey(
            n_rows=sum(part.n_rows for part in parts),
            missing=np.sum([part.missing for part in parts], axis=0),
            records=records.max(axis=0),
            holders=holders,
            extremes=np.vstack([part.extremes[np.isin(_distinct(part.holders), kept)] for part in parts]),
            sample=np.vstack([part.sample for part in parts]),
            sample_weights=np.concatenate([part.sample_weights for part in parts]),
        )

    def __sizeof__(self) -> int:
        return self.sample.nbytes + self.extremes.nbytes  # Dask would take this for a few bytes


def survey(rows: Rows, draw: Draw) -> Survey:
    if rows.weights is not None:
        rows = Rows(rows.values[rows.weights > 0], rows.weights[rows.weights > 0])
    values = frozen(rows.values)
    n, p = values.shape
    strata = min(max(EXTREME_CELLS // (2 * p * p), 1), STRATA)
    low, high = np.full(strata * p, np.inf, values.dtype), np.full(strata * p, -np.inf, values.dtype)
    lines, holes = np.full((2, strata * p), -1, np.int32), np.zeros(strata * p, np.int32)
    find_extremes(values.ravel(), low, high, lines[0], lines[1], holes)

    local = lines.reshape(2, strata, p).astype(np.int64) * strata + np.arange(strata)[:, None]
    unwatched = np.arange(p) % -(-2 * p * p // EXTREME_CELLS) > 0  # only on very wide tables
    local[..., unwatched if draw.points is not None else slice(None)] = -1
    drawn, weights = draw_rows(n, rows.weights, draw)
    return Survey(
        n_rows=n,
        missing=holes.reshape(strata, p).sum(axis=0),
        records=np.roll(np.stack([-low, high]).reshape(2, strata, p), draw.first_row, axis=1),
        holders=np.roll(np.where(local < 0, -1, local + draw.first_row), draw.first_row, axis=1),
        extremes=values[_distinct(local)],
        sample=values[drawn],
        sample_weights=weights,
    )


def _distinct(holders: np.ndarray) -> np.ndarray:
    return np.unique(holders[holders >= 0])
