"""A fitted model. Its fields are the model file's format: a change here needs a migration there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.method.diagnostics.evidence import Evidence
from dwkmeans.method.diagnostics.profile import Profile
from dwkmeans.method.loop import Step
from dwkmeans.model.settings import Settings
from dwkmeans.scan.scanner import Assignment, ClusterStats, Rows, Scanner
from dwkmeans.scan.transforms import Taming


@dataclass(frozen=True)
class Labeller:
    """All that it takes to label rows: small enough to send to every worker."""

    names: list[str]
    taming: Taming
    centers: np.ndarray  # (k, p) tamed
    factors: np.ndarray  # (p,)

    def take(self, columns: np.ndarray) -> "Labeller":
        names = [self.names[column] for column in columns]
        return Labeller(names, self.taming.take(columns), self.centers[:, columns], self.factors[columns])

    def labels(self, values: np.ndarray) -> np.ndarray:
        with self._scanner(Rows(values)) as scanner:
            return scanner.assign(self.centers).labels

    def measure(self, rows: Rows) -> tuple[Assignment, ClusterStats]:
        with self._scanner(rows) as scanner:
            return scanner.assignment, scanner.sweep(self.centers)

    def sweep(self, rows: Rows) -> ClusterStats:
        with self._scanner(rows, labelled=False) as scanner:
            return scanner.sweep(self.centers)

    @contextmanager
    def _scanner(self, rows: Rows, *, labelled: bool = True) -> Iterator[Scanner]:
        """For the tamed rows. Afterwards it refuses a row that had no distance."""
        tamed = Rows(self.taming.apply(rows.values), rows.weights)
        yield (scanner := Scanner(tamed, self.factors, len(self.centers), labelled=labelled))
        if scanner.lost_row >= 0:
            row = rows.values[scanner.lost_row]
            column = np.nanargmax(np.abs(row) * np.sqrt(self.factors))
            raise unusable_value(self.names[column], row[column])


def unusable_value(column: str, value: float) -> InputError:
    return InputError(
        f"Column {column!r} holds {value:g}, and infinity or so large a value has no distance. "
        "Replace it with NaN to mark it as missing, rescale the column, or exclude it."
    )


@dataclass(frozen=True)
class Columns:
    """One value for each numeric column of the table."""

    weights: np.ndarray
    importances: np.ndarray
    explained: np.ndarray
    selected: np.ndarray
    means: np.ndarray  # tamed
    deviations: np.ndarray  # tamed; 0 for a constant column
    missing_shares: np.ndarray
    outlier_shares: np.ndarray


@dataclass(frozen=True)
class Model:
    labeller: Labeller
    named: bool  # whether the table gave the names, so that new data is matched by them
    missing_codes: list[float]  # numbers that the user gave as marks of a missing cell; they hold for new data too
    columns: Columns
    left_out: dict[str, str]  # name → why
    duplicates: list[list[int]]
    sizes: np.ndarray  # (k,) rows, or their total weight
    weighted: bool
    n_rows: int
    history: list[Step]
    converged: bool
    n_passes: int
    k_scores: list[tuple[int, float]]
    evidence: Evidence
    profile: Profile
    settings: Settings
    versions: dict[str, str]

    @property
    def names(self) -> list[str]:
        return self.labeller.names

    @property
    def centers(self) -> np.ndarray:
        """In the data's units."""
        return self.labeller.taming.expand(self.labeller.centers)

    @property
    def ranking(self) -> np.ndarray:
        return rank(self.columns.selected, self.columns.importances)

    @property
    def duplicate_names(self) -> list[list[str]]:
        """Each group of near-duplicate columns, best first."""
        places = np.argsort(self.ranking)
        return [[self.names[column] for column in sorted(group, key=places.__getitem__)] for group in self.duplicates]

    @property
    def cautions(self) -> list[str]:
        found = []
        if not self.converged:
            found.append(
                f"The fit had not settled after max_iter={self.settings.max_iter} rounds. Allow more, or raise tol."
            )
        if empty := np.count_nonzero(self.sizes == 0):
            found.append(f"{empty} of the {len(self.sizes)} clusters are empty: too few rows differ. Ask for fewer.")
        return found

    @property
    def treatments(self) -> dict[str, str]:
        """What was done to which columns, in words."""
        taming, found = self.labeller.taming, {}
        for column in np.flatnonzero(taming.changed):
            low, high, floor, ceiling = (limit[column] for limit in taming.limits)
            share, notes = self.columns.outlier_shares[column], []
            if beyond := _beyond(low, high):
                how_many = f"{share:.2%} of cells" if share >= 1e-4 else "a few cells"
                notes.append(f"values {beyond} count as missing ({how_many})")
            if beyond := _beyond(floor, ceiling):
                notes.append(f"{'other ' * len(notes)}values {beyond} are capped there")
            if taming.knee[column]:
                notes.append(f"log scale from {origin:.4g}" if (origin := taming.origin[column]) else "log scale")
            found[self.names[column]] = "; ".join(notes)
        return found


def _beyond(low: float, high: float) -> str:
    return " or ".join(f"{side} {limit:.4g}" for side, limit in (("below", low), ("above", high)) if np.isfinite(limit))


def rank(selected: np.ndarray, importances: np.ndarray) -> np.ndarray:
    """The selected columns, then the others, each by importance."""
    return np.lexsort([-importances, ~selected])
