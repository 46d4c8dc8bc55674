"""Which columns matter, and in which order to take them."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from dwkmeans.method.components import leading_components
from dwkmeans.model.statistics import ClusterStats, ratio

#: On many rows, any trace of a difference is beyond chance.
LEAST_EXPLAINED = 0.05
#: The chance that any column of noise passes as relevant. It is low, since the clusters were fitted to the columns.
FALSE_RELEVANCE = 0.002
#: The selection tries to explain this many components of the weighted table.
COMPONENTS = 60
#: So many places of the order are always worked out, whatever the count. The others go by importance.
ORDERED_PLACES = 100
#: A column adds nothing once the chosen ones leave this share of its variance.
NOTHING_LEFT = 1e-4


class Selection(NamedTuple):
    importances: np.ndarray
    selected: np.ndarray
    ranking: np.ndarray  # best first; the selected ones lead

    @staticmethod
    def of(importances: np.ndarray, ranking: np.ndarray, is_relevant: np.ndarray, count: int | str) -> Selection:
        """A count takes the top of the ranking, and "auto" the relevant columns, or the first if there are none."""
        if isinstance(count, int) or not is_relevant.any():
            is_relevant = np.argsort(ranking) < (count if isinstance(count, int) else 1)
        return Selection(importances, is_relevant, ranking[np.argsort(~is_relevant[ranking], kind="stable")])


def relevant(stats: ClusterStats, n_rows: int = 0, false_alarms: float = FALSE_RELEVANCE) -> np.ndarray:
    """Columns whose share of variance between the clusters is both large enough and beyond chance, by an F or χ² test.

    A weight counts as that many rows, unless the weights add up to less than `n_rows`.
    """
    counts = stats.column_counts * max(n_rows / stats.sizes.sum(), 1)
    between, within = max(np.count_nonzero(stats.sizes) - 1, 1), np.maximum(counts - np.count_nonzero(stats.sizes), 0)
    f_ratios = stats.explained / between * within / np.maximum(1 - stats.explained, np.finfo(float).eps)
    chances = fdtrc(between, within, f_ratios)
    if len(stats.owners):
        squares, freedom = stats.chi_squared
        chances[stats.owners] = chdtrc(freedom, squares * ratio(counts, stats.column_counts))[stats.owners]
    return (stats.explained > LEAST_EXPLAINED) & (chances < false_alarms / len(counts))


def in_tiers(importances: np.ndarray, tiers: np.ndarray) -> np.ndarray:
    """The importances, with each tier scaled down until it lies below those before it."""
    result, ceiling = importances.copy(), np.inf
    for tier in np.unique(tiers):
        own = (tiers == tier) & (importances > 0)
        if own.any():
            result[own] *= min(0.999 * ceiling / result[own].max(), 1)
            ceiling = result[own].min()
    return ratio(result, result.sum())


def forward_order(
    points: np.ndarray,
    influence: np.ndarray,
    tiers: np.ndarray,
    by_importance: np.ndarray,
    count: int,
    features: np.ndarray | None = None,
) -> np.ndarray:
    """Forward regression: next comes the feature that explains most of what those before it leave of the table.

    `points` has centred columns, and `influence` weighs them in the table to explain. `features` says which feature
    each comes from, where a category has several. No feature comes before one of an earlier tier.
    """
    features = np.arange(points.shape[1]) if features is None else features
    weighted = points[:, influence > 0] * np.sqrt(influence[influence > 0]).astype(points.dtype)
    target = leading_components(weighted, COMPONENTS)
    order: list[int] = []
    basis = np.empty((0, len(points)), points.dtype)
    for tier in np.unique(tiers):
        own = by_importance[tiers[by_importance] == tier]
        columns, taken = np.flatnonzero(np.isin(features, own)), np.empty(0, int)
        if (steps := max(count, ORDERED_PLACES) - len(order)) > 0 and influence[columns].any():
            taken, basis = _regress(points[:, columns].T.copy(), features[columns], target, basis, steps)
        order += [*taken, *own[~np.isin(own, taken)]]
    return np.array(order)


def _regress(
    columns: np.ndarray, features: np.ndarray, target: np.ndarray, basis: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """`columns` is (m, n), and `basis` has orthonormal rows that span the columns chosen so far."""
    least = NOTHING_LEFT * np.einsum("mn,mn->m", columns, columns)
    columns -= (columns @ basis.T) @ basis
    left, covariances = np.einsum("mn,mn->m", columns, columns), columns @ target
    widths = np.bincount(features)[features]
    overlap = np.where(widths > 1, 1 - 1 / widths, 1)  # the indicators of a category add up to a constant
    taken: list[int] = []
    known, basis = (
        len(basis),
        np.vstack([basis, np.empty((min(steps * widths.max(), len(columns)), columns.shape[1]), columns.dtype)]),
    )
    while len(taken) < steps and (is_open := left > least).any():
        gains = ratio(np.einsum("mc,mc->m", covariances, covariances), left) * overlap + np.finfo(float).tiny
        taken.append(int(np.bincount(features, gains * is_open).argmax()))
        for column in np.flatnonzero(features == taken[-1]):
            if left[column] > least[column]:
                direction = columns[column] - (basis[:known] @ columns[column]) @ basis[:known]
                basis[known] = direction = direction / np.linalg.norm(direction)
                along = columns @ direction
                covariances -= np.outer(along, direction @ target)
                left -= along**2
                known += 1
            left[column] = 0
    return np.array(taken, int), basis[:known]
