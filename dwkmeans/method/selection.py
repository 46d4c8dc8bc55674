"""Which columns matter, and in which order to take them."""

import numpy as np
from scipy.special import fdtrc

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


def relevant(stats: ClusterStats, n_rows: int = 0, false_alarms: float = FALSE_RELEVANCE) -> np.ndarray:
    """Columns whose share of variance between the clusters is both large enough and beyond chance, by an F test.

    A weight counts as that many rows, unless the weights add up to less than `n_rows`.
    """
    counts = stats.column_counts * max(n_rows / stats.sizes.sum(), 1)
    between, within = max(np.count_nonzero(stats.sizes) - 1, 1), np.maximum(counts - np.count_nonzero(stats.sizes), 0)
    f_ratios = stats.explained / between * within / np.maximum(1 - stats.explained, np.finfo(float).eps)
    return (stats.explained > LEAST_EXPLAINED) & (fdtrc(between, within, f_ratios) < false_alarms / len(counts))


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
    points: np.ndarray, influence: np.ndarray, tiers: np.ndarray, by_importance: np.ndarray, count: int
) -> np.ndarray:
    """Forward regression: next comes the column that explains most of what those before it leave of the table.

    `points` has standardised, centred columns, and `influence` weighs them in the table to explain.
    No column comes before one of an earlier tier.
    """
    target = leading_components(
        points[:, influence > 0] * np.sqrt(influence[influence > 0], dtype=points.dtype), COMPONENTS
    )
    order: list[int] = []
    basis = np.empty((0, len(points)), points.dtype)
    for tier in np.unique(tiers):
        columns = by_importance[tiers[by_importance] == tier]
        steps = min(max(count, ORDERED_PLACES) - len(order), len(columns)) if influence[columns].any() else 0
        taken, basis = _regress(points[:, columns].T.copy(), target, basis, steps) if steps > 0 else ([], basis)
        order += [*columns[taken], *np.delete(columns, taken)]
    return np.array(order)


def _regress(columns: np.ndarray, target: np.ndarray, basis: np.ndarray, steps: int) -> tuple[list[int], np.ndarray]:
    """`columns` is (p, n), and `basis` has orthonormal rows that span the columns chosen so far."""
    least = NOTHING_LEFT * np.einsum("pn,pn->p", columns, columns)
    columns -= (columns @ basis.T) @ basis
    left, covariances = np.einsum("pn,pn->p", columns, columns), columns @ target
    taken: list[int] = []
    known, basis = len(basis), np.vstack([basis, np.empty((steps, columns.shape[1]), columns.dtype)])
    while len(taken) < steps and (left > least).any():
        gains = ratio(np.einsum("pc,pc->p", covariances, covariances), left)
        best = int(np.where(left > least, gains, -1).argmax())
        direction = columns[best] - (basis[:known] @ columns[best]) @ basis[:known]
        basis[known] = direction = direction / np.linalg.norm(direction)
        along = columns @ direction
        covariances -= np.outer(along, direction @ target)
        left -= along**2
        left[best], known = 0, known + 1
        taken.append(best)
    return taken, basis[:known]
