"""Which columns matter."""

import numpy as np

from dwkmeans.model.statistics import ClusterStats

LEAST_EXPLAINED = 0.05
LEAST_F = 10


def relevant(stats: ClusterStats, n_rows: int = 0) -> np.ndarray:
    """Columns whose share of variance between the clusters is both large enough and beyond chance.

    A weight counts as that many rows, unless the weights add up to less than `n_rows`.
    """
    counts = stats.column_counts * max(n_rows / stats.sizes.sum(), 1)
    k = np.count_nonzero(stats.sizes)
    freedom = np.maximum(counts - k, 0.1)
    least_f = freedom * np.expm1(LEAST_F / freedom)  # more in a column of few cells, whose F has a long tail
    beyond_chance = (counts > k) & (stats.between * freedom > least_f * (k - 1) * stats.within)
    return (stats.explained > LEAST_EXPLAINED) & beyond_chance


def select(
    stats: ClusterStats, n_rows: int, importances: np.ndarray, count: int | str, groups: list[list[int]]
) -> np.ndarray:
    """A mask of the relevant columns, or of the top `count`. Each of `groups` takes one place at first."""
    ranking = np.argsort(-importances, kind="stable")
    chosen = relevant(stats, n_rows)
    if isinstance(count, str):
        chosen[ranking[0]] |= not chosen.any()
        return chosen
    if groups:
        is_copy = np.zeros(len(ranking), bool)
        for group in groups:
            is_copy[group] = True
            is_copy[group[importances[group].argmax()]] = False
        tier = np.where(chosen, 0, 2) + is_copy
        ranking = ranking[np.argsort(tier[ranking], kind="stable")]
    return np.isin(np.arange(len(ranking)), ranking[:count])
