"""The leading principal components of a table."""

import numpy as np

#: Spare directions and rounds of the randomised method (Halko, Martinsson and Tropp, 2011).
SPARE, ROUNDS = 10, 2


def leading_components(points: np.ndarray, count: int) -> np.ndarray:
    """(n, count) the rows in their leading components, or as they are if they have no more columns than that."""
    if points.shape[1] <= count:
        return points
    basis = np.random.default_rng(0).standard_normal((len(points), min(count + SPARE, len(points))), points.dtype)
    for _ in range(ROUNDS + 1):
        basis = np.linalg.qr(points @ (points.T @ basis))[0]
    inside = basis.T @ points
    variances, axes = np.linalg.eigh(inside @ inside.T)
    return np.ascontiguousarray((basis @ (axes * np.sqrt(variances.clip(0))))[:, ::-1][:, :count])
