"""The profile of each cluster: exact counts and moments from the last pass, and quartiles from the sample."""

from typing import NamedTuple

import numpy as np

from dwkmeans.method.sampling import SAMPLE_CELLS, SAMPLE_ROWS, Samples, evenly_weighted
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import FEWEST_DESCRIBED_ROWS
from dwkmeans.model.profiles import Profiles, RawSums
from dwkmeans.model.schema import Schema
from dwkmeans.model.sparse_rows import Values
from dwkmeans.model.statistics import ClusterStats, ratio
from dwkmeans.scan.column_summaries import quantiles, sorted_columns
from dwkmeans.scan.scanner import label_sample

#: Of a wider table, only the best columns and those that mark a cluster are profiled.
MOST_COLUMNS, BEST_COLUMNS, MARKERS = 1000, 200, 10
#: A cluster's quartiles are estimated from this many cells, within these numbers of rows.
ESTIMATING_CELLS, ESTIMATING_ROWS = 300_000, (500, 4000)


class Labelled(NamedTuple):
    """The sample, with the label of each row."""

    raw: Values  # as it was read, but with the numbers of the levels for a category
    weights: np.ndarray
    labels: np.ndarray
    is_whole: bool  # whether it is the table itself
    distances: np.ndarray  # squared
    stats: ClusterStats

    @staticmethod
    def of(samples: Samples, schema: Schema, clusters: Clusters, *, is_whole: bool) -> Labelled:
        stats, (labels, distances, _) = label_sample(samples.transformed, clusters)
        return Labelled(samples.raw_with_levels(schema), samples.raw.weights, labels, is_whole, distances, stats)

    def members(self, k: int) -> list[np.ndarray]:
        """The rows of each cluster, and then those with no label."""
        order = np.argsort(self.labels.astype(np.int16), kind="stable")  # a radix sort, and k is at most 10,000
        unlabelled, *clusters = np.split(order, self.labels[order].searchsorted(np.arange(k)))
        return [*clusters, unlabelled]


def profiled_columns(ranking: np.ndarray, describes: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    if len(ranking) <= MOST_COLUMNS:
        return ranking
    each = max(min(MARKERS, (MOST_COLUMNS - BEST_COLUMNS) // len(contrasts)), 1)
    markers = np.argpartition(-contrasts, each, axis=1)[:MOST_COLUMNS, :each]
    chosen = np.concatenate([ranking[:BEST_COLUMNS], np.flatnonzero(describes)[:BEST_COLUMNS], markers.ravel()])
    return ranking[np.isin(ranking, chosen)]


def make_profiles(sums: RawSums, sample: Labelled, schema: Schema, columns: np.ndarray, n_rows: int) -> Profiles:
    shifts = ratio(sums.sums, sums.present)
    means, squares = sums.origins + shifts, np.maximum(sums.squares - sums.sums * shifts, 0)
    anchor = means[sums.sizes.argmax()]
    whole_mean = anchor + ratio((sums.present * (means - anchor)).sum(axis=0), sums.present.sum(axis=0))
    whole_squares = (squares + sums.present * (means - whole_mean) ** 2).sum(axis=0)
    means, squares = np.vstack([means, whole_mean]), np.vstack([squares, whole_squares])
    sizes, present, counts = map(_with_total, (sums.sizes[:, None], sums.present, sums.level_counts))

    is_number = np.array([not column.is_category for column in schema.features])
    one_row = min(sizes[-1, 0] / n_rows, 1)  # a weight counts rows, unless all weights add up to fewer
    groups = [*sample.members(len(sums.sizes) - 1), np.arange(len(sample.labels))]
    is_exact = sample.is_whole and _are_few_counts(sample.weights, n_rows)
    quartiles = np.array([_quartiles(sample, rows, columns, is_exact) for rows in groups])
    with np.errstate(divide="ignore", invalid="ignore"):
        return Profiles(
            means=np.where(is_number & (present > 0), means, np.nan),
            level_shares=counts / present[:, schema.level_owners],
            columns=columns,
            present=present[:, columns] / sizes,
            deviations=np.where(is_number & (present > one_row), np.sqrt(squares / (present - one_row)), np.nan)[
                :, columns
            ],
            quartiles=np.where(is_number[columns], quartiles, np.nan),
            has_exact_quartiles=is_exact,
        )


def _with_total(rows: np.ndarray) -> np.ndarray:
    return np.vstack([rows, rows.sum(axis=0)])


def _are_few_counts(weights: np.ndarray, n_rows: int) -> bool:
    """Whether the weights count rows, and so few that all of them can be sorted."""
    return bool((weights == weights.round()).all() and weights.sum() <= max(n_rows, SAMPLE_ROWS))


def _quartiles(sample: Labelled, rows: np.ndarray, columns: np.ndarray, is_exact: bool) -> np.ndarray:
    """(3, c), and NaN where so few cells are present that their quartiles would give them away."""
    if not len(rows):
        return np.full((3, len(columns)), np.nan)
    most = int(np.clip(ESTIMATING_CELLS // len(columns), *ESTIMATING_ROWS))
    count = int(sample.weights[rows].sum()) if is_exact else min(len(rows), most)
    cells = sample.raw[rows if is_exact and count == len(rows) else evenly_weighted(rows, sample.weights, count)]
    slabs = np.array_split(columns, -(-count * len(columns) // SAMPLE_CELLS))  # sparse rows are made dense in parts
    ordered = (sorted_columns(cells.take(slab, axis=1)) for slab in slabs)
    return np.hstack([quantiles(each, [0.25, 0.5, 0.75], fewest=FEWEST_DESCRIBED_ROWS) for each in ordered])
