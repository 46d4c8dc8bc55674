"""Where the labels of an image or a cube lie."""

from typing import Any, NamedTuple

import numpy as np


class Layout(NamedTuple):
    """The dimensions and coordinates that remain of an array without its feature dimension."""

    dims: tuple[str, ...]
    coords: Any

    @property
    def rising_dims(self) -> set[str]:
        """Those whose coordinates are fractional numbers that rise, as latitudes may."""
        axes = {dim: np.asarray(self.coords[dim]) for dim in self.dims if dim in self.coords}
        return {dim for dim, axis in axes.items() if axis.dtype.kind == "f" and axis.ndim == 1 and axis[-1] > axis[0]}
