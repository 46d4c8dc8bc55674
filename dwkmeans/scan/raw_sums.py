"""Sums over a block's cells as they were read, before any log or fence."""

import numpy as np

from dwkmeans.model.profiles import RawSums
from dwkmeans.scan.block import Block, frozen
from dwkmeans.scan.profile_kernels import add_raw_sums, count_levels
from dwkmeans.scan.simd import LANES, aligned


def raw_sums(
    block: Block, codes: np.ndarray, owners: np.ndarray, labels: np.ndarray, origins: np.ndarray, shown: np.ndarray
) -> RawSums:
    """`codes` is the transformed block, for its levels, and `shown` has its rows in the label image."""
    (n, p), n_groups = block.values.shape, len(origins)
    weights, cells = frozen(np.empty(0) if block.weights is None else block.weights), frozen(block.values).ravel()
    sizes, table = np.zeros(n_groups), aligned((n_groups, -(-p // LANES), 4, LANES), np.float64)
    table[:, :, 0] = np.pad(origins, ((0, 0), (0, -p % LANES))).reshape(n_groups, -1, LANES)
    # A vector may reach past the end of a row, so the last rows are read from a longer copy.
    last = max(n - LANES, 0)
    add_raw_sums(cells, p, labels[:last], weights, sizes, table)
    end = frozen(np.append(cells[last * p :], np.zeros(LANES, cells.dtype)))
    add_raw_sums(end, p, labels[last:], weights[last:], sizes, table)

    level_counts = np.zeros((n_groups, len(owners)))
    if len(owners):
        count_levels(frozen(codes), *np.unique(owners, return_index=True), labels, weights, level_counts)
    present, sums, squares = np.moveaxis(table, 2, 0)[1:].reshape(3, n_groups, -1)[..., :p]
    return RawSums(origins, sizes, present, sums, squares, level_counts, labels[shown])
