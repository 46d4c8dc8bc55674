"""The few thousand standardised rows that the search tries its starts on, and what they show before any clustering."""

from dataclasses import dataclass

import numpy as np

from dwkmeans.method.prepare.far_values import FarGroup
from dwkmeans.method.prepare.scaling import Scaling
from dwkmeans.method.sampling import thin
from dwkmeans.method.search.correlation import Links, find_links
from dwkmeans.method.search.signals import find_bimodal, measure_steps
from dwkmeans.scan.block import Sample

#: Enough for a cluster of 0.5% to show, and few enough to try many starts.
ROWS, ROWS_PER_CLUSTER = 5000, 40


@dataclass(frozen=True)
class Subsample:
    rows: Sample  # its weights add up to its number of rows, which tests against chance count
    varying: np.ndarray  # (p,)
    steps: np.ndarray  # (p,) how coarse each column is
    links: Links
    bimodal: np.ndarray  # (p,)
    remote: dict[FarGroup, np.ndarray]  # a mask of the rows in each group

    @property
    def remote_columns(self) -> np.ndarray:
        return np.isin(np.arange(len(self.steps)), [group.column for group in self.remote])


def draw_subsample(
    sample: Sample, scaling: Scaling, remote: dict[FarGroup, np.ndarray], k: int, rng: np.random.Generator
) -> Subsample:
    """Remote rows are drawn apart, to keep them in."""
    is_remote = np.any([np.zeros(len(sample.weights), bool), *remote.values()], axis=0)
    size, parts = max(ROWS, ROWS_PER_CLUSTER * k), []
    for mask in (~is_remote, is_remote):
        share = sample.weights[mask].sum() / sample.weights.sum()
        drawn, weights = thin(sample.weights[mask], max(round(size * share), size // 5), rng)
        parts.append((np.flatnonzero(mask)[drawn], weights))
    drawn, weights = (np.concatenate(part) for part in zip(*parts, strict=True))
    rows = Sample(scaling.standardize(sample.values[drawn]), weights * len(drawn) / weights.sum())
    steps = measure_steps(rows.values)
    groups = {group: mask[drawn] for group, mask in remote.items() if mask[drawn].any()}
    return Subsample(rows, scaling.varying, steps, find_links(rows), find_bimodal(rows, steps, rng), groups)
