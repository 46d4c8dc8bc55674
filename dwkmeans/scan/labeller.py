"""Takes blocks of raw rows to their labels and statistics."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dwkmeans.errors import InputError
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.schema import Schema
from dwkmeans.model.sparse_rows import dense
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.scan.block import Block
from dwkmeans.scan.geometry import Geometry
from dwkmeans.scan.raw_sums import raw_sums
from dwkmeans.scan.scanner import Scanner, geometry_of, scanner_of
from dwkmeans.scan.sparse_scanner import SparseGeometry, SparseScanner
from dwkmeans.scan.transforms import Transformer


class Labeller:
    """Small enough to send to every worker."""

    def __init__(self, schema: Schema, clusters: Clusters) -> None:
        self.clusters, self._names, self._transformer = clusters, schema.names, Transformer.of(schema)
        self._geometries: dict[tuple[type, np.dtype], Geometry | SparseGeometry] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_geometries": {}}  # they are several times the size of the centres

    def labels(self, block: Block) -> np.ndarray:
        with self._scanner(block) as scanner:
            return scanner.assign().labels

    def describe(self, block: Block, shown: np.ndarray) -> tuple[np.ndarray, ClusterStats]:
        """The labels, and statistics that also sum the raw cells and keep the labels of the rows `shown`."""
        with self._scanner(block) as scanner:
            return scanner.assignment.labels, self._described(scanner, block, shown)

    def sweep(self, block: Block) -> ClusterStats:
        with self._scanner(block, labelled=False) as scanner:
            return scanner.sweep()

    def transformed(self, block: Block) -> Block:
        return Block(self._transformer.apply(block.values, block.dictionaries), block.weights)

    def _described(self, scanner: Scanner | SparseScanner, block: Block, shown: np.ndarray) -> ClusterStats:
        labels = scanner.assignment.labels
        if isinstance(scanner, SparseScanner):
            stats = scanner.describe()
            return replace(stats, raw=stats.raw and replace(stats.raw, pixels=labels[shown]))
        stats = scanner.sweep()
        return replace(stats, raw=raw_sums(block, scanner.values, stats.owners, labels, self._origins, shown))

    @cached_property
    def _origins(self) -> np.ndarray:
        centers = self._transformer.without_logs(self.clusters.numbers)
        return np.vstack([centers, np.median(centers, axis=0)])

    @contextmanager
    def _scanner(
        self, block: Block, *, labelled: bool = True, tabulated: bool = False
    ) -> Iterator[Scanner | SparseScanner]:
        """Afterwards it refuses a row that had no distance."""
        rows = self.transformed(block)
        if (kind := (type(rows.values), rows.values.dtype)) not in self._geometries:
            self._geometries[kind] = geometry_of(rows.values, self.clusters)
        yield (scanner := scanner_of(rows, self._geometries[kind], labelled=labelled, tabulated=tabulated))
        if scanner.lost_row >= 0:
            (row,) = dense(block.values[[scanner.lost_row]])
            column = np.nanargmax(np.abs(row) * np.sqrt(self.clusters.factors))
            raise unusable_value(self._names[column], row[column])


def unusable_value(column: str, value: float) -> InputError:
    return InputError(
        f"Column {column!r} holds {value:g}, and infinity or so large a value has no distance. "
        "Replace it with NaN to mark it as missing, rescale the column, or exclude it."
    )
