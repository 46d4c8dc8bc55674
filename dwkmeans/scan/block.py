"""Some rows of a table, as the kernels take them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dwkmeans.model.sparse_rows import Values


class Block(NamedTuple):
    values: Values  # (n, p), float32 or float64; NaN is a missing cell
    weights: np.ndarray | None = None  # (n,) float64; None counts each row once
    #: For the position of each category: the texts that its cells 0, 1, 2, … stand for in this block.
    dictionaries: Mapping[int, Sequence[str]] = {}


class Sample(NamedTuple):
    values: Values  # (m, p)
    weights: np.ndarray  # (m,) the weight of the table that each row stands for


class Assignment(NamedTuple):
    labels: np.ndarray  # (n,) int32; −1 for a row with no usable cell
    squared_distances: np.ndarray  # (n,)
    margins: np.ndarray  # (n,) how much larger the squared distance to the next centre is


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only, C-ordered view: Numba would compile once more for each other kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
