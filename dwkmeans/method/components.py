"""The leading principal components of a table."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

#: Spare directions and rounds of the randomised method (Halko, Martinsson and Tropp, 2011).
SPARE, ROUNDS = 10, 2
#: A table with at most so many rows gets more rounds, which then cost next to nothing.
FEW_ROWS, MORE_ROUNDS = 1000, 6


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
    times_gram: Callable[[np.ndarray], np.ndarray]
    if isinstance(points, np.ndarray) and n <= min(FEW_ROWS, points.shape[1]):
        rounds, times_gram = MORE_ROUNDS, partial(np.matmul, points @ points.T)
    else:
        rounds, times_gram = ROUNDS, lambda vectors: points @ (points.T @ vectors)
    for _ in range(rounds + 1):
        basis = np.linalg.qr(times_gram(basis))[0]
    variances, axes = np.linalg.eigh(basis.T @ times_gram(basis))
    return np.ascontiguousarray((basis @ (axes * np.sqrt(variances.clip(0))))[:, ::-1][:, :count])
