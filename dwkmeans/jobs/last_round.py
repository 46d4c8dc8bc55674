"""A round that may be the last of a fit. Its one read measures the clusters, describes them and labels the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from dwkmeans.execution.blas import one_blas_thread
from dwkmeans.execution.blocks import Blocks
from dwkmeans.execution.table import Table
from dwkmeans.jobs.inputs import Input
from dwkmeans.method.diagnostics.norms import make_norms
from dwkmeans.method.diagnostics.profiles import Labelled
from dwkmeans.method.sampling import Samples
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.profiles import Norms
from dwkmeans.model.schema import Schema
from dwkmeans.model.statistics import ClusterStats
from dwkmeans.model.survey import Survey
from dwkmeans.scan.judge import Judge
from dwkmeans.scan.labeller import Labeller


@dataclass(frozen=True)
class LastRound:
    data: Input
    table: Table
    survey: Survey
    samples: Samples
    schema: Schema
    clusters: Clusters
    shown: np.ndarray  # the rows of the label image, rising

    @cached_property
    def sample(self) -> Labelled:
        return Labelled.of(self.samples, self.schema, self.clusters, is_whole=self.survey.is_whole)

    @cached_property
    def norms(self) -> Norms:
        with one_blas_thread():
            return make_norms(
                self.sample, self.samples.transformed.values, self.schema, self.clusters, self.survey.n_rows
            )

    @cached_property
    def labeller(self) -> Labeller:
        return Labeller(self.schema, self.clusters)

    def described(self) -> Blocks:
        """The labels and the statistics of each block."""
        return self.table.blocks.map(self.labeller.describe, self.table.among_blocks(self.shown))

    def measured(self) -> Blocks:
        """The verdicts and the tally of each block."""
        judge = Judge(self.schema, self.clusters, self.norms.for_cells_within(self.survey.low, self.survey.high))
        return self.table.blocks.map(judge.measure, self.table.among_blocks(self.shown))


#: Runs the round, and returns its statistics and what has become of its labels.
type Deliver[Labels] = Callable[[LastRound], tuple[ClusterStats, Labels]]


def to_the_caller(last: LastRound) -> tuple[ClusterStats, Callable[[], Any]]:
    """A function that gives the labels in the form that suits the input: lazy ones if it is lazy."""
    data, table = last.data, last.table
    if data.source.lazy:
        stats = last.described().map(itemgetter(1)).reduce(ClusterStats.merge, "Round")
        return stats, lambda: data.label(table.names, last.labeller.labels, lambda: table.uncached or table.blocks)
    labels, stats = last.described().map(_with_labels_listed).reduce(_merge, "Round")
    return stats, lambda: data.source.wrap_labels(np.concatenate(labels))


def _with_labels_listed(described: tuple[np.ndarray, ClusterStats]) -> tuple[list[np.ndarray], ClusterStats]:
    return [described[0]], described[1]


def _merge(parts: Sequence[tuple[list[np.ndarray], ClusterStats]]) -> tuple[list[np.ndarray], ClusterStats]:
    return [labels for own, _ in parts for labels in own], ClusterStats.merge([stats for _, stats in parts])
