"""Which columns vary together. Clusters make their columns do so, and copies do it exactly."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from dwkmeans.method.embedding import Embedding
from dwkmeans.method.prepare.columns import CLIP
from dwkmeans.method.search.signals import effective_rows
from dwkmeans.model.statistics import ratio
from dwkmeans.scan.block import Sample
from dwkmeans.scan.column_kernels import join_forests, summarize_pairs
from dwkmeans.scan.threads import in_threads

#: Columns that correlate above the first are near-duplicates. Above the second, they count as one column together.
NEAR, SAME = 0.95, 0.999
#: Columns that only the clusters make alike are uncorrelated within the clusters.
WITHIN_CORRELATION = 0.5
#: Columns that correlate above this belong to one set.
STRONG = 0.3
#: The chance that any two columns of noise pass as correlated.
FALSE_ALARMS = 0.02
POOLED_ERRORS = 3
#: Multiplications that comparing all pairs may take. Wider tables are compared on fewer rows.
PAIR_WORK, FEWEST_PAIR_ROWS = 4e9, 128
MOST_COMPARED = 200
#: A wider table is compared in runs of neighbouring columns, so that the time stays linear.
MOST_PAIRED = 8192
LANES = 128
SLAB = 256  # columns compared at once, so that no p × p table is ever held


class Links(NamedTuple):
    correlated: np.ndarray  # (p,) with some other column than its copies, beyond chance
    surely_correlated: np.ndarray  # (p,) by twice as much as that takes
    shares: np.ndarray  # (p,) of one column's influence: copies split theirs
    sets: np.ndarray  # (p,) the same number for columns that a chain of strong correlations joins
    near: dict[int, np.ndarray]  # for each column that has near-duplicates: those, with itself


def unit_columns(sample: Sample) -> np.ndarray:
    """Columns whose dot products are their correlations."""
    shares = (sample.weights / sample.weights.sum()).astype(np.float32)
    values = np.clip(sample.values, -CLIP, CLIP).astype(np.float32, copy=False)
    values[np.isnan(values)] = 0
    values -= shares @ values
    values *= np.sqrt(shares)[:, None]
    values *= ratio(np.ones(values.shape[1]), np.sqrt(np.einsum("np,np->p", values, values))).astype(np.float32)
    return values


def find_links(sample: Sample, categories: np.ndarray | None = None, *, are_counts: bool = False) -> Links:
    """`categories` has the category that each column is an indicator of, or −1.

    Uneven weights leave fewer rows' worth of evidence, unless they `are_counts` of rows that repeat.
    """
    p = sample.values.shape[1]
    categories = np.full(p, -1) if categories is None else categories
    edges = np.linspace(0, p, math.ceil(p / MOST_PAIRED) + 1).astype(int).tolist()
    parts = [
        _links_among(Sample(sample.values[:, first:end], sample.weights), categories[first:end], p, are_counts)
        for first, end in itertools.pairwise(edges)
    ]
    placed = list(zip(edges, parts, strict=False))
    return Links(
        correlated=np.concatenate([part.correlated for part in parts]),
        surely_correlated=np.concatenate([part.surely_correlated for part in parts]),
        shares=np.concatenate([part.shares for part in parts]),
        sets=np.concatenate([first + part.sets for first, part in placed]),
        near={first + at: first + near for first, part in placed for at, near in part.near.items()},
    )


def _links_among(sample: Sample, categories: np.ndarray, n_columns: int, are_counts: bool) -> Links:
    """Among some of the table's `n_columns`."""
    n, p = sample.values.shape
    stride = math.ceil(n / max(PAIR_WORK / p**2, FEWEST_PAIR_ROWS))
    sample = Sample(sample.values[::stride], sample.weights[::stride])
    units, rows = unit_columns(sample), len(sample.weights) if are_counts else effective_rows(sample)
    flags, levels = _flags(sample.values, categories < 0), np.flatnonzero(categories >= 0)
    pair_chance = 2 * math.log(p * n_columns / FALSE_ALARMS)  # the largest squared correlation of noise, times rows
    # A few rows can make two skewed columns correlate. This is the Cornish-Fisher correction of that quantile.
    skews = np.abs(np.einsum("np,np,np->p", units, units, units)) * np.float32(
        (pair_chance * rows) ** 0.25 / math.sqrt(6)
    )
    limits = np.array([max(pair_chance / rows, STRONG**2), NEAR**2, SAME**2], np.float32)
    limits[1:] = limits[1:] if rows > pair_chance / 2 else np.inf  # on a few rows, any two columns may look alike
    summary, near = np.zeros((5, p)), {}
    largest, sums, totals, n_near, n_same = summary

    def compare(start: int) -> np.ndarray:
        correlations, forest = units[:, start : start + SLAB].T @ units, np.arange(p)
        _drop_siblings(correlations, start, flags)
        own = levels[(levels >= start) & (levels < start + SLAB)]
        are_unrelated = (categories[own, None] != categories[levels]) | (own[:, None] == levels)
        correlations[np.ix_(own - start, levels)] *= are_unrelated
        summarize_pairs(correlations, start, skews, limits, forest, np.empty((5, LANES), np.float32), summary)
        for at in np.flatnonzero(n_near[start : start + SLAB] > 1):
            near[start + int(at)] = np.flatnonzero(np.abs(correlations[at]) > NEAR)
        return forest

    sets = np.arange(p)
    for forest in in_threads(compare, range(0, p, SLAB), p * units.size):
        join_forests(sets, forest)
    while (sets[sets] != sets).any():
        sets = sets[sets]
    # Noise that meets one column by chance meets those like it too, so its sum varies with all correlations.
    spread = math.sqrt(max(totals.sum() - p * (p - 1) / rows, p))
    sum_chance = 2 * spread * math.sqrt(math.log(n_columns / FALSE_ALARMS))
    excess = sums * rows - (p - np.where(categories < 0, 1, np.bincount(categories + 1)[categories + 1]))
    strength = np.maximum(largest * rows / pair_chance, excess / sum_chance)
    correlated = strength > 1
    if correlated.sum() <= 2 and strength.max() <= 2:  # which is what a false alarm looks like
        correlated[:] = False
    # Weak correlations that no single column can prove may still show in all the others together.
    rest = excess[~correlated]
    if rest.sum() > POOLED_ERRORS * 2 * spread * math.sqrt(len(rest)):
        correlated[:] = True
    return Links(correlated, strength > 2, 1 / np.maximum(n_same, 1), sets, dict(sorted(near.items())))


def _flags(values: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns with two values, and (n, flags) where each has the higher one."""
    high = values == np.fmax.reduce(values, axis=0)
    columns = np.flatnonzero((high | ~(values > np.fmin.reduce(values, axis=0))).all(axis=0) & among)
    return columns, high[:, columns].astype(np.float32)


def _drop_siblings(correlations: np.ndarray, start: int, flags: tuple[np.ndarray, np.ndarray]) -> None:
    """Flags that are never set together spell one category, and their correlation is no sign of clusters."""
    columns, on = flags
    own = (columns >= start) & (columns < start + len(correlations))
    totals = on.sum(axis=0)
    are_siblings = (on[:, own].T @ on == 0) & (totals[own, None] + totals < len(on))  # two that cover all are copies
    correlations[np.ix_(columns[own] - start, columns)] *= ~are_siblings


def duplicate_groups(links: Links, sample: Sample, centers: np.ndarray, labels: np.ndarray) -> list[list[int]]:
    """Each group is a column and its near-duplicates, so that a chain of likeness joins no unlike ends."""
    if not links.near:
        return []
    whole, within = (
        unit_columns(sample).T.copy(),
        unit_columns(Sample(sample.values - centers[labels], sample.weights)).T.copy(),
    )
    groups, free = [], np.ones(len(whole), bool)
    for leader in sorted(links.near, key=lambda column: -len(links.near[column])):
        if free[leader]:
            near = links.near[leader][free[links.near[leader]]]
            is_exact = np.abs(whole[near] @ whole[leader]) > 1 - 1e-5  # leaves no residuals to compare, if it is a flag
            members = near[is_exact | (np.abs(within[near] @ within[leader]) > WITHIN_CORRELATION)]
            free[members] = False
            groups.append(members.tolist())
    return sorted(group for group in groups if len(group) > 1)


def relatedness(units: np.ndarray, embedding: Embedding, in_use: np.ndarray) -> np.ndarray:
    """The sum of each column's squared correlations with those in use, in which the largest counts twice."""
    used = np.flatnonzero(in_use)
    used = used[:: math.ceil(len(used) / MOST_COMPARED) or 1]
    squares = np.square(units.T @ units[:, used])
    squares[(squares > SAME**2) | (embedding.features[:, None] == embedding.features[used])] = 0
    return squares.sum(axis=1) + squares.max(axis=1, initial=0)
