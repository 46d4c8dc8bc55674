"""The few thousand standardised rows that the search tries its starts on, and what they show before any clustering."""

from dataclasses import dataclass

import numpy as np

from dwkmeans.method.embedding import Embedding
from dwkmeans.method.prepare.columns import Prepared
from dwkmeans.method.prepare.far_values import FarGroup
from dwkmeans.method.sampling import thin
from dwkmeans.method.search.correlation import Links, find_links
from dwkmeans.method.search.signals import find_bimodal, measure_steps
from dwkmeans.method.steering import Steering
from dwkmeans.scan.block import Sample

#: Enough for a cluster of 0.5% to show, and few enough to try many starts.
ROWS, ROWS_PER_CLUSTER = 5000, 40


@dataclass(frozen=True)
class Subsample:
    """Each array has an entry for each column of the embedding."""

    embedding: Embedding
    drawn: np.ndarray  # the rows of the sample that it holds
    rows: Sample  # its weights add up to its number of rows, which tests against chance count
    influence: np.ndarray  # 1, but for copies and the user's steering
    insisted: np.ndarray  # the columns that the user has turned up, which every start includes
    steps: np.ndarray  # how coarse each column is
    links: Links
    bimodal: np.ndarray
    remote: dict[FarGroup, np.ndarray]  # a mask of the rows in each group

    @property
    def remote_columns(self) -> np.ndarray:
        return np.isin(self.embedding.features, [group.column for group in self.remote])


def subsample_size(k: int) -> int:
    return max(ROWS, ROWS_PER_CLUSTER * k)


def of_components(rows: Sample, drawn: np.ndarray, steps: np.ndarray, bimodal: np.ndarray) -> Subsample:
    """Of columns that stand for no single feature. They are uncorrelated, and none of them is noise to leave out."""
    p = rows.values.shape[1]
    nothing, ones = np.zeros(p, bool), np.ones(p)
    links = Links(nothing, nothing, ones, np.arange(p), {})
    return Subsample(
        Embedding(np.arange(p), np.full(p, -1), 0 * ones, ones), drawn, rows, ones, nothing, steps, links, bimodal, {}
    )


def draw_subsample(
    sample: Sample, prepared: Prepared, steering: Steering, k: int, rng: np.random.Generator
) -> Subsample:
    """Remote rows are drawn apart, to keep them in."""
    is_remote = np.any([np.zeros(len(sample.weights), bool), *prepared.remote.values()], axis=0)
    size, parts = subsample_size(k), []
    for mask in (~is_remote, is_remote):
        share = sample.weights[mask].sum() / sample.weights.sum()
        drawn, weights = thin(sample.weights[mask], max(round(size * share), size // 5), rng)
        parts.append((np.flatnonzero(mask)[drawn], weights))
    drawn, weights = (np.concatenate(part) for part in zip(*parts, strict=True))

    embedding, p = Embedding.of(prepared.schema, sample), len(steering.weights)
    rows = Sample(embedding.points(sample.values[drawn]), weights * len(drawn) / weights.sum())
    is_level, steps = embedding.levels >= 0, measure_steps(rows.values)
    are_counts = bool((sample.weights == sample.weights.round()).all())
    links = find_links(rows, np.where(is_level, embedding.features, -1), are_counts=are_counts)
    influence = embedding.averaged(links.shares, p) * steering.multipliers(np.isin(np.arange(p), embedding.features))
    return Subsample(
        embedding=embedding,
        drawn=drawn,
        rows=rows,
        influence=influence[embedding.features] if influence.any() else np.ones(len(steps)),
        insisted=steering.insisted[embedding.features],
        steps=steps,
        links=links,
        bimodal=find_bimodal(rows, steps, rng) & ~is_level,
        remote={group: mask[drawn] for group, mask in prepared.remote.items() if mask[drawn].any()},
    )
