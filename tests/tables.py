"""Planted tables for the tests."""

import numpy as np
import pandas as pd
import xarray
import zarr
from sklearn.metrics import adjusted_rand_score as ari
from troubles import blobs

__all__ = ["amounts", "ari", "blobs", "ellipses", "frame", "mixed", "raster", "side_by_side", "store"]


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


def side_by_side(rows=2000, k=2, noise=0, seed=0, length=12):
    """Long, parallel clusters on a diagonal."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(k, size=rows)
    along, across = rng.normal(0, length, rows), rng.normal(7 * labels)
    return np.c_[along + across, along - across, rng.normal(size=(rows, noise))], labels


def ellipses(rows=6000, seed=0, missing=0.0):
    """Three overlapping Gaussians of unlike sizes, spreads and correlations."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, rows, p=[0.55, 0.3, 0.15])
    centers, stretches = (
        np.random.default_rng(1).normal(0, 2.5, (3, 4)),
        np.random.default_rng(2).normal(size=(3, 4, 4)),
    )
    values = (
        centers[labels]
        + np.einsum("nij,nj->ni", stretches[labels] * 0.7, rng.normal(size=(rows, 4)))
        + rng.normal(0, 0.8, (rows, 4))
    )
    return np.where(rng.random(values.shape) < missing, np.nan, values), labels


def raster():
    """Three bands of land, with latitudes that rise, and a third of the pixels with no data."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4, 30, 40)) + 8 * rng.normal(size=(4, 3))[:, np.arange(40) // 14][:, None]
    values[:, :10] = np.nan
    return xarray.DataArray(values, {"y": np.linspace(40, 43, 30)}, ("band", "y", "x"))


def amounts(rows=3000, seed=0):
    """Long-tailed amounts with holes, a code for unknown, a date, and a few rows with no amount at all."""
    rng = np.random.default_rng(seed)
    table, labels = mixed(rows, seed)
    table["spend"] = rng.lognormal(2 * labels, 0.9)
    table["fees"] = np.where(rng.random(rows) < 0.3, np.nan, rng.lognormal(-2.0 * labels, 0.6))
    table["visits"] = table.visits.mask(rng.random(rows) < 0.01, -999)
    table["day"] = pd.Timestamp(2025, 1, 1) + pd.to_timedelta(rng.integers(100, size=rows) + 30 * labels, "D")
    table.loc[:19, ["spend", "fees", "visits", "noise", "plan", "region"]] = None
    return table


def store(path, values, chunks=None, **options):
    zarr.create_array(path, data=values, chunks=chunks or (10_000, values.shape[1]), **options)
    return path
