"""Some rows of a table, as the kernels take them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np


class Block(NamedTuple):
    values: np.ndarray  # (n, p), float32 or float64; NaN is a missing cell
    weights: np.ndarray | None = None  # (n,) float64; None counts each row once
    #: For the position of each category: the texts that its cells 0, 1, 2, … stand for in this block.
    dictionaries: Mapping[int, Sequence[str]] = {}


class Sample(NamedTuple):
    values: np.ndarray  # (m, p)
    weights: np.ndarray  # (m,) the weight of the table that each row stands for


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only, C-ordered view: Numba would compile once more for each other kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
