"""How many rows the method looks at."""

from typing import NamedTuple

import numpy as np

from dwkmeans.model.schema import Schema
from dwkmeans.model.sparse_rows import SparseRows, Values
from dwkmeans.model.survey import Survey
from dwkmeans.scan.block import Sample
from dwkmeans.scan.survey import draw_rows, plan_draws
from dwkmeans.scan.transforms import Transformer

SAMPLE_ROWS = 50_000
SAMPLE_ROWS_PER_CLUSTER = 1000
SAMPLE_CELLS = 12_000_000


def sample_size(cells_per_row: int, k: int) -> int:
    wanted = max(SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER * k)
    return max(min(wanted, SAMPLE_CELLS // cells_per_row), 4 * k, 100)


def thin(weights: np.ndarray, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` rows, and weights with which they stand for all."""
    (draw,) = plan_draws(np.array([len(weights)]), weights.sum(keepdims=True), size, rng)
    return draw_rows(len(weights), weights, draw)


def evenly_weighted(rows: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """`count` of these rows, a heavy one several times, so that each stands for the same weight."""
    running = np.cumsum(weights[rows])
    return rows[running.searchsorted((np.arange(count) + 0.5) * running[-1] / count)]


class Samples(NamedTuple):
    raw: Sample
    transformed: Sample

    @staticmethod
    def of(ordinary: Sample, survey: Survey, remote_rows: list[int], schema: Schema) -> Samples:
        """The sample, joined by some of the survey's extreme rows."""
        raw = ordinary
        if remote_rows:
            weights = np.full(len(remote_rows), raw.weights.sum() / survey.n_rows)
            raw = Sample(np.vstack([raw.values, survey.extremes[remote_rows]]), np.append(raw.weights, weights))
        return Samples(raw, raw._replace(values=Transformer.of(schema).apply(raw.values, survey.dictionaries)))

    def raw_with_levels(self, schema: Schema) -> Values:
        """The raw cells, but for each category the numbers of its levels."""
        if isinstance(self.raw.values, SparseRows):
            return self.transformed.values
        is_category = np.array([column.is_category for column in schema.features])
        return np.where(is_category, self.transformed.values, self.raw.values) if is_category.any() else self.raw.values

    def set_aside_shares(self) -> np.ndarray:
        """(p,) of the cells, that a fence has made missing."""
        (values, weights), transformed = self.raw, self.transformed.values
        if transformed is values or isinstance(values, SparseRows):
            return np.zeros(values.shape[1])
        return weights @ (np.isnan(transformed) & ~np.isnan(values)) / weights.sum()


def working_sample(survey: Survey) -> Sample:
    sample = Sample(survey.sample, survey.sample_weights)
    return _canonical(sample) if survey.is_whole and not isinstance(survey.sample, SparseRows) else sample


def _canonical(sample: Sample) -> Sample:
    """A whole table in an order of its own, with equal rows merged: its given order then changes nothing."""
    values, weights = sample
    for width in (1, 2, values.shape[1]):  # the first columns nearly always settle it
        keys = np.where(np.isnan(values[:, :width]), np.inf, values[:, :width])
        order = np.lexsort(keys.T[::-1]) if width > 1 else keys[:, 0].argsort()
        fresh = np.append(True, (keys[order[1:]] != keys[order[:-1]]).any(axis=1))
        if fresh.all():
            break
    return Sample(values.take(order[fresh], axis=0), np.add.reduceat(weights[order], np.flatnonzero(fresh)))
