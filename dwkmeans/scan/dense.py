"""Blocks as plain matrices with no missing cell, for a solver that takes nothing else."""

import numpy as np
from scipy import sparse

from dwkmeans.scan.block import Block
from dwkmeans.scan.labeller import Labeller
from dwkmeans.scan.levels import with_indicators
from dwkmeans.scan.scanner import assign


def filled(labeller: Labeller, block: Block) -> Block:
    """Transformed, with indicators for the levels, and the value of the row's nearest centre in each missing cell."""
    block = labeller.transformed(block)
    values = with_indicators(block.values, labeller.clusters.owners)
    holes = ~np.isfinite(values)
    if not holes.any():
        return Block(values, block.weights)
    labels = assign(block, labeller.clusters).labels
    values = np.where(holes, labeller.clusters.centers.astype(values.dtype)[labels], values)
    return Block(values, (labels >= 0) * (1.0 if block.weights is None else block.weights))


def as_points(origin: np.ndarray, stretch: np.ndarray, block: Block) -> np.ndarray:
    points = block.values - origin.astype(block.values.dtype)
    points *= stretch.astype(points.dtype)
    return points


def sum_by_label(centers: np.ndarray, block: Block, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The size of each cluster, and the sum of its rows' offsets from `centers`."""
    weights = np.ones(len(labels)) if block.weights is None else block.weights
    members = sparse.csc_array((weights, labels, np.arange(len(labels) + 1)), shape=(len(centers), len(labels)))
    counts = members.sum(axis=1)
    return counts, members @ block.values - counts[:, None] * centers
