"""What each column of a table is, and what a fit does with it."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

Span = tuple[float, float]
UNBOUNDED: Span = (-math.inf, math.inf)


class Kind(StrEnum):
    NUMBER = auto()
    NUMBER_WITH_UNIT = auto()  # only in models of format 1, which left such columns out
    TEXT = auto()
    CATEGORY = auto()
    DATE = auto()  # read as seconds since 1970
    DURATION = auto()
    COMPLEX = auto()
    OTHER = auto()
    UNKNOWN = auto()  # it was not looked at, or has no cell to tell by


class Role(StrEnum):
    FEATURE = auto()  # the fit reads it, and it may shape the clusters
    DESCRIBES = auto()  # the fit reads it only to describe them
    LEFT_OUT = auto()


class Reason(StrEnum):
    """Why a column does not shape the clusters."""

    KIND = auto()
    EXCLUDED = auto()
    NOT_CHOSEN = auto()
    ROW_WEIGHTS = auto()
    ROW_INDEX = auto()
    OTHER_SHAPE = auto()
    EMPTY = auto()
    CONSTANT = auto()
    DESCRIBE_ONLY = auto()
    ID = auto()
    FREE_TEXT = auto()
    RARE_LEVELS = auto()
    MIXED_UNITS = auto()


class Cells(StrEnum):
    """What the table held for a number or a date."""

    PLAIN = auto()
    BOOLEANS = auto()
    TEXT = auto()
    TEXT_WITH_COMMA = auto()  # as its decimal mark


class Shared(StrEnum):
    """Why all the numbers are taken to be in one unit."""

    ASKED = auto()
    MOSTLY_ZEROS = auto()
    EQUAL_LENGTHS = auto()


class Log(NamedTuple):
    """asinh((x − origin) / unit): a logarithm that allows 0 and the other sign. It is linear within a unit."""

    origin: float | np.ndarray  # or one for each of several columns
    unit: float | np.ndarray

    def apply(self, cells: np.ndarray) -> np.ndarray:
        return np.arcsinh((cells - self.origin) / self.unit)

    def undo(self, logs: np.ndarray) -> np.ndarray:
        return np.sinh(logs) * self.unit + self.origin


class Transform(NamedTuple):
    """What is done to a number before distances are taken, in this order."""

    fence: Span = UNBOUNDED  # a cell outside it counts as missing
    cap: Span = UNBOUNDED  # a cell outside it is moved to its nearer end
    log: Log | None = None

    @property
    def has_limits(self) -> bool:
        return self.fence != UNBOUNDED or self.cap != UNBOUNDED


AS_IT_IS = Transform()


class Scale(NamedTuple):
    """The centre and the spread of a transformed column."""

    mean: float = 0.0
    deviation: float = 0.0  # the standard deviation; 0 for a constant column
    absolute: float = 0.0  # the mean absolute deviation


class Column(NamedTuple):
    name: str
    kind: Kind = Kind.NUMBER
    role: Role = Role.FEATURE
    reason: Reason | None = None  # a feature has one too, if it turned out to be constant or empty
    transform: Transform = AS_IT_IS
    scale: Scale = Scale()
    levels: tuple[str, ...] = ()  # of a category, commonest first. One more level, with no name, pools all others
    units: tuple[str, ...] = ()  # that its numbers are written with, such as $ or kg; two if they are mixed
    cells: Cells = Cells.PLAIN
    vector: tuple[str, int] | None = None  # the column of lists that it is an element of, and its place in them

    @property
    def is_category(self) -> bool:
        return self.kind is Kind.CATEGORY


def level_key(text: str) -> str:
    """Stray spaces and letter case do not split a level."""
    return " ".join(text.split()).casefold()


@dataclass(frozen=True)
class Schema:
    """All the columns of a table, in its order. Arrays elsewhere have an entry for each of the `features`."""

    columns: tuple[Column, ...]
    named: bool = True  # whether the table gave the names, so that new data is matched by them
    missing_codes: tuple[float, ...] = ()  # numbers that the user gave as marks of a missing cell
    in_table_order: bool = True  # format 1 did not store where the columns that it left out stood
    missing_words: tuple[str, ...] = ()  # the user's marks of a missing cell, as they were spelt
    shared: Shared | None = None
    is_directional: bool = False  # whether a row's direction is all that counts, so that the centres get one length

    @cached_property
    def features(self) -> list[Column]:
        """The columns that are read."""
        return [column for column in self.columns if column.role is not Role.LEFT_OUT]

    @cached_property
    def names(self) -> list[str]:
        """Of the features."""
        return [column.name for column in self.features]

    @cached_property
    def scales(self) -> np.ndarray:
        """(3, p) the means, the standard deviations and the mean absolute deviations of the features."""
        cells = np.fromiter(itertools.chain.from_iterable(column.scale for column in self.features), float)
        scales = cells.reshape(-1, 3).T.copy()
        scales.flags.writeable = False
        return scales

    @cached_property
    def level_owners(self) -> np.ndarray:
        """For all the levels in turn, the pooled ones too: the position of their feature."""
        counts = [len(column.levels) + 1 if column.is_category else 0 for column in self.features]
        return np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def unit_groups(self) -> list[np.ndarray]:
        """The numbers that are in one unit, and so keep their relative scale: all of them, or those of each vector."""
        groups: dict[str, list[int]] = {}
        for at, column in enumerate(self.features):
            if (self.shared or column.vector) and not column.reason and not column.is_category:
                groups.setdefault(column.vector[0] if column.vector and not self.shared else "", []).append(at)
        return [*map(np.array, groups.values())]

    def levels_of(self, feature: int) -> slice:
        """Where a category stands among all the levels."""
        return slice(*self.level_owners.searchsorted([feature, feature + 1]))

    def take(self, features: Iterable[int]) -> Schema:
        """Only the features at these positions."""
        return replace(self, columns=tuple(self.features[at] for at in features))

    def with_features(self, features: Sequence[Column]) -> Schema:
        updated = iter(features)
        columns = (next(updated) if column.role is not Role.LEFT_OUT else column for column in self.columns)
        return replace(self, columns=tuple(columns))

    def in_data_units(self, transformed: np.ndarray) -> np.ndarray:
        """Undoes the logs of an array whose last axis has the features."""
        values = transformed.copy()
        for at, column in enumerate(self.features):
            if column.transform.log:
                values[..., at] = column.transform.log.undo(values[..., at])
        return values


def own_name(name: str, taken: Sequence[str]) -> str:
    """The user's column keeps its name, so one that we add gives way. Letter case does not tell names apart in SQL."""
    while name in (each.lower() for each in taken):
        name = f"dwkmeans_{name}"
    return name
