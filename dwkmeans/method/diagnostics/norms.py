"""Learns from the sample what is ordinary, so that a row can be called clear or unusual."""

import numpy as np

from dwkmeans.method.diagnostics.profiles import Labelled
from dwkmeans.method.sampling import evenly_weighted
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import FEWEST_DESCRIBED_ROWS
from dwkmeans.model.fitted import FeatureStats
from dwkmeans.model.profiles import UNLABELLED, Norms, Profiles
from dwkmeans.model.sparse_rows import Values, holes_of
from dwkmeans.model.statistics import ratio
from dwkmeans.scan.block import Sample
from dwkmeans.scan.column_summaries import quantiles, sorted_columns
from dwkmeans.scan.scanner import all_distances

#: The share of the rows that each of the two tests, of distance and of range, lets pass.
ORDINARY = 0.996
#: New rows reach a little further than those that the centres were fitted to.
SLACK = 1.2
#: A column that is not selected, such as the month, must be this many times its usual span off.
OTHER_WIDTHS = 10
MOST_ROWS, MOST_CELLS, MOST_DISTANCES = 5000, 1_500_000, 200_000


def make_norms(
    sample: Labelled,
    transformed: Values,
    distances: np.ndarray,
    clusters: Clusters,
    features: FeatureStats,
    profiles: Profiles,
    shaping: np.ndarray,
) -> Norms:
    """`distances` are the squared ones of the sample, and `shaping` masks the features that may shape clusters."""
    labelled = np.flatnonzero(sample.labels >= 0)
    rows = evenly_weighted(labelled, sample.weights, min(len(labelled), MOST_ROWS, MOST_CELLS // len(profiles.columns)))
    few = rows[:: -(-len(rows) * len(clusters) // MOST_DISTANCES)]
    # A cell that was set aside counts as a missing one here, or outliers would make themselves ordinary.
    usual = clusters.factors * features.within_variances
    complete = distances[rows] + holes_of(transformed[rows]) @ usual.astype(transformed.dtype)
    rounding = 1e-6 * clusters.total(np.ptp(clusters.numbers, axis=0) ** 2) + float(np.finfo(np.float32).tiny)
    least_widths = np.select([~shaping, features.selected], [np.inf, 1], OTHER_WIDTHS)
    return Norms(
        spread=float(_spread(Sample(transformed[few], sample.weights[few]), sample.labels[few], clusters) or rounding),
        farthest=SLACK * _farthest(complete, sample.labels[rows], len(clusters)) + rounding,
        ranges=_ranges(sample.raw[rows].take(profiles.columns, axis=1), profiles, least_widths[profiles.columns]),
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


def _ranges(cells: np.ndarray, profiles: Profiles, least_widths: np.ndarray) -> np.ndarray:
    """Each column's usual span, widened on both sides by `least_widths` of it, or more if too many rows lie outside."""
    tail = np.clip(FEWEST_DESCRIBED_ROWS / len(cells), 1 - ORDINARY, 0.1)
    low, high = quantiles(sorted_columns(cells), [tail, 1 - tail])
    medians = profiles.quartiles[:, 1]  # a small, remote cluster is ordinary too. A category has none
    low, high = (
        np.minimum(low, np.fmin.reduce(medians[:UNLABELLED])),
        np.maximum(high, np.fmax.reduce(medians[:UNLABELLED])),
    )
    width = np.where(high > low, high - low, np.nan)
    beyond = np.fmax(low.astype(cells.dtype) - cells, cells - high.astype(cells.dtype)) / width.astype(cells.dtype)
    widths = least_widths * max(
        SLACK * np.quantile(np.fmax.reduce(beyond / least_widths, axis=1, initial=0), ORDINARY), 1
    )
    step = 10 ** np.floor(np.log10(width / 10))  # rounded, so that the limits give no cell away
    ranges = np.tile([[-np.inf], [np.inf]], profiles.means.shape[1])
    ranges[0, profiles.columns] = np.fmax(np.floor((low - widths * width) / step) * step, -np.inf)
    ranges[1, profiles.columns] = np.fmin(np.ceil((high + widths * width) / step) * step, np.inf)
    return ranges
