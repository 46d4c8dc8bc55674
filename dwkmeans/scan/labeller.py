"""Takes blocks of raw rows to their labels and statistics."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.schema import Schema
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.scan.block import Block
from dwkmeans.scan.scanner import Assignment, Scanner
from dwkmeans.scan.transforms import Transformer


class Labeller:
    """Small enough to send to every worker."""

    def __init__(self, schema: Schema, clusters: Clusters) -> None:
        self.clusters, self._names, self._transformer = clusters, schema.names, Transformer.of(schema)

    def labels(self, block: Block) -> np.ndarray:
        with self._scanner(block) as scanner:
            return scanner.assign(self.clusters.centers).labels

    def measure(self, block: Block) -> tuple[Assignment, ClusterStats]:
        with self._scanner(block) as scanner:
            return scanner.assignment, scanner.sweep(self.clusters.centers)

    def sweep(self, block: Block) -> ClusterStats:
        with self._scanner(block, labelled=False) as scanner:
            return scanner.sweep(self.clusters.centers)

    def transformed(self, block: Block) -> Block:
        return block._replace(values=self._transformer.apply(block.values))

    @contextmanager
    def _scanner(self, block: Block, *, labelled: bool = True) -> Iterator[Scanner]:
        """Afterwards it refuses a row that had no distance."""
        yield (scanner := Scanner(self.transformed(block), self.clusters, labelled=labelled))
        if scanner.lost_row >= 0:
            row = block.values[scanner.lost_row]
            column = np.nanargmax(np.abs(self.clusters.coordinates(row)))
            raise unusable_value(self._names[column], row[column])


def unusable_value(column: str, value: float) -> InputError:
    return InputError(
        f"Column {column!r} holds {value:g}, and infinity or so large a value has no distance. "
        "Replace it with NaN to mark it as missing, rescale the column, or exclude it."
    )
