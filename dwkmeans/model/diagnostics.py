"""What helps a reader to judge and to describe a fit."""

import math
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from dwkmeans.model.schema import Column

#: The quartiles of fewer rows would give those rows away.
FEWEST_DESCRIBED_ROWS = 5


class StartKind(StrEnum):
    CORRELATED = auto()
    BIMODAL = auto()
    ONE_SET = auto()
    MERGED = auto()
    GIVEN = auto()
    EARLIER = auto()
    WHITENED = auto()
    COMPONENTS = auto()


class Structure(StrEnum):
    GROUPS = auto()  # a gap parts some cluster from the others
    CONTINUOUS = auto()  # the columns vary together, and the clusters are segments of one cloud
    NONE = auto()


@dataclass(frozen=True)
class Evidence:
    start: StartKind  # that won
    agreement: float | None  # the adjusted Rand index between independent runs and the best one
    structure: Structure
    separation: float
    clusters_apart: int | None  # how many a gap parts from their nearest neighbour, if that was measured
    close_ks: list[int]  # other values of k that scored about as well
    are_round: bool = True  # as far as can be told

    @property
    def structured(self) -> bool:
        return self.structure is not Structure.NONE


@dataclass(frozen=True)
class ClusterMap:
    """The rows in the two directions that part the clusters best."""

    columns: list[int]  # the c features that make them up
    axes: np.ndarray  # (2, c) the map's directions, on standardised columns
    extent: np.ndarray  # (2, 2) the map's lower and upper corner
    bins: int  # on each side of the map
    cells: np.ndarray  # (n, 4) of each filled bin: x, y, its main cluster, and its share of the rows
    spots: np.ndarray  # (k, 2) the centres on the map


@dataclass(frozen=True)
class Changes:
    """A refit beside the model that it started from."""

    earlier_shares: np.ndarray  # (k,) of the rows
    earlier_centers: np.ndarray  # laid out as the refit's own
    kept_share: float  # of the sampled rows, that both models give the same label


class DriftKind(StrEnum):
    MOVED = auto()
    EMPTIED = auto()
    OUT_OF_RANGE = auto()
    NEW_LEVELS = auto()
    OTHER_LEVELS = auto()


class Drift(NamedTuple):
    """How a column of new rows differs from the fit's."""

    column: str
    kind: DriftKind
    share: float  # of its cells, that are missing, out of range or of other levels
    mean: float = math.nan  # in the data's units
    fitted_mean: float = math.nan
    spread_ratio: float = math.nan
    cells: int = 0  # with a new or rare level


class InspectedColumn(NamedTuple):
    column: Column
    stored: str  # its type in the input
    missing_share: float | None  # None if it is not read
    low: float | None
    high: float | None


class Inspection(NamedTuple):
    facts: dict[str, int | str]  # about how the input is read
    columns: list[InspectedColumn]
