"""The loops that describe the clusters in the data's own units. Their callers prepare the arguments."""

import numpy as np

from dwkmeans.scan.numba_internals import kernel
from dwkmeans.scan.simd import LANES, if_present, load, multiply_add, prefetch, store, widen

Array = np.ndarray
#: Cells by which the fetching runs ahead of the arithmetic.
AHEAD = 1024


@kernel
def add_raw_sums(cells: Array, width: int, labels: Array, weights: Array, sizes: Array, table: Array) -> None:
    """`table` has for each cluster and vector of columns: the origins, the cells present, the sums and the squares.

    The flat `cells` must go on for a vector past their last row. The label −1 is the last cluster.
    """
    for row in range(len(labels)):
        weight = weights[row] if len(weights) else 1.0
        if weight == 0:  # such a row was never checked, and may hold infinity
            continue
        own = labels[row] if labels[row] >= 0 else len(sizes) - 1
        sizes[own] += weight
        for vector in range(table.shape[1]):
            at, start = (own * table.shape[1] + vector) * 4 * LANES, row * width + vector * LANES
            prefetch(cells, start + AHEAD)
            gap = widen(load(cells, start)) - load(table, at)
            store(table, at + LANES, load(table, at + LANES) + if_present(gap, weight, 0))
            gap = if_present(gap, gap, 0)
            store(table, at + 2 * LANES, load(table, at + 2 * LANES) + gap * weight)
            store(table, at + 3 * LANES, multiply_add(gap * weight, gap, load(table, at + 3 * LANES)))


@kernel
def count_levels(rows: Array, features: Array, firsts: Array, labels: Array, weights: Array, counts: Array) -> None:
    for row in range(len(labels)):
        own, weight = counts[labels[row]], weights[row] if len(weights) else 1.0
        for at in range(len(features)):
            code = rows[row, np.uint32(features[at])]
            if code == code:
                own[np.uint64(firsts[at] + np.int64(code))] += weight


@kernel
def mark_outside(cells: Array, width: int, low: Array, high: Array, marks: Array) -> None:
    """Mark each row with a cell outside its column's range. The limits repeat for many rows, which is faster."""
    for start in range(0, len(cells), len(low)):
        line, count = cells[start : start + len(low)], 0
        for at in range(len(line)):
            count |= (line[at] < low[at]) | (line[at] > high[at])
        for at in range(len(line) if count else 0):
            marks[(start + at) // width] |= (line[at] < low[at]) | (line[at] > high[at])
