"""Planted tables for the tests."""

import numpy as np
import pandas as pd
import zarr
from sklearn.metrics import adjusted_rand_score as ari
from troubles import blobs

__all__ = ["ari", "blobs", "frame", "mixed", "store"]


def frame(rows=600, **options):
    values, labels = blobs(rows, **{"k": 3, "real": 3, "noise": 2} | options)
    return pd.DataFrame(values.round(4), columns=list("abcdefghij")[: values.shape[1]]), labels


def mixed(rows=900, seed=0):
    """Three groups, which `spend`, `visits`, `plan` and `region` show, and `noise` and `colour` do not."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=rows)

    def category(*levels):
        own = labels + 3 * rng.integers(len(levels) // 3, size=rows)
        return np.array(levels)[np.where(rng.random(rows) < 0.9, own, rng.integers(len(levels), size=rows))]

    columns = {
        "spend": rng.normal(20 + 4 * labels).round(3),
        "plan": category("basic", "plus", "premium"),
        "noise": rng.normal(size=rows).round(3),
        "region": category("north", "south", "east", "west", "coast", "hills"),
        "visits": rng.normal(np.array([14, 10, 18])[labels]).round(3),
        "colour": rng.choice(["red", "green", "blue", "grey"], rows),
    }
    return pd.DataFrame(columns), labels


def store(path, values, chunks=None, **options):
    zarr.create_array(path, data=values, chunks=chunks or (10_000, values.shape[1]), **options)
    return path
