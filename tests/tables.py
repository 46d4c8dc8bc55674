"""Planted tables for the tests."""

import pandas as pd
import zarr
from sklearn.metrics import adjusted_rand_score as ari
from troubles import blobs

__all__ = ["ari", "blobs", "frame", "store"]


def frame(rows=600, **options):
    values, labels = blobs(rows, **{"k": 3, "real": 3, "noise": 2} | options)
    return pd.DataFrame(values.round(4), columns=list("abcdefghij")[: values.shape[1]]), labels


def store(path, values, chunks=None, **options):
    zarr.create_array(path, data=values, chunks=chunks or (10_000, values.shape[1]), **options)
    return path
