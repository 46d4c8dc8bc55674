"""A binned map of the sample, which shows no row."""

import math

import numpy as np

from dwkmeans.method.embedding import Embedding
from dwkmeans.model.clusters import Clusters
from dwkmeans.model.diagnostics import ClusterMap
from dwkmeans.model.schema import Schema
from dwkmeans.model.statistics import ratio
from dwkmeans.scan.block import Sample

MOST_COLUMNS = 30
MOST_ROWS = 2000
MAP_ROWS, MOST_BINS, FEWEST_IN_BIN = 20_000, 60, 2


def make_map(sample: Sample, labels: np.ndarray, schema: Schema, clusters: Clusters, ranking: np.ndarray) -> ClusterMap:
    """In the best columns. `sample` is transformed."""
    (values, weights), columns = sample, ranking[:MOST_COLUMNS]
    schema, clusters = schema.take(columns), clusters.take(columns)
    is_category = [column.is_category for column in schema.features]

    rows = np.flatnonzero(labels >= 0)
    rows = rows[:: math.ceil(len(rows) / MAP_ROWS)]
    shown = Sample(values[rows].take(columns, axis=1), weights[rows])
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
    # A category has no direction, only a length.
    lengths = np.sqrt([embedding.summed(axis**2, len(columns)) for axis in axes * stretch])
    loadings = np.where(is_category, lengths, [embedding.summed(axis, len(columns)) for axis in axes * stretch])
    return ClusterMap(columns.tolist(), loadings, extent, bins, cells, spots @ axes.T)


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
