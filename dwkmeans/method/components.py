"""The leading principal components of a table."""

from typing import Any

import numpy as np

#: Spare directions and rounds of the randomised method (Halko, Martinsson and Tropp, 2011).
SPARE, ROUNDS = 10, 2


def leading_components(points: np.ndarray, count: int) -> np.ndarray:
    """(n, count) the rows in their leading components, or as they are if they have no more columns than that."""
    if points.shape[1] <= count:
        return points
    return _leading(points, count)


def centred_components(matrix: Any, weights: np.ndarray, count: int) -> np.ndarray:
    """The same of weighted rows about their mean. A sparse matrix stays sparse."""
    roots, mean = (
        np.sqrt(weights / weights.mean()).astype(matrix.dtype)[:, None],
        (weights @ matrix / weights.sum()).astype(matrix.dtype),
    )
    from scipy.sparse.linalg import LinearOperator

    centred = LinearOperator(
        matrix.shape,
        None,
        matmat=lambda vectors: (matrix @ vectors - mean @ vectors) * roots,
        rmatmat=lambda vectors: matrix.T @ (vectors * roots) - np.outer(mean, roots.T @ vectors),
        dtype=matrix.dtype,
    )
    return _leading(centred, count) / roots


def _leading(points: Any, count: int) -> np.ndarray:
    n = points.shape[0]
    basis = np.random.default_rng(0).standard_normal((n, min(count + SPARE, n)), points.dtype)
    for _ in range(ROUNDS + 1):
        basis = np.linalg.qr(points @ (points.T @ basis))[0]
    inside = points.T @ basis
    variances, axes = np.linalg.eigh(inside.T @ inside)
    return np.ascontiguousarray((basis @ (axes * np.sqrt(variances.clip(0))))[:, ::-1][:, :count])
