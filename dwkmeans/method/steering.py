"""The user's own word on which columns count."""

from typing import NamedTuple

import numpy as np


class Steering(NamedTuple):
    weights: np.ndarray  # (p,) multiplies each feature's factor
    groups: list[list[int]]  # of features that together count as one

    def multipliers(self, in_use: np.ndarray) -> np.ndarray:
        """The members of a group that are in use split one column's influence, each in proportion to its own."""
        result = self.weights.copy()
        for group in self.groups:
            result[group] /= max(np.count_nonzero(in_use[group]), 1)
        return result
