"""Says of each row how far it lies from its centre, how clearly it belongs there, and whether it is unusual."""

from typing import NamedTuple

import numpy as np

from dwkmeans.model.clusters import Clusters
from dwkmeans.model.profiles import Norms
from dwkmeans.model.schema import AS_IT_IS, Schema
from dwkmeans.model.sparse_rows import SparseRows, holes_of
from dwkmeans.model.statistics import Tally
from dwkmeans.scan.block import Block, frozen
from dwkmeans.scan.kernels import complete_distances
from dwkmeans.scan.labeller import Labeller
from dwkmeans.scan.profile_kernels import mark_outside
from dwkmeans.scan.scanner import memberships
from dwkmeans.scan.sparse_kernels import mark_stored_outside
from dwkmeans.scan.sparse_scanner import parts_of

#: Cells that are compared with their ranges at once.
LINE_CELLS = 256


class Verdicts(NamedTuple):
    """What a model says of each row. A row in no cluster has the distance and the confidence NaN."""

    cluster: np.ndarray
    distance: np.ndarray
    confidence: np.ndarray
    unusual: np.ndarray

    @staticmethod
    def none(dtype: np.dtype) -> Verdicts:
        return Verdicts(*(np.empty(0, each) for each in (np.dtype(np.int32), dtype, dtype, np.dtype(bool))))


class Judge(Labeller):
    def __init__(self, schema: Schema, clusters: Clusters, norms: Norms) -> None:
        super().__init__(schema, clusters)
        variances = norms.variances
        transforms = np.tile([*AS_IT_IS.cap, 0, 0], (len(variances), 1))
        self._has_limits = np.zeros(len(variances), bool)
        for at, column in enumerate(schema.features):
            if (transform := column.transform) != AS_IT_IS:
                transforms[at], self._has_limits[at] = (
                    (*transform.cap, *(transform.log or (0, 0))),
                    transform.has_limits,
                )
        self._terms, self._norms = np.c_[clusters.factors, clusters.factors * variances, transforms], norms

    def measure(self, block: Block, shown: np.ndarray | None = None) -> tuple[Verdicts, Tally]:
        """A distance here covers every cell, so that an extreme row is far and a row with holes is not near.

        With `shown`, the statistics are those of `describe`.
        """
        with self._scanner(block) as scanner:
            stats = scanner.sweep() if shown is None else self._described(scanner, block, shown)
        (labels, distances, margins), set_aside = scanner.assignment, np.zeros(len(self._terms))
        has_holes = (stats.present[:, : len(set_aside)] < stats.sizes[:, None]).any(axis=0) | (
            block.weights is not None
        )
        columns = np.flatnonzero(self._has_limits | (has_holes & self.clusters.used))
        if len(columns) and isinstance(block.values, SparseRows):
            distances += holes_of(block.values) @ self._terms[:, 1]
        elif len(columns):
            cells, centers = (frozen(block.values), scanner.values), frozen(self.clusters.centers)
            complete_distances(*cells, labels, columns, self._terms[columns], centers, (distances, set_aside))

        unlabelled = np.flatnonzero(labels < 0)
        distances[unlabelled] = 0
        weights = block.weights
        total = distances.sum(dtype=float) if weights is None else distances[weights > 0] @ weights[weights > 0]
        unusual = self._are_unusual(block, labels, distances)
        distances[unlabelled] = margins[unlabelled] = np.nan
        # The difference of the two likeliest memberships, over their sum.
        confidence = np.tanh(margins / (4 * self._norms.spread), out=margins)
        verdicts = Verdicts(labels, np.sqrt(distances, out=distances), confidence, unusual)
        return verdicts, Tally(stats, set_aside, float(total), int(np.count_nonzero(unusual)))

    def verdicts(self, block: Block) -> Verdicts:
        return self.measure(block)[0]

    def memberships(self, block: Block) -> np.ndarray:
        """(n, k) the chance of each cluster, and NaN for a row with no usable cell."""
        with self._scanner(block, tabulated=True) as scanner:
            labels = scanner.assign().labels
        return np.where(labels[:, None] >= 0, memberships(scanner.table, self._norms.spread)[0], np.nan)

    def tally(self, block: Block) -> Tally:
        return self.measure(block)[1]

    def _are_unusual(self, block: Block, labels: np.ndarray, squared_distances: np.ndarray) -> np.ndarray:
        width, dtype = block.values.shape[1], block.values.dtype
        with np.errstate(over="ignore"):  # a limit past float32's range is no limit
            farthest = self._norms.farthest.astype(dtype)
            ranges = self._norms.ranges.astype(dtype)
        unusual = squared_distances > farthest.take(labels)
        if np.isinf(ranges).all():
            return unusual
        if isinstance(block.values, SparseRows):
            mark_stored_outside(parts_of(block.values.matrix), frozen(ranges.T), unusual)
        else:
            mark_outside(frozen(block.values).ravel(), width, *np.tile(ranges, -(-LINE_CELLS // width)), unusual)
        return unusual
