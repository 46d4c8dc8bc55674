"""Columns that say the same thing."""

from typing import NamedTuple

import numpy as np

from dwkmeans.method.search.signals import SLAB, unit_columns
from dwkmeans.scan.block import Sample

#: Columns that correlate above the first are near-duplicates. By the second, they have one column's influence together.
DISTINCT, SAME = 0.95, 0.99
#: Columns that only the clusters make alike are uncorrelated within the clusters.
WITHIN_CORRELATION = 0.5
FEWEST_ROWS = 20
#: Multiplications that comparing all pairs may take. Wider tables are compared on fewer rows.
PAIR_WORK = 4e9


class Duplicates(NamedTuple):
    shares: np.ndarray  # (p,) each column's part of one column's influence
    groups: list[list[int]]


def find_duplicates(sample: Sample, residuals: Sample | None = None) -> Duplicates:
    """Compare standardised columns and, once there are clusters, their residuals too."""
    n, p = sample.values.shape
    shares = np.ones(p)
    if n < FEWEST_ROWS:
        return Duplicates(shares, [])
    stride = -(-n // max(int(PAIR_WORK / p**2), 128))
    units, *within = (unit_columns(Sample(*(part[::stride] for part in rows))) for rows in (sample, residuals) if rows)
    neighbours = {}
    for start in range(0, p, SLAB):
        slab = slice(start, start + SLAB)
        likeness = np.abs(units[:, slab].T @ units)
        for gaps in within:
            exact = likeness > 1 - 1e-5  # leaves no residuals to compare, if it is a flag
            likeness *= exact | (np.abs(gaps[:, slab].T @ gaps) > WITHIN_CORRELATION)
        shares[slab] /= np.maximum(np.clip((likeness - DISTINCT) / (SAME - DISTINCT), 0, 1).sum(axis=1).round(2), 1)
        close = likeness > DISTINCT
        for column in np.flatnonzero(close.sum(axis=1) > 1):
            neighbours[start + int(column)] = np.packbits(close[column])
    return Duplicates(shares, _group(neighbours, p))


def _group(neighbours: dict[int, np.ndarray], n_columns: int) -> list[list[int]]:
    """Each group is a column and its close neighbours, so that a chain of likeness joins no unlike ends."""
    groups, free = [], np.ones(n_columns, bool)
    for leader in sorted(neighbours, key=lambda column: -int(np.bitwise_count(neighbours[column]).sum())):
        if free[leader]:
            members = np.flatnonzero(np.unpackbits(neighbours[leader], count=n_columns) & free)
            free[members] = False
            groups.append(members.tolist())
    return sorted(group for group in groups if len(group) > 1)
