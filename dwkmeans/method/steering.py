"""The user's own word on which columns count."""

from typing import NamedTuple

import numpy as np

from dwkmeans.method.prepare.matrices import relative_variances
from dwkmeans.model.schema import Schema


class Steering(NamedTuple):
    weights: np.ndarray  # (p,) multiplies each feature's factor
    groups: list[list[int]]  # of features that together count as one
    in_one_unit: np.ndarray | None = None  # (p,) a mask of the features that keep their relative scale
    relative: np.ndarray | float = 1.0  # (p,) which multiplies their factors too

    @property
    def insisted(self) -> np.ndarray:
        """The features that every start includes."""
        return (self.weights > 1) | (False if self.in_one_unit is None else self.in_one_unit)

    def with_units_of(self, schema: Schema) -> Steering:
        members = np.isin(np.arange(len(self.weights)), np.concatenate([[-1], *schema.unit_groups]))
        return self._replace(in_one_unit=members, relative=relative_variances(schema))

    def multipliers(self, in_use: np.ndarray) -> np.ndarray:
        """The members of a group that are in use split one column's influence, each in proportion to its own."""
        result = self.weights * self.relative
        for group in self.groups:
            result[group] /= max(np.count_nonzero(in_use[group]), 1)
        return result
