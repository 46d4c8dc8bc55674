"""The passes that measure a Dask collection which does not know its own size."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dwkmeans.execution.blocks import Blocks
from dwkmeans.sources.arrays.axes import FeatureDim, feature_axis


def count_partitions(count: Callable[[Any], Any], partitions: Sequence[Any]) -> list[Any]:
    unknown_edges = np.zeros(len(partitions) + 1, int)
    return Blocks.of_delayed(partitions, unknown_edges).map(count).collect("Counting rows")


def with_known_columns(data: Any, feature_dim: FeatureDim) -> Any:
    """Any input, ready to be opened. Only the number of rows of a 2D Dask array may stay unknown."""
    if not hasattr(data, "compute_chunk_sizes") or data.ndim < 2:
        return data
    needed = [data.shape[feature_axis(data.shape, (), feature_dim)]] if data.ndim == 2 else data.shape
    return data.copy().compute_chunk_sizes() if math.isnan(sum(needed)) else data
