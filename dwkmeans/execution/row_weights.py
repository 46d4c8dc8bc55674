"""Row weights that are given beside the table, cut into the table's blocks."""

from typing import Any

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.execution.blocks import Blocks, slices


def weight_blocks(weights: Any, edges: np.ndarray) -> Blocks:
    """`weights` is one number, or an array or series in memory or in Dask."""
    n_rows = edges[-1]
    if hasattr(weights, "to_dask_array"):
        weights = weights.to_dask_array()
    is_lazy = hasattr(weights, "compute_chunk_sizes")
    weights = weights.copy() if is_lazy else np.asarray(weights, dtype=float)
    if np.isnan(weights.shape).any():
        weights.compute_chunk_sizes()
    if weights.shape not in ((n_rows,), ()):
        raise InputError(
            f"sample_weight has shape {weights.shape}, and the table has {n_rows} rows. Give one for each."
        )
    if is_lazy:
        lengths = tuple(np.diff(edges).tolist())
        return Blocks.of_collection(weights.rechunk((lengths,), method="tasks"), edges)
    return Blocks.hold([np.broadcast_to(weights, n_rows)[rows] for rows in slices(edges)], edges)
