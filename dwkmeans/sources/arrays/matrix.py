"""Arrays with no dimension names as tables."""

from collections.abc import Sequence
from typing import Any

import dask.base

from dwkmeans.errors import InputError
from dwkmeans.sources.arrays.axes import FeatureDim, feature_axis
from dwkmeans.sources.arrays.backing import watch_backing
from dwkmeans.sources.arrays.grid import Grid
from dwkmeans.sources.arrays.variable import Stored, Variable
from dwkmeans.storage.layout import Layout


def open_matrix(array: Any, names: Sequence[str] | None = None, feature_dim: FeatureDim = None) -> Grid:
    """Rows by columns, unless `feature_dim` gives the axis of the features."""
    rank = len(array.shape)
    if rank < 2:
        raise InputError(
            f"Expected a 2D array of rows by columns, got shape {array.shape}. "
            "Reshape your data with reshape(-1, 1) if it is one column."
        )
    axis = feature_axis(array.shape, (), feature_dim)
    identity: list[Any] = [] if (rank, axis) == (2, 1) else [axis]
    if (rank, axis) == (2, 0) and not isinstance(array, Stored):
        array, axis = array.T, 1
    positions = [f"x{position}" for position in range(array.shape[axis])]
    layout = Layout(tuple(f"dim_{each}" for each in range(rank) if each != axis), {}) if rank > 2 else None
    grid = Grid([Variable(array, list(names or positions), axis)], names is not None, layout, identity=identity)
    if dask.base.is_dask_collection(array):
        watch_backing(grid, [array])
    return grid
