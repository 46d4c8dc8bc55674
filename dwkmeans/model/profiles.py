"""What the rows of each cluster are like, in the data's own units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from dwkmeans.model.schema import Schema, Shared


@dataclass(frozen=True)
class RawSums:
    """Weighted sums over the cells as they were read. The last row of each array has the rows with no label."""

    origins: np.ndarray  # (k + 1, p) near the cells, so that the squares keep their digits
    sizes: np.ndarray  # (k + 1,)
    present: np.ndarray  # (k + 1, p)
    sums: np.ndarray  # (k + 1, p)
    squares: np.ndarray  # (k + 1, p)
    level_counts: np.ndarray  # (k + 1, levels)
    pixels: np.ndarray  # the labels of the rows that a label image shows, in the table's order

    @staticmethod
    def merge(parts: Sequence[RawSums]) -> RawSums:
        fields = ("sizes", "present", "sums", "squares", "level_counts")
        totals = {name: added([getattr(part, name) for part in parts]) for name in fields}
        return replace(parts[0], **totals, pixels=np.concatenate([part.pixels for part in parts]))


@dataclass(frozen=True)
class Profiles:
    """Each array has a row for each cluster, then `UNLABELLED` and `WHOLE`. NaN stands for what is not known."""

    means: np.ndarray  # (k + 2, p)
    level_shares: np.ndarray  # (k + 2, levels) of the cells that are present
    columns: np.ndarray  # (c,) the features that the arrays below describe, best first
    present: np.ndarray  # (k + 2, c) shares of the cells
    deviations: np.ndarray  # (k + 2, c)
    quartiles: np.ndarray  # (k + 2, 3, c)
    has_exact_quartiles: bool


UNLABELLED, WHOLE = -2, -1


class Comparison(StrEnum):
    """Spelt as in the `filters` of pandas and Arrow. A missing cell meets none but the last."""

    AT_MOST = "<="
    ABOVE = ">"
    ONE_OF = "in"
    NONE_OF = "not in"
    MISSING = "is missing"


class Condition(NamedTuple):
    feature: int
    comparison: Comparison
    limit: float = 0.0  # of a number
    levels: tuple[int, ...] = ()  # of a category


class ClusterRule(NamedTuple):
    """The rows that meet all the conditions are taken for the cluster. The most telling condition comes first."""

    conditions: tuple[Condition, ...] = ()
    precision: float = np.nan
    recall: float = np.nan


@dataclass(frozen=True)
class Norms:
    """What is ordinary among the rows of the fit."""

    spread: float  # the variance of a cluster's rows, along the line to its neighbour
    farthest: np.ndarray  # (k,) the largest squared distance
    ranges: np.ndarray  # (2, p) the least and the greatest cell
    variances: np.ndarray  # (p,) within the clusters, which a missing cell counts for

    def take(self, features: np.ndarray) -> Norms:
        return replace(self, ranges=self.ranges[:, features], variances=self.variances[features])

    def for_cells_within(self, low: np.ndarray, high: np.ndarray) -> Norms:
        """Without the limits that no such cell can pass, so that nothing is spent on checking them."""
        return replace(
            self, ranges=np.where([low < self.ranges[0], high > self.ranges[1]], self.ranges, [[-np.inf], [np.inf]])
        )


@dataclass(frozen=True)
class LabelImage:
    """The labels of a cube, in one slice and at a bounded resolution."""

    dims: tuple[str, str]  # down and across
    shape: tuple[int, int]  # of the slice
    labels: np.ndarray  # (rows, columns) from the top left


def added(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Their sum. Arrays that repeat one column without holding it, as the counts of a wide table do, stay so."""
    if all(part.ndim == 2 and part.size and part.strides[1] == 0 for part in parts):
        return np.broadcast_to(sum(part[:, :1] for part in parts), parts[0].shape)
    return sum(parts[1:], parts[0])


def marking(contrasts: np.ndarray, schema: Schema) -> np.ndarray:
    """(k, p) how strongly each feature marks each cluster. Among zeros, only a column that is there marks one."""
    return contrasts.clip(0) if schema.shared is Shared.MOSTLY_ZEROS else np.abs(contrasts)
