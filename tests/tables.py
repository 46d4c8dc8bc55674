"""Planted tables for the tests."""

import numpy as np
import pandas as pd
import zarr
from sklearn.metrics import adjusted_rand_score as ari

__all__ = ["ari", "blobs", "frame", "store"]


def blobs(rows=2000, k=4, real=5, noise=10, gap=7.0, seed=0, shares=None, dtype="float64"):
    """Unit-variance clusters at least `gap` apart in the first `real` columns, and their labels."""
    rng = np.random.default_rng(seed)

    def least_gap(centers):
        return np.linalg.norm(centers[:, None] - centers, axis=2)[np.triu_indices(k, 1)].min()

    draws = rng.standard_normal((50, k, real))
    centers = max(((draw - draw.mean(axis=0)) / draw.std(axis=0) for draw in draws), key=least_gap)
    labels = rng.choice(k, rows, p=shares)
    values = rng.standard_normal((rows, real + noise))
    values[:, :real] += centers[labels] * gap / least_gap(centers)
    return values.astype(dtype), labels


def frame(rows=600, **options):
    values, labels = blobs(rows, **{"k": 3, "real": 3, "noise": 2} | options)
    return pd.DataFrame(values.round(4), columns=list("abcdefghij")[: values.shape[1]]), labels


def store(path, values, chunks=None, **options):
    zarr.create_array(path, data=values, chunks=chunks or (10_000, values.shape[1]), **options)
    return path
