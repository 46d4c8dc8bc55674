"""Learns from the sample what is ordinary, so that a row can be called clear or unusual."""

import numpy as np

from dwkmeans.method.diagnostics.profiles import MOST_COLUMNS, Labelled
from dwkmeans.method.sampling import evenly_weighted
from dwkmeans.method.selection import relevant
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import FEWEST_DESCRIBED_ROWS
from dwkmeans.model.profiles import Norms
from dwkmeans.model.schema import Schema
from dwkmeans.model.sparse_rows import Values, holes_of
from dwkmeans.model.statistics import ratio
from dwkmeans.scan.block import Sample
from dwkmeans.scan.column_summaries import quantiles, sorted_columns
from dwkmeans.scan.scanner import all_distances

#: The share of the rows that each of the two tests, of distance and of range, lets pass.
ORDINARY = 0.996
#: New rows reach a little further than those that the centres were fitted to.
SLACK = 1.2
#: A column that is not relevant, such as the month, must be this many times its usual span off.
OTHER_WIDTHS = 10
MOST_ROWS, MOST_CELLS, MOST_DISTANCES = 5000, 1_500_000, 200_000


def make_norms(sample: Labelled, transformed: Values, schema: Schema, clusters: Clusters, n_rows: int) -> Norms:
    """From the sample alone, so that the round which measures the clusters can judge the rows too."""
    stats, shaping = sample.stats, np.array([column.reason is None for column in schema.features])
    columns = np.sort(np.argsort(-stats.explained * shaping, kind="stable")[:MOST_COLUMNS])
    labelled = np.flatnonzero(sample.labels >= 0)
    rows = evenly_weighted(labelled, sample.weights, min(len(labelled), MOST_ROWS, MOST_CELLS // len(columns)))
    few = rows[:: -(-len(rows) * len(clusters) // MOST_DISTANCES)]
    variances = ratio(stats.within + stats.between, stats.column_counts) * (1 - stats.explained) * shaping
    # A cell that was set aside counts as a missing one here, or outliers would make themselves ordinary.
    usual = (clusters.factors * variances).astype(transformed.dtype)
    complete = sample.distances[rows] + holes_of(transformed[rows]) @ usual
    rounding = 1e-6 * clusters.total(np.ptp(clusters.numbers, axis=0) ** 2) + float(np.finfo(np.float32).tiny)

    is_number = np.bincount(clusters.owners, minlength=len(shaping)) == 0
    least_widths = np.select([~(shaping & is_number), relevant(stats, n_rows)], [np.inf, 1], OTHER_WIDTHS)
    centers = schema.in_data_units(clusters.numbers)[stats.sizes > 0]
    ranges = np.tile([[-np.inf], [np.inf]], len(shaping))
    ranges[:, columns] = _ranges(sample.raw[rows].take(columns, axis=1), centers[:, columns], least_widths[columns])
    return Norms(
        spread=float(_spread(Sample(transformed[few], sample.weights[few]), sample.labels[few], clusters) or rounding),
        farthest=SLACK * _farthest(complete, sample.labels[rows], len(clusters)) + rounding,
        ranges=ranges,
        variances=variances,
    )


def _spread(rows: Sample, labels: np.ndarray, clusters: Clusters) -> float:
    """At a distance D between two centres, the difference of a row's squared distances varies by 4·D²·spread."""
    if clusters.shapes:  # their costs are log odds already
        return 1.0
    table, k = all_distances(rows, clusters).astype(float), len(clusters)
    table -= table[np.arange(len(table)), labels, None]
    present, members = np.unique(labels, return_inverse=True)
    squared_gaps = np.zeros((len(present), k))
    np.add.at(squared_gaps, members, table / np.bincount(members)[members, None])
    squared_gaps[np.arange(len(present)), present] = np.inf
    neighbours, gaps = squared_gaps.argmin(axis=1)[members], squared_gaps.min(axis=1)[members]
    return ratio((table[np.arange(len(table)), neighbours] - gaps) ** 2, 4 * gaps).mean() if k > 1 else 1.0


def _farthest(distances: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """A cluster with too few rows to tell gets at least the room that all rows take."""
    order, counts = np.lexsort([distances, labels]), np.bincount(labels, minlength=k)
    places = np.cumsum(counts) - 1 - np.floor(counts * (1 - ORDINARY)).astype(int)
    own = np.where(counts >= FEWEST_DESCRIBED_ROWS, distances[order[places]], 0)
    return np.maximum(own, np.quantile(distances, ORDINARY, method="higher") * (counts * (1 - ORDINARY) < 1))


def _ranges(cells: np.ndarray, centers: np.ndarray, least_widths: np.ndarray) -> np.ndarray:
    """Each column's usual span, widened on both sides by `least_widths` of it, or more if too many rows lie outside."""
    tail = np.clip(FEWEST_DESCRIBED_ROWS / len(cells), 1 - ORDINARY, 0.1)
    low, high = quantiles(sorted_columns(cells), [tail, 1 - tail])
    low, high = np.minimum(low, centers.min(axis=0)), np.maximum(high, centers.max(axis=0))  # of a remote cluster
    width = np.where(high > low, high - low, np.nan)
    beyond = np.fmax(low.astype(cells.dtype) - cells, cells - high.astype(cells.dtype)) / width.astype(cells.dtype)
    widths = least_widths * max(
        SLACK * np.quantile(np.fmax.reduce(beyond / least_widths, axis=1, initial=0), ORDINARY), 1
    )
    step = 10 ** np.floor(np.log10(width / 10))  # rounded, so that the limits give no cell away
    least, most = np.floor((low - widths * width) / step) * step, np.ceil((high + widths * width) / step) * step
    return np.array([np.fmax(least, -np.inf), np.fmin(most, np.inf)])
