"""The leading principal components of a table."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

#: Spare directions and rounds of the randomised method (Halko, Martinsson and Tropp, 2011).
SPARE, ROUNDS = 10, 2
#: The products of so many rows or columns with each other are formed once. More rounds then cost next to nothing.
MOST_IN_GRAM, MORE_ROUNDS = 1000, 6


def leading_components(points: np.ndarray, count: int) -> np.ndarray:
    """(n, count) the rows in their leading components, or as they are if they have no more columns than that."""
    return points if points.shape[1] <= count else _leading(points, count)


def centred_components(matrix: Any, weights: np.ndarray, count: int) -> np.ndarray:
    """The same of weighted rows about their mean. A sparse matrix stays sparse."""
    roots = np.sqrt(weights / weights.mean()).astype(matrix.dtype)[:, None]
    mean = (weights / weights.sum()).astype(matrix.dtype) @ matrix
    if isinstance(matrix, np.ndarray):
        return _leading((matrix - mean) * roots, count) / roots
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
    n, p = points.shape
    has_gram = isinstance(points, np.ndarray) and min(n, p) <= MOST_IN_GRAM
    if has_gram and p < n:
        return points @ _eigen(partial(np.matmul, points.T @ points), p, count, MORE_ROUNDS, points.dtype)[1]
    times = partial(np.matmul, points @ points.T) if has_gram else lambda vectors: points @ (points.T @ vectors)
    variances, axes = _eigen(times, n, count, MORE_ROUNDS if has_gram else ROUNDS, points.dtype)
    return axes * np.sqrt(variances.clip(0))


def _eigen(times: Callable[..., Any], size: int, count: int, rounds: int, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """The largest values, and their vectors, of the symmetric matrix by which `times` multiplies."""
    basis = np.eye(size, dtype=dtype)
    if size > 2 * (count + SPARE):
        basis = np.random.default_rng(0).standard_normal((size, count + SPARE), dtype)
        for _ in range(rounds + 1):
            basis = np.linalg.qr(times(basis))[0]
    values, axes = np.linalg.eigh(basis.T @ times(basis))
    return values[::-1][:count], basis @ np.ascontiguousarray(axes[:, ::-1][:, :count])
