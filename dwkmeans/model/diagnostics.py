"""What helps a reader to judge and to describe a fit."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from dwkmeans.model.schema import Column

#: The quartiles of fewer rows would give those rows away.
FEWEST_DESCRIBED_ROWS = 5


class StartKind(StrEnum):
    CORRELATED = auto()
    MOST_CORRELATED = auto()
    BIMODAL = auto()
    MERGED = auto()
    UNEXPLAINED = auto()
    GIVEN = auto()


@dataclass(frozen=True)
class Evidence:
    start: StartKind  # that won
    agreement: float | None  # the median adjusted Rand index between independent starts and the result
    structured: bool  # the table has more structure than its columns shuffled
    lone_columns: bool  # some relevant column falls into groups by itself, which shuffling keeps
    separation: float
    shuffled_separation: float
    explained: float  # the sum of the columns' explained shares
    shuffled_explained: float


@dataclass(frozen=True)
class Profile:
    columns: list[int]  # the c columns that are described, best first
    quartiles: np.ndarray  # (k, 3, c) in the data's units; NaN where there are too few rows
    overall: np.ndarray  # (3, c)
    axes: np.ndarray  # (2, c) the map's directions, on standardised columns
    extent: np.ndarray  # (2, 2) the map's lower and upper corner
    bins: int  # on each side of the map
    cells: np.ndarray  # (n, 4) of each filled bin: x, y, its main cluster, and its share of the rows
    spots: np.ndarray  # (k, 2) the centres on the map


class Drift(NamedTuple):
    """How a column of new rows differs from the fit's."""

    column: str
    is_emptied: bool  # it has lost most of its cells, rather than moved
    missing_share: float
    mean: float  # in the data's units
    fitted_mean: float
    spread_ratio: float


class InspectedColumn(NamedTuple):
    column: Column
    stored: str  # its type in the input
    missing_share: float | None  # None if it is not read
    low: float | None
    high: float | None


class Inspection(NamedTuple):
    facts: dict[str, int | str]  # about how the input is read
    columns: list[InspectedColumn]
