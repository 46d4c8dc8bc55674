"""Corrects what a sample says of the clusters by what a pass has measured, so that steps on the sample serve the table.

The sample's error for one partition is nearly its error for any like it: a control variate.
"""

from dataclasses import dataclass, replace

import numpy as np

from dwkmeans.method.sampling import Samples
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.schema import Schema, level_key
from dwkmeans.model.sparse_rows import SparseRows
from dwkmeans.model.stages import Pilot, Start
from dwkmeans.model.statistics import ClusterStats, ratio
from dwkmeans.model.survey import Survey
from dwkmeans.scan.block import Sample
from dwkmeans.scan.scanner import label_sample, sweep_sample
from dwkmeans.scan.transforms import Transformer

#: A pilot is of use if this share of the rows lies in the same cluster as most others of their pilot cluster.
LEAST_PURITY = 0.9
#: A mean that is so many standard errors off is no error of sampling: the pilot has not met some kind of row.
MOST_ERRORS = 6


@dataclass(frozen=True)
class Calibration:
    """By how much the table differs from the sample."""

    shifts: np.ndarray  # (k, p + levels) of the means
    squares: np.ndarray  # (p,) for each cell, about the means
    absolutes: np.ndarray  # (p,) for each cell

    @staticmethod
    def between(sample: ClusterStats, table: ClusterStats) -> Calibration:
        """Of statistics under the same clusters."""

        def per_cell(stats: ClusterStats) -> np.ndarray:
            return ratio(np.array([stats.within, stats.absolutes]), stats.column_counts)

        return Calibration(table.shifts - sample.shifts, *per_cell(table) - per_cell(sample))

    def sweep(self, sample: Sample, clusters: Clusters) -> ClusterStats:
        found = sweep_sample(sample, clusters)
        moved = replace(found, sums=found.sums + found.present * self.shifts)
        within = np.maximum(found.within + found.column_counts * self.squares, 0)
        absolutes = np.maximum(found.absolutes + found.column_counts * self.absolutes, 0)
        return replace(moved, squares=within + moved.gains, absolutes=absolutes)


def from_pilot(pilot: Pilot, survey: Survey, samples: Samples, start: Start) -> Calibration | None:
    """For the clusters of `start`. None if the pilot's are unlike them, as those of one block of a sorted table are."""
    clusters, table, weights = start.clusters, pilot.state.stats, samples.raw.weights
    rows = Sample(Transformer.of(pilot.start.schema).apply(samples.raw.values, survey.dictionaries), weights)
    sample, (strata, _, _) = label_sample(rows, pilot.state.clusters)
    labels = label_sample(samples.transformed, clusters)[1].labels
    shape, both = (len(clusters), len(table.sizes)), (labels >= 0) & (strata >= 0)
    overlap = np.bincount((labels * shape[1] + strata)[both], weights[both], np.prod(shape)).reshape(shape)
    if overlap.max(axis=0).sum() < LEAST_PURITY * weights.sum():
        return None

    members = (overlap.argmax(axis=0) == np.arange(len(clusters))[:, None]).astype(float)
    table_means, sample_means = (
        ratio(members @ (each.present * each.means), members @ each.present) for each in (table, sample)
    )
    places = _places(start.schema, pilot.start.schema)
    shifts = np.where(places >= 0, (table_means - sample_means)[:, places], 0)
    spreads = Calibration.between(sample, table)
    if isinstance(rows.values, SparseRows):  # they have no fences, and a rare column's error has a long tail
        return replace(spreads, shifts=shifts)

    # A level's indicator varies by a half at most.
    within = np.minimum(start.schema.scales[1], np.sqrt(ratio(table.within, table.column_counts)))
    deviations = np.append(within, np.full(len(clusters.owners), 0.5))
    counts = np.maximum(np.bincount(labels[labels >= 0], minlength=len(clusters)), 1)
    is_chance = np.abs(shifts) <= MOST_ERRORS * deviations / np.sqrt(counts)[:, None]
    is_sound = is_chance[:, : len(within)].all(axis=0)
    return Calibration(shifts * is_chance, spreads.squares * is_sound, spreads.absolutes * is_sound)


def _places(schema: Schema, other: Schema) -> np.ndarray:
    """For each entry of a centre, where the `other` schema has it, or −1. Their levels may differ, and their order."""
    places = {level: at for at, level in enumerate(_levels(other), len(other.features))}
    return np.array([*range(len(schema.features)), *(places.get(level, -1) for level in _levels(schema))])


def _levels(schema: Schema) -> list[tuple[int, str | None]]:
    categories = [(at, column) for at, column in enumerate(schema.features) if column.is_category]
    return [(at, level) for at, column in categories for level in (*map(level_key, column.levels), None)]
