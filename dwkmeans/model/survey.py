"""What the first pass finds: each column's range and holes, a sample, and the rows that hold extremes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dwkmeans.model.sparse_rows import Values, codes_of, stacked


@dataclass(frozen=True)
class Survey:
    n_rows: int  # of positive weight
    missing: np.ndarray  # (p,) cells
    records: np.ndarray  # (2, strata, p) the negated minima and the maxima; −inf where there is no value
    holders: np.ndarray  # (2, strata, p) the row that holds each record, or −1 if it is not kept
    extremes: np.ndarray  # (e, p) those rows, in the table's order
    sample: Values  # (m, p)
    sample_weights: np.ndarray  # (m,) the weight of the table that each row stands for
    #: For the position of each category: the sorted texts that its cells in `sample` and `extremes` stand for.
    dictionaries: dict[int, list[str]] = field(default_factory=dict)
    #: Of sparse rows, whose rare columns no sample can measure. (6, p) the weighted sums of 1, x, x², |x| and the sign
    #: over the stored cells, and then the weight of all the cells that are not missing.
    moments: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def is_whole(self) -> bool:
        """Whether the sample is the table itself."""
        return len(self.sample) == self.n_rows

    @property
    def low(self) -> np.ndarray:
        return -self.records[0].max(axis=0).astype(float)

    @property
    def high(self) -> np.ndarray:
        return self.records[1].max(axis=0).astype(float)

    @staticmethod
    def merge(parts: Sequence[Survey]) -> Survey:
        dictionaries = {
            at: sorted(set().union(*(part.dictionaries[at] for part in parts))) for at in parts[0].dictionaries
        }
        parts = [part.recoded(dictionaries) for part in parts]
        records = np.stack([part.records for part in parts])
        holders = np.stack([part.holders for part in parts])
        holders = np.take_along_axis(holders, records.argmax(axis=0)[None], axis=0)[0]
        kept = distinct_rows(holders)
        return Survey(
            n_rows=sum(part.n_rows for part in parts),
            missing=np.sum([part.missing for part in parts], axis=0),
            records=records.max(axis=0),
            holders=holders,
            extremes=np.vstack([part.extremes[np.isin(distinct_rows(part.holders), kept)] for part in parts]),
            sample=stacked([part.sample for part in parts]),
            sample_weights=np.concatenate([part.sample_weights for part in parts]),
            dictionaries=dictionaries,
            moments=np.sum([part.moments for part in parts], axis=0),
        ).pruned()

    def beside_matrix(self) -> Survey:
        """Of only the columns that sparse rows have beside their matrix."""
        places, sample = self.sample.places, self.sample.beside
        dictionaries = {int(places.searchsorted(at)): texts for at, texts in self.dictionaries.items()}
        by_column = self.missing[places], self.records[..., places], self.holders[..., places], self.extremes[:, places]
        return Survey(self.n_rows, *by_column, sample, self.sample_weights, dictionaries)

    def pruned(self) -> Survey:
        """With only the texts that its rows use, so that it does not grow with the table."""
        used = {at: np.unique(np.append(codes_of(self.sample, at), self.extremes[:, at])) for at in self.dictionaries}
        codes = {at: cells[~np.isnan(cells)].astype(int).tolist() for at, cells in used.items()}
        return self.recoded({at: sorted({self.dictionaries[at][code] for code in own}) for at, own in codes.items()})

    def recoded(self, dictionaries: dict[int, list[str]]) -> Survey:
        changed = [at for at in dictionaries if dictionaries[at] != self.dictionaries[at]]
        if not changed:
            return self
        sample, extremes = self.sample.copy(), self.extremes.copy()
        for at in changed:
            positions, old = {text: code for code, text in enumerate(dictionaries[at])}, self.dictionaries[at]
            for cells in (codes_of(sample, at), extremes[:, at]):
                present = ~np.isnan(cells)
                codes, inverse = np.unique(cells[present].astype(int), return_inverse=True)
                cells[present] = np.array([positions[old[code]] for code in codes.tolist()], int)[inverse]
        return replace(self, sample=sample, extremes=extremes, dictionaries=dictionaries)

    def __sizeof__(self) -> int:
        return self.sample.nbytes + self.extremes.nbytes  # Dask would take this for a few bytes


def distinct_rows(holders: np.ndarray) -> np.ndarray:
    return np.unique(holders[holders >= 0])
