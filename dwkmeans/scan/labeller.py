"""Takes blocks of raw rows to their labels and statistics."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.schema import Schema
from dwkmeans.model.statistics import ClusterStats, Tally
from dwkmeans.scan.block import Block, frozen
from dwkmeans.scan.kernels import complete_distances
from dwkmeans.scan.scanner import Assignment, Scanner
from dwkmeans.scan.transforms import Transformer


class Labeller:
    """Small enough to send to every worker."""

    def __init__(self, schema: Schema, clusters: Clusters, variances: np.ndarray | None = None) -> None:
        """`variances` are those of the features within the clusters. Only `measure` needs them."""
        self.clusters, self._names, self._transformer = clusters, schema.names, Transformer.of(schema)
        if variances is not None:
            transforms = [(*column.transform.cap, *(column.transform.log or (0, 0))) for column in schema.features]
            self._terms = np.c_[clusters.factors, clusters.factors * variances, transforms]
            self._has_limits = np.array([column.transform.has_limits for column in schema.features])

    def labels(self, block: Block) -> np.ndarray:
        with self._scanner(block) as scanner:
            return scanner.assign(self.clusters.centers).labels

    def measure(self, block: Block) -> tuple[Assignment, Tally]:
        """A distance here covers every cell, so that an extreme row is far and a row with holes is not near."""
        with self._scanner(block) as scanner:
            stats = scanner.sweep(self.clusters.centers)
        (labels, distances), set_aside = scanner.assignment, np.zeros(len(self._names))
        has_holes = (stats.present[:, : len(set_aside)] < stats.sizes[:, None]).any(axis=0) | (
            block.weights is not None
        )
        if len(columns := np.flatnonzero(self._has_limits | (has_holes & self.clusters.used))):
            cells, centers = (frozen(block.values), scanner.values), frozen(self.clusters.centers)
            complete_distances(*cells, labels, columns, self._terms[columns], centers, (distances, set_aside))
        counted = np.where(labels >= 0, distances, 0)
        total = (
            counted.sum(dtype=float)
            if block.weights is None
            else counted[block.weights > 0] @ block.weights[block.weights > 0]
        )
        return scanner.assignment, Tally(stats, set_aside, float(total))

    def tally(self, block: Block) -> Tally:
        return self.measure(block)[1]

    def sweep(self, block: Block) -> ClusterStats:
        with self._scanner(block, labelled=False) as scanner:
            return scanner.sweep(self.clusters.centers)

    def transformed(self, block: Block) -> Block:
        return Block(self._transformer.apply(block.values, block.dictionaries), block.weights)

    @contextmanager
    def _scanner(self, block: Block, *, labelled: bool = True) -> Iterator[Scanner]:
        """Afterwards it refuses a row that had no distance."""
        yield (scanner := Scanner(self.transformed(block), self.clusters, labelled=labelled))
        if scanner.lost_row >= 0:
            row = block.values[scanner.lost_row]
            column = np.nanargmax(np.abs(row) * np.sqrt(self.clusters.factors))
            raise unusable_value(self._names[column], row[column])


def unusable_value(column: str, value: float) -> InputError:
    return InputError(
        f"Column {column!r} holds {value:g}, and infinity or so large a value has no distance. "
        "Replace it with NaN to mark it as missing, rescale the column, or exclude it."
    )
