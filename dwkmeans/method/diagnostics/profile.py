"""Aggregates of the sample that describe the clusters: quartiles and a binned map, never rows."""

import math

import numpy as np

from dwkmeans.method.embedding import Embedding
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import FEWEST_DESCRIBED_ROWS, Profile
from dwkmeans.model.schema import Schema
from dwkmeans.model.statistics import ratio
from dwkmeans.scan.block import Sample
from dwkmeans.scan.scanner import assign

MOST_COLUMNS = 30
MOST_ROWS = 2000
MAP_ROWS, MOST_BINS, FEWEST_IN_BIN = 20_000, 60, 2


def make_profile(
    sample: Sample, schema: Schema, clusters: Clusters, ranking: np.ndarray, describes: np.ndarray
) -> Profile:
    """Of the best columns, and of those that are read only to describe. `sample` is transformed."""
    values, weights = sample
    labels = assign(sample, clusters).labels
    columns = np.append(ranking[~describes[ranking]][:MOST_COLUMNS], np.flatnonzero(describes)[:MOST_COLUMNS])
    schema, clusters = schema.take(columns), clusters.take(columns)
    is_category = [column.is_category for column in schema.features]

    def quartiles(rows: np.ndarray) -> np.ndarray:
        rows = rows[:: math.ceil(len(rows) / MOST_ROWS) or 1]
        found = _quartiles(Sample(values[rows][:, columns], weights[rows]))
        return np.where(is_category, np.nan, schema.in_data_units(found))

    order = np.argsort(labels, kind="stable")
    members = np.split(order, labels[order].searchsorted(np.arange(len(clusters))))[1:]

    rows = np.flatnonzero(labels >= 0)
    rows = rows[:: math.ceil(len(rows) / MAP_ROWS)]
    shown = Sample(values[rows][:, columns], weights[rows])
    embedding = Embedding.of(schema, shown)
    stretch = np.sqrt(clusters.factors[embedding.features]) * np.nan_to_num(embedding.deviation, posinf=0)
    level_places = len(columns) + clusters.owners.searchsorted(embedding.features) + embedding.levels
    places = np.where(embedding.levels < 0, embedding.features, level_places)
    spots = (clusters.centers[:, places] - embedding.mean) / embedding.deviation * stretch
    points = embedding.points(shown.values)
    points *= stretch.astype(points.dtype)
    holes, at = np.nonzero(np.isnan(points))
    points[holes, at] = spots[labels[rows[holes]], at]
    few = slice(None, None, math.ceil(len(rows) / MOST_ROWS))
    axes = _axes(points[few], spots[labels[rows[few]]], weights[rows[few]])
    extent, bins, cells = _bin((points @ axes.T.astype(points.dtype)).astype(float), labels[rows], weights[rows])
    by_cluster = np.array([quartiles(each) for each in members])
    overall = quartiles(np.arange(len(labels)))
    # A category has no direction, only a length.
    lengths = np.sqrt([embedding.summed(axis**2, len(columns)) for axis in axes * stretch])
    loadings = np.where(is_category, lengths, [embedding.summed(axis, len(columns)) for axis in axes * stretch])
    return Profile(columns.tolist(), by_cluster, overall, loadings, extent, bins, cells, spots @ axes.T)


def _quartiles(sample: Sample) -> np.ndarray:
    values, weights = sample
    if len(values) < FEWEST_DESCRIBED_ROWS:
        return np.full((3, values.shape[1]), np.nan)
    order = np.argsort(values, axis=0)
    ordered = np.take_along_axis(values, order, axis=0).astype(float)
    present = ~np.isnan(ordered)
    running = np.cumsum(weights[order] * present, axis=0)
    places = np.array([(running < share * running[-1]).sum(axis=0) for share in (0.25, 0.5, 0.75)])
    found = np.take_along_axis(ordered, places, axis=0)
    # Two digits of the spread are enough to read, and are no longer a cell of the table.
    spread = np.where(found[2] > found[0], found[2] - found[0], np.abs(found[1]) / 1000)
    unit = 10 ** (np.floor(np.log10(np.where(spread > 0, spread, 1))) - 2)
    return np.where(present.sum(axis=0) >= FEWEST_DESCRIBED_ROWS, np.round(found / unit) * unit, np.nan)


def _axes(points: np.ndarray, own_centers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The two directions in which the centres spread most. The rows' spread decides where they leave a choice."""
    shares = weights / weights.sum()
    clipped = np.clip(own_centers, *np.quantile(points, [0.005, 0.995], axis=0))  # a remote few must not set the view
    gaps = points - own_centers
    spread = (clipped.T * shares) @ clipped + 0.01 * (gaps.T * shares) @ gaps
    axes = np.zeros((2, points.shape[1]))
    found = np.linalg.eigh(spread)[1].T[::-1][:2]
    axes[: len(found)] = found * np.sign(found[np.arange(len(found)), np.abs(found).argmax(axis=1)])[:, None]
    return axes


def _bin(points: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, int, np.ndarray]:
    bins = int(np.clip(np.sqrt(len(points)) * 0.9, 4, MOST_BINS))
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    margin = np.where(high > low, (high - low) / 20, 1)
    low, high = low - margin, high + margin
    places = np.floor((points - low) / (high - low) * bins)
    inside = ((places >= 0) & (places < bins)).all(axis=1)
    bin_of, k = (places[inside] @ [bins, 1]).astype(int), labels.max() + 1
    filled, bin_of, counts = np.unique(bin_of, return_inverse=True, return_counts=True)
    table = np.bincount(bin_of * k + labels[inside], weights[inside], len(filled) * k).reshape(-1, k)
    shares = ratio(table.sum(axis=1), weights.sum()).round(6)
    cells = np.column_stack([*np.divmod(filled, bins), table.argmax(axis=1), shares])
    return np.stack([low, high]), bins, cells[counts >= FEWEST_IN_BIN]
